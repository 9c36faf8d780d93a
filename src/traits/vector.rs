//! BLAS's vectors, and the operations that update them entry by entry.

/// `len` entries, `|inc|` apart, in reverse order if `inc` < 0. Unlike a view's stride, `inc` may be
/// 0, which repeats one entry.
#[derive(Clone, Copy)]
pub struct RawVector<T> {
    pub ptr: *mut T,
    pub len: usize,
    pub inc: i64,
}

impl<T> RawVector<T> {
    /// The address of entry `index`, which is below `len`.
    #[inline(always)]
    pub fn ptr_at(&self, index: usize) -> *mut T {
        let first = if self.inc < 0 { self.len as isize - 1 } else { 0 };
        self.ptr.wrapping_offset((index as isize - first) * self.inc as isize)
    }
}

#[derive(Clone, Copy)]
pub enum VectorOperation<T> {
    /// y += alpha x.
    Axpy(T),
    /// y = alpha y, where x is y.
    Scale(T),
    /// y = x.
    Copy,
    Swap,
}
