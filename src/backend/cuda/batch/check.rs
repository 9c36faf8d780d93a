//! The batch kernels serve a device only after they have solved a known batch on it.

use super::size_buckets::{Method, SizeBuckets};
use crate::backend::cuda::kernel_args::*;
use crate::backend::cuda::lu_kernels::KernelId;
use crate::backend::cuda::setup::SetupCell;
use crate::backend::cuda::stream::StreamKind;
use crate::backend::cuda::{CudaStream, Device};
use crate::core::{C64, Error, Mat, Real, Result, Scalar};
use crate::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};
use crate::traits::{Memory, MemoryKind, Stream, Workspace};

const COUNT: usize = 3;
const SINGULAR: usize = 1;
/// With a block of one warp, the first leaf is factored in memory and the others in registers.
const MAX_ORDER: usize = ROWS_PER_WARP + 6;

/// By precision, and by the entry that stands for a method.
type Checks = [[SetupCell<()>; KernelId::ALL.len()]; 4];

type Gesv<'a, T> = &'a (dyn Fn(&CudaStream, &Batch<T, i32>) -> Result<()> + Sync);

#[repr(C)]
struct Arrays<T> {
    a: [*mut T; COUNT],
    b: [*mut T; COUNT],
    ipiv_array: [*mut i32; COUNT],
    info: [i32; COUNT],
    pivots: [[i32; MAX_ORDER]; COUNT],
}

impl Device {
    pub(super) fn check_method<T: Scalar>(&'static self, method: Method) -> Result<()> {
        let (order, trial) = match method {
            Method::Lanes(lanes) => (lanes - 1, method),
            Method::Blocks { blocks, .. } => {
                (MAX_ORDER, Method::Blocks { blocks: blocks.min(2), rows: ROWS_PER_WARP })
            }
        };
        // SAFETY: the batch is in pinned memory.
        self.check::<T>(method.get_kernel_ids()[0], order, &|stream, batch| unsafe {
            SizeBuckets::<T>::from_method(trial).run(
                stream,
                batch.operation,
                &BatchArgs::from_batch(batch, 0..COUNT),
            )
        })
    }

    /// Succeeds if `gesv` works on this device. The result is kept for each `kernel_id`.
    pub(super) fn check<T: Scalar>(
        &'static self,
        kernel_id: KernelId,
        order: usize,
        gesv: Gesv<T>,
    ) -> Result<()> {
        let order = order.min(MAX_ORDER);
        let name = if kernel_id == KernelId::Validate {
            "cuBLAS's batched LU"
        } else {
            "the batch kernels"
        };
        let check =
            || solves_known_batch(self, order, gesv)?.then_some(()).ok_or(Error::WrongResult(name));
        self.get_state::<Checks>()?[T::PRECISION as usize][kernel_id as usize]
            .get_or_load(check)
            .copied()
    }
}

/// The items are dominant matrices with their rows rotated, and the solutions are all ones. Item
/// SINGULAR has a last column of zeros instead.
fn solves_known_batch<T: Scalar>(device: &'static Device, n: usize, gesv: Gesv<T>) -> Result<bool> {
    let entry = |k: usize, i: usize, j: usize| {
        let small = ((7 * i + 3 * j + k) % 9) as f64 - 4.0;
        let large = if (i + 1) % n == j { 16.0 * n as f64 } else { 0.0 };
        let scale = if (k, j) == (SINGULAR, n - 1) { 0.0 } else { 1.0 };
        C64::new(large + small, 1.0 - small).scale(scale).convert::<T>()
    };
    let sum = |k, i| (0..n).fold(T::ZERO, |sum, j| sum + entry(k, i, j));
    let systems = Workspace::<T, _, _>::pinned(&device, n, COUNT * (n + 1))?;
    let system = |k: usize| -> Mat<T> { systems.mat().block(.., k * (n + 1)..(k + 1) * (n + 1)) };
    for (k, i) in (0..COUNT).flat_map(|k| (0..n).map(move |i| (k, i))) {
        (0..n).for_each(|j| system(k).set(i, j, entry(k, i, j)));
        system(k).set(i, n, sum(k, i));
    }
    let memory = device.workspace(MemoryKind::Pinned, size_of::<Arrays<T>>())?;
    let (arrays, stream) =
        (memory.ptr().cast::<Arrays<T>>(), device.pooled_stream(StreamKind::HighPriority)?);
    // SAFETY: `memory` holds an `Arrays`, which the host does not access before `stream.sync`.
    let info = unsafe {
        arrays.write(Arrays {
            a: std::array::from_fn(|k| system(k).ptr()),
            b: std::array::from_fn(|k| system(k).ptr_at(0, n)),
            ipiv_array: std::array::from_fn(|k| (&raw mut (*arrays).pivots[k]).cast()),
            info: [-1; COUNT],
            pivots: [[0; MAX_ORDER]; COUNT],
        });
        let matrices = |each: *const [*mut T; COUNT], cols| {
            let [rows, cols, ld] = [n, cols, n].map(Size::Uniform);
            Matrices { each: Array::new(each.cast(), 1), rows, cols, ld }
        };
        let batch = Batch {
            operation: BatchOperation::FactorAndSolve,
            count: COUNT,
            a: matrices(&raw const (*arrays).a, n),
            pivots: Some(Array::new((&raw const (*arrays).ipiv_array).cast(), 1)),
            b: matrices(&raw const (*arrays).b, 1),
            info: Array::new((&raw const (*arrays).info).cast(), 1),
        };
        gesv(&stream, &batch).and(stream.sync())?;
        (*arrays).info
    };
    let is_right = |k: usize, i: usize| match (k, system(k).get(i, n)) {
        (SINGULAR, x) => x == sum(k, i) && info[k] == n as i32,
        (_, x) => (x - T::ONE).abs1().as_f64() < 1e-5 && info[k] == 0,
    };
    Ok((0..COUNT).all(|k| (0..n).all(|i| is_right(k, i))))
}
