//! Double-precision solves with single-precision factors, in device memory.

use super::target::{DeviceMat, ExecutionTarget};
use crate::algo::refine::{RefinementStatus, Workspace, refine};
use crate::backend::cuda::{AuxiliaryKernels, CudaStream};
use crate::core::{Mixed, OnDevice, Op, Operand, Part, Pivots, Result, ZeroPivot};
use crate::driver::check::System;
use crate::driver::gpu::{is_gpu_enabled, is_gpu_usable};
use crate::route::cpu;
use crate::traits::{Blas, DemotionStatus, Refine};

impl ExecutionTarget {
    /// op(A) X = B with single-precision factors, or with double-precision ones left in A if those
    /// fail. The pivots are those of the factors that gave X.
    pub fn mixed_gesv<T: Mixed>(
        &self,
        op: Op,
        System { a, pivots, b }: System<T, OnDevice>,
        x: DeviceMat<T>,
        work: Workspace<T, OnDevice>,
    ) -> Result<(RefinementStatus, ZeroPivot)> {
        let factor = || self.getrf(work.low_a, Some(pivots));
        let solve = || self.getrs(op, work.low_a, Some(pivots), work.low_x);
        // cuBLAS computes the residuals, so they are unreliable on a GPU that failed its check.
        let is_faulty = |stream| is_gpu_enabled() && !is_gpu_usable::<T>(stream);
        let status = if self.stream().is_some_and(is_faulty) {
            RefinementStatus::NotConverging
        } else {
            refine(self, a.with(op), b, x, work, factor, solve)?
        };
        if let RefinementStatus::Converged { .. } = status {
            return Ok((status, None));
        }
        let zero_pivot = self.getrf(a, Some(pivots))?;
        if zero_pivot.is_none() {
            self.copy(Part::Full, b, x)?;
            self.getrs(op, a, Some(pivots), x)?;
        }
        Ok((status, zero_pivot))
    }

    /// X = inv(op(A)) B in single precision. Returns false, with X untouched, if B overflows.
    pub fn mixed_getrs<T: Mixed>(
        &self,
        op: Op,
        (lu, pivots): (DeviceMat<T::Low>, Pivots),
        [b, x]: [DeviceMat<T>; 2],
        low_x: DeviceMat<T::Low>,
    ) -> Result<bool> {
        if self.demote(b, low_x)? == DemotionStatus::Overflows {
            return Ok(false);
        }
        self.getrs(op, lu, Some(pivots), low_x)?;
        self.promote(low_x, x).map(|()| true)
    }

    pub fn promote<T: Mixed>(&self, from: DeviceMat<T::Low>, to: DeviceMat<T>) -> Result<()> {
        if let Self::Host(memory) = self {
            cpu().convert(memory.view(from), memory.view(to));
            return Ok(());
        }
        // Adding to -0 keeps the sign of a zero.
        self.fill(Part::Full, -T::ZERO, -T::ZERO, to)?;
        self.add_correction(to, from)
    }

    pub(super) fn get_kernels(&self) -> Option<(&CudaStream, &AuxiliaryKernels)> {
        let stream = self.stream().filter(|_| is_gpu_enabled())?;
        Some((stream, stream.device().get_auxiliary_kernels().ok()?))
    }

    /// The maximum of `count` values, which start as 0 and which `work` sets on the GPU.
    fn reduce_max(
        &self,
        count: usize,
        work: impl FnOnce(DeviceMat<f64>) -> Result<()>,
    ) -> Result<f64> {
        self.with_workspace((count, 1), |values| {
            self.fill(Part::Full, 0.0, 0.0, values)?;
            work(values)?;
            self.with_host_view(values, |copy| {
                Ok((0..count).map(|i| copy.get(i, 0)).fold(0.0, f64::max))
            })
        })
    }
}

/// Uses the auxiliary kernels if they are available, and otherwise the CPU.
impl<T: Mixed> Refine<T> for ExecutionTarget {
    fn demote(&self, from: DeviceMat<T>, to: DeviceMat<T::Low>) -> Result<DemotionStatus> {
        match self.get_kernels() {
            Some((stream, aux)) => {
                let flag = self.reduce_max(2, |flags| aux.demote(stream, from, to, flags))?;
                Ok(DemotionStatus::new(flag == 2.0, flag == 1.0))
            }
            None => self.with_host_view(from, |from| {
                self.with_host_view_mut(to, |to| cpu().demote(from, to))
            }),
        }
    }

    fn add_correction(&self, x: DeviceMat<T>, correction: DeviceMat<T::Low>) -> Result<()> {
        match self.get_kernels() {
            Some((stream, aux)) => aux.add_correction(stream, x, correction),
            None => self.with_host_view(correction, |delta| {
                self.with_host_view_mut(x, |x| cpu().add_correction(x, delta))
            }),
        }
    }

    fn infinity_norm(&self, a: Operand<T, OnDevice>) -> Result<f64> {
        match self.get_kernels() {
            Some((stream, aux)) => self.reduce_max(a.rows(), |sums| aux.sum_rows(stream, a, sums)),
            None => self.with_host_view(a.mat, |on_host| cpu().infinity_norm(on_host.with(a.op))),
        }
    }

    fn residual_ratio(&self, r: DeviceMat<T>, x: DeviceMat<T>) -> Result<f64> {
        self.with_host_view(r, |r| self.with_host_view(x, |x| cpu().residual_ratio(r, x)))
    }
}
