! The Fortran module and the magmaf_ routines behind it.
program module_test
  use magma
  implicit none
  integer, parameter :: n = 9
  complex(8), parameter :: one = 1, zero = 0
  complex(8) :: a(n, n), lu(n, n), b(n), x(n), product(n, n), corner(1)
  real(8) :: started, ended
  real(4) :: small(2, 2) = reshape([1.0, 3.0, 2.0, 4.0], [2, 2])
  integer(8) :: queue, da, dlu, db, dx, dwork, dlow, dipiv, entry
  integer :: ipiv(n), info, iter, lwork, device, i, j

  call magmaf_init()
  call magmaf_wtime(started)
  call magmaf_getdevice(device)
  call magmaf_queue_create(device, queue)
  call check(magmaf_queue_get_device(queue) == device, 'queue')
  call check(magmaf_get_zgetrf_nb(n, n) > 0, 'block size')
  lwork = n * magmaf_get_zgetri_nb(n)
  call check(magmaf_zmalloc(da, n * n) + magmaf_zmalloc(dlu, n * n) + magmaf_zmalloc(db, n) &
    + magmaf_zmalloc(dx, n) + magmaf_zmalloc(dwork, lwork) + magmaf_cmalloc(dlow, n * (n + 1)) &
    + magmaf_imalloc(dipiv, n) == 0, 'malloc')
  call check(magmaf_dmalloc_cpu(entry, -1) == -112, 'a negative count')
  a = reshape([((cmplx(sin(real(i * j + i)), cos(real(i * i + 3 * j)), 8), i = 1, n), j = 1, n)], [n, n])
  b = [(cmplx(i, 1, 8), i = 1, n)]

  call magmaf_sgetrf(2, 2, small, 2, ipiv, info)
  call check(info == 0 .and. ipiv(1) == 2 .and. abs(small(2, 2) - 2.0 / 3) < 1e-6, 'getrf')
  lu = a
  x = b
  call magmaf_zgesv(n, 1, lu, n, ipiv, x, n, info)
  call check(info == 0 .and. maxval(abs(matmul(a, x) - b)) < 1d-11, 'gesv')

  call magmaf_zsetmatrix(n, n, a, n, da, n, queue)
  call magmaf_zsetvector(n, b, 1, db, 1, queue)
  call magmaf_zoff2d(entry, da, n, 2, 3)
  call magmaf_zgetvector_async(1, entry, 1, corner, 1, queue)
  call magmablasf_zlacpy(MagmaFull, n, n, da, n, dlu, n, queue)
  call magmaf_queue_sync(queue)
  call check(abs(corner(1) - a(2, 3)) <= 0, 'off2d')

  call magmaf_zcopy(n, db, 1, dx, 1, queue)
  call magmaf_zaxpy(n, 2 * one, db, 1, dx, 1, queue)
  call magmaf_zoff1d(entry, dx, 2, 3)
  call check(abs(magmaf_dznrm2(1, entry, 1, queue) - 3 * abs(b(5))) < 1d-11, 'axpy, off1d, nrm2')
  call magmaf_ioff2d(entry, dipiv, 70000, 2, 70001)
  call check(entry - dipiv == (70000_8 * 70000 + 1) * sizeof_integer, 'an offset above 2^31')

  call magmaf_zgetrf_gpu(n, n, dlu, n, ipiv, info)
  call magmaf_zcopyvector(n, db, 1, dx, 1, queue)
  call magmaf_zgetrs_gpu(MagmaConjTrans, n, 1, dlu, n, ipiv, dx, n, info)
  call magmaf_zgetvector(n, dx, 1, x, 1, queue)
  call check(info == 0 .and. maxval(abs(matmul(conjg(transpose(a)), x) - b)) < 1d-11, 'getrs')

  call magmaf_zgetri_gpu(n, dlu, n, ipiv, dwork, lwork, info)
  call magmaf_zgemm('N', 'N', n, n, n, 2 * one, dlu, n, da, n, zero, dwork, n, queue)
  call magmaf_zgetmatrix(n, n, dwork, n, product, n, queue)
  call check(all([((abs(product(i, j) - merge(2, 0, i == j)) < 1d-11, i = 1, n), j = 1, n)]), 'getri')

  call magmaf_zcgesv_gpu('T', n, 1, da, n, ipiv, dipiv, db, n, dx, n, dwork, dlow, iter, info)
  call magmaf_zgetvector(n, dx, 1, x, 1, queue)
  call check(iter > 0 .and. maxval(abs(matmul(transpose(a), x) - b)) < 1d-11, 'zcgesv')

  call magmaf_zgetrs_gpu('X', n, 1, dlu, n, ipiv, dx, n, info)
  call check(info == -1, 'a bad option')
  call check(magmaf_free(da) == 0, 'free')
  call magmaf_queue_destroy(queue)
  call magmaf_wtime(ended)
  call check(started > 0 .and. ended >= started, 'wtime')
  call magmaf_finalize()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine
end program
