! MAGMA's Fortran module. Compile it with your program, since .mod files differ between compilers.
! Device pointers and queues are integer(8). For the 64-bit build, make default integers 8 bytes.
module magma
  implicit none

  character, parameter :: MagmaFalse = 'n', MagmaTrue = 'y'
  character, parameter :: MagmaRowMajor = 'r', MagmaColMajor = 'c'
  character, parameter :: MagmaNoTrans = 'n', MagmaTrans = 't', MagmaConjTrans = 'c'
  character, parameter :: MagmaUpper = 'u', MagmaLower = 'l', MagmaFull = 'f'
  character, parameter :: MagmaNonUnit = 'n', MagmaUnit = 'u'
  character, parameter :: MagmaLeft = 'l', MagmaRight = 'r'
  character, parameter :: MagmaOneNorm = '1', MagmaFrobeniusNorm = 'f'
  character, parameter :: MagmaInfNorm = 'i', MagmaMaxNorm = 'm'

  integer, parameter :: sizeof_real = 4, sizeof_double = 8
  integer, parameter :: sizeof_complex = 8, sizeof_complex_16 = 16
  integer, parameter :: sizeof_integer = storage_size(0) / 8

  private :: entry_address

  include 'magma_interfaces.inc'

contains

  pure integer(8) function entry_address(first, ld, i, j, entry_bytes)
    integer(8), intent(in) :: first
    integer, intent(in) :: ld, i, j, entry_bytes
    entry_address = first + (int(j - 1, 8) * ld + (i - 1)) * entry_bytes
  end function

  ! off1d gives the device address of x(i), and off2d that of A(i, j).

  subroutine magmaf_soff1d(address, x, inc, i)
    integer(8) :: address, x
    integer :: inc, i
    address = entry_address(x, inc, 1, i, sizeof_real)
  end subroutine

  subroutine magmaf_soff2d(address, a, lda, i, j)
    integer(8) :: address, a
    integer :: lda, i, j
    address = entry_address(a, lda, i, j, sizeof_real)
  end subroutine

  subroutine magmaf_doff1d(address, x, inc, i)
    integer(8) :: address, x
    integer :: inc, i
    address = entry_address(x, inc, 1, i, sizeof_double)
  end subroutine

  subroutine magmaf_doff2d(address, a, lda, i, j)
    integer(8) :: address, a
    integer :: lda, i, j
    address = entry_address(a, lda, i, j, sizeof_double)
  end subroutine

  subroutine magmaf_coff1d(address, x, inc, i)
    integer(8) :: address, x
    integer :: inc, i
    address = entry_address(x, inc, 1, i, sizeof_complex)
  end subroutine

  subroutine magmaf_coff2d(address, a, lda, i, j)
    integer(8) :: address, a
    integer :: lda, i, j
    address = entry_address(a, lda, i, j, sizeof_complex)
  end subroutine

  subroutine magmaf_zoff1d(address, x, inc, i)
    integer(8) :: address, x
    integer :: inc, i
    address = entry_address(x, inc, 1, i, sizeof_complex_16)
  end subroutine

  subroutine magmaf_zoff2d(address, a, lda, i, j)
    integer(8) :: address, a
    integer :: lda, i, j
    address = entry_address(a, lda, i, j, sizeof_complex_16)
  end subroutine

  subroutine magmaf_ioff1d(address, x, inc, i)
    integer(8) :: address, x
    integer :: inc, i
    address = entry_address(x, inc, 1, i, sizeof_integer)
  end subroutine

  subroutine magmaf_ioff2d(address, a, lda, i, j)
    integer(8) :: address, a
    integer :: lda, i, j
    address = entry_address(a, lda, i, j, sizeof_integer)
  end subroutine
end module
