! The host's sgesvx calls slange and sgecon, with integers of the host's width.
program expert
  implicit none
  real :: a(2, 2) = reshape([1., 0., 3., 1.], [2, 2]), lu(2, 2), b(2) = [4., 1.], x(2)
  real :: r(2), c(2), rcond, ferr(1), berr(1), work(8)
  real, external :: clange
  integer :: ipiv(2), iwork(2), info
  character :: equed
  call sgesvx('N', 'N', 2, 1, a, 2, lu, 2, ipiv, equed, r, c, b, 2, x, 2, rcond, ferr, berr, &
              work, iwork, info)
  ! work(1) is the reciprocal pivot growth, a ratio of two norms.
  if (info /= 0 .or. abs(rcond - 1. / 16) > 1e-7 .or. abs(work(1) - 1) > 1e-7) error stop 1
  if (abs(clange('Frobenius', 1, 1, [(3., 4.)], 1, work) - 5) > 1e-6) error stop 2
end program
