//! Divides a node's resources among its ranks: threads, vector width and GPUs.

use crate::algo::distributed::{Comm, try_with_capacity};
use crate::backend::cpu::{Cpu, KernelSet};
use crate::backend::cuda::Device;
use crate::core::{Once, Result, Scalar};
use crate::driver::gpu::{GpuRequest, acquire_if_faster};
use crate::route::{
    self,
    gpu::{CostEstimate, is_gpu_candidate},
};
use crate::runtime::settings::{positive, variable};
use crate::runtime::threading::get_usable_cpus;
use crate::runtime::topology::get_cpu_quota;
use crate::traits::Grid;
use std::ffi::CStr;
use std::hash::{DefaultHasher, Hasher};

/// How Open MPI's and MPICH's launchers tell a process how many its node has.
const RANKS_ON_NODE: [&CStr; 2] = [c"OMPI_COMM_WORLD_LOCAL_SIZE", c"MPI_LOCALNRANKS"];

/// Finds out which ranks of a grid share a node, and which share their CPUs as well.
pub struct NodeTopology(Vec<[u64; 2]>);

/// What one rank may use.
pub struct RankResources {
    pub cpu: Cpu,
    /// How many of the node's ranks come before this one.
    local_rank: usize,
}

impl NodeTopology {
    pub fn new(ranks: usize) -> Result<Self> {
        let mut entries = try_with_capacity(2 * ranks)?;
        entries.resize(2 * ranks, [0; 2]);
        Ok(Self(entries))
    }

    /// Collective over the grid.
    pub fn assign_resources(mut self, all: Comm) -> RankResources {
        static NODE: Once<Node> = Once::new();
        let threads = route::cpu().get_thread_count();
        let (node, cpus) = (NODE.get_or_init(Node::find), get_usable_cpus().set);
        let own_ids = [node.name, hash_bytes(bytemuck::cast_slice(&cpus.0))];
        let (ranks, received) = self.0.split_at_mut(all.size);
        ranks[all.rank] = own_ids;
        all.allreduce_max(ranks, received);
        let sharing_rank_count = ranks.iter().filter(|&&rank| rank == own_ids).count();
        // A container's ranks share its quota like its CPUs.
        let cpus_per_sharing_rank = cpus.count().min(get_cpu_quota()) / sharing_rank_count;
        let threads = threads.min(cpus_per_sharing_rank).min(node.cpus_per_rank).max(1);
        let mut cpu = Cpu { threads, get_thread_limit: None, ..*route::cpu() };
        // Panels are sent packed for one vector width, so a mixed cluster uses its narrowest.
        let lanes = |kernels: &KernelSet| kernels.get::<f64>().lanes as i64;
        let [narrowest] = all.allreduce_min([lanes(cpu.kernel_set)]);
        if lanes(cpu.kernel_set) > narrowest {
            cpu = KernelSet::available()
                .find(|&set| lanes(set) <= narrowest)
                .map_or(cpu, |set| cpu.with_kernel_set(set));
        }
        RankResources {
            cpu,
            local_rank: ranks[..all.rank].iter().filter(|rank| rank[0] == own_ids[0]).count(),
        }
    }
}

impl RankResources {
    /// The rank's GPU, if it has one that would speed up the factorization.
    pub fn acquire_gpu<T: Scalar>(
        &self,
        rows: usize,
        cols: usize,
        grid: Grid,
    ) -> Option<&'static Device> {
        let estimate = is_gpu_candidate(rows.min(cols))
            .then(|| CostEstimate::factor_on_grid(rows, cols, grid))?;
        let request = GpuRequest::ForLocalRank(self.local_rank);
        acquire_if_faster::<T>(estimate, self.cpu.threads, request).map(|gpus| gpus[0])
    }
}

fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// Read once, because that takes longer than a small factorization.
struct Node {
    name: u64,
    /// Allows for the ranks that are outside the grid, which may be busy in grids of their own.
    cpus_per_rank: usize,
}

impl Node {
    fn find() -> Self {
        let mut name = [0u8; 256];
        // SAFETY: gethostname writes at most this many bytes, and sysconf has no preconditions.
        let online = unsafe {
            libc::gethostname(name.as_mut_ptr().cast(), name.len());
            libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize
        };
        let ranks = RANKS_ON_NODE.into_iter().find_map(|name| positive(variable(name)?));
        let cpus_per_rank = online / ranks.unwrap_or(1);
        Self { name: hash_bytes(&name), cpus_per_rank }
    }
}
