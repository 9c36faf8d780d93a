//! Each operation declares the entries that it touches, and leaves the arithmetic to the CPU.

use super::Shared;
use super::state::{Clock, HOST, INJECTED, MemoryAccess};
use gabbro::backend::cpu::Cpu;
use gabbro::core::*;
use gabbro::driver;
use gabbro::traits::panel_metadata::{self, PanelMetadata};
use gabbro::traits::{Blas, Event, LaunchPolicy, Stream};
use std::marker::PhantomData;
use std::panic::Location;

/// The host or a stream.
pub struct SimExecutor<S> {
    state: Shared,
    id: usize,
    space: PhantomData<S>,
}

const READ: (bool, bool) = (true, false);
const WRITE: (bool, bool) = (false, true);
const UPDATE: (bool, bool) = (true, true);

fn list_accesses<T: Copy>(
    a: Mat<T>,
    part: Part,
    (reads, writes): (bool, bool),
) -> Vec<MemoryAccess> {
    let column = |j| part.rows_of(j, a.rows()).map(move |i| (a.ptr_at(i, j).addr(), reads, writes));
    (0..a.cols()).flat_map(column).collect()
}

fn view_on_host<T: Copy, S: Space>(a: Mat<T, S>) -> Mat<'static, T> {
    // SAFETY: simulated memory is host memory, and the checker reports work that outlives it.
    unsafe { Mat::from_raw(a.ptr(), a.rows(), a.cols(), a.ld()) }
}

fn copy_pivots(pivots: Pivots) -> Vec<i64> {
    (0..pivots.len()).map(|step| pivots.get(step) as i64 + 1).collect()
}

impl<S: Space> SimExecutor<S> {
    pub(super) fn new(state: &Shared, id: usize) -> Self {
        Self { state: state.clone(), id, space: PhantomData }
    }

    #[track_caller]
    fn submit(
        &self,
        accesses: &[Vec<MemoryAccess>],
        work: impl FnOnce(Cpu) -> Result<()> + 'static,
    ) -> Result<()> {
        let mut state = self.state.borrow_mut();
        if self.id != HOST {
            state.count_call(INJECTED)?;
        }
        let work = Box::new(|| work(Cpu::new(1, true)).unwrap());
        state.submit(self.id, Location::caller(), &accesses.concat(), work);
        Ok(())
    }

    #[track_caller]
    fn copy_host_views<T: Copy + 'static>(
        &self,
        part: Part,
        from: Mat<'static, T>,
        to: Mat<'static, T>,
    ) -> Result<()> {
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        self.submit(&[list_accesses(from, part, READ), list_accesses(to, part, WRITE)], move |_| {
            for j in 0..to.cols() {
                part.rows_of(j, to.rows()).for_each(|i| to.set(i, j, from.get(i, j)));
            }
            Ok(())
        })
    }

    #[track_caller]
    fn transfer<T: Copy + 'static>(
        &self,
        from: Mat<'static, T>,
        to: Mat<'static, T>,
    ) -> Result<()> {
        self.state.borrow_mut().bytes_moved += to.rows() * to.cols() * size_of::<T>();
        self.copy_host_views(Part::Full, from, to)
    }
}

impl SimExecutor<Host> {
    /// Declares that the host is about to read and write a matrix.
    #[track_caller]
    pub fn update<T: Scalar>(&self, a: Mat<T>) {
        self.submit(&[list_accesses(a, Part::Full, UPDATE)], |_| Ok(())).unwrap();
    }
}

impl<T: Scalar, S: Space> Blas<T> for SimExecutor<S> {
    type Space = S;

    #[track_caller]
    fn gemm(
        &self,
        alpha: T,
        a: Operand<T, S>,
        b: Operand<T, S>,
        beta: T,
        c: Mat<T, S>,
    ) -> Result<()> {
        assert_eq!((a.rows(), a.cols(), b.cols()), (c.rows(), b.rows(), c.cols()));
        let (a, b, c) =
            (view_on_host(a.mat).with(a.op), view_on_host(b.mat).with(b.op), view_on_host(c));
        let uses =
            [(a.mat, READ), (b.mat, READ), (c, if beta == T::ZERO { WRITE } else { UPDATE })];
        if c.is_empty() {
            return Ok(());
        }
        let accesses = uses.map(|(mat, mode)| list_accesses(mat, Part::Full, mode));
        self.submit(&accesses, move |cpu| cpu.gemm(alpha, a, b, beta, c))?;
        let agent = &mut self.state.borrow_mut().agents[self.id];
        agent.last_gemm_time = agent.clock[self.id];
        Ok(())
    }

    #[track_caller]
    fn trsm(&self, side: Side, a: Triangle<T, S>, b: Mat<T, S>) -> Result<()> {
        let order = if side == Side::Left { b.rows() } else { b.cols() };
        assert_eq!((a.mat.rows(), a.mat.cols()), (order, order));
        if b.is_empty() {
            return Ok(());
        }
        let (a, b) = (
            Triangle { mat: view_on_host(a.mat), uplo: a.uplo, diag: a.diag, op: a.op },
            view_on_host(b),
        );
        let skipped = usize::from(a.diag == Diag::Unit);
        let triangle = match a.uplo {
            Uplo::Lower => list_accesses(a.mat.block(skipped.., ..), Part::Lower, READ),
            Uplo::Upper => list_accesses(a.mat.block(.., skipped..), Part::Upper, READ),
        };
        self.submit(&[triangle, list_accesses(b, Part::Full, UPDATE)], move |cpu| {
            cpu.trsm(side, a, b)
        })
    }

    /// Claims every row, since other data would have other pivots.
    #[track_caller]
    fn swap_rows(&self, a: Mat<T, S>, pivots: Pivots, order: Direction) -> Result<()> {
        let (a, mut pivots) = (view_on_host(a), copy_pivots(pivots));
        self.submit(&[list_accesses(a, Part::Full, UPDATE)], move |cpu| {
            cpu.swap_rows(a, Pivots::from_slice(&mut pivots), order)
        })
    }

    #[track_caller]
    fn swap_columns(&self, a: Mat<T, S>, pivots: Pivots, order: Direction) -> Result<()> {
        let (a, mut pivots) = (view_on_host(a), copy_pivots(pivots));
        self.submit(&[list_accesses(a, Part::Full, UPDATE)], move |cpu| {
            cpu.swap_columns(a, Pivots::from_slice(&mut pivots), order)
        })
    }

    #[track_caller]
    fn copy(&self, part: Part, from: Mat<T, S>, to: Mat<T, S>) -> Result<()> {
        self.copy_host_views(part, view_on_host(from), view_on_host(to))
    }

    #[track_caller]
    fn fill(&self, part: Part, off_diagonal: T, diagonal: T, a: Mat<T, S>) -> Result<()> {
        let a = view_on_host(a);
        self.submit(&[list_accesses(a, part, WRITE)], move |cpu| {
            cpu.fill(part, off_diagonal, diagonal, a)
        })
    }
}

pub struct SimEvent {
    state: Shared,
    clock: Clock,
}

impl SimEvent {
    /// What a wait made by the caller waits for.
    #[track_caller]
    fn get_wait_clock(&self) -> Clock {
        let (mut state, site) = (self.state.borrow_mut(), Location::caller());
        state.wait_sites.insert(site);
        if state.options.ignored_wait == Some(site) { Clock::new() } else { self.clock.clone() }
    }
}

impl Event for SimEvent {
    #[track_caller]
    fn sync(&self) -> Result<()> {
        let clock = self.get_wait_clock();
        self.state.borrow_mut().host_wait(&clock)
    }
}

impl Stream for SimExecutor<OnDevice> {
    type Event = SimEvent;

    #[track_caller]
    fn upload<T: Copy + 'static>(&self, from: Mat<T>, to: Mat<T, OnDevice>) -> Result<()> {
        self.transfer(view_on_host(from), view_on_host(to))
    }

    #[track_caller]
    fn download<T: Copy + 'static>(&self, from: Mat<T, OnDevice>, to: Mat<T>) -> Result<()> {
        self.transfer(view_on_host(from), view_on_host(to))
    }

    #[track_caller]
    fn factor_panel<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        pivoting: bool,
        metadata: PanelMetadata<OnDevice>,
        _: LaunchPolicy,
    ) -> Result<()> {
        let (a, metadata) = (view_on_host(a), view_on_host(metadata));
        assert!(panel_metadata::get_width(metadata) == a.cols() && metadata.ptr().addr() % 16 == 0);
        self.submit(
            &[list_accesses(a, Part::Full, UPDATE), list_accesses(metadata, Part::Full, WRITE)],
            move |cpu| {
                let mut stored = Vec::from_iter(1..=a.cols() as i32);
                let first_zero_pivot = driver::getrf_on_cpu(
                    &cpu,
                    a,
                    pivoting.then(|| Pivots::from_slice(&mut stored)),
                );
                metadata.set(
                    panel_metadata::FIRST_ZERO_PIVOT_WORD,
                    0,
                    first_zero_pivot.map_or(0, |k| k as i32 + 1),
                );
                (0..a.cols()).for_each(|k| {
                    metadata.set(panel_metadata::get_pivot_word(k), 0, stored[k] - 1)
                });
                Ok(())
            },
        )
    }

    #[track_caller]
    fn permute_rows<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
    ) -> Result<()> {
        let (a, metadata) = (view_on_host(a), view_on_host(metadata));
        self.submit(
            &[list_accesses(a, Part::Full, UPDATE), list_accesses(metadata, Part::Full, READ)],
            move |cpu| {
                let mut stored = vec![0; panel_metadata::get_width(metadata)];
                let pivots = Pivots::from_slice(&mut stored);
                panel_metadata::read_pivots(metadata, Some(pivots));
                // An ignored wait may leave the metadata unwritten, which the checker reports.
                if pivots.are_in_range(a.rows()) {
                    cpu.swap_rows(a, pivots, Direction::Forward)
                } else {
                    Ok(())
                }
            },
        )
    }

    #[track_caller]
    fn solve_unit_lower<T: Scalar>(&self, l: Mat<T, OnDevice>, b: Mat<T, OnDevice>) -> Result<()> {
        self.trsm(Side::Left, l.unit_lower(), b)
    }

    fn record(&self) -> Result<SimEvent> {
        let mut state = self.state.borrow_mut();
        state.count_call(INJECTED)?;
        Ok(SimEvent { state: self.state.clone(), clock: state.agents[self.id].clock.clone() })
    }

    #[track_caller]
    fn wait(&self, event: &SimEvent) -> Result<()> {
        let clock = event.get_wait_clock();
        let mut state = self.state.borrow_mut();
        state.count_call(INJECTED).map(|()| state.merge(self.id, &clock))
    }

    fn sync(&self) -> Result<()> {
        let mut state = self.state.borrow_mut();
        let clock = state.agents[self.id].clock.clone();
        state.host_wait(&clock)
    }
}
