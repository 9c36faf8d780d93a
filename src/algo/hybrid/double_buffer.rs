//! Pinned double buffering: the host works in one buffer while the other is in flight.

use super::HybridContext;
use crate::core::{Host, Mat, OnDevice, Part, Result, Scalar};
use crate::traits::{Event, Gpu, MAX_GPUS, Stream, Workspace};
use std::cell::{Cell, OnceCell, RefCell};

/// An event that may not have been recorded yet, in which case waits return at once.
pub(super) struct OptionalEvent<S: Stream>(RefCell<Option<S::Event>>);

impl<S: Stream> OptionalEvent<S> {
    pub const fn unset() -> Self {
        Self(RefCell::new(None))
    }

    pub fn record(&self, stream: &S) -> Result<()> {
        stream.record().map(|event| drop(self.0.replace(Some(event))))
    }

    // The simulated device identifies each wait by its call site.
    #[track_caller]
    pub fn make_stream_wait(&self, stream: &S) -> Result<()> {
        if let Some(event) = &*self.0.borrow() { stream.wait(event) } else { Ok(()) }
    }

    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        if let Some(event) = &*self.0.borrow() { event.sync() } else { Ok(()) }
    }
}

/// The value in the cell, which `make` provides the first time.
pub(super) fn get_or_try_init<V>(
    cell: &OnceCell<V>,
    make: impl FnOnce() -> Result<V>,
) -> Result<&V> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

pub(super) struct PinnedDoubleBuffer<'a, T: Scalar, G: Gpu<T>> {
    context: &'a HybridContext<'a, T, G>,
    rows: usize,
    cols: usize,
    /// Each is page-locked on first use.
    buffers: [OnceCell<Workspace<T, G, Host>>; 2],
    /// By slot and GPU: the end of the last upload, or of the panel kernel if the GPU ran one.
    pub uploaded: [[OptionalEvent<G::Stream>; MAX_GPUS]; 2],
    buffer_index: Cell<usize>,
}

impl<'a, T: Scalar, G: Gpu<T>> PinnedDoubleBuffer<'a, T, G> {
    pub fn new(context: &'a HybridContext<'a, T, G>, rows: usize, cols: usize) -> Self {
        let uploaded = [const { [const { OptionalEvent::unset() }; MAX_GPUS] }; 2];
        Self {
            context,
            rows,
            cols,
            buffers: Default::default(),
            uploaded,
            buffer_index: Cell::new(0),
        }
    }

    /// Returns the next slot, from which uploads may still be in flight.
    pub fn next_slot(&self) -> usize {
        self.buffer_index.replace(1 - self.buffer_index.get())
    }

    /// Returns the next slot, once the uploads from it have completed.
    pub fn acquire_slot(&self) -> Result<usize> {
        let slot = self.next_slot();
        self.uploaded[slot].iter().try_for_each(|uploaded| uploaded.sync()).map(|()| slot)
    }

    pub fn buffer(&self, slot: usize) -> Result<Mat<'_, T>> {
        let allocate = || Workspace::pinned(&self.context.gpus[0], self.rows, self.cols);
        get_or_try_init(&self.buffers[slot], allocate).map(Workspace::mat)
    }

    /// Acquires a slot for `from`, and copies it there unless it is pinned already.
    pub fn stage<'m>(&'m self, from: Mat<'m, T>) -> Result<(usize, Mat<'m, T>)> {
        let slot = self.acquire_slot()?;
        if self.context.gpus[0].is_pinned(from) {
            return Ok((slot, from));
        }
        let staged = self.buffer(slot)?.block(..from.rows(), ..from.cols());
        self.context.host.copy(Part::Full, from, staged)?;
        Ok((slot, staged))
    }

    pub fn send(
        &self,
        (slot, from): (usize, Mat<T>),
        (gpu, stream): (usize, &G::Stream),
        to: Mat<T, OnDevice>,
    ) -> Result<()> {
        stream.upload(from, to)?;
        self.uploaded[slot][gpu].record(stream)
    }
}
