! The module magma2, one precision's module, and a module procedure of MAGMA's own module magma.
program modules_test
  use magma2
  implicit none
  interface
    subroutine doff2d_in_module(address, a, lda, i, j) bind(C, name='__magma_MOD_magmaf_doff2d')
      import
      type(c_ptr) :: address, a
      integer(gabbro_int) :: lda, i, j
    end subroutine
  end interface
  real(8) :: a(2, 2) = reshape([1, 4, 2, 4], [2, 2]), actual(2, 2), corner(1)
  type(c_ptr) :: queue, da, dc, entry
  integer :: ipiv(2), info, device

  call magma_init()
  call magma_get_device(device)
  call magma_queue_create(device, queue)
  if (magma_dmalloc(da, 4_c_size_t) + magma_dmalloc(dc, 4_c_size_t) /= 0) error stop 'malloc'
  call magma_dsetmatrix(2, 2, a, 2, da, 2, queue)
  call magma_dgemm(MagmaTrans, MagmaNoTrans, 2, 2, 2, 1d0, da, 2, da, 2, 0d0, dc, 2, queue)
  call magma_daxpy(4, -1d0, da, 1, dc, 1, queue)
  call magma_dgetmatrix(2, 2, dc, 2, actual, 2, queue)
  if (maxval(abs(actual - (matmul(transpose(a), a) - a))) > 0) error stop 'gemm, axpy'

  call magma_dgetrf_gpu(2, 2, da, 2, ipiv, info)
  call magma_dgetvector(1, magma_doffset_2d(da, 2, 2, 1), 1, corner, 1, queue)
  if (info /= 0 .or. ipiv(1) /= 2 .or. abs(corner(1) - 0.25) > 0) error stop 'getrf_gpu'
  call doff2d_in_module(entry, da, 2, 1, 2)
  if (.not. c_associated(entry, magma_doffset_1d(da, 1, 3))) error stop 'off2d'
  if (magma_free(da) + magma_free(dc) /= 0) error stop 'free'
  call magma_queue_destroy(queue)
  call test_one_precision()

contains

  subroutine test_one_precision()
    use magma_param, only: sizeof_integer
    use magma_dfortran, only: magmaf_dtrtri
    call magmaf_dtrtri('U', 'N', 2, a, 2, info)
    if (info /= 0 .or. abs(a(1, 2) + 0.5) > 0 .or. sizeof_integer /= sizeof_int) error stop 'trtri'
  end subroutine
end program
