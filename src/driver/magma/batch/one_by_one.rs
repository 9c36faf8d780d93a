//! A batch on a GPU by the single-matrix routines: for a few large items, or without the kernels.

use super::check::{check_items, check_pivots};
use crate::core::{Buffer, Host, Int, Mat, OnDevice, Part, Result, Scalar, Space};
use crate::driver::magma::{error::MagmaResult, target::ExecutionTarget};
use crate::traits::Blas;
use crate::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};
use arrayvec::ArrayVec;

/// The host's copies of a batch's arrays.
struct HostCopies<'a> {
    target: &'a ExecutionTarget,
    count: usize,
    /// Four for each of A and B, three for the pivots, one for `info`.
    buffers: ArrayVec<Buffer<u8>, 12>,
}

/// Queues a copy of `len` entries from space `A` to space `B`.
unsafe fn copy<X: Copy, A: Space, B: Space>(
    target: &ExecutionTarget,
    from: *mut X,
    to: *mut X,
    len: usize,
) -> Result<()> {
    // SAFETY: `from` and `to` each have `len` entries, in spaces `A` and `B`.
    unsafe {
        let from = Mat::<X, A>::from_raw(from, len, 1, len);
        target.transfer(from, Mat::<X, B>::from_raw(to, len, 1, len))
    }
}

impl HostCopies<'_> {
    fn alloc<X>(&mut self, len: usize) -> Result<*mut X> {
        let mut buffer = Buffer::new(len.saturating_mul(size_of::<X>()))?;
        let ptr: *mut u8 = buffer.as_mut_slice().as_mut_ptr();
        self.buffers.push(buffer);
        Ok(ptr.cast())
    }

    unsafe fn download<X: Copy>(&mut self, array: Array<X>) -> Result<Array<X>> {
        let ptr = self.alloc(self.count)?;
        // SAFETY: `array` has `count` entries in device memory, and `ptr` as many in host memory.
        unsafe { copy::<X, OnDevice, Host>(self.target, array.ptr, ptr, self.count) }?;
        Ok(Array { ptr, ..array })
    }

    unsafe fn mirror<T: Copy, I: Int>(&mut self, all: Matrices<T, I>) -> Result<Matrices<T, I>> {
        // SAFETY: each array in `all` has `count` entries in device memory.
        unsafe {
            let each = self.download(all.each)?;
            let mut size = |size| match size {
                Size::Uniform(_) => Ok(size),
                Size::PerItem(array) => self.download(array).map(Size::PerItem),
            };
            Ok(Matrices { each, rows: size(all.rows)?, cols: size(all.cols)?, ld: size(all.ld)? })
        }
    }

    /// Allocates each item's pivots. The batch's sizes must be in host memory.
    unsafe fn new_pivots<T: Copy, I: Int>(&mut self, batch: &Batch<T, I>) -> Result<*mut *mut I> {
        // SAFETY: the sizes are in host memory, and the lists partition `total` entries.
        unsafe {
            let total = (0..self.count).fold(0usize, |sum, k| sum.saturating_add(batch.steps(k)));
            let (mut next, lists) = (self.alloc::<I>(total)?, self.alloc::<*mut I>(self.count)?);
            for k in 0..self.count {
                lists.add(k).write(next);
                next = next.add(batch.steps(k));
            }
            Ok(lists)
        }
    }
}

pub unsafe fn run<T: Scalar, I: Int>(
    target: &ExecutionTarget,
    input: &Batch<T, I>,
) -> MagmaResult<()> {
    let (count, mut batch) = (input.count, *input);
    let mut copies = HostCopies { target, count, buffers: ArrayVec::new() };
    // SAFETY: `input` is in device memory. Its host copies are read only after a sync.
    unsafe {
        target.run_and_sync(|_| {
            (batch.a, batch.b) = (copies.mirror(input.a)?, copies.mirror(input.b)?);
            batch.pivots = input.pivots.map(|lists| copies.download(lists)).transpose()?;
            Ok(())
        })?;
        check_items(&batch)?;
        let on_device = batch.pivots;
        if let Some(lists) = on_device {
            batch.pivots = Some(Array { ptr: copies.new_pivots(&batch)?, ..lists });
        }
        batch.info.ptr = copies.alloc(count)?;
        let for_each_ipiv = |copy_ipiv: &dyn Fn(*mut I, *mut I, usize) -> Result<()>| {
            let Some((device, host)) = on_device.zip(batch.pivots) else { return Ok(()) };
            (0..count).try_for_each(|k| copy_ipiv(device.get(k), host.get(k), batch.steps(k)))
        };
        if !batch.operation.factors() {
            target.run_and_sync(|_| {
                for_each_ipiv(&|device, host, len| {
                    copy::<I, OnDevice, Host>(target, device, host, len)
                })
            })?;
            check_pivots(&batch)?;
        }
        target.run_and_sync(|_| {
            (0..count).try_for_each(|k| run_item(target, &batch, k))?;
            if batch.operation.factors() {
                for_each_ipiv(&|device, host, len| {
                    copy::<I, Host, OnDevice>(target, host, device, len)
                })?;
            }
            let info_len = if input.info.ptr.is_null() { 0 } else { count };
            copy::<I, Host, OnDevice>(target, batch.info.ptr, input.info.ptr, info_len)
        })?;
    }
    Ok(())
}

unsafe fn run_item<T: Scalar, I: Int>(
    target: &ExecutionTarget,
    batch: &Batch<T, I>,
    k: usize,
) -> Result<()> {
    // SAFETY: `check_items` has passed, and the batch's arrays are in host memory.
    let (a, pivots, b) = unsafe { (batch.a.get_item(k), batch.pivots(k), batch.b.get_item(k)) };
    let zero_pivot = match (batch.operation, pivots) {
        _ if b.is_empty() => None,
        (BatchOperation::Factor, _) => target.getrf(a, pivots)?,
        (BatchOperation::Solve(op), _) => target.getrs(op, a, pivots, b).map(|()| None)?,
        (BatchOperation::FactorAndSolve, _) => target.gesv(a, pivots, b)?,
        (BatchOperation::Invert, pivots) => {
            target.copy(Part::Full, a, b)?;
            target.getri_with_pool(b, pivots.expect("every inversion has pivots"))?
        }
    };
    // SAFETY: `info` is the host's copy.
    unsafe { batch.report(k, zero_pivot) };
    Ok(())
}
