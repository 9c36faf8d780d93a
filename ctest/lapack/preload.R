# R's solve and det, run under the preload.
set.seed(1)
for (n in c(2, 7, 60, 400)) {
  a <- matrix(rnorm(n * n), n)
  z <- a + 1i * matrix(rnorm(n * n), n)
  x <- rnorm(n)
  stopifnot(
    max(abs(solve(a, a %*% x) - x)) < 1e-9,
    max(abs(solve(z, z %*% x) - x)) < 1e-9,
    max(abs(solve(a) %*% a - diag(n))) < 1e-9,
    abs(determinant(a)$modulus - sum(log(svd(a)$d))) < 1e-9
  )
}
stopifnot(abs(det(matrix(c(1, 3, 2, 4), 2)) + 2) < 1e-14)
stopifnot(inherits(try(solve(matrix(0, 2, 2)), silent = TRUE), "try-error"))

# R's xerbla long-jumps, and the library works afterwards.
dyn.load(Sys.getenv("LD_PRELOAD"))
dgetrf <- function(lda) .C("dgetrf_", 2L, 2L, a = c(1, 2, 4, 4), lda, integer(2), 0L)$a
stopifnot(grepl("DGETRF.*-4", try(dgetrf(1L), silent = TRUE)))
stopifnot(dgetrf(2L) == c(2, 0.5, 4, 2))
