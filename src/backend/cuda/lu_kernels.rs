//! The LU kernels. Each is compiled by itself when it is first needed, in one precision.

use super::compile::cu;
use super::device::Device;
use super::ffi::argument;
use super::kernel_args::{MAX_CLUSTER_SIZE, ROWS_PER_WARP, WARP_SIZE};
use super::module::{Kernel, Module};
use super::setup::SetupCell;
use super::stream::CudaStream;
use crate::core::{Error, Precision, Result, Scalar};
use cudarc::driver::sys::{
    CUdevice_attribute, CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID,
    CUlaunchConfig, CUstream,
};
use std::ffi::CString;
use std::ptr::null_mut;

const TEMPLATES: &str = cu!(
    "arithmetic.cu",
    "warp.cu",
    "pivot_search.cu",
    "block_blas.cu",
    "block_groups.cu",
    "factor.cu",
    "panel.cu",
    "batch_item.cu",
    "batch_warp.cu",
    "batch_block.cu",
    "cublas_validation.cu"
);

pub(super) const MAX_THREADS: usize = 512;
/// Enough block groups to keep a multiprocessor busy. The kernels loop over the remaining work.
const GROUPS_PER_SM: usize = 32;

/// The rows of a leaf that a block holds in registers.
pub(super) const fn get_block_row_limit(precision: Precision) -> usize {
    ROWS_PER_WARP * if matches!(precision, Precision::S) { 16 } else { 8 }
}

/// The threads that hold `rows` rows in registers.
pub(super) const fn count_threads(rows: usize) -> usize {
    rows.div_ceil(ROWS_PER_WARP) * WARP_SIZE
}

macro_rules! entries {
    ($precision:ident; $($name:ident = $call:literal ($argument:literal), $threads:expr, $blocks:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum KernelId {
            $($name),+
        }

        impl KernelId {
            pub const ALL: [Self; [$($call),+].len()] = [$(Self::$name),+];

            /// The template, its argument type, and the two arguments of `__launch_bounds__`.
            const fn parts(self, $precision: Precision) -> (&'static str, &'static str, usize, usize) {
                match self {
                    $(Self::$name => ($call, $argument, $threads, $blocks)),+
                }
            }
        }
    };
}

entries! {
    precision;
    PanelCluster = "panel_cluster<T>" ("PanelFactorArgs"), count_threads(get_block_row_limit(precision)), 1;
    PanelGrid = "panel_grid<T>" ("PanelFactorArgs"), count_threads(get_block_row_limit(precision)), 1;
    PermuteRows = "permute_rows<T>" ("PanelArgs"), MAX_THREADS, 2;
    PermuteL = "permute_l<T>" ("PanelArgs"), MAX_THREADS, 2;
    SolveUnitLower = "solve_unit_lower<T>" ("PanelArgs"), 128, 2;
    FactorBlock = "factor_in_block<T>" ("BatchArgs"), count_threads(get_block_row_limit(precision)), 1;
    FactorCluster = "factor_in_cluster<T>" ("BatchArgs"), count_threads(get_block_row_limit(precision)), 1;
    SolveBlock = "solve_in_block<T>" ("BatchArgs"), 128, 3;
    Factor4 = "factor_small<T, 4>" ("BatchArgs"), 128, 1;
    Factor8 = "factor_small<T, 8>" ("BatchArgs"), 128, 1;
    Factor16 = "factor_small<T, 16>" ("BatchArgs"), 128, 1;
    Factor32 = "factor_small<T, 32>" ("BatchArgs"), 128, 1;
    Solve4 = "solve_small<T, 4>" ("BatchArgs"), 128, 1;
    Solve8 = "solve_small<T, 8>" ("BatchArgs"), 128, 1;
    Solve16 = "solve_small<T, 16>" ("BatchArgs"), 128, 1;
    Solve32 = "solve_small<T, 32>" ("BatchArgs"), 128, 1;
    SweepCopies = "sweep_copies<T>" ("lu::CublasValidation"), 256, 4;
    Validate = "validate<T>" ("lu::CublasValidation"), 256, 4;
}

impl KernelId {
    fn symbol(self, precision: Precision) -> String {
        format!("{self:?}_{}", precision.letter())
    }

    pub fn source(self, precision: Precision) -> String {
        let ((call, argument, threads, blocks), symbol) =
            (self.parts(precision), self.symbol(precision));
        let scalar = match precision {
            Precision::S => "float",
            Precision::D => "double",
            Precision::C => "lu::Complex<float>",
            Precision::Z => "lu::Complex<double>",
        };
        format!(
            "{TEMPLATES} using T = {scalar};
            extern \"C\" __global__ void __launch_bounds__({threads}, {blocks})
            {symbol}({argument} argument) {{ lu::{call}(argument); }}"
        )
    }
}

pub(super) struct LuKernel {
    function: Kernel,
    pub max_threads: usize,
    /// The device's multiprocessors. Each runs at least one block at a time.
    pub sm_count: usize,
    /// A power of two for the kernels that run as clusters, and otherwise 1.
    pub max_cluster_size: usize,
}

/// By precision and entry.
type LuKernels = [[SetupCell<LuKernel>; KernelId::ALL.len()]; 4];

/// The number of blocks in a group, and how they synchronize.
#[derive(Clone, Copy)]
pub(super) enum LaunchMode {
    /// The blocks share an item but never wait for each other.
    Independent(usize),
    Cluster(usize),
    Grid(usize),
}

impl Device {
    pub(super) fn get_lu_kernel<T: Scalar>(
        &'static self,
        kernel_id: KernelId,
    ) -> Result<&'static LuKernel> {
        let cell = &self.get_state::<LuKernels>()?[T::PRECISION as usize][kernel_id as usize];
        cell.get_or_load(|| LuKernel::load(self, kernel_id, T::PRECISION))
    }
}

fn attribute(mode: LaunchMode) -> Option<CUlaunchAttribute> {
    use CUlaunchAttributeID::*;
    // SAFETY: the union may hold zeros, and then the field that goes with the id.
    unsafe {
        let (id, value) = (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, std::mem::zeroed());
        let mut attribute = CUlaunchAttribute { id, pad: [0; 4], value };
        match mode {
            LaunchMode::Independent(_) => return None,
            LaunchMode::Grid(_) => attribute.value.cooperative = 1,
            LaunchMode::Cluster(blocks) => {
                attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
                let shape = &mut attribute.value.clusterDim;
                (shape.x, shape.y, shape.z) = (blocks as u32, 1, 1);
            }
        }
        Some(attribute)
    }
}

fn configuration(
    [blocks, threads]: [usize; 2],
    stream: CUstream,
    attributes: &mut [CUlaunchAttribute],
) -> CUlaunchConfig {
    CUlaunchConfig {
        gridDimX: blocks as u32,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads as u32,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: 0,
        hStream: stream,
        attrs: if attributes.is_empty() { null_mut() } else { attributes.as_mut_ptr() },
        numAttrs: attributes.len() as u32,
    }
}

impl LuKernel {
    fn load(device: &'static Device, kernel_id: KernelId, precision: Precision) -> Result<Self> {
        use CUdevice_attribute::*;
        let in_clusters = matches!(kernel_id, KernelId::PanelCluster | KernelId::FactorCluster);
        if in_clusters && device.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? == 0 {
            return Err(Error::Unavailable("the GPU has no clusters"));
        }
        if kernel_id == KernelId::PanelGrid
            && device.attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0
        {
            return Err(Error::Unavailable("the GPU has no cooperative launch"));
        }
        let symbol = CString::new(kernel_id.symbol(precision)).expect("a name without NUL");
        let function = Module::load(device, &kernel_id.source(precision))?.kernel(&symbol)?;
        let sm_count = device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let (_entered, max_threads, mut largest) =
            (device.enter()?, kernel_id.parts(precision).2, 1);
        if in_clusters {
            let above_eight =
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
            let config = configuration([MAX_CLUSTER_SIZE, max_threads], null_mut(), &mut []);
            // SAFETY: the function is loaded, and the second call writes one integer.
            unsafe {
                driver!(cuFuncSetAttribute(function.raw(), above_eight, 1))?;
                driver!(cuOccupancyMaxPotentialClusterSize(&mut largest, function.raw(), &config))?;
            }
        }
        let max_cluster_size = 1 << (largest as usize).clamp(1, MAX_CLUSTER_SIZE).ilog2();
        Ok(Self { function, max_threads, sm_count, max_cluster_size })
    }

    /// Launches up to `group_count` groups, of blocks with about `threads` threads.
    ///
    /// # Safety
    /// `value` is laid out as the kernel's argument, and the GPU may use what it points to.
    pub unsafe fn launch<A>(
        &self,
        stream: &CudaStream,
        (group_count, mode): (usize, LaunchMode),
        threads: usize,
        value: &A,
    ) -> Result<()> {
        let (LaunchMode::Independent(size) | LaunchMode::Cluster(size) | LaunchMode::Grid(size)) =
            mode;
        let blocks = size * group_count.min(GROUPS_PER_SM * self.sm_count);
        if blocks == 0 {
            return Ok(());
        }
        let threads = threads.clamp(WARP_SIZE, self.max_threads).next_multiple_of(WARP_SIZE);
        let (mut attribute, mut arguments) = (attribute(mode), [argument(value)]);
        let config = configuration([blocks, threads], stream.raw(), attribute.as_mut_slice());
        let (_entered, arguments) = (stream.device().enter()?, arguments.as_mut_ptr());
        // SAFETY: `value` has the layout of the kernel's argument, and CUDA copies it before it
        // returns.
        unsafe { driver!(cuLaunchKernelEx(&config, self.function.raw(), arguments, null_mut())) }
    }
}
