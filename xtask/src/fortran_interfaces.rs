//! Writes Fortran interfaces: to MAGMA's Fortran wrappers, and with `bind(C)` to its C routines.

use crate::Result;
use crate::exports::Export;
use crate::fortran_wrappers::{is_host_pointer, is_option, is_wrapper};
use crate::shims::Param;

/// The Fortran type of a Rust one: for a wrapper, and for a C routine.
fn to_fortran_type(rust: &str, binds_c: bool) -> Result<&'static str> {
    let types = match rust {
        "magma_int_t" | "magma_device_t" => ["integer", "integer(gabbro_int)"],
        "f32" => ["real(4)", "real(c_float)"],
        "f64" => ["real(8)", "real(c_double)"],
        "C32" => ["complex(4)", "complex(c_float_complex)"],
        "C64" => ["complex(8)", "complex(c_double_complex)"],
        "usize" => ["integer(8)", "integer(c_size_t)"],
        "magma_ptr" | "magma_queue_t" => ["integer(8)", "type(c_ptr)"],
        "option" => ["character", "integer(c_int)"],
        "c_int" => ["integer(4)", "integer(c_int)"],
        "c_char" => ["character", "character(c_char)"],
        _ => return Err(format!("{rust} has no Fortran type").into()),
    };
    Ok(types[usize::from(binds_c)])
}

/// The type with its attributes, and the name with its dimension.
fn format_declaration(export: &Export, param: &Param, binds_c: bool) -> Result<(String, String)> {
    let pointee = param.ty.rsplit(' ').next().unwrap_or_default();
    let is_address = param.ty.starts_with("Dev")
        || param.name.ends_with("_array")
        || ["*mut c_void", "*const c_void"].contains(&param.ty.as_str());
    let rust = match param {
        _ if is_option(param) => "option".into(),
        _ if is_address || pointee == "c_void" => "magma_ptr".into(),
        _ => export.substitute_type(pointee, "magma_int_t"),
    };
    let is_reference = is_host_pointer(param) && !is_address;
    let is_array = is_reference && (["T", "c_char"].contains(&pointee) || param.name == "ipiv");
    let attribute = if binds_c && !is_reference { ", value" } else { "" };
    let dimension = if is_array { "(*)" } else { "" };
    Ok((to_fortran_type(&rust, binds_c)?.to_owned() + attribute, param.name.clone() + dimension))
}

/// The interface of `export`, under `name`. As in MAGMA, a routine is a function if it has no other
/// way to give its result.
pub fn format_interface(export: &Export, name: &str) -> Result<String> {
    let binds_c = !is_wrapper(&export.symbol);
    let params: Vec<_> = export.passed_params().map(|param| param.name.as_str()).collect();
    let is_subroutine = params.iter().any(|param| param.starts_with("info"))
        || name.ends_with("_init")
        || name.ends_with("_finalize");
    let (prefix, kind) = match &export.shim.result {
        Some(result) if !is_subroutine => {
            let rust = export.substitute_type(result, "magma_int_t");
            (to_fortran_type(&rust, binds_c)?.to_owned() + " ", "function")
        }
        _ => (String::new(), "subroutine"),
    };
    let lines: Vec<_> = params.chunks(8).map(|names| names.join(", ")).collect();
    let mut text = format!("  {prefix}{kind} {name}({})", lines.join(", &\n      "));
    if binds_c {
        text += &format!(" &\n      bind(C, name='{}')\n    import", export.symbol);
    }
    // One line for each type.
    let mut declarations: Vec<(String, String)> = Vec::new();
    for param in export.passed_params() {
        let (ty, name) = format_declaration(export, param, binds_c)?;
        match declarations.iter_mut().find(|(other, _)| *other == ty) {
            Some((_, names)) => *names += &format!(", {name}"),
            None => declarations.push((ty, name)),
        }
    }
    text.extend(declarations.iter().map(|(ty, names)| format!("\n    {ty} :: {names}")));
    Ok(format!("{text}\n  end {kind}\n"))
}
