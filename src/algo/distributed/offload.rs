//! Keeps a rank's trailing matrix on its GPU, which runs the GEMM updates.

use super::workspace::try_with_capacity;
use crate::core::{Direction, Error, Mat, OnDevice, Part, Pivots, Result, Scalar};
use crate::traits::{Blas, Gpu, Stream, UpdateKind, Workspace};
use std::cell::{Cell, RefCell};
use std::ops::Range;

/// A device copy of a rank's local matrix. After an error the operations do nothing, so that the
/// rank keeps communicating until all ranks learn of the error.
pub trait Offload<T> {
    /// Copies `rows` to the host, and leaves them undefined on the device.
    fn gather_rows(&self, rows: &[u32], cols: Range<usize>, to: Mat<T>);

    fn scatter_rows(&self, from: Mat<T>, rows: &[u32], cols: Range<usize>);

    /// Uploads L for the updates that follow.
    fn load_panel(&self, l: Mat<T>);

    /// Queues C -= L U, where C is as many of the last rows of `cols` as L has.
    fn gemm_update(&self, u: Mat<T>, cols: Range<usize>);

    fn download_block(&self, rows: Range<usize>, cols: Range<usize>, to: Mat<T>);

    /// Waits for all queued work, and returns the first error.
    fn synchronize(&self) -> Result<()>;
}

pub struct GpuOffload<T: Scalar, G: Gpu<T>> {
    stream: G::Stream,
    /// The matrix, below `width` spare rows. Swaps with those gather and scatter its rows.
    padded: Workspace<T, G, OnDevice>,
    l: Workspace<T, G, OnDevice>,
    width: usize,
    l_row_count: Cell<usize>,
    swaps: RefCell<Vec<i64>>,
    first_error: Cell<Option<Error>>,
}

impl<T: Scalar, G: Gpu<T>> GpuOffload<T, G> {
    /// Uploads `a`, for panels of up to `width` columns.
    pub fn new(gpu: &G, a: Mat<T>, width: usize) -> Result<Self> {
        let this = Self {
            stream: gpu.stream(UpdateKind::Trailing)?,
            padded: Workspace::on_device(gpu, width + a.rows(), a.cols())?,
            l: Workspace::on_device(gpu, a.rows(), width)?,
            width,
            l_row_count: Cell::new(0),
            swaps: RefCell::new(try_with_capacity(width)?),
            first_error: Cell::new(None),
        };
        this.stream.fill(Part::Full, T::ZERO, T::ZERO, this.spare(width, 0..a.cols()))?;
        this.upload(a, this.matrix())?;
        Ok(this)
    }

    fn matrix(&self) -> Mat<'_, T, OnDevice> {
        self.padded.mat().block(self.width.., ..)
    }

    fn spare(&self, rows: usize, cols: Range<usize>) -> Mat<'_, T, OnDevice> {
        self.padded.mat().block(..rows, cols)
    }

    fn swap_with_spare(&self, rows: &[u32], cols: Range<usize>) -> Result<()> {
        let mut swaps = self.swaps.borrow_mut();
        swaps.clear();
        swaps.extend(rows.iter().map(|&row| (self.width + 1) as i64 + i64::from(row)));
        let pivots = Pivots::from_slice(&mut swaps);
        self.stream.swap_rows(self.padded.mat().block(.., cols), pivots, Direction::Forward)
    }

    /// Blocking: `from` can be reused on return, even after an error.
    fn upload(&self, from: Mat<T>, to: Mat<T, OnDevice>) -> Result<()> {
        self.stream.upload(from, to).and(self.stream.sync())
    }

    fn download(&self, from: Mat<T, OnDevice>, to: Mat<T>) -> Result<()> {
        self.stream.download(from, to).and(self.stream.sync())
    }

    /// Runs `operation`, unless its host `block` is empty or an earlier operation failed.
    fn run_unless_failed(&self, block: Mat<T>, operation: impl FnOnce() -> Result<()>) {
        if self.first_error.get().is_none() && !block.is_empty() {
            self.first_error.set(operation().err());
        }
    }
}

impl<T: Scalar, G: Gpu<T>> Offload<T> for GpuOffload<T, G> {
    fn gather_rows(&self, rows: &[u32], cols: Range<usize>, to: Mat<T>) {
        self.run_unless_failed(to, || {
            self.swap_with_spare(rows, cols.clone())?;
            self.download(self.spare(rows.len(), cols), to)
        });
    }

    fn scatter_rows(&self, from: Mat<T>, rows: &[u32], cols: Range<usize>) {
        self.run_unless_failed(from, || {
            self.upload(from, self.spare(rows.len(), cols.clone()))?;
            self.swap_with_spare(rows, cols)
        });
    }

    fn load_panel(&self, l: Mat<T>) {
        self.l_row_count.set(l.rows());
        self.run_unless_failed(l, || self.upload(l, self.l.mat().block(..l.rows(), ..l.cols())));
    }

    fn gemm_update(&self, u: Mat<T>, cols: Range<usize>) {
        let (rows, a) = (self.l_row_count.get(), self.matrix());
        let (l, spare) =
            (self.l.mat().block(..rows, ..u.rows()), self.spare(u.rows(), cols.clone()));
        let below = a.block(a.rows() - rows.., cols);
        self.run_unless_failed(u, || {
            self.upload(u, spare)?;
            self.stream.gemm_update(l, spare, below)
        });
    }

    fn download_block(&self, rows: Range<usize>, cols: Range<usize>, to: Mat<T>) {
        self.run_unless_failed(to, || self.download(self.matrix().block(rows, cols), to));
    }

    fn synchronize(&self) -> Result<()> {
        self.first_error.get().map_or(Ok(()), Err).and(self.stream.sync())
    }
}

impl<T: Scalar, G: Gpu<T>> Drop for GpuOffload<T, G> {
    fn drop(&mut self) {
        // Queued work must finish before its memory is freed. `synchronize` reports errors.
        let _ = self.stream.sync();
    }
}
