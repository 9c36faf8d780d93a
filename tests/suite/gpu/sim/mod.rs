//! Simulated GPUs, on which the production schedules run under a checker.

mod operations;
mod state;

pub use operations::SimExecutor;
pub use state::{Failure, Options, Schedule, SimState};

use gabbro::core::{Error, Host, Mat, OnDevice, Result, Scalar};
use gabbro::traits::{Gpu, Memory, MemoryKind, UpdateKind};
use state::{Agent, Allocation, HOST, INJECTED};
use std::cell::{Ref, RefCell};
use std::rc::Rc;

type Shared = Rc<RefCell<SimState>>;

pub struct Sim {
    state: Shared,
    pub gpus: Vec<SimGpu>,
    pub host: SimExecutor<Host>,
}

impl Sim {
    pub fn new(gpus: usize, options: Options) -> Self {
        let state = Rc::new(RefCell::new(SimState::new(options)));
        let gpus = (0..gpus).map(|index| SimGpu { state: state.clone(), index }).collect();
        Self { gpus, host: SimExecutor::new(&state, HOST), state }
    }

    pub fn state(&self) -> Ref<'_, SimState> {
        self.state.borrow()
    }

    /// Whether a trailing update may be running while the host does what it does now.
    pub fn is_updating(&self) -> bool {
        let state = self.state();
        state.agents.iter().enumerate().any(|(id, agent)| {
            matches!(agent.role, Some((_, UpdateKind::Trailing)))
                && !state.host_has_waited_for(id, agent.last_gemm_time)
        })
    }

    /// Runs `operation` with failures counted from its start, and none after it.
    pub fn run_with_failure<R>(
        &self,
        failure: Option<Failure>,
        operation: impl FnOnce() -> R,
    ) -> (R, usize) {
        self.state.borrow_mut().options.failure = failure;
        self.state.borrow_mut().calls = 0;
        let result = operation();
        self.state.borrow_mut().options.failure = None;
        (result, self.state().calls)
    }

    #[track_caller]
    pub fn assert_clean(&self, case: &str) {
        assert_eq!(self.state().collect_errors(), [""; 0], "{case}");
    }
}

pub struct SimGpu {
    state: Shared,
    index: usize,
}

impl SimGpu {
    fn unused_bytes(&self) -> usize {
        let state = self.state.borrow();
        state.options.capacity.unwrap_or(usize::MAX) - state.bytes_in_use(self.index)
    }
}

impl<T: Scalar> Gpu<T> for SimGpu {
    type Stream = SimExecutor<OnDevice>;
    type Memory = SimMemory;

    fn stream(&self, update_kind: UpdateKind) -> Result<SimExecutor<OnDevice>> {
        let mut state = self.state.borrow_mut();
        state.count_call(INJECTED)?;
        state.agents.push(Agent::stream(self.index, update_kind));
        Ok(SimExecutor::new(&self.state, state.agents.len() - 1))
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<SimMemory> {
        let (error, free_bytes) = match kind {
            MemoryKind::Device => (Error::DeviceAlloc { bytes }, self.unused_bytes()),
            MemoryKind::Pinned => (Error::HostAlloc { bytes }, usize::MAX),
        };
        let mut state = self.state.borrow_mut();
        state.count_call(error)?;
        if bytes > free_bytes {
            return Err(error);
        }
        // All ones is a NaN in every precision.
        let mut data = vec![u128::MAX; bytes / 16 + 1];
        let (ptr, index) = (data.as_mut_ptr().cast(), state.allocations.len());
        state.allocations.push(Allocation {
            data,
            bytes,
            kind,
            gpu: self.index,
            is_allocated: true,
        });
        state.peak_bytes = state.peak_bytes.max(state.bytes_in_use(self.index));
        Ok(SimMemory { state: self.state.clone(), index, ptr })
    }

    fn free_bytes(&self) -> Result<usize> {
        self.state.borrow_mut().count_call(INJECTED)?;
        let overstates = self.state.borrow().options.overstates_memory;
        Ok(if overstates { usize::MAX } else { self.unused_bytes() })
    }

    fn is_pinned(&self, a: Mat<T>) -> bool {
        self.state.borrow().allocations.iter().any(|block| block.contains(a.ptr().addr()))
    }
}

pub struct SimMemory {
    state: Shared,
    index: usize,
    ptr: *mut u8,
}

// SAFETY: `SimState` keeps the allocation alive. It is aligned to 16 bytes, and has no other owner.
unsafe impl Memory for SimMemory {
    fn ptr(&self) -> *mut u8 {
        self.ptr
    }
}

impl Drop for SimMemory {
    fn drop(&mut self) {
        self.state.borrow_mut().free(self.index);
    }
}
