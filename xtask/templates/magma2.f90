! MAGMA's module magma2, which calls the C routines. Compile it with your program, as with MAGMA.
! Device pointers and queues are type(c_ptr).
module magma2
use iso_c_binding
implicit none

integer, parameter :: gabbro_int = c_int
integer(c_size_t), parameter :: sizeof_real = 4, sizeof_double = 8
integer(c_size_t), parameter :: sizeof_complex = 8, sizeof_complex16 = 16
integer(c_size_t), parameter :: sizeof_int = c_sizeof(0_gabbro_int), sizeof_ptr = c_sizeof(c_null_ptr)
integer(c_int), parameter :: MagmaFalse = 0, MagmaTrue = 1, MagmaRowMajor = 101, MagmaColMajor = 102
integer(c_int), parameter :: MagmaNoTrans = 111, MagmaTrans = 112, MagmaConjTrans = 113
integer(c_int), parameter :: MagmaUpper = 121, MagmaLower = 122, MagmaGeneral = 123, MagmaFull = 123
integer(c_int), parameter :: MagmaNonUnit = 131, MagmaUnit = 132
integer(c_int), parameter :: MagmaLeft = 141, MagmaRight = 142, MagmaBothSides = 143

! The function and file name that the C macros would pass.
character(*), parameter, private :: here = 'magma2' // c_null_char

interface
@bind magma_init magma_finalize magma_version magma_print_environment magma_wtime magma_sync_wtime
@bind magma_get_device=magma_getdevice magma_set_device=magma_setdevice
@bind magma_get_device_arch=magma_getdevice_arch magma_num_gpus magma_mem_size magma_queue_get_device
@bind magma_queue_create_internal magma_queue_destroy_internal magma_queue_sync_internal
@bind magma_malloc magma_malloc_cpu magma_malloc_pinned
@bind magma_free_internal magma_free_cpu magma_free_pinned_internal
@bind magma_setmatrix_internal magma_getmatrix_internal magma_setvector_internal magma_getvector_internal
@for p in s, d, c, z
@bind magma_{p}getrf magma_{p}getrf_gpu magma_{p}getrf_batched magma_{p}axpy magma_{p}gemv magma_{p}gemm
@end
end interface

contains

  subroutine magma_queue_create(dev, queue)
    integer(gabbro_int), value :: dev
    type(c_ptr) :: queue
    call magma_queue_create_internal(dev, queue, here, here, 0_c_int)
  end subroutine
@for verb in destroy, sync
  subroutine magma_queue_{verb}(queue)
    type(c_ptr), value :: queue
    call magma_queue_{verb}_internal(queue, here, here, 0_c_int)
  end subroutine
@end
@for memory in , _pinned
  integer(gabbro_int) function magma_free{memory}(ptr)
    type(c_ptr) :: ptr
    magma_free{memory} = magma_free{memory}_internal(ptr, here, here, 0_c_int)
  end function
@end
@for p bytes in s sizeof_real, d sizeof_double, c sizeof_complex, z sizeof_complex16, i sizeof_int
@for memory in , _cpu, _pinned
  integer(gabbro_int) function magma_{p}malloc{memory}(ptr, n)
    type(c_ptr) :: ptr
    integer(c_size_t), value :: n
    magma_{p}malloc{memory} = magma_malloc{memory}(ptr, n * {bytes})
  end function
@end
  type(c_ptr) function magma_{p}offset_1d(ptr, inc, i)
    type(c_ptr), value :: ptr
    integer(gabbro_int), value :: inc, i
    magma_{p}offset_1d = magma_{p}offset_2d(ptr, inc, 1_gabbro_int, i)
  end function
  type(c_ptr) function magma_{p}offset_2d(ptr, lda, i, j)
    type(c_ptr), value :: ptr
    integer(gabbro_int), value :: lda, i, j
    magma_{p}offset_2d = transfer(transfer(ptr, 0_c_intptr_t) &
      + ((j - 1_c_intptr_t) * lda + i - 1) * {bytes}, ptr)
  end function
@end
@for verb host device from to in set src dst c_loc(src) dst, get dst src src c_loc(dst)
@for shape sizes in matrix m,n, vector n
  subroutine magma_{verb}{shape}({sizes}, elemsize, src, ld_src, dst, ld_dst, queue)
    integer(gabbro_int), value :: {sizes}, elemsize, ld_src, ld_dst
    type(c_ptr), value :: src, dst, queue
    call magma_{verb}{shape}_internal({sizes}, elemsize, src, ld_src, dst, ld_dst, queue, here, here, 0_c_int)
  end subroutine
@for p type in s real(c_float), d real(c_double), c complex(c_float_complex), z complex(c_double_complex), i integer(gabbro_int), p type(c_ptr)
  subroutine magma_{p}{verb}{shape}({sizes}, src, ld_src, dst, ld_dst, queue)
    integer(gabbro_int), value :: {sizes}, ld_src, ld_dst
    {type}, target :: {host}(*)
    type(c_ptr), value :: {device}, queue
    call magma_{verb}{shape}({sizes}, storage_size({host}, gabbro_int) / 8, {from}, ld_src, {to}, ld_dst, queue)
  end subroutine
@end
@end
@end
end module
