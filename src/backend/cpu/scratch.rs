//! Scratch memory that falls back to the stack.

use crate::core::{Buffer, Scalar};
use std::mem::MaybeUninit;

/// Two of these may be nested on a 64 KiB stack.
pub const STACK_BYTES: usize = 14 << 10;

/// `len` entries, aligned to a cache line, to be written before they are read.
#[derive(Clone, Copy)]
pub struct Scratch<T> {
    pub ptr: *mut T,
    pub len: usize,
}

/// Gives `body` `required_len` entries or, if allocation fails, only `STACK_BYTES`.
#[inline]
pub fn with_scratch<T: Scalar, R>(required_len: usize, body: impl FnOnce(Scratch<T>) -> R) -> R {
    let heap =
        (required_len > STACK_BYTES / size_of::<T>()).then(|| Buffer::<T>::new(required_len));
    match heap {
        Some(Ok(mut heap)) => {
            body(Scratch { ptr: heap.as_mut_slice().as_mut_ptr(), len: required_len })
        }
        _ => on_stack(body),
    }
}

/// Not inlined, so that a caller that uses the heap does not get this stack frame.
#[inline(never)]
pub fn on_stack<T, R>(body: impl FnOnce(Scratch<T>) -> R) -> R {
    #[repr(align(64))]
    struct Stack(#[expect(dead_code, reason = "only its size counts")] [u8; STACK_BYTES]);
    let mut stack = MaybeUninit::<Stack>::uninit();
    body(Scratch { ptr: stack.as_mut_ptr().cast(), len: STACK_BYTES / size_of::<T>() })
}
