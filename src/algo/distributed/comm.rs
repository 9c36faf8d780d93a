//! Communication within a process row, a process column or the whole grid.

use super::workspace::try_with_capacity;
use crate::core::{Mat, Result, Scalar};
use crate::traits::{Grid, Request, Tag, Transport};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ptr::slice_from_raw_parts_mut;

/// A subset of the grid's ranks, numbered from 0.
#[derive(Clone, Copy)]
pub struct Comm<'a> {
    transport: &'a dyn Transport,
    first_rank: usize,
    stride: usize,
    pub size: usize,
    pub rank: usize,
}

impl<'a> Comm<'a> {
    pub fn all(transport: &'a dyn Transport) -> Self {
        let grid = transport.grid();
        let rank = grid.my_row * grid.cols + grid.my_col;
        Self { transport, first_rank: 0, stride: 1, size: grid.rows * grid.cols, rank }
    }

    pub fn row_and_column(transport: &'a dyn Transport) -> [Self; 2] {
        let Grid { rows, cols, my_row, my_col } = transport.grid();
        [
            Self { transport, first_rank: my_row * cols, stride: 1, size: cols, rank: my_col },
            Self { transport, first_rank: my_col, stride: cols, size: rows, rank: my_row },
        ]
    }

    /// The rank `shift` positions after `rank` in the ring.
    pub fn offset_rank(self, rank: usize, shift: usize) -> usize {
        (rank + shift) % self.size
    }

    /// The other ranks in ring order, so that each rank contacts a different peer first.
    pub fn peers(self) -> impl Iterator<Item = usize> {
        (1..self.size).map(move |shift| self.offset_rank(self.rank, shift))
    }

    fn grid_rank(self, rank: usize) -> usize {
        self.first_rank + rank * self.stride
    }

    /// Sends `out` to the rank `shift` positions ahead, and receives `into` from as far behind.
    pub fn sendrecv_shift<T: Scalar>(self, tag: Tag, shift: usize, out: Mat<T>, into: Mat<T>) {
        // SAFETY: both views are valid, and the peers pass blocks with matching layouts.
        unsafe { self.sendrecv_bytes(tag, shift, as_bytes(out), as_bytes(into)) }
    }

    /// # Safety
    /// `out` is readable, `into` is writable, and `into` is as long as the sender's `out`.
    unsafe fn sendrecv_bytes(self, tag: Tag, shift: usize, out: *const [u8], into: *mut [u8]) {
        let to = self.grid_rank(self.offset_rank(self.rank, shift));
        let from = self.grid_rank(self.offset_rank(self.rank, self.size - shift));
        // SAFETY: both buffers are valid, and are not accessed before the waits below.
        let requests = unsafe {
            let sent = self.transport.send(to, tag, out);
            [self.transport.receive(from, tag, into), sent]
        };
        requests.into_iter().for_each(|request| self.transport.wait(request));
    }

    /// Merges every rank's `local` into this rank's in ceil(log2 size) rounds, for any size. Some
    /// contributions arrive twice, so `merge` must be idempotent, like a maximum.
    pub fn allreduce<E: Pod>(
        self,
        tag: Tag,
        local: &mut [E],
        remote: &mut [E],
        merge: impl Fn(&mut [E], &[E]),
    ) {
        assert_eq!(local.len(), remote.len());
        let mut distance = 1;
        while distance < self.size {
            let (out, into) = (bytemuck::cast_slice(local), bytemuck::cast_slice_mut(remote));
            // SAFETY: both slices are borrowed, and equally long on all ranks.
            unsafe { self.sendrecv_bytes(tag, distance, out, into) };
            merge(local, remote);
            distance *= 2;
        }
    }

    /// Replaces `local` by its elementwise maximum over the ranks. `remote` is a buffer as long.
    pub fn allreduce_max<E: Pod + Ord>(self, local: &mut [E], remote: &mut [E]) {
        self.allreduce(Tag::Status, local, remote, |local, remote| {
            local.iter_mut().zip(remote).for_each(|(local, &remote)| *local = remote.max(*local));
        });
    }

    /// The elementwise minimum of `values` over the ranks.
    pub fn allreduce_min<const N: usize>(self, mut values: [i64; N]) -> [i64; N] {
        self.allreduce(Tag::Status, &mut values, &mut [0; N], |local, remote| {
            local.iter_mut().zip(remote).for_each(|(local, &remote)| *local = remote.min(*local));
        });
        values
    }
}

/// Non-blocking transfers of workspace blocks. Both ends use the same leading dimension, and the
/// padding between columns is sent too. Empty blocks are skipped.
pub struct RequestSet<'a> {
    pub comm: Comm<'a>,
    requests: Vec<Request>,
    blocks: PhantomData<Mat<'a, u8>>,
}

impl<'a> RequestSet<'a> {
    /// Allocates for `capacity` simultaneous requests.
    pub fn new(comm: Comm<'a>, capacity: usize) -> Result<Self> {
        Ok(Self { comm, requests: try_with_capacity(capacity)?, blocks: PhantomData })
    }

    pub fn send<T: Scalar>(&mut self, to: usize, tag: Tag, block: Mat<'a, T>) {
        if !block.is_empty() {
            let to = self.comm.grid_rank(to);
            // SAFETY: the block lives for 'a, and dropping `self` waits for the transfer.
            self.requests.push(unsafe { self.comm.transport.send(to, tag, as_bytes(block)) });
        }
    }

    pub fn receive<T: Scalar>(&mut self, from: usize, tag: Tag, block: Mat<'a, T>) {
        if !block.is_empty() {
            let from = self.comm.grid_rank(from);
            // SAFETY: the block lives for 'a, and dropping `self` waits for the transfer.
            self.requests.push(unsafe { self.comm.transport.receive(from, tag, as_bytes(block)) });
        }
    }

    /// Like `receive`, and waits for this transfer alone.
    pub fn receive_blocking<T: Scalar>(&mut self, from: usize, tag: Tag, block: Mat<'a, T>) {
        let pending = self.requests.len();
        self.receive(from, tag, block);
        self.requests.drain(pending..).for_each(|request| self.comm.transport.wait(request));
    }

    /// Lets the transfers progress, and returns whether all have completed.
    pub fn test(&mut self) -> bool {
        while let Some(request) = self.requests.pop() {
            if let Some(pending) = self.comm.transport.test(request) {
                self.requests.push(pending);
                return false;
            }
        }
        true
    }

    pub fn wait(&mut self) {
        self.requests.drain(..).for_each(|request| self.comm.transport.wait(request));
    }
}

impl Drop for RequestSet<'_> {
    fn drop(&mut self) {
        self.wait();
    }
}

fn as_bytes<T: Scalar>(block: Mat<T>) -> *mut [u8] {
    let entries = if block.is_empty() { 0 } else { (block.cols() - 1) * block.ld() + block.rows() };
    slice_from_raw_parts_mut(block.ptr().cast(), entries * size_of::<T>())
}
