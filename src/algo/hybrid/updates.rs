//! Applies a factored panel to the columns that the GPUs hold.

use super::double_buffer::OptionalEvent;
use super::pipeline::{Parts, Pipeline};
use crate::core::{Direction, Mat, OnDevice, Pivots, Result, Scalar, Side};
use crate::traits::{Blas, Gpu, Stream};
use std::ops::Range;

/// A matrix, and the slab of its columns that the GPUs hold.
/// A panel's columns are counted in the matrix, and all others from the start of the slab.
pub(super) struct Slab<'a, T: Scalar, G: Gpu<T>> {
    pub pipeline: &'a Pipeline<'a, T, G>,
    /// The shape of the whole matrix.
    pub shape: (usize, usize),
    pub pivots: Option<Pivots<'a>>,
    /// `None` for a matrix in device memory.
    pub host_matrix: Option<Mat<'a, T>>,
    /// Counted in the matrix. They start at the edge of a panel.
    pub columns: Range<usize>,
    pub parts: Parts<'a, T>,
}

/// A factored panel that is on the GPUs or in flight to them.
#[derive(Clone)]
pub(super) struct Panel {
    pub columns: Range<usize>,
    /// Its index in the panels' double buffer.
    pub slot: usize,
    /// If a GPU factors it, its pivots are in device memory and the host has not seen them.
    is_factored_on_gpu: bool,
}

impl Panel {
    /// A panel that the only GPU factors in place.
    pub fn factored_in_place(columns: Range<usize>, slot: usize) -> Self {
        Self { columns, slot, is_factored_on_gpu: true }
    }
}

impl<T: Scalar, G: Gpu<T>> Slab<'_, T, G> {
    pub fn in_matrix(&self, columns: &Range<usize>) -> Range<usize> {
        self.columns.start + columns.start..self.columns.start + columns.end
    }

    /// Where a panel lies among a GPU's own columns, from the diagonal down, if it does.
    fn find_local_panel(&self, gpu: usize, panel: &Range<usize>) -> Option<Mat<'_, T, OnDevice>> {
        let start = panel.start.checked_sub(self.columns.start)?;
        let layout = self.pipeline.context.layout();
        let (owner, columns) = layout.locate(self.parts, &(start..start + panel.len()));
        (owner == gpu).then(|| columns.block(panel.start.., ..))
    }

    fn get_panel_on(&self, gpu: usize, slot: usize, panel: &Range<usize>) -> Mat<'_, T, OnDevice> {
        let (streams, rows) = (&self.pipeline.gpu_streams[gpu], self.shape.0 - panel.start);
        self.find_local_panel(gpu, panel)
            .unwrap_or_else(|| streams.get_remote_panel(slot, rows, panel.len()))
    }

    /// Uploads a factored panel to every GPU except `owner_gpu`, which has factored it and comes
    /// with the event that ends its download.
    pub fn broadcast_panel(
        &self,
        (slot, factors): (usize, Mat<T>),
        columns: Range<usize>,
        owner_gpu: Option<(usize, &OptionalEvent<G::Stream>)>,
    ) -> Result<Panel> {
        let gpu_streams = self.pipeline.gpu_streams.iter().enumerate();
        for (gpu, streams) in
            gpu_streams.filter(|(gpu, _)| owner_gpu.is_none_or(|(owner_gpu, _)| owner_gpu != *gpu))
        {
            if let Some((_, fetched)) = owner_gpu {
                fetched.make_stream_wait(&streams.lookahead_stream)?;
                let metadata = self.pipeline.host_metadata(&columns)?;
                streams
                    .lookahead_stream
                    .upload(metadata, self.pipeline.metadata(gpu, &columns)?)?;
            }
            if self.find_local_panel(gpu, &columns).is_none() {
                // The panel before the last may still be in use there.
                streams.updated[slot].make_stream_wait(&streams.lookahead_stream)?;
            }
            let to = self.get_panel_on(gpu, slot, &columns);
            self.pipeline.panels.send((slot, factors), (gpu, &streams.lookahead_stream), to)?;
        }
        Ok(Panel { columns, slot, is_factored_on_gpu: owner_gpu.is_some() })
    }

    /// Applies the panel's swaps to a GPU's part of `columns`, and returns that part from the
    /// panel's first row down.
    pub fn swap(
        &self,
        (gpu, stream): (usize, &G::Stream),
        panel: &Panel,
        columns: &Range<usize>,
    ) -> Result<Mat<'_, T, OnDevice>> {
        let local = self.pipeline.context.layout().local(gpu, columns);
        let a = self.parts[gpu].block(panel.columns.start.., local);
        match (self.pivots, panel.is_factored_on_gpu) {
            (None, _) => {}
            (Some(_), true) => {
                stream.permute_rows(a, self.pipeline.metadata(gpu, &panel.columns)?)?
            }
            (Some(pivots), false) => {
                stream.swap_rows(a, pivots.slice(panel.columns.clone()), Direction::Forward)?;
            }
        }
        Ok(a)
    }

    /// Swaps, then U12 = inv(L11) A12 and A22 -= L21 U12, on a GPU's part of `columns`.
    pub fn eliminate(
        &self,
        (gpu, stream): (usize, &G::Stream),
        panel: &Panel,
        columns: &Range<usize>,
    ) -> Result<()> {
        let l = self.get_panel_on(gpu, panel.slot, &panel.columns);
        let a = self.swap((gpu, stream), panel, columns)?;
        let split = a.rows().min(a.cols()) > self.pipeline.context.splits_above;
        let width = l.cols();
        let (l11, l21) = (l.block(..width, ..), l.block(width.., ..));
        let (a12, a22) = (a.block(..width, ..), a.block(width.., ..));
        if panel.is_factored_on_gpu {
            stream.solve_unit_lower(l11, a12)?;
        } else {
            stream.trsm(Side::Left, l11.unit_lower(), a12)?;
        }
        if split && stream.subtract_split_product(l21, a12, a22)? {
            return Ok(());
        }
        stream.gemm_update(l21, a12, a22)
    }
}
