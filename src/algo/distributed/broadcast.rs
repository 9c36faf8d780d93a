//! Non-blocking gather and broadcast along a process row. A panel's columns are gathered at the
//! root, which broadcasts its result, so the panel width is independent of the block size.

use super::comm::{Comm, RequestSet};
use crate::algo::block_cyclic::DistMatrix;
use crate::core::{Mat, Part, Result, Scalar};
use crate::traits::{RankCpu, Tag};
use crate::tuning::mpi::MAX_DIRECT_ALLGATHER_RANKS;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Gathering,
    Receiving,
    Complete,
}

pub struct PanelBroadcast<'a, T> {
    requests: RequestSet<'a>,
    root: usize,
    message: Option<Mat<'a, T>>,
    stage: Stage,
}

impl<'a, T: Scalar> PanelBroadcast<'a, T> {
    pub fn new(comm: Comm<'a>, width: usize) -> Result<Self> {
        let requests = RequestSet::new(comm, width.max(2) * (MAX_DIRECT_ALLGATHER_RANKS - 1))?;
        Ok(Self { requests, root: 0, message: None, stage: Stage::Complete })
    }

    /// Waits for the pending sends, after which their buffers can be reused.
    pub fn wait(&mut self) {
        self.requests.wait();
    }

    /// Begins a gather to `root`, followed by a broadcast of `message` if there is one.
    pub fn start(&mut self, root: usize, message: Option<Mat<'a, T>>) {
        self.wait();
        (self.root, self.message, self.stage) = (root, message, Stage::Gathering);
    }

    /// Starts gathering the local `rows` of the columns `panel` into `gathered` on the `receivers`.
    pub fn gather(
        &mut self,
        cpu: &impl RankCpu<T>,
        a: &DistMatrix<T>,
        (rows, panel): (Range<usize>, Range<usize>),
        gathered: Mat<'a, T>,
        receivers: Range<usize>,
    ) -> Result<()> {
        let rank = a.cols.rank;
        for cols in a.cols.segments(panel.clone()) {
            let block = gathered.block(.., cols.start - panel.start..cols.end - panel.start);
            let owner = a.cols.owner(cols.start);
            if owner == rank {
                cpu.copy(Part::Full, a.local.block(rows.clone(), a.cols.local_range(cols)), block)?;
                let peers = receivers.clone().filter(|&peer| peer != rank);
                peers.for_each(|peer| self.requests.send(peer, Tag::Gather, block));
            } else if receivers.contains(&rank) {
                self.requests.receive(owner, Tag::Gather, block);
            }
        }
        Ok(())
    }

    /// Starts a `gather` to all ranks: directly if they are few, else by a broadcast from `root`.
    pub fn start_allgather(
        &mut self,
        cpu: &impl RankCpu<T>,
        a: &DistMatrix<T>,
        block: (Range<usize>, Range<usize>),
        gathered: Mat<'a, T>,
        root: usize,
    ) -> Result<()> {
        let is_direct = a.cols.nprocs <= MAX_DIRECT_ALLGATHER_RANKS;
        self.start(root, (!is_direct).then_some(gathered));
        let receivers = if is_direct { 0..a.cols.nprocs } else { root..root + 1 };
        self.gather(cpu, a, block, gathered, receivers)
    }

    /// Advances the gather and the broadcast. With `blocking`, returns once this rank has the
    /// message; otherwise only tests the requests. The root calls `on_gathered` before it sends.
    pub fn advance(&mut self, blocking: bool, on_gathered: impl FnOnce()) {
        let (comm, root) = (self.requests.comm, self.root);
        // Node i of the binary tree has children 2i + 1 and 2i + 2. The root is node 0.
        let node = comm.offset_rank(comm.rank, comm.size - root);
        if self.stage == Stage::Gathering && self.poll_requests(blocking) {
            self.stage = Stage::Receiving;
            if comm.rank == root {
                on_gathered();
            } else if let Some(message) = self.message {
                let parent = comm.offset_rank(root, (node - 1) / 2);
                self.requests.receive(parent, Tag::Broadcast, message);
            }
        }
        if self.stage == Stage::Receiving && self.poll_requests(blocking) {
            self.stage = Stage::Complete;
            for child in [2 * node + 1, 2 * node + 2] {
                if let Some(message) = self.message.filter(|_| child < comm.size) {
                    self.requests.send(comm.offset_rank(root, child), Tag::Broadcast, message);
                }
            }
        }
        self.requests.test();
    }

    fn poll_requests(&mut self, blocking: bool) -> bool {
        if blocking {
            self.requests.wait();
        }
        self.requests.test()
    }
}
