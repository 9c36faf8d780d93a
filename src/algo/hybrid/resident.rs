//! Factors a matrix in device memory.

use super::HybridContext;
use super::pipeline::Pipeline;
use super::steps::{Progress, factor_slab};
use super::updates::Slab;
use crate::core::{Mat, OnDevice, Pivots, Result, Scalar, ZeroPivot};
use crate::traits::{Gpu, Stream};

/// P A = L U in place, where `parts` are the GPUs' columns of a nonempty A. It starts after the
/// work queued on `after`, and has completed when it returns.
pub fn factor<T: Scalar, G: Gpu<T>>(
    context: &HybridContext<T, G>,
    after: &[&G::Stream],
    parts: &[Mat<T, OnDevice>],
    pivots: Option<Pivots>,
) -> Result<ZeroPivot> {
    let shape = (parts[0].rows(), parts.iter().map(|part| part.cols()).sum());
    let pipeline = Pipeline::new(context, shape, parts.len() > 1)?;
    for (streams, stream) in pipeline.gpu_streams.iter().zip(after) {
        streams.lookahead_stream.wait(&stream.record()?)?;
    }
    let slab =
        Slab { pipeline: &pipeline, shape, pivots, host_matrix: None, columns: 0..shape.1, parts };
    let mut progress = Progress::default();
    factor_slab(&slab, &mut progress)?;
    Ok(progress.first_zero_pivot)
}
