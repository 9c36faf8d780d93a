# Julia's `\`, `lu` and `inv` after including the gabbro.jl that the argument names.
using LinearAlgebra, Random, Test

include(ARGS[1])
Random.seed!(1)

@testset "$T, n = $n" for T in (Float32, Float64, ComplexF32, ComplexF64), n in (3, 40, 400)
    a, b = randn(T, n, n), randn(T, n, 2)
    tolerance = 4 * n * eps(real(T)) * opnorm(a, Inf)
    for matrix in (a, a')
        x = matrix \ b
        @test opnorm(matrix * x - b, Inf) <= tolerance * opnorm(x, Inf)
    end
    factors = lu(a)
    @test opnorm(factors.L * factors.U - a[factors.p, :], Inf) <= tolerance
    inverse = inv(a)
    @test opnorm(inverse * a - I, Inf) <= tolerance * opnorm(inverse, Inf)
    @test_throws SingularException lu(ones(T, n, n))
end

@testset "thread limit $count" for count in (min(2, Sys.CPU_THREADS), 1)
    BLAS.set_num_threads(count)
    @test ccall((:gabbro_get_num_threads, Gabbro.LIBRARY_PATH), Cint, ()) == count
end
