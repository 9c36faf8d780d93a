//! Gabbro's instruction sets and interfaces, as `Routines`.

use super::factor::factor;
use super::list_cpus;
use crate::support::{Factors, Lapack, Matrix, Routines, get_address, get_op_letter};
use gabbro::backend::cpu::Cpu;
use gabbro::core::{Op, Pivots, Scalar};
use gabbro::driver;
use gabbro::driver::magma::ExecutionTarget;
use gabbro::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};

/// The build under test or, to run the same checks on another, the one in `ACCURACY_LIBRARY`.
pub fn open_library() -> Lapack {
    let built = std::env::current_exe().unwrap().with_file_name("libgabbro.so");
    Lapack::open(&std::env::var("ACCURACY_LIBRARY").unwrap_or(built.to_str().unwrap().into()))
}

pub type Subjects<T> = Vec<Box<dyn Routines<T>>>;

pub fn get_instruction_sets<T: Scalar>(threads: usize) -> Subjects<T> {
    list_cpus(threads).map(|cpu| Box::new(cpu) as _).collect()
}

/// LAPACK's names, and the interfaces with arithmetic of their own. MAGMA's names for one matrix
/// and LAPACKE's for column-major data run the same code as LAPACK's.
pub fn get_interfaces<T: Scalar>() -> Subjects<T> {
    let mut subjects: Subjects<T> =
        vec![Box::new(open_library()), Box::new(RowMajor(open_library()))];
    subjects.extend(Batched::on_host().map(|batched| Box::new(batched) as _));
    subjects
}

impl<T: Scalar> Routines<T> for Cpu {
    fn name(&self) -> String {
        format!("{} on {} threads", self.simd_name(), self.threads)
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let mut x = b.clone();
        (Factors::compute(a, |a, pivots| driver::gesv_on_cpu(self, a, Some(pivots), x.view())), x)
    }

    fn getrf(&self, a: &Matrix<T>) -> Option<Factors<T>> {
        Some(factor(self, a))
    }

    fn getrs(&self, op: Op, factors: &Factors<T>, b: &Matrix<T>) -> Option<Matrix<T>> {
        let (Factors { mut lu, mut pivots, .. }, mut x) = (factors.clone(), b.clone());
        driver::getrs_on_cpu(self, op, lu.view(), Some(Pivots::from_slice(&mut pivots)), x.view());
        Some(x)
    }

    fn getri(&self, factors: &Factors<T>) -> Option<Matrix<T>> {
        let Factors { mut lu, mut pivots, .. } = factors.clone();
        let mut work = Matrix::from_fn(lu.rows, 1, |_, _| T::ZERO);
        driver::getri_on_cpu(self, lu.view(), Pivots::from_slice(&mut pivots), work.view());
        Some(lu)
    }
}

/// MAGMA's `_nopiv` routines. The factors' pivots are the identity.
pub struct WithoutPivoting(pub Cpu);

impl<T: Scalar> Routines<T> for WithoutPivoting {
    fn name(&self) -> String {
        format!("{} without pivoting", self.0.simd_name())
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let mut x = b.clone();
        let factors = Factors::compute(a, |a, pivots| {
            (0..pivots.len()).for_each(|j| pivots.set(j, j));
            driver::gesv_on_cpu(&self.0, a, None, x.view())
        });
        (factors, x)
    }
}

/// LAPACKE on data that are stored by rows.
struct RowMajor(Lapack);

impl RowMajor {
    /// Calls `pattern` with the layout, `leading`, A, the pivots and any B, which it overwrites.
    fn call<T: Scalar>(
        &self,
        pattern: &str,
        leading: &[usize],
        factors: &mut Factors<T>,
        b: &mut [Matrix<T>],
    ) {
        const LAPACK_ROW_MAJOR: usize = 101;
        let transpose = |a: &mut Matrix<T>| *a = a.apply_op(Op::Trans);
        b.iter_mut().chain([&mut factors.lu]).for_each(transpose);
        let a =
            [get_address(&mut factors.lu.data), factors.lu.ld, get_address(&mut factors.pivots)];
        let mut arguments = [&[LAPACK_ROW_MAJOR], leading, &a].concat();
        arguments.extend(b.iter_mut().flat_map(|b| [get_address(&mut b.data), b.ld]));
        // SAFETY: each of the four routines takes these arrays in this order, after its sizes.
        let info = unsafe { self.0.call::<T>(pattern, &arguments) };
        factors.first_zero_pivot = usize::try_from(info).unwrap().checked_sub(1);
        b.iter_mut().chain([&mut factors.lu]).for_each(transpose);
    }
}

impl<T: Scalar> Routines<T> for RowMajor {
    fn name(&self) -> String {
        "row-major LAPACKE".into()
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let (mut factors, mut x) = (Factors::compute(a, |_, _| None), b.clone());
        self.call(
            "LAPACKE_?gesv_work",
            &[b.rows, b.cols],
            &mut factors,
            std::slice::from_mut(&mut x),
        );
        (factors, x)
    }

    fn getrf(&self, a: &Matrix<T>) -> Option<Factors<T>> {
        let mut factors = Factors::compute(a, |_, _| None);
        self.call("LAPACKE_?getrf_work", &[a.rows, a.cols], &mut factors, &mut []);
        Some(factors)
    }

    fn getrs(&self, op: Op, factors: &Factors<T>, b: &Matrix<T>) -> Option<Matrix<T>> {
        let (leading, mut x) = ([get_op_letter(op).into(), b.rows, b.cols], b.clone());
        self.call(
            "LAPACKE_?getrs_work",
            &leading,
            &mut factors.clone(),
            std::slice::from_mut(&mut x),
        );
        Some(x)
    }

    fn getri(&self, factors: &Factors<T>) -> Option<Matrix<T>> {
        let mut inverse = factors.clone();
        self.call("LAPACKE_?getri", &[factors.lu.rows], &mut inverse, &mut []);
        Some(inverse.lu)
    }
}

/// MAGMA's batched routines, on host memory.
pub struct Batched(ExecutionTarget);

impl Batched {
    /// None where there is a GPU, since batches then live in its memory.
    pub fn on_host() -> Option<Self> {
        ExecutionTarget::current().ok().filter(|target| target.stream().is_none()).map(Self)
    }

    /// Runs `operation`, which factors, on systems of one shape.
    pub fn run<T: Scalar>(
        &self,
        operation: BatchOperation,
        systems: &[(&Matrix<T>, &Matrix<T>)],
    ) -> Vec<(Factors<T>, Matrix<T>)> {
        let mut results: Vec<_> =
            systems.iter().map(|&(a, b)| (Factors::compute(a, |_, _| None), b.clone())).collect();
        let a: Vec<_> = results.iter_mut().map(|item| item.0.lu.data.as_mut_ptr()).collect();
        let b: Vec<_> = results.iter_mut().map(|item| item.1.data.as_mut_ptr()).collect();
        let pivots: Vec<_> = results.iter_mut().map(|item| item.0.pivots.as_mut_ptr()).collect();
        let describe = |pointers: &[*mut T], shape: &Matrix<T>| {
            let [rows, cols, ld] = [shape.rows, shape.cols, shape.ld].map(Size::Uniform);
            Matrices { each: Array::new(pointers.as_ptr(), 1), rows, cols, ld }
        };
        let (a, b, mut infos) =
            (describe(&a, systems[0].0), describe(&b, systems[0].1), vec![-1_i32; systems.len()]);
        let batch = Batch {
            operation,
            count: systems.len(),
            a,
            pivots: Some(Array::new(pivots.as_ptr(), 2)),
            b: if operation == BatchOperation::Factor { a } else { b },
            info: Array::new(infos.as_mut_ptr(), 3),
        };
        // SAFETY: the arrays are in host memory, with `count` separate items of the stated shapes.
        assert!(unsafe { self.0.run_batch(&batch) }.is_ok());
        for (result, info) in results.iter_mut().zip(infos) {
            result.0.first_zero_pivot = usize::try_from(info).unwrap().checked_sub(1);
        }
        results
    }
}

impl<T: Scalar> Routines<T> for Batched {
    fn name(&self) -> String {
        "a batch".into()
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        self.run(BatchOperation::FactorAndSolve, &[(a, b)]).remove(0)
    }

    fn getrf(&self, a: &Matrix<T>) -> Option<Factors<T>> {
        Some(self.run(BatchOperation::Factor, &[(a, a)]).remove(0).0)
    }
}
