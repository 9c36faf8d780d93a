//! Launches the kernels of laswp_lacpy_laset.cu. They serve a device only after passing a check on it.

use super::compile::cu;
use super::device::Device;
use super::ffi::{ByAddress, argument};
use super::kernel_args::*;
use super::module::{Kernel, Module};
use super::no_nvrtc_fallback::StridedVectors;
use super::setup::SetupCell;
use super::stream::CudaStream;
use super::stream::StreamKind;
use crate::core::{C64, Direction, Error, Mat, OnDevice, Part, Pivots, Result, Scalar};
use crate::traits::{Stream, Workspace};

use std::ffi::{CStr, c_void};

pub const LASWP_LACPY_LASET_SOURCE: &str = cu!("laswp_lacpy_laset.cu");

/// A swap moves two rows, and a thread moves one.
const SWAPS_PER_LAUNCH: usize = BLOCK_SIZE / 2;

/// One kernel, for entries of 4, 8 and 16 bytes.
type Family = [Kernel; 3];

pub(super) struct Kernels {
    move_rows: Family,
    copy: Family,
    fill: Family,
}

impl Device {
    pub(super) fn kernels(&'static self) -> Result<&'static Kernels> {
        self.get_state::<SetupCell<_>>()?.get_or_load(|| Kernels::load(self))
    }

    /// Loads our kernels on first use. An error says why cuBLAS does their work instead.
    pub fn load_kernels(&'static self) -> Result<()> {
        self.kernels().map(drop)
    }
}

impl RowMoves {
    /// Composes the swaps of the `steps` rows from `first` on, and counts the rows involved.
    fn compose(
        first: usize,
        steps: usize,
        swaps: impl Iterator<Item = (usize, usize)>,
    ) -> (Self, usize) {
        let to = std::array::from_fn(|t| (first + t) as u32);
        let (mut moves, mut count) = (Self { to, from: to }, steps);
        for (step, row) in swaps {
            let other = if (first..first + steps).contains(&row) {
                row - first
            } else if let Some(t) = (steps..count).find(|&t| moves.to[t] == row as u32) {
                t
            } else {
                (moves.to[count], moves.from[count]) = (row as u32, row as u32);
                count += 1;
                count - 1
            };
            moves.from.swap(step - first, other);
        }
        (moves, count)
    }
}

impl Kernels {
    fn load(device: &'static Device) -> Result<Self> {
        let module = Module::load(device, LASWP_LACPY_LASET_SOURCE)?;
        let family = |[a, b, c]: [&CStr; 3]| -> Result<Family> {
            Ok([module.kernel(a)?, module.kernel(b)?, module.kernel(c)?])
        };
        let kernels = Self {
            move_rows: family([c"move_rows_4", c"move_rows_8", c"move_rows_16"])?,
            copy: family([c"copy_4", c"copy_8", c"copy_16"])?,
            fill: family([c"fill_4", c"fill_8", c"fill_16"])?,
        };
        let stream = device.pooled_stream(StreamKind::HighPriority)?;
        kernels.check::<f32>(&stream)?;
        kernels.check::<f64>(&stream)?;
        kernels.check::<C64>(&stream)?;
        Ok(kernels)
    }

    /// Compares the kernels with the fallback, on more rows than one block takes.
    fn check<T: Scalar>(&self, stream: &CudaStream) -> Result<()> {
        let (rows, cols, steps) = (BLOCK_SIZE + 44, 6, SWAPS_PER_LAUNCH + 12);
        let number = |k: usize| C64::new(k as f64, -(k as f64)).convert::<T>();
        let mut swaps: Vec<i32> = (0..steps).map(|i| (i * 74 % rows + 1) as i32).collect();
        let pivots = Pivots::from_slice(&mut swaps);
        let mut results = [(); 2].map(|()| Vec::from_iter((0..rows * cols).map(number)));
        let workspace = Workspace::<T, _, _>::on_device(&stream.device(), rows, cols)?;
        let a = workspace.mat();
        let (left, middle, right) = (a.block(.., ..2), a.block(.., 2..4), a.block(.., 4..));
        for (result, by_kernels) in results.iter_mut().zip([true, false]) {
            let host = Mat::from_slice(result, rows, cols, rows);
            let queued = stream.upload(host, a).and_then(|()| {
                if by_kernels {
                    self.copy(stream, Part::Lower, left, middle)?;
                    self.fill(stream, Part::Upper, number(1), number(2), right)?;
                    self.swap(stream, StridedVectors::rows(a), pivots, Direction::Forward)
                } else {
                    stream.copy_without_kernels(Part::Lower, left, middle)?;
                    stream.fill_without_kernels(Part::Upper, number(1), number(2), right)?;
                    stream.swap_without_kernels(StridedVectors::rows(a), pivots, Direction::Forward)
                }?;
                stream.download(a, host)
            });
            queued.and(stream.sync())?;
        }
        let failed = Error::WrongResult("the laswp, lacpy and laset kernels");
        (results[0] == results[1]).then_some(()).ok_or(failed)
    }

    /// The pivots are in range, and `vectors.count` fits 32 bits.
    pub fn swap<T: Scalar>(
        &self,
        stream: &CudaStream,
        vectors: StridedVectors<T>,
        pivots: Pivots,
        order: Direction,
    ) -> Result<()> {
        let mut swaps = pivots.swaps(order);
        for done in (0..pivots.len()).step_by(SWAPS_PER_LAUNCH) {
            let steps = SWAPS_PER_LAUNCH.min(pivots.len() - done);
            let first =
                if order == Direction::Forward { done } else { pivots.len() - done - steps };
            let (moves, count) = RowMoves::compose(first, steps, swaps.by_ref().take(steps));
            if moves.to == moves.from {
                continue;
            }
            let count = count as i32;
            let mut arguments = [
                argument(&vectors.first),
                argument(&vectors.vector_stride),
                argument(&vectors.step),
                argument(&vectors.length),
                argument(&count),
                argument(&moves),
            ];
            launch::<T>(stream, &self.move_rows, vectors.length, &mut arguments)?;
        }
        Ok(())
    }

    pub fn copy<T: Scalar>(
        &self,
        stream: &CudaStream,
        part: Part,
        from: Mat<T, OnDevice>,
        to: Mat<T, OnDevice>,
    ) -> Result<()> {
        assign(stream, &self.copy, part, to, &from.ptr(), &(from.ld() as i64))
    }

    pub fn fill<T: Scalar>(
        &self,
        stream: &CudaStream,
        part: Part,
        off_diagonal: T,
        diagonal: T,
        a: Mat<T, OnDevice>,
    ) -> Result<()> {
        assign(stream, &self.fill, part, a, &ByAddress(off_diagonal), &ByAddress(diagonal))
    }
}

/// Launches `copy` or `fill`, which differ in their last two arguments.
fn assign<T: Scalar, X, Y>(
    stream: &CudaStream,
    family: &Family,
    part: Part,
    a: Mat<T, OnDevice>,
    x: &X,
    y: &Y,
) -> Result<()> {
    let (ptr, sizes) = (a.ptr(), [a.ld(), a.rows(), a.cols()].map(|size| size as i64));
    let [ld, rows, cols] = sizes.each_ref().map(argument);
    let part = match part {
        Part::Lower => MatrixPart::Lower,
        Part::Upper => MatrixPart::Upper,
        Part::Full => MatrixPart::Full,
    };
    let mut arguments = [argument(&ptr), ld, rows, cols, argument(&part), argument(x), argument(y)];
    launch::<T>(stream, family, a.rows().div_ceil(BLOCK_SIZE) * a.cols(), &mut arguments)
}

fn launch<T: Scalar>(
    stream: &CudaStream,
    family: &Family,
    blocks: usize,
    arguments: &mut [*mut c_void],
) -> Result<()> {
    family[(size_of::<T>() / 4).ilog2() as usize].launch(stream, blocks, arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn composed_moves_equal_the_swaps_in_order() {
        let swaps = [(2, 7), (3, 2), (4, 7)];
        let mut expected: Vec<u32> = (0..8).collect();
        swaps.iter().for_each(|&(i, j)| expected.swap(i, j));
        let (moves, count) = RowMoves::compose(2, 3, swaps.into_iter());
        assert_eq!(moves.to[..count], [2, 3, 4, 7]);
        assert!((0..count).all(|t| moves.from[t] == expected[moves.to[t] as usize]));
    }
}
