//! Look-ahead: each panel's broadcast is in flight during the previous panel's update.

use super::layout::Layout;
use super::threads::{ThreadRank, run_on_grid};
use crate::support::Matrix;
use gabbro::algo::distributed::{Blocking, Comm, DistributedLu, WorkspaceSizes};
use gabbro::backend::cpu::Cpu;
use gabbro::core::Mat;
use gabbro::traits::{Grid, Request, Tag, Transport};
use std::cell::RefCell;

const WIDTH: usize = 4;
const PANELS: usize = 12;

/// How many updates a rank's last entry had when a broadcast was posted, and when it was waited for.
struct Broadcast {
    request: usize,
    posted: usize,
    awaited: Option<usize>,
}

/// A transport on which a broadcast completes only in `wait`, and all other transfers at once.
struct DelayedBroadcasts<'a> {
    rank: &'a ThreadRank<'a>,
    last: Mat<'a, f64>,
    initial_value: f64,
    broadcasts: RefCell<Vec<Broadcast>>,
}

impl DelayedBroadcasts<'_> {
    fn count_updates(&self) -> usize {
        (self.initial_value - self.last.get(0, 0)) as usize / WIDTH
    }

    fn record(&self, tag: Tag, request: Request) -> Request {
        if tag == Tag::Broadcast {
            let broadcast =
                Broadcast { request: request.0, posted: self.count_updates(), awaited: None };
            self.broadcasts.borrow_mut().push(broadcast);
        }
        request
    }
}

impl Transport for DelayedBroadcasts<'_> {
    fn grid(&self) -> Grid {
        self.rank.grid()
    }

    unsafe fn send(&self, to: usize, tag: Tag, bytes: *const [u8]) -> Request {
        // SAFETY: `bytes` stays valid until the request, which is returned unchanged, completes.
        self.record(tag, unsafe { self.rank.send(to, tag, bytes) })
    }

    unsafe fn receive(&self, from: usize, tag: Tag, bytes: *mut [u8]) -> Request {
        // SAFETY: `bytes` stays valid until the request, which is returned unchanged, completes.
        self.record(tag, unsafe { self.rank.receive(from, tag, bytes) })
    }

    fn test(&self, request: Request) -> Option<Request> {
        if self.broadcasts.borrow().iter().any(|broadcast| broadcast.request == request.0) {
            return Some(request);
        }
        self.wait(request);
        None
    }

    fn wait(&self, request: Request) {
        for broadcast in self.broadcasts.borrow_mut().iter_mut().filter(|b| b.request == request.0)
        {
            broadcast.awaited = Some(self.count_updates());
        }
        self.rank.wait(request);
    }
}

#[test]
fn panel_broadcast_overlaps_previous_trailing_update() {
    // L and U are all ones, so each update subtracts WIDTH from the trailing matrix.
    let a = Matrix::from_fn(WIDTH * PANELS, WIDTH * PANELS, |i, j| (i.min(j) + 1) as f64);
    // With two process columns, each rank sends or receives each panel once.
    for (grid, block) in [((1, 2), WIDTH), ((1, 2), 1), ((2, 2), WIDTH), ((3, 2), 2)] {
        let (layout, cpu) = (Layout::new(grid, block), Cpu::new(1, false));
        run_on_grid(grid, |rank| {
            let mut local = layout.scatter(&a, rank.grid());
            let a = layout.view(&a, &mut local, rank.grid());
            let last = a.local.block(a.local.rows() - 1.., a.local.cols() - 1..);
            let transport = DelayedBroadcasts {
                rank,
                last,
                initial_value: last.get(0, 0),
                broadcasts: RefCell::default(),
            };
            let blocking = Blocking { width: WIDTH, chunk_columns: 3, has_gpus: false };
            let sizes = WorkspaceSizes::new::<f64>(&cpu, [a.rows, a.cols], None, blocking).unwrap();
            let mut buffer = vec![0.0; sizes.total_len()];
            let lu = DistributedLu::new(
                Comm::row_and_column(&transport),
                (&cpu, None),
                a,
                &sizes,
                &mut buffer,
            );
            assert_eq!(lu.unwrap().factor(), Ok(None));

            let broadcasts = transport.broadcasts.into_inner();
            assert_eq!(broadcasts.len(), PANELS);
            // The last entry is itself in one of the last two panels.
            for (panel, broadcast) in broadcasts.iter().enumerate().take(PANELS - 4).skip(1) {
                assert_eq!(broadcast.posted, panel - 1, "{layout:?}");
                assert!(broadcast.awaited >= Some(panel), "{layout:?}");
            }
        });
    }
}
