! MAGMA's Fortran modules. They have only interfaces and constants, so they need no object file.
! Device pointers and queues are integer(8). For the 64-bit build, make default integers 8 bytes.
module magma_param
  implicit none
  integer, parameter :: sizeof_real = 4, sizeof_double = 8
  integer, parameter :: sizeof_complex = 8, sizeof_complex_16 = 16
  integer, parameter :: sizeof_integer = storage_size(0) / 8
end module

@for p in s, d, c, z, ds, zc
module magma_{p}fortran
use magma_param
implicit none
interface
@wrappers {p}
end interface
end module

module magmablas_{p}fortran
use magma_{p}fortran
end module

@end
module magma
@for p in s, d, c, z, ds, zc
use magma_{p}fortran
@end
implicit none

character, parameter :: MagmaFalse = 'n', MagmaTrue = 'y'
character, parameter :: MagmaRowMajor = 'r', MagmaColMajor = 'c'
character, parameter :: MagmaNoTrans = 'n', MagmaTrans = 't', MagmaConjTrans = 'c'
character, parameter :: MagmaUpper = 'u', MagmaLower = 'l', MagmaFull = 'f'
character, parameter :: MagmaNonUnit = 'n', MagmaUnit = 'u'
character, parameter :: MagmaLeft = 'l', MagmaRight = 'r'
character, parameter :: MagmaOneNorm = '1', MagmaFrobeniusNorm = 'f'
character, parameter :: MagmaInfNorm = 'i', MagmaMaxNorm = 'm'

interface
@wrappers
@wrappers i
end interface
end module
