! A Fortran caller, with hidden string lengths. It is also built with 64-bit default integers.
program solve
  implicit none
  integer, parameter :: n = 40
  complex(8) :: a(n, n), lu(n, n), x(n), b(n), work(n)
  real(8) :: re(n, n), im(n, n)
  integer :: ipiv(n), info

  call random_init(repeatable=.true., image_distinct=.true.)
  call random_number(re)
  call random_number(im)
  a = cmplx(re, im, 8)
  b = a(:, 1) + 1
  lu = a
  x = b
  ipiv = -1
  info = -1
  call zgetrf(n, n, lu, n, ipiv, info)
  if (info /= 0 .or. any(ipiv < 1) .or. any(ipiv > n)) error stop 'zgetrf'
  info = -1
  call zgetrs('Conjugate transpose', n, 1, lu, n, ipiv, x, n, info)
  if (info /= 0 .or. .not. all(abs(matmul(x, conjg(a)) - b) < 1d-11)) error stop 'zgetrs'
  info = -1
  call zgetri(n, lu, n, ipiv, work, n, info)
  if (info /= 0 .or. .not. all(abs(matmul(lu, matmul(a, b)) - b) < 1d-10)) error stop 'zgetri'
end program
