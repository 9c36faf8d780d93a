//! MAGMA's Fortran wrappers, derived from the C signatures. All arguments are passed by reference,
//! including device pointers and queues, and options are letters.

use crate::shims::Param;

const OPTIONS: [&str; 5] =
    ["magma_trans_t", "magma_uplo_t", "magma_diag_t", "magma_side_t", "magma_norm_t"];

fn is_external_wrapper(symbol: &str) -> bool {
    symbol.starts_with("magmaf_") || symbol.starts_with("magmablasf_")
}

/// An external procedure, or one of the module `magma` under gfortran's name for it.
pub fn is_wrapper(symbol: &str) -> bool {
    is_external_wrapper(symbol) || symbol.starts_with("__magma_MOD_")
}

/// `magma_dgetrf` for `magmaf_dgetrf_`.
pub fn to_c_name(symbol: &str) -> Option<String> {
    is_external_wrapper(symbol)
        .then(|| symbol.replacen("f_", "_", 1).trim_end_matches('_').to_owned())
}

pub fn is_host_pointer(param: &Param) -> bool {
    param.ty.starts_with('*')
}

pub fn is_option(param: &Param) -> bool {
    OPTIONS.contains(&param.ty.as_str())
}

/// The wrapper's type for a parameter that C passes as `c_type`.
pub fn format_param_type(param: &Param, c_type: &str) -> String {
    if is_host_pointer(param) {
        c_type.to_owned()
    } else if is_option(param) {
        "*const c_char".to_owned()
    } else {
        format!("*const {c_type}")
    }
}

/// The expression that the wrapper passes to the shim.
pub fn format_argument(param: &Param) -> String {
    let name = &param.name;
    if is_host_pointer(param) {
        name.clone()
    } else if is_option(param) {
        format!("(*{name} as u8).into()")
    } else {
        format!("*{name}")
    }
}
