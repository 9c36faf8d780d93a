//! Reads the shims' signatures and names from their source.

use crate::Result;
use std::fs;
use std::path::{Path, PathBuf};
use syn::{Expr, ExprLit, FnArg, GenericArgument, Item, ItemFn, Lit, Pat, PathArguments, Type};

pub struct Shim {
    /// The path of the function, relative to `crate::abi`.
    pub path: String,
    /// The first paragraph of its doc comment.
    pub summary: Vec<String>,
    /// The exported names, with a `?` or a character class for the precision.
    pub names: Vec<String>,
    /// Whether the call is forwarded to a real MAGMA, if the process has one.
    pub forwards: bool,
    pub type_params: Vec<String>,
    pub params: Vec<Param>,
    pub result: Option<String>,
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    pub ty: String,
}

/// The shims of one family, in order of file name and line.
pub fn read(family: &str) -> Result<Vec<Shim>> {
    let root = Path::new("src/abi");
    let mut files = find_sources(root)?;
    files.sort();
    let mut shims = Vec::new();
    for file in files {
        let stem = file.strip_prefix(root)?.with_extension("");
        if !stem.starts_with(family) {
            continue;
        }
        let module = stem.to_string_lossy().trim_end_matches("/mod").replace('/', "::");
        let with_path = |error: &dyn std::error::Error| format!("{}: {error}", file.display());
        for item in syn::parse_file(&fs::read_to_string(&file)?).map_err(|e| with_path(&e))?.items {
            if let Item::Fn(function) = item {
                shims.extend(parse_shim(&module, &function).map_err(|e| with_path(&*e))?);
            }
        }
    }
    Ok(shims)
}

fn find_sources(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(find_sources(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(files)
}

fn parse_shim(module: &str, function: &ItemFn) -> Result<Option<Shim>> {
    let doc = read_doc_lines(function);
    let Some(list) = doc.iter().position(|line| line.starts_with("Exports")) else {
        return Ok(None);
    };
    let paragraph = |lines: &[String]| -> Vec<String> {
        lines.iter().take_while(|line| !line.is_empty()).cloned().collect()
    };
    let listed = paragraph(&doc[list..]).join(" ");
    let signature = &function.sig;
    Ok(Some(Shim {
        path: format!("{module}::{}", signature.ident),
        summary: paragraph(&doc[..list]),
        names: listed.split('`').skip(1).step_by(2).map(String::from).collect(),
        forwards: listed.starts_with("Exports or forwards:"),
        type_params: signature.generics.type_params().map(|t| t.ident.to_string()).collect(),
        params: signature.inputs.iter().map(parse_param).collect::<Result<_>>()?,
        result: match &signature.output {
            syn::ReturnType::Default => None,
            syn::ReturnType::Type(_, ty) => Some(format_type(ty)?),
        },
    }))
}

fn read_doc_lines(function: &ItemFn) -> Vec<String> {
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    docs.filter_map(|attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
        _ => None,
    })
    .collect()
}

fn parse_param(argument: &FnArg) -> Result<Param> {
    if let FnArg::Typed(typed) = argument
        && let Pat::Ident(name) = &*typed.pat
    {
        let name = name.ident.to_string().trim_start_matches('_').to_owned();
        return Ok(Param { name, ty: format_type(&typed.ty)? });
    }
    Err("each parameter of a shim needs a plain name".into())
}

/// The type as source text.
fn format_type(ty: &Type) -> Result<String> {
    match ty {
        Type::Ptr(pointer) => {
            let access = if pointer.mutability.is_some() { "mut" } else { "const" };
            Ok(format!("*{access} {}", format_type(&pointer.elem)?))
        }
        Type::Path(ty) => {
            let segments = ty.path.segments.iter().map(|segment| match &segment.arguments {
                PathArguments::AngleBracketed(list) => match list.args.first() {
                    Some(GenericArgument::Type(ty)) => {
                        Ok(format!("{}<{}>", segment.ident, format_type(ty)?))
                    }
                    _ => Err("a type in a shim's signature takes one type argument at most".into()),
                },
                _ => Ok(segment.ident.to_string()),
            });
            Ok(segments.collect::<Result<Vec<_>>>()?.join("::"))
        }
        _ => Err("a shim's signature takes only named types and raw pointers".into()),
    }
}
