//! Runs cbindgen on one family's exports alone, so that nothing else leaks into its header.

use crate::exports::Export;
use crate::families::Family;
use crate::{Result, fortran_wrappers};
use std::fs;

pub fn write(family: &Family, exports: &[Export]) -> Result<String> {
    let mut source = String::new();
    let mut documented = "";
    for export in exports {
        if !export.spelling.in_header || fortran_wrappers::is_wrapper(&export.symbol) {
            continue;
        }
        if documented != export.shim.path {
            documented = &export.shim.path;
            source.extend(export.shim.summary.iter().map(|line| format!("/// {line}\n")));
        }
        let (symbol, signature) = (&export.symbol, export.format_header_signature());
        source += &format!("#[no_mangle]\npub extern \"C\" fn {symbol}{signature} {{}}\n");
    }

    let mut config = cbindgen::Config::from_file("cbindgen.toml")?;
    config.include_guard = Some(family.header.replace('.', "_").to_uppercase());
    config.after_includes = Some(family.preamble.to_owned());
    config
        .export
        .rename
        .extend(["C32", "C64"].map(String::from).into_iter().zip(family.complex.map(String::from)));

    // cbindgen reads only files.
    let path = std::env::temp_dir().join(format!("gabbro-exports-{}.rs", std::process::id()));
    fs::write(&path, source)?;
    let bindings = cbindgen::Builder::new().with_config(config).with_src(&path).generate();
    fs::remove_file(path)?;
    let mut header = Vec::new();
    bindings?.write(&mut header);
    Ok(String::from_utf8(header)?)
}
