//! Loads and launches the small kernels of auxiliary.cu.

use super::compile::cu;
use super::device::Device;
use super::ffi::argument;
use super::kernel_args::*;
use super::module::{Kernel, Module};
use super::setup::SetupCell;
use super::stream::CudaStream;
use crate::core::{Mat, Mixed, OnDevice, Op, Operand, Result};

pub const AUXILIARY_SOURCE: &str = cu!("auxiliary.cu");

pub struct AuxiliaryKernels {
    set_addresses: Kernel,
    demote: Kernel,
    add_promoted: Kernel,
    sum_vectors: Kernel,
}

impl Device {
    /// An error says why the kernels cannot be used.
    pub fn get_auxiliary_kernels(&'static self) -> Result<&'static AuxiliaryKernels> {
        let load = || {
            let module = Module::load(self, AUXILIARY_SOURCE)?;

            Ok(AuxiliaryKernels {
                set_addresses: module.kernel(c"set_addresses")?,
                demote: module.kernel(c"demote")?,
                add_promoted: module.kernel(c"add_promoted")?,
                sum_vectors: module.kernel(c"sum_vectors")?,
            })
        };
        // The other kernels' check shows that what NVRTC makes runs on this device.
        self.load_kernels()?;
        self.get_state::<SetupCell<_>>()?.get_or_load(load)
    }
}

/// Every argument of these kernels has 64 bits.
fn launch<const N: usize>(
    kernel: Kernel,
    stream: &CudaStream,
    threads: usize,
    values: [usize; N],
) -> Result<()> {
    kernel.launch(stream, threads.div_ceil(BLOCK_SIZE), &mut values.each_ref().map(argument))
}

/// The first arguments of `demote` and `add_promoted`, to which a complex entry is two real ones.
fn get_conversion_args<T: Mixed>(high: Mat<T, OnDevice>, low: Mat<T::Low, OnDevice>) -> [usize; 6] {
    assert_eq!((high.rows(), high.cols()), (low.rows(), low.cols()));
    let [rows, high_ld, low_ld] = [high.rows(), high.ld(), low.ld()].map(|size| size * T::PARTS);
    [rows, high.cols(), high.ptr().addr(), high_ld, low.ptr().addr(), low_ld]
}

impl AuxiliaryKernels {
    /// to[k] = first + k stride, with the stride in bytes.
    pub fn set_addresses(
        &self,
        stream: &CudaStream,
        to: Mat<usize, OnDevice>,
        first: usize,
        stride: isize,
    ) -> Result<()> {
        let arguments = [to.rows(), to.ptr().addr(), first, stride as usize];
        launch(self.set_addresses, stream, to.rows(), arguments)
    }

    /// Rounds to single precision. Sets flag 0 to 2 on overflow, and flag 1 to 1 if an imaginary
    /// part underflows.
    pub fn demote<T: Mixed>(
        &self,
        stream: &CudaStream,
        from: Mat<T, OnDevice>,
        to: Mat<T::Low, OnDevice>,
        flags: Mat<f64, OnDevice>,
    ) -> Result<()> {
        let [rows, cols, a, b, c, d] = get_conversion_args(from, to);
        launch(
            self.demote,
            stream,
            rows * cols,
            [rows, cols, a, b, c, d, T::PARTS, flags.ptr().addr()],
        )
    }

    /// X += correction.
    pub fn add_correction<T: Mixed>(
        &self,
        stream: &CudaStream,
        x: Mat<T, OnDevice>,
        correction: Mat<T::Low, OnDevice>,
    ) -> Result<()> {
        let arguments @ [rows, cols, ..] = get_conversion_args(x, correction);
        launch(self.add_promoted, stream, rows * cols, arguments)
    }

    /// The sum of the moduli in each row.
    pub fn sum_rows<T: Mixed>(
        &self,
        stream: &CudaStream,
        a: Operand<T, OnDevice>,
        sums: Mat<f64, OnDevice>,
    ) -> Result<()> {
        assert_eq!(sums.rows(), a.rows());
        let (vector_stride, entry_stride) =
            if a.op == Op::NoTrans { (1, a.mat.ld()) } else { (a.mat.ld(), 1) };
        let (from, to) = (a.mat.ptr().addr(), sums.ptr().addr());
        launch(
            self.sum_vectors,
            stream,
            a.rows(),
            [a.rows(), a.cols(), T::PARTS, from, vector_stride, entry_stride, to],
        )
    }
}
