//! Writes the linker inputs under `link/` that select each shared library's exported symbols.

use crate::Result;
use std::fs;
use std::path::{Path, PathBuf};
use syn::{Item, Visibility};

/// The source file of the variables that the `magma` family exports.
const MAGMA_VARIABLES: &str = "src/abi/magma/constants.rs";

type IncludesFamily = fn(&str) -> bool;

const LIBRARIES: [(&str, IncludesFamily); 4] = [
    ("libgabbro", |_| true),
    ("libgabbro_lapack", |family| family != "magma"),
    // ScaLAPACK's names take only 32-bit integers.
    ("libgabbro64", |family| !["magma", "scalapack"].contains(&family)),
    ("libmagma", |family| family == "magma"),
];

/// The name of an exported function or variable.
pub struct Symbol {
    pub family: &'static str,
    pub name: String,
}

pub fn read_magma_variables() -> Result<Vec<Symbol>> {
    let items = syn::parse_file(&fs::read_to_string(MAGMA_VARIABLES)?)?.items;
    let names = items.into_iter().filter_map(|item| match item {
        Item::Static(item) if matches!(item.vis, Visibility::Public(_)) => Some(item.ident),
        _ => None,
    });
    Ok(names.map(|name| Symbol { family: "magma", name: name.to_string() }).collect())
}

/// For each library, `NAME.map` is the version script, and `NAME.roots` is a response file whose
/// `-u` options make the linker extract the same symbols from the static archive.
pub fn write(symbols: &[Symbol]) -> Vec<(PathBuf, String)> {
    let notice = crate::NOTICE.replacen("//", "#", 1);
    let mut files = Vec::new();
    for (library, includes_family) in LIBRARIES {
        let (mut globals, mut roots) = (String::new(), String::new());
        for Symbol { name, .. } in symbols.iter().filter(|symbol| includes_family(symbol.family)) {
            globals += &format!("    {name};\n");
            roots += &format!("-u {name}\n");
        }
        let script = format!("{notice}{{\n  global:\n{globals}  local:\n    *;\n}};\n");
        let path = Path::new("link").join(library);
        files.extend([(path.with_extension("map"), script), (path.with_extension("roots"), roots)]);
    }
    files
}
