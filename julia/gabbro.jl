# include("PREFIX/lib/gabbro/gabbro.jl") sends Julia's LU calls to Gabbro.
module Gabbro

using Libdl: dlopen, dlsym
using LinearAlgebra: BLAS

const LIBRARY_PATH = joinpath(@__DIR__, "..", "libgabbro_lapack.so")

"""
Forwards each LAPACK routine that Gabbro has, and returns their names.
Call it again after loading a package that replaces the BLAS, such as MKL.jl.
"""
function forward_routines()
    BLAS.USE_BLAS64 || error("gabbro.jl needs a Julia whose BLAS has 64-bit integers")
    library = dlopen(LIBRARY_PATH)
    forwarded = String[]
    for name in BLAS.get_config().exported_symbols
        address = dlsym(library, name * "64_"; throw_error=false)
        address === nothing && continue
        BLAS.lbt_set_forward(name, address, :ilp64) == 0 || error("cannot forward $name to Gabbro")
        push!(forwarded, name)
    end
    return forwarded
end

# Unlike top-level code, this also runs in each process that loads a precompiled package.
__init__() = forward_routines()

end
