//! A GPU as the algorithms see it: streams, events and memory.

use super::panel_metadata::{self, PanelMetadata};
use super::{Blas, UpdateKind};
use crate::core::{Host, Mat, OnDevice, Result, Scalar, Space, chunk_ranges};
use std::marker::PhantomData;

/// The most GPUs that one call uses, as in MAGMA.
pub const MAX_GPUS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Page-locked host memory, which every GPU can copy to and from in the background.
    Pinned,
}

/// How our kernels distribute the rows of a panel, or of a batch item, over thread blocks.
#[derive(Clone, Copy, Debug)]
pub struct LaunchPolicy {
    /// A block gets at least this many rows.
    pub rows_per_block: usize,
    pub max_cluster_size: usize,
}

impl LaunchPolicy {
    pub const NONE: Self = Self { rows_per_block: usize::MAX, max_cluster_size: 1 };

    /// The power-of-two cluster size for about `requested` blocks, on a GPU that allows `possible`.
    pub fn cluster_for(self, requested: usize, possible: usize) -> usize {
        requested.next_power_of_two().min(1 << self.max_cluster_size.min(possible).ilog2())
    }
}

pub trait Gpu<T: Scalar> {
    type Stream: Stream + Blas<T, Space = OnDevice>;
    type Memory: Memory;

    /// A stream that is ordered with no other. Work on a look-ahead stream is scheduled first.
    fn stream(&self, kind: UpdateKind) -> Result<Self::Stream>;

    /// The contents are arbitrary. No work may be pending on the memory when it is dropped.
    fn allocate(&self, memory_kind: MemoryKind, bytes: usize) -> Result<Self::Memory>;

    /// Device memory that could be allocated now. Another process may take it at any time.
    fn free_bytes(&self) -> Result<usize>;

    fn is_pinned(&self, a: Mat<T>) -> bool;
}

/// A queue of work that runs in order, in the background.
pub trait Stream {
    type Event: Event;

    /// The host must not modify `from` until it has waited for the copy.
    fn upload<T: Copy + 'static>(&self, from: Mat<T>, to: Mat<T, OnDevice>) -> Result<()>;

    /// The host must not access `to` until it has waited for the copy.
    fn download<T: Copy + 'static>(&self, from: Mat<T, OnDevice>, to: Mat<T>) -> Result<()>;

    /// Queues P A = L U for a nonempty panel that is not wide, with fewer than 2^31 rows.
    /// The host must wait for this before it drops the stream.
    fn factor_panel<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        pivoting: bool,
        metadata: PanelMetadata<OnDevice>,
        policy: LaunchPolicy,
    ) -> Result<()>;

    /// Queues the swaps of a panel from `factor_panel`, on other columns with the same rows.
    fn permute_rows<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
    ) -> Result<()>;

    /// Queues for each panel of `width` columns the swaps of all later ones, given all their
    /// metadata.
    fn permute_l<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
        width: usize,
    ) -> Result<()> {
        chunk_ranges(0..a.cols(), width).try_for_each(|panel| {
            let metadata = metadata.block(panel_metadata::get_word_range(width, &panel), ..);
            self.permute_rows(a.block(panel.start.., ..panel.start), metadata)
        })
    }

    /// Queues B = inv(L) B by our own kernel, for the unit lower triangle of a panel.
    fn solve_unit_lower<T: Scalar>(&self, l: Mat<T, OnDevice>, b: Mat<T, OnDevice>) -> Result<()>;

    /// Queues C -= A B as a split product, or returns false if the shapes or the data rule that
    /// out. It waits for the queued work to see the data. The host must wait again before it drops
    /// the stream.
    fn subtract_split_product<T: Scalar>(
        &self,
        _a: Mat<T, OnDevice>,
        _b: Mat<T, OnDevice>,
        _c: Mat<T, OnDevice>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Marks the end of the work queued so far.
    fn record(&self) -> Result<Self::Event>;

    /// Makes later work on this stream wait for `event`, which may be another GPU's.
    fn wait(&self, event: &Self::Event) -> Result<()>;

    /// Blocks the host until the queued work has completed, also if it returns an error.
    fn sync(&self) -> Result<()>;
}

pub trait Event {
    /// Blocks the host until the work before the event is done.
    fn sync(&self) -> Result<()>;
}

/// # Safety
/// `ptr` gives the requested bytes, aligned for any scalar and used by nothing else, until drop.
pub unsafe trait Memory {
    fn ptr(&self) -> *mut u8;
}

/// A matrix that owns its device or pinned memory.
pub struct Workspace<T: Scalar, G: Gpu<T>, S> {
    memory: G::Memory,
    rows: usize,
    cols: usize,
    ld: usize,
    space: PhantomData<S>,
}

impl<T: Scalar, G: Gpu<T>> Workspace<T, G, OnDevice> {
    pub fn on_device(gpu: &G, rows: usize, cols: usize) -> Result<Self> {
        Self::new(gpu, MemoryKind::Device, rows, cols, device_ld(rows))
    }
}

impl<T: Scalar, G: Gpu<T>> Workspace<T, G, Host> {
    pub fn pinned(gpu: &G, rows: usize, cols: usize) -> Result<Self> {
        Self::new(gpu, MemoryKind::Pinned, rows, cols, rows.max(1))
    }
}

impl<T: Scalar, G: Gpu<T>, S: Space> Workspace<T, G, S> {
    fn new(gpu: &G, memory_kind: MemoryKind, rows: usize, cols: usize, ld: usize) -> Result<Self> {
        let bytes = ld.saturating_mul(cols).saturating_mul(size_of::<T>());
        Ok(Self { memory: gpu.allocate(memory_kind, bytes)?, rows, cols, ld, space: PhantomData })
    }

    pub fn mat(&self) -> Mat<'_, T, S> {
        // SAFETY: `self.memory` holds `cols` columns of `ld` entries in `S`, and has no other
        // owner.
        unsafe { Mat::from_raw(self.memory.ptr().cast(), self.rows, self.cols, self.ld) }
    }
}

/// The distance between the columns of device workspace. cuBLAS is fastest on aligned columns.
pub fn device_ld(rows: usize) -> usize {
    rows.max(1).next_multiple_of(32)
}
