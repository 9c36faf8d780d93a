//! The argument checks of a batch.

use crate::core::Int;
use crate::driver::check::{Checked, require};
use crate::traits::batch::{Array, Batch, Matrices, Size};

pub fn require_non_null<X>(array: Array<X>) -> Checked<()> {
    require(!array.ptr.is_null(), array.position)
}

/// Stops at the first array of sizes that fails.
#[inline(always)]
fn check_sizes<T, I: Copy>(
    Batch { a, b, .. }: &Batch<T, I>,
    check: impl Fn(Array<I>) -> Checked<()>,
) -> Checked<()> {
    let check =
        |size: &Size<I>| if let Size::PerItem(array) = *size { check(array) } else { Ok(()) };
    [&a.rows, &a.cols, &b.cols, &a.ld, &b.ld].into_iter().try_for_each(check)
}

#[inline(always)]
pub fn check_arrays<T: Copy, I: Int>(batch: &Batch<T, I>) -> Checked<()> {
    check_sizes(batch, require_non_null)?;
    require_non_null(batch.a.each)?;
    batch.pivots.map_or(Ok(()), require_non_null)?;
    require_non_null(batch.b.each)?;
    if batch.operation.factors() { require_non_null(batch.info) } else { Ok(()) }
}

/// The arrays must be in host memory. An empty item needs no matrix and no pivots.
#[inline]
pub unsafe fn check_items<T: Copy, I: Int>(batch: &Batch<T, I>) -> Checked<()> {
    let items = || 0..batch.count;
    // SAFETY: each array is in host memory and has `count` entries, so every `k` is in bounds.
    unsafe {
        check_sizes(batch, |sizes| {
            require(items().all(|k| sizes.get(k).into() >= 0), sizes.position)
        })?;
        for Matrices { each, rows, cols, ld } in [&batch.a, &batch.b] {
            if let Size::PerItem(array) = ld {
                require(items().all(|k| ld.of(k) >= rows.of(k)), array.position)?;
            }
            let is_present = |k| !each.get(k).is_null() || rows.of(k).min(cols.of(k)) == 0;
            require(items().all(is_present), each.position)?;
        }
        batch.pivots.map_or(Ok(()), |ipiv_array| {
            require(
                items().all(|k| !ipiv_array.get(k).is_null() || batch.steps(k) == 0),
                ipiv_array.position,
            )
        })
    }
}

/// Checks the range of input pivots, which must be in host memory.
pub unsafe fn check_pivots<T: Copy, I: Int>(batch: &Batch<T, I>) -> Checked<()> {
    let (Some(ipiv_array), false) = (batch.pivots, batch.operation.factors()) else {
        return Ok(());
    };
    // SAFETY: `check_items` has passed, so item `k` has `steps(k)` pivots.
    let in_range =
        |k| unsafe { batch.pivots(k) }.is_none_or(|pivots| pivots.are_in_range(pivots.len()));
    require((0..batch.count).all(in_range), ipiv_array.position)
}
