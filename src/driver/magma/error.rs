//! The result of a MAGMA routine.

use crate::core::Error;
use crate::driver::check::BadArgument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MagmaError {
    Argument(BadArgument),
    Runtime(Error),
}

pub type MagmaResult<T> = Result<T, MagmaError>;

impl From<BadArgument> for MagmaError {
    fn from(argument: BadArgument) -> Self {
        Self::Argument(argument)
    }
}

impl From<Error> for MagmaError {
    fn from(error: Error) -> Self {
        Self::Runtime(error)
    }
}
