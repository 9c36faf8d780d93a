//! The state of a simulated machine, and the checker that watches it.
//!
//! The host and each stream have a vector clock, which waits merge. Every entry of memory remembers
//! its last write and the reads since. An access that is not ordered after those is a race, whether
//! or not this run's order of execution shows it.

use fastrand::Rng;
use gabbro::core::{Error, Result};
use gabbro::traits::{MemoryKind, UpdateKind};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::panic::Location;

pub type Site = &'static Location<'static>;
pub type Clock = Vec<usize>;
pub const HOST: usize = 0;
pub const INJECTED: Error = Error::Call { name: "the simulated GPU", code: 1 };

/// When queued work runs.
#[derive(Clone, Copy, Debug, Default)]
pub enum Schedule {
    Eager,
    /// Only once the host waits for it.
    #[default]
    Lazy,
    Random(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// The call with this number returns an error, and the others work.
    Once(usize),
    /// From this call on nothing runs any more, which only a wait by the host reveals.
    Crash(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub schedule: Schedule,
    pub failure: Option<Failure>,
    /// Waits made here have no effect.
    pub ignored_wait: Option<Site>,
    /// The memory of each GPU, if it is limited.
    pub capacity: Option<usize>,
    /// Reports unlimited memory, as if another process allocated it after the query.
    pub overstates_memory: bool,
    pub panels_on_gpu: bool,
}

/// An entry's address, and whether it is read and whether it is written.
pub type MemoryAccess = (usize, bool, bool);

#[derive(Clone, Copy)]
struct Access {
    agent: usize,
    time: usize,
    site: Site,
}

#[derive(Default)]
struct History {
    write: Option<Access>,
    reads: Vec<Access>,
}

struct Task {
    after: Clock,
    work: Box<dyn FnOnce()>,
}

#[derive(Default)]
pub struct Agent {
    /// A stream's GPU and kind of update.
    pub role: Option<(usize, UpdateKind)>,
    pub clock: Clock,
    /// The time of its last matrix product.
    pub last_gemm_time: usize,
    pending: VecDeque<Task>,
    executed: usize,
}

impl Agent {
    pub fn stream(gpu: usize, update_kind: UpdateKind) -> Self {
        Self { role: Some((gpu, update_kind)), ..Self::default() }
    }
}

pub struct Allocation {
    /// Kept after it is freed, so that a use after free is reported safely.
    pub data: Vec<u128>,
    pub bytes: usize,
    pub kind: MemoryKind,
    pub gpu: usize,
    pub is_allocated: bool,
}

impl Allocation {
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.data.as_ptr().addr()) < self.bytes
    }
}

pub struct SimState {
    pub options: Options,
    pub agents: Vec<Agent>,
    pub allocations: Vec<Allocation>,
    pub faults: BTreeSet<String>,
    pub wait_sites: BTreeSet<Site>,
    /// Fallible calls so far.
    pub calls: usize,
    pub host_waits: usize,
    pub bytes_moved: usize,
    pub peak_bytes: usize,
    crashed: bool,
    histories: HashMap<usize, History>,
    rng: Rng,
}

fn get_time(clock: &Clock, agent: usize) -> usize {
    clock.get(agent).copied().unwrap_or(0)
}

impl SimState {
    pub fn new(options: Options) -> Self {
        let seed = if let Schedule::Random(seed) = options.schedule { seed } else { 0 };
        Self {
            options,
            agents: vec![Agent::default()],
            allocations: Vec::new(),
            faults: BTreeSet::new(),
            wait_sites: BTreeSet::new(),
            calls: 0,
            host_waits: 0,
            bytes_moved: 0,
            peak_bytes: 0,
            crashed: false,
            histories: HashMap::new(),
            rng: Rng::with_seed(seed),
        }
    }

    /// Counts a fallible call, and returns `error` if `options.failure` selects it.
    pub fn count_call(&mut self, error: Error) -> Result<()> {
        self.calls += 1;
        match self.options.failure {
            Some(Failure::Once(call_index)) if call_index + 1 == self.calls => return Err(error),
            Some(Failure::Crash(call_index)) if call_index + 1 == self.calls => self.crashed = true,
            _ => {}
        }
        Ok(())
    }

    pub fn bytes_in_use(&self, gpu: usize) -> usize {
        let counted =
            |a: &&Allocation| a.is_allocated && a.kind == MemoryKind::Device && a.gpu == gpu;
        self.allocations.iter().filter(counted).map(|a| a.bytes).sum()
    }

    /// Whether the host has waited for the agent's work up to this time.
    pub fn host_has_waited_for(&self, agent: usize, time: usize) -> bool {
        time <= get_time(&self.agents[HOST].clock, agent)
    }

    pub fn merge(&mut self, agent: usize, other: &Clock) {
        let clock = &mut self.agents[agent].clock;
        clock.resize(clock.len().max(other.len()), 0);
        clock.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own));
    }

    /// The host waits for all that precedes `clock`.
    pub fn host_wait(&mut self, clock: &Clock) -> Result<()> {
        self.host_waits += 1;
        let status = self.count_call(INJECTED);
        self.merge(HOST, clock);
        self.run_to(clock);
        if self.crashed { Err(INJECTED) } else { status }
    }

    /// Checks one operation's accesses, then runs it if it is the host's, or else queues it.
    pub fn submit(
        &mut self,
        agent: usize,
        site: Site,
        accesses: &[MemoryAccess],
        work: Box<dyn FnOnce()>,
    ) {
        self.merge(agent, &self.agents[HOST].clock.clone());
        self.merge(agent, &vec![0; agent + 1]);
        let after = self.agents[agent].clock.clone();
        self.agents[agent].clock[agent] += 1;
        let access = Access { agent, time: after[agent] + 1, site };
        accesses.iter().for_each(|&entry_access| self.check(access, entry_access));
        if agent == HOST {
            return work();
        }
        self.agents[agent].pending.push_back(Task { after, work });
        match self.options.schedule {
            Schedule::Eager => self.run_next(agent),
            Schedule::Lazy => {}
            Schedule::Random(_) => {
                let chosen = self.rng.usize(..self.agents.len());
                (0..self.rng.usize(..3)).for_each(|_| self.run_next(chosen));
            }
        }
    }

    fn check(&mut self, access: Access, (address, reads, writes): MemoryAccess) {
        let (Agent { clock, role, .. }, site) = (&self.agents[access.agent], access.site);
        let history = self.histories.entry(address).or_default();
        let earlier = history.write.iter().chain(history.reads.iter().filter(|_| writes));
        for other in earlier.filter(|other| other.time > get_time(clock, other.agent)) {
            self.faults.insert(format!("race between {} and {site}", other.site));
        }
        if let Some(allocation) = self.allocations.iter().find(|a| a.contains(address)) {
            let gpu = role.map(|(gpu, _)| gpu);
            let faults = [
                (!allocation.is_allocated, "use of freed memory"),
                (reads && history.write.is_none(), "read of unwritten memory"),
                (
                    allocation.kind == MemoryKind::Device && gpu != Some(allocation.gpu),
                    "foreign memory",
                ),
            ];
            let detected = faults.into_iter().filter(|(is_present, _)| *is_present);
            self.faults.extend(detected.map(|(_, message)| format!("{message} at {site}")));
        }
        if writes {
            *history = History { write: Some(access), reads: Vec::new() };
        } else {
            history.reads.retain(|read| read.agent != access.agent);
            history.reads.push(access);
        }
    }

    pub fn free(&mut self, index: usize) {
        let allocation = &self.allocations[index];
        let histories = self.histories.iter().filter(|(address, _)| allocation.contains(**address));
        let mut accesses = histories.flat_map(|(_, h)| h.write.iter().chain(&h.reads));
        if let Some(late) =
            accesses.find(|access| !self.host_has_waited_for(access.agent, access.time))
        {
            self.faults.insert(format!("memory freed under {}", late.site));
        }
        self.allocations[index].is_allocated = false;
    }

    fn run_to(&mut self, clock: &Clock) {
        for (agent, &time) in clock.iter().enumerate().skip(1) {
            while self.agents[agent].executed < time {
                self.run_next(agent);
            }
        }
    }

    fn run_next(&mut self, agent: usize) {
        let Some(Task { after, work }) = self.agents[agent].pending.pop_front() else { return };
        self.run_to(&after);
        if !self.crashed {
            work();
        }
        self.agents[agent].executed += 1;
    }

    /// All that went wrong, including what a finished call must not leave behind.
    pub fn collect_errors(&self) -> Vec<String> {
        let mut agents = self.agents.iter().enumerate();
        let pending =
            agents.any(|(id, agent)| !self.host_has_waited_for(id, get_time(&agent.clock, id)));
        let leaked = self.allocations.iter().any(|allocation| allocation.is_allocated);
        let leftovers = [(pending, "work left pending"), (leaked, "memory leaked")];
        let leftovers = leftovers
            .into_iter()
            .filter(|(is_present, _)| *is_present)
            .map(|(_, message)| message.to_owned());
        self.faults.iter().cloned().chain(leftovers).collect()
    }
}
