//! Factors a host matrix, left-looking over slabs of as many columns as the GPUs hold. A matrix
//! that fits is one slab. After a GPU failure, the host completes the factorization.

use super::pipeline::Pipeline;
use super::steps::{Progress, factor_slab};
use super::updates::Slab;
use super::{HybridContext, staged};
use crate::algo::solve::solve;
use crate::core::{
    Direction, Error, Mat, OnDevice, Op, Pivots, Result, Scalar, Side, Space, ZeroPivot,
};
use crate::traits::HostLu;
use crate::traits::{Blas, Gpu, MAX_GPUS, Stream, Workspace, device_ld};
use arrayvec::ArrayVec;

/// Limits on the memory that a factorization uses on each GPU.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Free memory that is not to be allocated.
    pub reserve_bytes: usize,
    /// The most columns at a time. One panel is always allowed.
    pub columns: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OutOfCoreStatus {
    pub first_zero_pivot: ZeroPivot,
    /// How many slabs the matrix was cut into.
    pub slabs: usize,
    /// Whether B holds the solution. If not, it is untouched.
    pub solved: bool,
    /// Why the GPUs stopped early.
    pub failure: Option<Error>,
}

/// P A = L U for a nonempty A. This always completes, if necessary with `factor_rest`. Given B, it
/// also solves A X = B if the factors fit one GPU.
pub fn factor<T: Scalar, G: Gpu<T>>(
    context: &HybridContext<T, G>,
    limits: Limits,
    factor_rest: HostLu<T>,
    (a, pivots): (Mat<T>, Option<Pivots>),
    b: Option<Mat<T>>,
) -> OutOfCoreStatus {
    let (mut progress, mut outcome) = (Progress::default(), OutOfCoreStatus::default());
    outcome.failure =
        factor_on_gpus(context, limits, (a, pivots), b, &mut progress, &mut outcome).err();
    let later = finish_on_host(context, factor_rest, a, pivots, progress.columns);
    OutOfCoreStatus {
        first_zero_pivot: progress.first_zero_pivot.or(later.expect("host operations never fail")),
        ..outcome
    }
}

fn factor_on_gpus<T: Scalar, G: Gpu<T>>(
    context: &HybridContext<T, G>,
    limits: Limits,
    (a, pivots): (Mat<T>, Option<Pivots>),
    b: Option<Mat<T>>,
    progress: &mut Progress,
    outcome: &mut OutOfCoreStatus,
) -> Result<()> {
    let (shape, layout) = ((a.rows(), a.cols()), context.layout());
    let buffers = SlabBuffers::allocate_largest(context, limits, shape)?;
    let parts: ArrayVec<_, MAX_GPUS> = buffers.parts.iter().map(Workspace::mat).collect();
    let pipeline = &buffers.pipeline;
    let slab =
        |columns| Slab { pipeline, shape, pivots, host_matrix: Some(a), columns, parts: &parts };

    // The short slab comes first, which minimizes the part of L that is uploaded again.
    let mut end = ((a.cols() - 1) % buffers.columns + 1).next_multiple_of(layout.width);
    outcome.slabs = a.cols().div_ceil(buffers.columns);
    while progress.columns < a.cols() {
        factor_slab(&slab(progress.columns..end.min(a.cols())), progress)?;
        end += buffers.columns;
    }

    let on_one_gpu = layout.gpus == 1 && outcome.slabs == 1;
    if let Some(b) = b.filter(|b| !b.is_empty() && on_one_gpu && staged::has_cublas_safe_pivots(a))
    {
        staged::transform(pipeline, b, |stream, b| {
            // The GPU's copy of L still lacks the later swaps.
            match (pivots, context.panels_on_gpu) {
                (None, _) => {}
                (Some(pivots), None) => apply_later_swaps(stream, parts[0], pivots, layout.width)?,
                (Some(_), Some(_)) => {
                    stream.permute_l(
                        parts[0],
                        pipeline.metadata(0, &(0..a.cols()))?,
                        layout.width,
                    )?;
                }
            }
            solve(stream, Op::NoTrans, parts[0], pivots, b)
        })?;
        outcome.solved = true;
    }
    Ok(())
}

/// Device memory for one slab, and the pipeline that fills it. The fields drop in this order.
struct SlabBuffers<'a, T: Scalar, G: Gpu<T>> {
    pipeline: Pipeline<'a, T, G>,
    parts: ArrayVec<Workspace<T, G, OnDevice>, MAX_GPUS>,
    /// The whole matrix, or a whole number of panels.
    columns: usize,
}

impl<'a, T: Scalar, G: Gpu<T>> SlabBuffers<'a, T, G> {
    fn allocate_largest(
        context: &'a HybridContext<T, G>,
        limits: Limits,
        shape: (usize, usize),
    ) -> Result<Self> {
        let (layout, column_bytes) = (context.layout(), device_ld(shape.0) * size_of::<T>());
        let mut free = usize::MAX;
        for gpu in context.gpus {
            free = free.min(gpu.free_bytes()?.saturating_sub(limits.reserve_bytes));
        }
        let (fitting, allowed) = (free / column_bytes, limits.columns.max(layout.width));
        let mut columns_per_gpu = if layout.gpus == 1 && shape.1 <= fitting.min(allowed) {
            shape.1.next_multiple_of(layout.width)
        } else {
            fitting.saturating_sub(2 * layout.width).min(allowed)
        };
        // The free memory is only a hint, so halve the request until it succeeds.
        while columns_per_gpu >= layout.width {
            let columns =
                (columns_per_gpu / layout.width * layout.width * layout.gpus).min(shape.1);
            match Self::new(context, shape, columns) {
                Err(Error::DeviceAlloc { .. }) => columns_per_gpu = layout.count(0, columns) / 2,
                buffers => return buffers,
            }
        }
        Err(Error::DeviceAlloc { bytes: 3 * layout.width * column_bytes })
    }

    fn new(
        context: &'a HybridContext<T, G>,
        shape: (usize, usize),
        columns: usize,
    ) -> Result<Self> {
        let mut parts = ArrayVec::new();
        for (index, gpu) in context.gpus.iter().enumerate() {
            parts.push(Workspace::on_device(gpu, shape.0, context.layout().count(index, columns))?);
        }
        let pipeline = Pipeline::new(context, shape, parts.len() > 1 || columns < shape.1)?;
        Ok(Self { pipeline, parts, columns })
    }
}

/// Completes a factorization whose first `factored_columns` columns are factored and whose others are untouched.
fn finish_on_host<T: Scalar, G>(
    context: &HybridContext<T, G>,
    factor_rest: HostLu<T>,
    a: Mat<T>,
    pivots: Option<Pivots>,
    factored_columns: usize,
) -> Result<ZeroPivot> {
    let (host, k) = (context.host, factored_columns.min(a.rows()));
    let (l11, l21) = (a.block(..k, ..k), a.block(k.., ..k));
    let (a12, a22) = (a.block(..k, factored_columns..), a.block(k.., factored_columns..));
    if let Some(pivots) = pivots {
        apply_later_swaps(host, a, pivots.slice(..k), context.width)?;
        host.swap_rows(a.block(.., factored_columns..), pivots.slice(..k), Direction::Forward)?;
    }
    host.trsm(Side::Left, l11.unit_lower(), a12)?;
    host.gemm_update(l21, a12, a22)?;
    if a22.is_empty() {
        return Ok(None);
    }
    let later = pivots.map(|pivots| pivots.slice(k..));
    let first_zero_pivot = factor_rest(a22, later);
    later.map_or(Ok(()), |later| host.swap_rows(l21, later, Direction::Forward))?;
    Ok(first_zero_pivot.map(|j| k + j))
}

/// Applies to each block of `width` columns of L the swaps of all the steps after it.
pub fn apply_later_swaps<T: Scalar, S: Space>(
    device: &dyn Blas<T, Space = S>,
    a: Mat<T, S>,
    pivots: Pivots,
    width: usize,
) -> Result<()> {
    (width..pivots.len()).step_by(width).try_for_each(|end| {
        device.swap_rows(a.block(end.., end - width..end), pivots.slice(end..), Direction::Forward)
    })
}
