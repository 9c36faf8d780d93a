//! The schedule: what each step of the blocked factorization queues, and what it waits for.
//!
//! A panel's columns are final once it is factored, except for later swaps in L. So a host matrix
//! gets them from the pinned buffer, with the U above them, and is at all times factored up to some
//! column and unchanged beyond it.
//!
//! With panels on the GPUs, streams wait only for each other. For a matrix in device memory the
//! host waits once, at the end. For a host matrix it stays one panel behind, to copy it out.

use super::double_buffer::OptionalEvent;
use super::updates::{Panel, Slab};
use crate::algo::blocked;
use crate::core::{Error, Mat, Part, Result, Scalar, ZeroPivot};
use crate::traits::{BlockedSteps, Gpu, LaunchPolicy, Stream, UpdateKind, panel_metadata};
use crate::tuning::cuda::UPLOAD_PANELS_PER_STEP;
use std::ops::Range;

/// The progress of a factorization.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// These leading columns are final, except that in host memory they lack later panels' swaps.
    pub columns: usize,
    /// The first zero pivot among them.
    pub first_zero_pivot: ZeroPivot,
    /// Multiply-adds queued so far.
    multiply_adds: f64,
}

struct Steps<'a, T: Scalar, G: Gpu<T>> {
    slab: &'a Slab<'a, T, G>,
    progress: &'a mut Progress,
    /// The slab's columns uploaded so far, and the panels that the other columns still need.
    uploaded_column_count: usize,
    pending_panels: Vec<Panel>,
    /// The slot of the panel that was started last, and the GPU that factors it if the host does
    /// not.
    next_slot: usize,
    owner_gpu: Option<usize>,
    /// By slot: the end of its panel's download.
    downloaded: [OptionalEvent<G::Stream>; 2],
    /// The panel that was finished last, and its first zero pivot if the host has factored it.
    last: Option<(Panel, ZeroPivot)>,
}

/// Uploads a host matrix's slab, applies the earlier slabs to it, factors it, and waits. The later
/// swaps reach the device's L only for a matrix in device memory.
pub(super) fn factor_slab<T: Scalar, G: Gpu<T>>(
    slab: &Slab<T, G>,
    progress: &mut Progress,
) -> Result<()> {
    let (pipeline, (rows, _)) = (slab.pipeline, slab.shape);
    let (first, count) = (slab.columns.start, slab.columns.len());
    let (pending_panels, downloaded) =
        (Vec::new(), [OptionalEvent::unset(), OptionalEvent::unset()]);
    let mut steps = Steps {
        slab,
        progress,
        uploaded_column_count: count,
        pending_panels,
        next_slot: 0,
        owner_gpu: None,
        downloaded,
        last: None,
    };
    if let Some(host_matrix) = slab.host_matrix {
        // Uploads can overlap with the steps only if the earlier panels stay on the same GPU.
        if first == 0 && pipeline.gpu_streams.len() == 1 {
            steps.uploaded_column_count = count.min(2 * pipeline.context.width);
        }
        pipeline.upload(
            host_matrix.block(.., first..),
            slab.parts,
            0..steps.uploaded_column_count,
        )?;
        for panel in pipeline.context.layout().blocks(0..first.min(rows)) {
            let staged = pipeline.panels.stage(host_matrix.block(panel.start.., panel.clone()))?;
            steps.update_trailing(&slab.broadcast_panel(staged, panel, None)?, 0..count)?;
        }
        for streams in &pipeline.gpu_streams {
            streams.lookahead_stream.wait(&streams.trailing_stream.record()?)?;
        }
    }
    blocked::factor(&mut steps, rows.saturating_sub(first), count)?;
    steps.commit_last_panel()?;
    let Some(host_matrix) = slab.host_matrix else { return steps.finish_resident() };
    // A wide matrix has columns of U to the right of its last panel.
    let beyond = progress.columns - first..count;
    pipeline.download(slab.parts, host_matrix.block(.., first..), beyond, |end| {
        progress.columns = first + end
    })
}

impl<T: Scalar, G: Gpu<T>> Steps<'_, T, G> {
    fn update_trailing(&mut self, panel: &Panel, columns: Range<usize>) -> Result<()> {
        let (slab, pipeline) = (self.slab, self.slab.pipeline);
        for (gpu, streams) in pipeline.gpu_streams.iter().enumerate() {
            let stream = (gpu, &streams.trailing_stream);
            pipeline.panels.uploaded[panel.slot][gpu].make_stream_wait(&streams.trailing_stream)?;
            slab.eliminate(stream, panel, &(columns.start..self.uploaded_column_count))?;
            match slab.host_matrix {
                None if self.defers_swaps() => {}
                None => drop(slab.swap(stream, panel, &(0..panel.columns.start))?),
                Some(host_matrix) if self.uploaded_column_count < columns.end => {
                    self.upload_next_columns(host_matrix, panel)?
                }
                Some(_) => {}
            }
            streams.updated[panel.slot].record(&streams.trailing_stream)?;
        }
        let ((rows, cols), Range { start, end }) = (slab.shape, panel.columns.clone());
        let reached = slab.columns.end - slab.columns.start.max(end);
        self.progress.multiply_adds += ((end - start) * reached) as f64 * (rows - end) as f64;
        (pipeline.context.progress)(
            self.progress.multiply_adds / crate::core::multiply_adds(rows, cols),
        );
        Ok(())
    }

    /// Uploads more of the first slab to the only GPU, and applies all panels so far to that part.
    fn upload_next_columns(&mut self, host_matrix: Mat<T>, panel: &Panel) -> Result<()> {
        let (slab, pipeline) = (self.slab, self.slab.pipeline);
        let is_last = panel.columns.end == host_matrix.rows();
        let column_count = if is_last {
            host_matrix.cols()
        } else {
            UPLOAD_PANELS_PER_STEP * pipeline.context.width
        };
        let new_columns = self.uploaded_column_count
            ..slab.columns.end.min(self.uploaded_column_count + column_count);
        self.pending_panels
            .try_reserve(1)
            .map_err(|_| Error::HostAlloc { bytes: size_of::<Panel>() })?;
        self.pending_panels.push(panel.clone());
        self.uploaded_column_count = new_columns.end;
        pipeline.upload(host_matrix, slab.parts, new_columns.clone())?;
        let stream = (0, &pipeline.gpu_streams[0].trailing_stream);
        self.pending_panels.iter().try_for_each(|panel| slab.eliminate(stream, panel, &new_columns))
    }

    /// Counts the last panel as complete, after copying it to the host matrix if there is one.
    fn commit_last_panel(&mut self) -> Result<()> {
        let Some((Panel { columns, slot, .. }, mut first_zero_pivot)) = self.last.take() else {
            return Ok(());
        };
        if let (Some(host_matrix), pipeline) = (self.slab.host_matrix, self.slab.pipeline) {
            if self.owner_gpu.is_some() {
                self.downloaded[slot].sync()?;
                first_zero_pivot = self.read_metadata(&columns)?;
            }
            let staged = pipeline.panels.buffer(slot)?.block(.., ..columns.len());
            pipeline.context.host.copy(
                Part::Full,
                staged,
                host_matrix.block(.., columns.clone()),
            )?;
        }
        (self.progress.columns, self.progress.first_zero_pivot) =
            (columns.end, self.progress.first_zero_pivot.or(first_zero_pivot));
        Ok(())
    }

    /// Writes a panel's pivots to the caller's array, and returns its first zero pivot.
    fn read_metadata(&self, panel: &Range<usize>) -> Result<ZeroPivot> {
        let pivots = self.slab.pivots.map(|pivots| pivots.slice(panel.clone()));
        Ok(panel_metadata::read_pivots(self.slab.pipeline.host_metadata(panel)?, pivots)
            .map(|k| panel.start + k))
    }

    /// Waits for a matrix in device memory, and reads its panels' metadata.
    fn finish_resident(&mut self) -> Result<()> {
        let (pipeline, all) = (self.slab.pipeline, 0..self.progress.columns);
        if self.owner_gpu.is_none() {
            return pipeline.finish();
        }
        if self.defers_swaps() {
            let (stream, factored) = (
                &pipeline.gpu_streams[0].trailing_stream,
                self.slab.parts[0].block(.., all.clone()),
            );
            stream.permute_l(factored, pipeline.metadata(0, &all)?, pipeline.context.width)?;
        }
        if !self.needs_panel_download() {
            let (from, to) = (pipeline.metadata(0, &all)?, pipeline.host_metadata(&all)?);
            pipeline.gpu_streams[0].lookahead_stream.download(from, to)?;
        }
        pipeline.finish()?;
        for panel in pipeline.context.layout().blocks(all) {
            self.progress.first_zero_pivot =
                self.progress.first_zero_pivot.or(self.read_metadata(&panel)?);
        }
        Ok(())
    }

    fn defers_swaps(&self) -> bool {
        let (Slab { pipeline, shape, pivots, .. }, on_gpu) = (self.slab, self.owner_gpu.is_some());
        let is_large = shape.0.min(shape.1) > pipeline.context.defers_swaps_above;
        is_large && on_gpu && pivots.is_some() && !self.needs_panel_download()
    }

    /// Whether the host or another GPU needs the panels that a GPU factors.
    fn needs_panel_download(&self) -> bool {
        self.slab.host_matrix.is_some() || self.slab.parts.len() > 1
    }

    /// Queues the factoring of a panel, and what its download has to wait for.
    fn factor_on_gpu(&mut self, panel: &Range<usize>, policy: LaunchPolicy) -> Result<()> {
        let (slab, pipeline) = (self.slab, self.slab.pipeline);
        let (gpu, columns) = pipeline.context.layout().locate(slab.parts, panel);
        let (streams, panel) = (&pipeline.gpu_streams[gpu], slab.in_matrix(panel));
        (self.owner_gpu, self.next_slot) = (Some(gpu), pipeline.panels.next_slot());
        let (metadata, uploaded) =
            (pipeline.metadata(gpu, &panel)?, &pipeline.panels.uploaded[self.next_slot]);
        let pivoting = slab.pivots.is_some();
        streams.lookahead_stream.factor_panel(
            columns.block(panel.start.., ..),
            pivoting,
            metadata,
            policy,
        )?;
        uploaded[gpu].record(&streams.lookahead_stream)?;
        if !self.needs_panel_download() {
            return Ok(());
        }
        for event in uploaded {
            event.make_stream_wait(&streams.download_stream)?;
        }
        streams.download_stream.download(metadata, pipeline.host_metadata(&panel)?)
    }
}

impl<T: Scalar, G: Gpu<T>> BlockedSteps for Steps<'_, T, G> {
    fn panel_width(&self, _: usize) -> usize {
        self.slab.pipeline.context.width
    }

    fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
        let (slab, pipeline) = (self.slab, self.slab.pipeline);
        let (gpu, columns) = pipeline.context.layout().locate(slab.parts, &panel);
        let stream = match pipeline.context.panels_on_gpu {
            Some(policy) if !self.needs_panel_download() => {
                return self.factor_on_gpu(&panel, policy);
            }
            Some(policy) => {
                self.factor_on_gpu(&panel, policy)?;
                &pipeline.gpu_streams[gpu].download_stream
            }
            None => {
                self.next_slot = pipeline.panels.acquire_slot()?;
                &pipeline.gpu_streams[gpu].lookahead_stream
            }
        };
        let first = if slab.host_matrix.is_some() { 0 } else { slab.in_matrix(&panel).start };
        let staged = pipeline.panels.buffer(self.next_slot)?.block(first.., ..panel.len());
        stream.download(columns.block(first.., ..), staged)?;
        self.downloaded[self.next_slot].record(stream)
    }

    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        let (slab, pipeline, slot) = (self.slab, self.slab.pipeline, self.next_slot);
        let panel = slab.in_matrix(&panel);
        self.commit_last_panel()?;
        if self.owner_gpu.is_some() && slab.parts.len() == 1 {
            self.last = Some((Panel::factored_in_place(panel, slot), None));
            return Ok(());
        }
        let factors = pipeline.panels.buffer(slot)?.block(panel.start.., ..panel.len());
        let (owner_gpu, mut first_zero_pivot) =
            (self.owner_gpu.map(|gpu| (gpu, &self.downloaded[slot])), None);
        if owner_gpu.is_none() {
            self.downloaded[slot].sync()?;
            let pivots = slab.pivots.map(|pivots| pivots.slice(panel.clone()));
            first_zero_pivot =
                (pipeline.context.factor_panel)(factors, pivots).map(|k| panel.start + k);
        }
        self.last =
            Some((slab.broadcast_panel((slot, factors), panel, owner_gpu)?, first_zero_pivot));
        Ok(())
    }

    fn update(&mut self, _: Range<usize>, columns: Range<usize>, kind: UpdateKind) -> Result<()> {
        let (panel, _) = self.last.clone().expect("a finished panel");
        if kind == UpdateKind::Trailing {
            return self.update_trailing(&panel, columns);
        }
        let gpu = self.slab.pipeline.context.layout().owner(columns.start);
        let streams = &self.slab.pipeline.gpu_streams[gpu];
        // These columns were among the previous panel's trailing ones.
        streams.updated[1 - panel.slot].make_stream_wait(&streams.lookahead_stream)?;
        self.slab.eliminate((gpu, &streams.lookahead_stream), &panel, &columns)
    }
}
