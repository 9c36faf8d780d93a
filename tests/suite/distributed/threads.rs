//! A grid of threads with MPI's weakest guarantee: a send completes only once it is received.

use gabbro::traits::{Grid, Request, Tag, Transport};
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub from: usize,
    pub tag: Tag,
    pub bytes: usize,
}

/// A posted send or receive that has no match yet.
struct Endpoint {
    request: usize,
    address: usize,
    bytes: usize,
    is_send: bool,
}

#[derive(Default)]
struct Network {
    /// By sender, receiver and tag.
    unmatched: HashMap<(usize, usize, Tag), VecDeque<Endpoint>>,
    is_complete: Vec<bool>,
    delivered: Vec<Message>,
    has_panicked: bool,
}

pub struct ThreadRank<'a> {
    grid: Grid,
    network: &'a Mutex<Network>,
    condvars: &'a [Condvar],
    /// Makes `test` report some completed requests as pending.
    rng: RefCell<fastrand::Rng>,
}

/// Runs `task` on each rank. Returns the results in rank order, and all messages.
pub fn run_on_grid<R: Send>(
    (rows, cols): (usize, usize),
    task: impl Fn(&ThreadRank) -> R + Sync,
) -> (Vec<R>, Vec<Message>) {
    let network = Mutex::new(Network::default());
    let condvars: Vec<_> = (0..rows * cols).map(|_| Condvar::new()).collect();
    let run = |rank: usize| {
        let grid = Grid { rows, cols, my_row: rank / cols, my_col: rank % cols };
        let rng = RefCell::new(fastrand::Rng::with_seed(rank as u64));
        task(&ThreadRank { grid, network: &network, condvars: &condvars, rng })
    };
    let results = std::thread::scope(|scope| {
        let ranks: Vec<_> = (0..rows * cols).map(|rank| scope.spawn(move || run(rank))).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    });
    let network = network.into_inner().unwrap();
    assert!(network.is_complete.iter().all(|&complete| complete), "a request never completed");
    (results, network.delivered)
}

impl ThreadRank<'_> {
    pub fn rank(&self) -> usize {
        self.grid.my_row * self.grid.cols + self.grid.my_col
    }

    fn post(
        &self,
        (from, to, tag): (usize, usize, Tag),
        bytes: *mut [u8],
        is_send: bool,
    ) -> Request {
        let network = &mut *self.network.lock().unwrap();
        let request = network.is_complete.len();
        network.is_complete.push(false);
        let address = bytes.cast::<u8>().expose_provenance();
        let local = Endpoint { request, address, bytes: bytes.len(), is_send };
        let queue = network.unmatched.entry((from, to, tag)).or_default();
        if network.has_panicked || queue.front().is_none_or(|end| end.is_send == is_send) {
            queue.push_back(local);
            return Request(request);
        }
        let remote = queue.pop_front().unwrap();
        let (source, target) = if is_send { (local, remote) } else { (remote, local) };
        assert_eq!(source.bytes, target.bytes, "{tag:?} from {from} to {to}");
        // SAFETY: both buffers have this length, and stay valid until their requests complete.
        unsafe { (source.address as *const u8).copy_to(target.address as *mut u8, source.bytes) };
        network.is_complete[source.request] = true;
        network.is_complete[target.request] = true;
        network.delivered.push(Message { from, tag, bytes: source.bytes });
        self.condvars[if is_send { to } else { from }].notify_one();
        Request(request)
    }
}

impl Transport for ThreadRank<'_> {
    fn grid(&self) -> Grid {
        self.grid
    }

    unsafe fn send(&self, to: usize, tag: Tag, bytes: *const [u8]) -> Request {
        self.post((self.rank(), to, tag), bytes.cast_mut(), true)
    }

    unsafe fn receive(&self, from: usize, tag: Tag, bytes: *mut [u8]) -> Request {
        self.post((from, self.rank(), tag), bytes, false)
    }

    fn test(&self, request: Request) -> Option<Request> {
        let is_complete = self.network.lock().unwrap().is_complete[request.0];
        (!is_complete || self.rng.borrow_mut().bool()).then_some(request)
    }

    fn wait(&self, request: Request) {
        let mut network = self.network.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        network.has_panicked |= std::thread::panicking();
        let is_pending =
            |network: &mut Network| !network.is_complete[request.0] && !network.has_panicked;
        let woken =
            self.condvars[self.rank()].wait_timeout_while(network, DEADLOCK_TIMEOUT, is_pending);
        let is_complete = woken.is_ok_and(|(network, _)| network.is_complete[request.0]);
        assert!(
            is_complete || std::thread::panicking(),
            "rank {} timed out, or a peer panicked",
            self.rank()
        );
    }
}
