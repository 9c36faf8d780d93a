//! The families of exported symbols, and the spellings of their names.

/// The shims in `src/abi/NAME.rs` or under `src/abi/NAME/`.
pub struct Family {
    pub name: &'static str,
    pub spellings: &'static [Spelling],
    /// Whether a bad argument may leave through the host's error handler as an exception.
    pub unwinds: bool,
    /// What the exports import so that the types in the shims' signatures resolve.
    pub imports: &'static str,
    pub header: &'static str,
    /// The text before the header's prototypes.
    pub preamble: &'static str,
    /// The C names of `C32` and `C64`.
    pub complex: [&'static str; 2],
}

pub struct Spelling {
    /// `{}` stands for the name that the shim lists, and `{UPPER}` for the same in upper case.
    pub pattern: &'static str,
    pub int: Int,
    /// The symbol that reports bad arguments in libraries that use this spelling.
    pub handler: &'static str,
    pub in_header: bool,
}

/// What the shim's type parameter `I` becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Int {
    Fixed(&'static str),
    /// As wide as in the caller's own LAPACK; declared as `gabbro_int`.
    OfCaller,
}

const I32: Int = Int::Fixed("i32");
const I64: Int = Int::Fixed("i64");

const fn declared(pattern: &'static str, int: Int, handler: &'static str) -> Spelling {
    Spelling { pattern, int, handler, in_header: true }
}

const fn undeclared(pattern: &'static str, int: Int, handler: &'static str) -> Spelling {
    Spelling { pattern, int, handler, in_header: false }
}

const GABBRO_COMPLEX: [&str; 2] = ["gabbro_complex_float", "gabbro_complex_double"];

pub const FAMILIES: &[Family] = &[
    Family {
        name: "info",
        spellings: &[declared("{}", I32, "")],
        unwinds: false,
        imports: "",
        header: "gabbro_info.h",
        preamble: "#include \"gabbro_types.h\"",
        complex: GABBRO_COMPLEX,
    },
    Family {
        name: "lapack",
        spellings: &[
            declared("{}_", Int::OfCaller, "xerbla_"),
            declared("{}_64_", I64, "xerbla_64_"),
            // MKL's other spellings.
            undeclared("{}", Int::OfCaller, "xerbla_"),
            undeclared("{UPPER}", Int::OfCaller, "xerbla_"),
            undeclared("{}_64", I64, "xerbla_"),
            undeclared("{UPPER}_64", I64, "xerbla_"),
            undeclared("scipy_{}_", I32, "scipy_xerbla_"),
            undeclared("scipy_{}_64_", I64, "scipy_xerbla_64_"),
        ],
        unwinds: true,
        imports: "",
        header: "gabbro.h",
        preamble: "#include \"gabbro_info.h\"\n#include \"gabbro_progress.h\"\n\
                   #include \"gabbro_threads.h\"\n#include \"gabbro_types.h\"",
        complex: GABBRO_COMPLEX,
    },
    Family {
        name: "lapacke",
        spellings: &[
            declared("LAPACKE_{}", Int::OfCaller, "xerbla_"),
            declared("LAPACKE_{}_64", I64, "xerbla_64_"),
            undeclared("LAPACKE_{}64_", I64, "xerbla_64_"),
            undeclared("scipy_LAPACKE_{}", I32, "scipy_xerbla_"),
            undeclared("scipy_LAPACKE_{}64_", I64, "scipy_xerbla_64_"),
        ],
        unwinds: true,
        imports: "",
        header: "gabbro_lapacke.h",
        preamble: "#include \"gabbro_types.h\"\n\n\
                   #define LAPACK_ROW_MAJOR 101\n#define LAPACK_COL_MAJOR 102",
        complex: GABBRO_COMPLEX,
    },
    Family {
        name: "magma",
        spellings: &[declared("{}", Int::Fixed("magma_int_t"), "magma_xerbla")],
        unwinds: false,
        imports: "use crate::abi::magma::types::*;\n",
        header: "gabbro_magma.h",
        preamble: "#include \"magma_types.h\"",
        complex: ["magmaFloatComplex", "magmaDoubleComplex"],
    },
    Family {
        name: "progress",
        spellings: &[declared("{}", I32, "")],
        unwinds: false,
        imports: "use crate::abi::progress::gabbro_progress_callback;\n",
        header: "gabbro_progress.h",
        preamble: "#include \"gabbro_types.h\"",
        complex: GABBRO_COMPLEX,
    },
    Family {
        name: "scalapack",
        spellings: &[declared("{}_", I32, "pxerbla_")],
        unwinds: true,
        imports: "",
        header: "gabbro_scalapack.h",
        preamble: "#include \"gabbro_types.h\"",
        complex: GABBRO_COMPLEX,
    },
    Family {
        name: "threads",
        spellings: &[declared("{}", I32, "")],
        unwinds: false,
        imports: "",
        header: "gabbro_threads.h",
        preamble: "#include \"gabbro_types.h\"",
        complex: GABBRO_COMPLEX,
    },
];
