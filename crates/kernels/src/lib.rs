//! The SIMD kernels, written once for every precision and instruction set, and their tables.
//!
//! A kernel does not check its arguments: their documentation says which memory it accesses. Lanes
//! beyond a matrix's edge hold zeros or stale entries, which raise no floating-point exception.

/// Repeats the block with `$index` as each number below `$end`, which is at most 16.
/// The compiler would not unroll so much, and arrays stay in registers only with constant indices.
macro_rules! unrolled {
    ($index:ident in 0..$end:expr, $body:block) => {
        unrolled!($index, $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $end:expr, $body:block, $($value:literal)+) => {$(
        if const { $value < $end } {
            let $index: usize = const { if $value < $end { $value } else { 0 } };
            $body
        }
    )+};
}

mod band;
mod gemm;
mod getrf;
mod layout;
mod norm;
mod pack;
pub mod simd;
mod sum;
mod trsm;

pub use band::MAX_PANEL_KL;
pub use gemm::gemm_3m::Gemm3mArgs;
pub use gemm::microkernel::{GemmArgs, KC, MR_VECTORS};
pub use gemm::pack_3m::{self, Pack3mArgs};
pub use getrf::batch::{MAX_BATCH_COLUMNS, SystemBatch};
pub use getrf::interleaved::{MAX_BATCH_ORDER, MAX_FIXED_GETRF_ORDER};
pub use getrf::leaf::{LEAF_COLUMNS, Leaf, MAX_LEAF_COLUMNS, PanelRows};
pub use getrf::row_packed::RowPackedArgs;
pub use getrf::small::{MAX_SHORT_COLUMNS, MAX_SMALL_COLUMNS};
pub use layout::{StridedView, System, TiledView, padded_ld};
pub use norm::NormArgs;
pub use simd::MAX_LANES;
pub use trsm::fixed_order::{MAX_FIXED_GETRI_ORDER, MAX_FIXED_GETRS_ORDER};
pub use trsm::packed::TrsmArgs;

use band::gbtrs;
use gabbro_core::{
    Band, C32, C64, Direction, Mat, Op, Pivots, Precision, Scalar, Triangle, ZeroPivot,
};
use gemm::{dots, gemm_3m, microkernel};
use getrf::{batch, column, interleaved, leaf, row_packed, small};
use pack::{CopyArgs, TransposeArgs};
use pulp::Simd;
use simd::{Isa, Vector};
use std::any::Any;
use std::ops::Range;
use trsm::{fixed_order, packed, trsv};

/// `I`, or the associated instruction set that is named.
macro_rules! select_isa {
    ($isa:ident $($associated:ident)?) => { $isa$(::$associated)? };
}

/// Declares `Kernels`, with a function pointer for each kernel. Each entry point has a module, and
/// so a codegen unit, of its own, and the kernels compile in parallel.
macro_rules! kernel_table {
    ($($visibility:vis $name:ident = $module:ident::$kernel:ident($($argument:ident: $type:ty),+)
        $(-> $result:ty)? $(where $condition:expr)? $(, on $isa:ident)?;)+) => {
        /// The kernels of one precision on one instruction set.
        pub struct Kernels<T: Scalar> {
            /// Entries per vector.
            pub lanes: usize,
            pub nr: usize,
            /// The maximum rows that `getrf_small` takes.
            pub max_small_rows: usize,
            $($visibility $name: unsafe fn($($type),+) $(-> $result)?,)+
        }

        impl<T: Scalar> Kernels<T> {
            const fn new<I: Isa>() -> Self {
                Self {
                    lanes: Vector::<I, T>::LANES,
                    nr: I::NR,
                    max_small_rows: small::max_rows::<I, T>(),
                    $($name: entry_points::$name::call::<select_isa!(I $($isa)?), T>,)+
                }
            }
        }

        mod entry_points {$(
            pub mod $name {
                use crate::*;

                /// Everything that the kernel calls is inlined into one function with `I`'s features.
                pub unsafe fn call<I: Isa, T: Scalar>($($argument: $type),+) $(-> $result)? {
                    $(if const { !$condition } {
                        unreachable!("no such kernel in this precision");
                    })?
                    with_features::<I, _>(
                        #[inline(always)]
                        // SAFETY: this function has the kernel's preconditions.
                        move || unsafe { $module::$kernel::<I, T>($($argument),+) },
                    )
                }
            }
        )+}
    };
}

kernel_table! {
    pub getrf_small = small::factor(system: &System<T>) -> Option<ZeroPivot>;
    pub getrf_row_packed = row_packed::factor(args: &RowPackedArgs<T>) -> Option<ZeroPivot>;
    pub getrf_column = column::factor(a: &Mat<T>, pivots: Option<&Pivots>) -> Option<ZeroPivot>;
    pub getrf_fixed = interleaved::factor_one(system: &System<T>) -> bool;
    pub getrs_fixed = fixed_order::solve(system: &System<T>, op: Op) -> bool, on ScalarIsa;
    pub getri_fixed = fixed_order::invert(system: &System<T>) -> bool;
    pub getrf_interleaved = batch::factor(systems: &SystemBatch<T>) -> (usize, u64);
    pub getrf_leaf = leaf::factor(leaf: &mut Leaf<T>, columns: Range<usize>);
    pub gbtrf = band::factor(band: &Band<T>, pivots: &Pivots, filled: usize) -> ZeroPivot;
    pub gbtrs = gbtrs::solve(
        band: &Band<T>, pivots: &Pivots, op: Op, columns: &[Range<usize>; 2], b: &Mat<T>
    );
    pub gemm = microkernel::gemm_update(args: &GemmArgs<T>);
    pub gemm_transposed = dots::gemm_transposed(a: &Mat<T>, b: &Mat<T>, c: &Mat<T>);
    pub pack_a_3m = pack_3m::pack_a_3m(args: &Pack3mArgs<TiledView<T>, T>) -> Option<()>
        where T::IS_COMPLEX;
    pub pack_b_3m = pack_3m::pack_b_3m(args: &Pack3mArgs<StridedView<T>, T>) -> Option<()>
        where T::IS_COMPLEX;
    pub gemm_3m = gemm_3m::gemm_update(args: &Gemm3mArgs<T>) where T::IS_COMPLEX;
    pub trsm = packed::solve(args: &TrsmArgs<T>);
    pub laswp_packed =
        packed::laswp_packed(x: &TiledView<T>, nrhs: usize, pivots: &Pivots, direction: Direction);
    pub trsv = trsv::solve(triangle: &Triangle<T>, x: *mut T, count: usize);
    pub norm = norm::compute(args: &NormArgs<T>) -> f64;
    pub dot = sum::dot(x: *const T, y: *const T, len: usize) -> [T; 2];
    pub asum = sum::asum(x: *const T, len: usize) -> T::Real;
    repack = pack::repack(args: &CopyArgs<T>);
    transpose = pack::transpose(args: &TransposeArgs<T>);
}

/// The `FnOnce` bound matters: any other closure is called through a shim that is not inlined.
#[inline(always)]
fn with_features<I: Isa, R>(kernel: impl FnOnce() -> R) -> R {
    I::simd().vectorize(kernel)
}

impl<T: Scalar> Kernels<T> {
    /// Rows of a register tile.
    #[inline]
    pub fn mr(&self) -> usize {
        MR_VECTORS * self.lanes
    }

    /// `rows`, rounded up to whole vectors.
    #[inline]
    pub fn round_up_rows(&self, rows: usize) -> usize {
        (rows + self.lanes - 1) & !(self.lanes - 1)
    }

    /// # Safety
    /// A vector's entries are writable.
    #[inline(always)]
    pub unsafe fn clear_vector(&self, to: *mut T) {
        for chunk in 0..self.lanes * size_of::<T>() / 16 {
            // SAFETY: the chunks add up to one vector, which is writable.
            unsafe { to.cast::<u128>().add(chunk).write_unaligned(0) };
        }
    }

    /// The view of a column-major A.
    #[inline(always)]
    pub fn view(&self, a: Mat<T>) -> TiledView<T> {
        TiledView::in_place(a, self.lanes)
    }

    /// The entries of a packed `rows` x `cols` matrix.
    #[inline(always)]
    pub fn packed_len(&self, rows: usize, cols: usize) -> usize {
        TiledView::<T>::packed_len(self.vector_index(self.round_up_rows(rows)), cols, self.lanes)
    }

    /// Copies A to `to`, and pads each column's last vector with zeros.
    ///
    /// # Safety
    /// `to` has A's shape in whole vectors, and does not overlap A.
    #[inline(always)]
    pub unsafe fn pack(&self, a: Mat<T>, to: TiledView<T>) {
        let from = self.view(a);
        // SAFETY: both views have A's shape, and `to` has the padding.
        unsafe { (self.repack)(&CopyArgs { from, to, rows: a.rows(), cols: a.cols(), pad: true }) }
    }

    /// # Safety
    /// `from` has A's shape, and does not overlap A.
    #[inline(always)]
    pub unsafe fn unpack(&self, from: TiledView<T>, a: Mat<T>) {
        let to = self.view(a);
        // SAFETY: both views have A's shape.
        unsafe { (self.repack)(&CopyArgs { from, to, rows: a.rows(), cols: a.cols(), pad: false }) }
    }

    /// # Safety
    /// `to` has the shape of A's transpose, in whole vectors if `pad`, and does not overlap A.
    #[inline(always)]
    pub unsafe fn pack_transposed(&self, a: Mat<T>, to: TiledView<T>, pad: bool) {
        let (from, from_ld, rows, cols) = (a.ptr(), a.ld(), a.rows(), a.cols());
        // SAFETY: `from` is A, and `to` has the transposed shape.
        unsafe { (self.transpose)(&TransposeArgs { from, from_ld, to, rows, cols, pad }) }
    }

    /// The vector that holds this row.
    #[inline]
    pub fn vector_index(&self, row: usize) -> usize {
        row >> self.lanes.trailing_zeros()
    }
}

/// The kernels of one instruction set.
pub struct KernelSet {
    pub name: &'static str,
    pub vector_bytes: usize,
    tables: (Kernels<f32>, Kernels<f64>, Kernels<C32>, Kernels<C64>),
}

impl KernelSet {
    /// # Safety
    /// The set is used only on a CPU that has `I`'s instructions.
    pub const unsafe fn new<I: Isa>() -> Self {
        let tables =
            (Kernels::new::<I>(), Kernels::new::<I>(), Kernels::new::<I>(), Kernels::new::<I>());
        Self { name: I::NAME, vector_bytes: size_of::<Vector<I, f64>>(), tables }
    }

    /// The sets that this CPU can run, widest first; never empty.
    pub fn available() -> impl Iterator<Item = &'static Self> {
        macro_rules! set {
            ($level:ty, $available:expr) => {{
                // SAFETY: the set is returned only if the CPU has its instructions.
                static SET: KernelSet = unsafe { KernelSet::new::<$level>() };
                $available.then_some(&SET)
            }};
        }
        let sets = [
            #[cfg(target_arch = "x86_64")]
            set!(simd::Avx512, pulp::x86::V4::is_available()),
            #[cfg(target_arch = "x86_64")]
            set!(simd::Avx2, pulp::x86::V3::is_available()),
            #[cfg(target_arch = "aarch64")]
            set!(simd::Neon, pulp::aarch64::Neon::is_available()),
            set!(simd::Portable, true),
        ];
        sets.into_iter().flatten()
    }

    #[inline(always)]
    pub fn get<T: Scalar>(&self) -> &Kernels<T> {
        let table: &dyn Any = match T::PRECISION {
            Precision::S => &self.tables.0,
            Precision::D => &self.tables.1,
            Precision::C => &self.tables.2,
            Precision::Z => &self.tables.3,
        };
        table.downcast_ref().expect("one scalar type per precision")
    }
}
