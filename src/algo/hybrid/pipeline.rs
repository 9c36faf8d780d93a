//! The streams of each GPU, and the staging buffers for transfers.

use super::HybridContext;
use super::double_buffer::{OptionalEvent, PinnedDoubleBuffer, get_or_try_init};
use crate::core::{Host, Mat, OnDevice, Part, Result, Scalar, Space};
use crate::traits::panel_metadata::{self, PanelMetadata};
use crate::traits::{Event, Gpu, MAX_GPUS, Memory, MemoryKind, Stream, UpdateKind, Workspace};
use arrayvec::ArrayVec;
use std::cell::{Cell, OnceCell};
use std::ops::Range;

/// One GPU's columns of a matrix, for each GPU.
pub(super) type Parts<'a, T> = &'a [Mat<'a, T, OnDevice>];

pub(super) struct GpuStreams<T: Scalar, G: Gpu<T>> {
    /// The critical path: the next panel's update, and the panels' transfers.
    pub lookahead_stream: G::Stream,
    pub trailing_stream: G::Stream,
    /// Downloads of the panels that this GPU factors.
    pub download_stream: G::Stream,
    /// All other transfers.
    transfer: G::Stream,
    /// By panel slot: the end of the last trailing update with its panel.
    pub updated: [OptionalEvent<G::Stream>; 2],
    /// The panels of both slots, if the GPU needs panels that it does not own.
    remote_panel_buffers: Option<Workspace<T, G, OnDevice>>,
    metadata: OnceCell<G::Memory>,
}

impl<T: Scalar, G: Gpu<T>> GpuStreams<T, G> {
    pub fn get_remote_panel(&self, slot: usize, rows: usize, cols: usize) -> Mat<'_, T, OnDevice> {
        let both =
            self.remote_panel_buffers.as_ref().expect("a pipeline with remote panel buffers").mat();
        both.block(..rows, slot * both.cols() / 2..).block(.., ..cols)
    }
}

/// Waits for its streams when dropped: declare it after the memory that they use.
pub(super) struct Pipeline<'a, T: Scalar, G: Gpu<T>> {
    pub context: &'a HybridContext<'a, T, G>,
    pub gpu_streams: ArrayVec<GpuStreams<T, G>, MAX_GPUS>,
    pub panels: PinnedDoubleBuffer<'a, T, G>,
    transfer: PinnedDoubleBuffer<'a, T, G>,
    host_metadata: OnceCell<G::Memory>,
    diagonal: usize,
    finished: Cell<bool>,
}

impl<'a, T: Scalar, G: Gpu<T>> Pipeline<'a, T, G> {
    /// For matrices of up to `rows` x `cols`.
    pub fn new(
        context: &'a HybridContext<'a, T, G>,
        (rows, cols): (usize, usize),
        needs_remote_panels: bool,
    ) -> Result<Self> {
        let width = context.width.min(cols);
        let mut gpu_streams = ArrayVec::new();
        for gpu in context.gpus {
            let remote_panel_buffers =
                needs_remote_panels.then(|| Workspace::on_device(gpu, rows, 2 * width));
            gpu_streams.push(GpuStreams {
                lookahead_stream: gpu.stream(UpdateKind::LookAhead)?,
                trailing_stream: gpu.stream(UpdateKind::Trailing)?,
                download_stream: gpu.stream(UpdateKind::LookAhead)?,
                transfer: gpu.stream(UpdateKind::Trailing)?,
                updated: [OptionalEvent::unset(), OptionalEvent::unset()],
                remote_panel_buffers: remote_panel_buffers.transpose()?,
                metadata: OnceCell::new(),
            });
        }
        let ring = || PinnedDoubleBuffer::new(context, rows, width);
        let (host_metadata, diagonal) = (OnceCell::new(), rows.min(cols));
        Ok(Self {
            context,
            gpu_streams,
            panels: ring(),
            transfer: ring(),
            host_metadata,
            diagonal,
            finished: Cell::new(false),
        })
    }

    /// A GPU's metadata for the panels in `columns`.
    pub fn metadata(
        &self,
        gpu: usize,
        columns: &Range<usize>,
    ) -> Result<PanelMetadata<'_, OnDevice>> {
        self.get_metadata_in(&self.gpu_streams[gpu].metadata, gpu, MemoryKind::Device, columns)
    }

    /// The host's copy of the metadata, through which it also reaches the other GPUs.
    pub fn host_metadata(&self, columns: &Range<usize>) -> Result<PanelMetadata<'_, Host>> {
        self.get_metadata_in(&self.host_metadata, 0, MemoryKind::Pinned, columns)
    }

    fn get_metadata_in<'m, S: Space>(
        &self,
        cell: &'m OnceCell<G::Memory>,
        gpu: usize,
        memory_kind: MemoryKind,
        columns: &Range<usize>,
    ) -> Result<PanelMetadata<'m, S>> {
        let (gpu, width) = (&self.context.gpus[gpu], self.context.width);
        let all = panel_metadata::get_word_range(width, &(0..self.diagonal)).end;
        let memory = get_or_try_init(cell, || gpu.allocate(memory_kind, all * size_of::<i32>()))?;
        // SAFETY: `memory` holds `all` words in `S`, and only this pipeline uses it.
        let all = unsafe { Mat::from_raw(memory.ptr().cast(), all, 1, all) };
        Ok(all.block(panel_metadata::get_word_range(width, columns), ..))
    }

    /// Distributes `columns` cyclically. Later work on the trailing streams waits for the uploads.
    pub fn upload(&self, from: Mat<T>, parts: Parts<T>, columns: Range<usize>) -> Result<()> {
        let layout = self.context.layout();
        layout.blocks(columns).try_for_each(|block| {
            let (gpu, to) = layout.locate(parts, &block);
            let (streams, (slot, staged)) =
                (&self.gpu_streams[gpu], self.transfer.stage(from.block(.., block))?);
            self.transfer.send((slot, staged), (gpu, &streams.transfer), to)?;
            self.transfer.uploaded[slot][gpu].make_stream_wait(&streams.trailing_stream)
        })
    }

    /// Downloads `columns` after the queued work. Each block reaches `to` whole and in order, or
    /// not at all; `on_block` gets the index of its end.
    pub fn download(
        &self,
        parts: Parts<T>,
        to: Mat<T>,
        columns: Range<usize>,
        mut on_block: impl FnMut(usize),
    ) -> Result<()> {
        self.sync()?;
        let layout = self.context.layout();
        let fetch = |block: Range<usize>| {
            let (gpu, from) = layout.locate(parts, &block);
            let staged = self
                .transfer
                .buffer(self.transfer.acquire_slot()?)?
                .block(..from.rows(), ..from.cols());
            self.gpu_streams[gpu].transfer.download(from, staged)?;
            Ok((block, staged, self.gpu_streams[gpu].transfer.record()?))
        };
        let mut fetches = layout.blocks(columns).map(fetch).peekable();
        while let Some((block, staged, event)) = fetches.next().transpose()? {
            // The next block's download overlaps with this block's copy.
            fetches.peek();
            event.sync()?;
            self.context.host.copy(Part::Full, staged, to.block(.., block.clone()))?;
            on_block(block.end);
        }
        Ok(())
    }

    /// Waits for every stream, even after one has failed.
    pub fn sync(&self) -> Result<()> {
        let streams = self.gpu_streams.iter().flat_map(|w| {
            [&w.lookahead_stream, &w.trailing_stream, &w.download_stream, &w.transfer]
        });
        streams.map(Stream::sync).reduce(Result::and).unwrap_or(Ok(()))
    }

    /// The last `sync`, after which `drop` does not wait.
    pub fn finish(&self) -> Result<()> {
        self.finished.set(true);
        self.sync()
    }
}

impl<T: Scalar, G: Gpu<T>> Drop for Pipeline<'_, T, G> {
    fn drop(&mut self) {
        // Any error has been reported already, or concerns abandoned work.
        if !self.finished.get() {
            let _ = self.sync();
        }
    }
}
