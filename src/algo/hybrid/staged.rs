//! getrs and getri on one GPU for host matrices. An error leaves them unchanged, so that the CPU
//! can take over.

use super::HybridContext;
use super::pipeline::Pipeline;
use crate::algo::{inverse, solve};
use crate::core::{Buffer, Mat, OnDevice, Op, Part, Pivots, Result, Scalar};
use crate::traits::{Gpu, Workspace};

/// cuBLAS does not document how it divides, so it gets only pivots that any formula can invert.
pub fn has_cublas_safe_pivots<T: Scalar>(lu: Mat<T>) -> bool {
    (0..lu.rows()).all(|j| lu.get(j, j).has_safe_reciprocal())
}

/// B = inv(op(A)) B, for factors whose pivots are in cuBLAS's safe range.
pub fn solve<T: Scalar, G: Gpu<T>>(
    context: &HybridContext<T, G>,
    op: Op,
    lu: Mat<T>,
    pivots: Option<Pivots>,
    b: Mat<T>,
) -> Result<()> {
    let factors = Workspace::on_device(&context.gpus[0], lu.rows(), lu.cols())?;
    let pipeline = Pipeline::new(context, (lu.rows(), lu.cols()), false)?;
    pipeline.upload(lu, &[factors.mat()], 0..lu.cols())?;
    transform(&pipeline, b, |stream, b| solve::solve(stream, op, factors.mat(), pivots, b))
}

/// A = inv(A), `width` columns at a time, for factors whose pivots are in cuBLAS's safe range.
pub fn invert<T: Scalar, G: Gpu<T>>(
    context: &HybridContext<T, G>,
    lu: Mat<T>,
    pivots: Pivots,
    width: usize,
) -> Result<()> {
    let work = Workspace::on_device(&context.gpus[0], lu.rows(), width)?;
    let pipeline = Pipeline::new(context, (lu.rows(), lu.cols()), false)?;
    transform(&pipeline, lu, |stream, lu| inverse::invert(stream, lu, pivots, work.mat()))
}

/// Replaces A by what `operation` makes of a copy on the pipeline's only GPU.
pub(super) fn transform<T: Scalar, G: Gpu<T>>(
    pipeline: &Pipeline<T, G>,
    a: Mat<T>,
    operation: impl FnOnce(&G::Stream, Mat<T, OnDevice>) -> Result<()>,
) -> Result<()> {
    // A is overwritten only once the whole result has arrived.
    let mut buffer = Buffer::for_mat(a.rows(), a.cols())?;
    let result = buffer.mat(a.rows(), a.cols());
    let copy = Workspace::on_device(&pipeline.context.gpus[0], a.rows(), a.cols())?;
    let fetched = (pipeline.upload(a, &[copy.mat()], 0..a.cols()))
        .and_then(|()| operation(&pipeline.gpu_streams[0].trailing_stream, copy.mat()))
        .and_then(|()| pipeline.download(&[copy.mat()], result, 0..a.cols(), drop));
    fetched.and(pipeline.sync())?;
    pipeline.context.host.copy(Part::Full, result, a)
}
