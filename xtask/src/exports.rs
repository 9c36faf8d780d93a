//! Writes one forwarding function for each combination of shim, precision and spelling.

use crate::families::{Family, Int, Spelling};
use crate::shims::{Param, Shim};
use crate::{Result, fortran_wrappers};
use std::collections::BTreeSet;

pub struct Export<'a> {
    pub symbol: String,
    /// The name that the shim lists, with its precision filled in; for a wrapper, the C name.
    routine: String,
    precision: &'static Precision,
    pub shim: &'a Shim,
    pub spelling: &'a Spelling,
}

/// What `T`, `T::Real` and `T::Low` become.
pub struct Precision {
    letters: &'static str,
    scalar: &'static str,
    real: &'static str,
    low: &'static str,
}

static PRECISIONS: [Precision; 8] = [
    Precision { letters: "s", scalar: "f32", real: "f32", low: "" },
    Precision { letters: "d", scalar: "f64", real: "f64", low: "f32" },
    Precision { letters: "c", scalar: "C32", real: "f32", low: "" },
    Precision { letters: "z", scalar: "C64", real: "f64", low: "C32" },
    Precision { letters: "ds", scalar: "f64", real: "f64", low: "f32" },
    Precision { letters: "zc", scalar: "C64", real: "f64", low: "C32" },
    Precision { letters: "i", scalar: "magma_int_t", real: "", low: "" },
    // For a name without a placeholder.
    Precision { letters: "", scalar: "f64", real: "f64", low: "f32" },
];

/// Expands the precision placeholder in `name`: `?`, `??` or a class such as `[cz]`.
pub fn expand_precisions(name: &str) -> Vec<(String, &'static Precision)> {
    let class = name.find('[').zip(name.find(']')).map(|(open, close)| &name[open..=close]);
    let (placeholder, precisions): (&str, Vec<_>) = match class {
        Some(class) => {
            let is_listed = |p: &&Precision| p.letters.len() == 1 && class.contains(p.letters);
            (class, PRECISIONS.iter().filter(is_listed).collect())
        }
        None if name.contains("??") => ("??", PRECISIONS[4..6].iter().collect()),
        None if name.contains('?') => ("?", PRECISIONS[..4].iter().collect()),
        None => return vec![(name.to_owned(), &PRECISIONS[7])],
    };
    precisions.into_iter().map(|p| (name.replace(placeholder, p.letters), p)).collect()
}

pub fn expand<'a>(family: &'a Family, shims: &'a [Shim]) -> Result<Vec<Export<'a>>> {
    let (mut exports, mut seen) = (Vec::new(), BTreeSet::new());
    for shim in shims {
        for spelling in family.spellings {
            for (routine, precision) in shim.names.iter().flat_map(|name| expand_precisions(name)) {
                let symbol = spelling.pattern.replace("{}", &routine);
                let symbol = symbol.replace("{UPPER}", &routine.to_uppercase());
                if !seen.insert(symbol.clone()) {
                    return Err(format!("{symbol} is exported twice").into());
                }
                let routine = fortran_wrappers::to_c_name(&routine).unwrap_or(routine);
                exports.push(Export { symbol, routine, precision, shim, spelling });
            }
        }
    }
    Ok(exports)
}

pub fn write(family: &Family, exports: &[Export]) -> String {
    let mut text = String::from("use crate::abi::caller::{Caller, Export, jump_with_caller};\n");
    text += "use crate::abi;\nuse crate::core::{C32, C64};\nuse std::ffi::*;\n";
    text += family.imports;
    let abi = if family.unwinds { "extern \"C-unwind\"" } else { "extern \"C\"" };
    for export in exports {
        let naked = match export.spelling.int {
            Int::OfCaller => {
                "#[cfg_attr(any(target_arch = \"x86_64\", target_arch = \"aarch64\"), unsafe(naked))]\n"
            }
            Int::Fixed(_) => "",
        };
        let head = format!("pub unsafe {abi} fn {}{}", export.symbol, export.format_signature());
        text +=
            &format!("\n#[unsafe(no_mangle)]\n{naked}{head} {{\n{}}}\n", export.format_body(abi));
        if export.spelling.int == Int::OfCaller {
            text += &export.format_width_dispatcher(abi);
        }
    }
    text
}

fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Export<'_> {
    /// The letters of the precision in the name, if it has one.
    pub fn get_letters(&self) -> &'static str {
        self.precision.letters
    }

    fn int_type(&self) -> &'static str {
        match self.spelling.int {
            Int::Fixed(int) => int,
            Int::OfCaller => "i32",
        }
    }

    /// One of the shim's types, with its parameters and aliases filled in.
    pub fn substitute_type(&self, ty: &str, int: &str) -> String {
        let strip_wrapper = |before, after| ty.strip_prefix(before)?.strip_suffix(after);
        if let Some(inner) = strip_wrapper("*mut ", "").or(strip_wrapper("Dev<", ">")) {
            return format!("*mut {}", self.substitute_type(inner, int));
        }
        if let Some(inner) = strip_wrapper("*const ", "").or(strip_wrapper("DevConst<", ">")) {
            return format!("*const {}", self.substitute_type(inner, int));
        }
        let Precision { scalar, real, low, .. } = *self.precision;
        let substitutions = [("T", scalar), ("T::Real", real), ("T::Low", low), ("I", int)];
        substitutions
            .iter()
            .find(|(name, _)| *name == ty)
            .map_or(ty, |(_, concrete)| concrete)
            .to_owned()
    }

    /// The shim's parameters that the C caller passes.
    pub fn passed_params(&self) -> impl Iterator<Item = &Param> {
        self.shim.params.iter().filter(|param| param.ty != "Caller")
    }

    fn format_param_names(&self) -> String {
        join(self.passed_params().map(|param| param.name.clone()))
    }

    fn format_param_type(&self, param: &Param, int: &str) -> String {
        let ty = self.substitute_type(&param.ty, int);
        if fortran_wrappers::is_wrapper(&self.symbol) {
            fortran_wrappers::format_param_type(param, &ty)
        } else {
            ty
        }
    }

    fn format_params(&self, int: &str) -> String {
        join(
            self.passed_params()
                .map(|param| format!("{}: {}", param.name, self.format_param_type(param, int))),
        )
    }

    fn format_result(&self, int: &str) -> String {
        self.shim
            .result
            .as_ref()
            .map_or(String::new(), |ty| format!(" -> {}", self.substitute_type(ty, int)))
    }

    /// The parameters and result as C sees them.
    pub fn format_signature(&self) -> String {
        format!("({}){}", self.format_params(self.int_type()), self.format_result(self.int_type()))
    }

    /// Like `signature`, with the header's name for an integer of either width.
    pub fn format_header_signature(&self) -> String {
        let int = if self.spelling.int == Int::OfCaller { "gabbro_int" } else { self.int_type() };
        format!("({}){}", self.format_params(int), self.format_result(int))
    }

    /// The call of the shim; `argument` gives the value for each parameter that is passed.
    fn format_call(&self, int: &str, caller: &str, argument: impl Fn(&Param) -> String) -> String {
        let types = join(self.shim.type_params.iter().map(|name| self.substitute_type(name, int)));
        let types = if types.is_empty() { types } else { format!("::<{types}>") };
        let value =
            |param: &Param| if param.ty == "Caller" { caller.into() } else { argument(param) };
        format!("abi::{}{types}({})", self.shim.path, join(self.shim.params.iter().map(value)))
    }

    fn format_caller(&self, address: &str) -> String {
        let Self { symbol, routine, spelling: Spelling { handler, .. }, .. } = self;
        let fields =
            format!("symbol: c\"{symbol}\", routine: \"{routine}\", handler: c\"{handler}\"");
        format!("Caller {{ export: &Export {{ {fields} }}, address: {address} }}")
    }

    fn format_body(&self, abi: &str) -> String {
        let symbol = &self.symbol;
        if self.spelling.int == Int::OfCaller {
            return format!(
                "    jump_with_caller!(either_width_{symbol}({}), {})\n",
                self.format_param_names(),
                self.passed_params().filter(|param| param.ty == "T::Real").count()
            );
        }
        let argument = |param: &Param| {
            if fortran_wrappers::is_wrapper(symbol) {
                fortran_wrappers::format_argument(param)
            } else {
                param.name.clone()
            }
        };
        let mut body = String::new();
        if self.shim.forwards {
            let next = "abi::magma::forward::Next";
            body += &format!(
                "    static NEXT: {next}<unsafe {abi} fn{}> = {next}::new(c\"{symbol}\");\n",
                self.format_signature()
            );
            let queue = self.passed_params().find(|param| param.ty == "magma_queue_t");
            let queue = queue.map_or("std::ptr::null_mut()".into(), argument);
            body += &format!(
                "    unsafe {{ if let Some(next) = NEXT.get({queue}) {{ return next({}); }} }}\n",
                self.format_param_names()
            );
        }
        let call = self.format_call(self.int_type(), &self.format_caller("0"), argument);
        body + &format!("    unsafe {{ {call} }}\n")
    }

    /// Takes integers as 64 bits, and drops their upper halves for a 32-bit caller.
    fn format_width_dispatcher(&self, abi: &str) -> String {
        let cast =
            |param: &Param| param.name.clone() + if param.ty.ends_with('I') { " as _" } else { "" };
        let ilp64_call = self.format_call("i64", "caller", |param| param.name.clone());
        let widen = if self.shim.result.is_some() { ".into()" } else { "" };
        let lp64_call = self.format_call("i32", "caller", cast) + widen;
        format!(
            "unsafe {abi} fn either_width_{}({}, address: f64){} {{\n    let caller = {};\n    \
             unsafe {{ if caller.has_ilp64_integers() {{ {ilp64_call} }} else {{ {lp64_call} }} }}\n}}\n",
            self.symbol,
            self.format_params("i64"),
            self.format_result("i64"),
            self.format_caller("address.to_bits() as usize"),
        )
    }
}
