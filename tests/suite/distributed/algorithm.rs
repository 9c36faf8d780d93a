//! The algorithm, with panels so narrow that small matrices reach every edge case.

use super::layout::Layout;
use super::threads::{Message, ThreadRank, run_on_grid};
use crate::gpu::sim::{Failure, Options, Sim};
use crate::support::{Factors, Family, Matrix, assert_contract, assert_solves, scalar};
use gabbro::algo::distributed::{
    Blocking, Comm, DistributedLu, GpuOffload, Offload, TransposedGridPlan, WorkspaceSizes,
};
use gabbro::backend::cpu::Cpu;
use gabbro::core::{Op, Result, Scalar, ZeroPivot};
use gabbro::traits::{Tag, Transport};

const GRIDS: [(usize, usize); 8] = [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (1, 4), (2, 3), (5, 2)];

struct Case<'a, T> {
    a: &'a Matrix<T>,
    layout: Layout,
    blocking: Blocking,
    b: Option<(&'a Matrix<T>, Layout)>,
    op: Op,
    transposes_grid: bool,
    threads: usize,
}

/// One rank's results.
struct RankResult<T> {
    lu: Matrix<T>,
    x: Option<Matrix<T>>,
    pivots: Vec<i32>,
    first_zero_pivot: Result<ZeroPivot>,
}

impl<'a, T: Scalar> Case<'a, T> {
    fn new(a: &'a Matrix<T>, layout: Layout, width: usize, chunk_columns: usize) -> Self {
        let blocking = Blocking { width, chunk_columns, has_gpus: false };
        Self { a, layout, blocking, b: None, op: Op::NoTrans, transposes_grid: false, threads: 1 }
    }

    /// With `gpu`, the rank uses that simulated GPU, whose failure is injected after the upload.
    fn run_rank(&self, rank: &ThreadRank, gpu: Option<(&Sim, Option<Failure>)>) -> RankResult<T> {
        let mut lu = self.layout.scatter(self.a, rank.grid());
        let mut x = self.b.map(|(b, layout)| layout.scatter(b, rank.grid()));
        let a = self.layout.view(self.a, &mut lu, rank.grid());
        let b = self.b.zip(x.as_mut()).map(|((b, layout), x)| layout.view(b, x, rank.grid()));
        let (cpu, groups) = (Cpu::new(self.threads, false), Comm::row_and_column(rank));
        let sizes =
            WorkspaceSizes::new::<T>(&cpu, [a.rows, a.cols], b.map(|b| b.cols), self.blocking)
                .unwrap();
        let on_gpu = gpu
            .map(|(sim, _)| GpuOffload::new(&sim.gpus[0], a.local, sizes.blocking.width).unwrap());
        let offload = on_gpu.as_ref().map(|gpu| gpu as &dyn Offload<T>);
        // Nothing may depend on what the workspace holds.
        let workspace = |entries| vec![scalar::<T>(f64::NAN, 0.0); entries];
        let mut buffer = workspace(sizes.total_len());
        let mut state =
            DistributedLu::new(groups, (&cpu, offload), a, &sizes, &mut buffer).unwrap();
        let first_zero_pivot = match gpu {
            Some((sim, failure)) => sim.run_with_failure(failure, || state.factor()).0,
            None if self.transposes_grid => {
                let plan = TransposedGridPlan::new(&cpu, &a, self.blocking).unwrap();
                state.factor_via(
                    plan.create_lu(groups, &cpu, &mut workspace(plan.total_len())).unwrap(),
                )
            }
            None => state.factor(),
        };
        b.inspect(|&b| state.solve(self.op, b).unwrap());
        let pivots =
            (0..state.pivots.len()).map(|step| state.pivots.get(step) as i32 + 1).collect();
        drop(state);
        RankResult { lu, x, pivots, first_zero_pivot }
    }

    fn factors(&self, locals: &[RankResult<T>]) -> Factors<T> {
        assert!(locals.iter().all(|local| local.pivots == locals[0].pivots));
        Factors {
            lu: self.layout.gather(self.a, locals.iter().map(|local| &local.lu)),
            pivots: locals[0].pivots.clone(),
            first_zero_pivot: locals
                .iter()
                .filter_map(|local| local.first_zero_pivot.unwrap())
                .min(),
        }
    }

    fn run_on_cpus(&self) -> (Vec<RankResult<T>>, Vec<Message>) {
        run_on_grid(self.layout.grid, |rank| self.run_rank(rank, None))
    }

    fn name(&self) -> String {
        format!("{:?} {:?}", self.layout, self.blocking)
    }
}

fn random_case<'a, T: Scalar>(
    a: &'a Matrix<T>,
    grid: (usize, usize),
    rng: &mut fastrand::Rng,
) -> Case<'a, T> {
    let layout = Layout::random(grid, [1, 2, 3, 5, 8, 50][rng.usize(..6)], rng);
    Case::new(a, layout, rng.usize(1..=12), rng.usize(1..=9))
}

fn meets_the_contract_on_any_grid<T: Scalar>() {
    let mut rng = fastrand::Rng::with_seed(T::PRECISION as u64);
    for (grid, family) in
        GRIDS.into_iter().flat_map(|grid| Family::ALL.map(|family| (grid, family)))
    {
        let a = family.generate::<T>(rng.usize(1..45), rng.usize(1..45), rng.u64(..));
        let case = random_case(&a, grid, &mut rng);
        assert_contract(
            &a,
            &case.factors(&case.run_on_cpus().0),
            &format!("{family:?} {}", case.name()),
        );
    }
}

fn solves_for_any_distribution_of_b<T: Scalar>() {
    let mut rng = fastrand::Rng::with_seed(T::PRECISION as u64);
    for (grid, nrhs) in GRIDS.into_iter().flat_map(|grid| [0, 1, 4, 50].map(|nrhs| (grid, nrhs))) {
        let n = rng.usize(1..40);
        let (a, b) =
            (Family::Random.generate::<T>(n, n, 1), Family::Random.generate::<T>(n, nrhs, 2));
        let mut case = random_case(&a, grid, &mut rng);
        let mut layout = case.layout;
        (layout.block[1], layout.origin[1]) = (rng.usize(1..7), rng.usize(..9));
        layout.origin[0] += grid.0 * layout.block[0];
        case.b = Some((&b, layout));
        for (op, a) in [(Op::NoTrans, &a), (Op::Trans, &Matrix::from_fn(n, n, |i, j| a[(j, i)]))] {
            case.op = op;
            let x = layout.gather(&b, case.run_on_cpus().0.iter().flat_map(|local| &local.x));
            assert_solves(a, &x, &b, &case.name());
        }
    }
}

fn factors_and_solves_on_the_transposed_grid<T: Scalar>() {
    let mut rng = fastrand::Rng::with_seed(T::PRECISION as u64);
    for (p, family) in [2, 3, 5].into_iter().flat_map(|p| Family::ALL.map(|family| (p, family))) {
        let a = family.generate::<T>(rng.usize(1..45), rng.usize(1..45), rng.u64(..));
        let case = Case { transposes_grid: true, ..random_case(&a, (p, 1), &mut rng) };
        let (locals, messages) = case.run_on_cpus();
        assert_contract(&a, &case.factors(&locals), &format!("{family:?} {}", case.name()));
        assert!(messages.iter().all(|message| message.tag != Tag::Pivot));
    }
    let (a, b) = (Family::Random.generate::<T>(40, 40, 1), Family::Random.generate::<T>(40, 3, 2));
    let layout = Layout::new((3, 1), 4);
    let case = Case { b: Some((&b, layout)), transposes_grid: true, ..Case::new(&a, layout, 6, 9) };
    assert_solves(
        &a,
        &layout.gather(&b, case.run_on_cpus().0.iter().flat_map(|local| &local.x)),
        &b,
        "",
    );
}

fn meets_the_contract_with_gpus_on_some_ranks<T: Scalar>() {
    let mut rng = fastrand::Rng::with_seed(T::PRECISION as u64);
    for (grid, family) in GRIDS.into_iter().zip(Family::ALL) {
        let a = family.generate::<T>(rng.usize(15..35), rng.usize(15..35), rng.u64(..));
        let mut case = random_case(&a, grid, &mut rng);
        case.blocking.has_gpus = true;
        let (locals, _) = run_on_grid(grid, |rank| {
            let sim = Sim::new(1, Options::default());
            let local = case.run_rank(rank, (rank.rank() % 3 < 2).then_some((&sim, None)));
            sim.assert_clean(&case.name());
            local
        });
        assert_contract(&a, &case.factors(&locals), &case.name());
    }
}

in_all_precisions!(
    meets_the_contract_on_any_grid,
    solves_for_any_distribution_of_b,
    factors_and_solves_on_the_transposed_grid,
    meets_the_contract_with_gpus_on_some_ranks,
);

#[test]
fn gpu_failure_on_one_rank_is_reported_without_deadlock() {
    let a = Family::Random.generate::<f64>(12, 12, 1);
    let mut case = Case::new(&a, Layout::new((2, 2), 2), 3, 4);
    case.blocking.has_gpus = true;
    for call in (0..40).step_by(3) {
        let (locals, _) = run_on_grid((2, 2), |rank| {
            let sim = Sim::new(1, Options::default());
            let failure = (rank.rank() == 3).then_some(Failure::Once(call));
            case.run_rank(rank, Some((&sim, failure)))
        });
        assert_eq!(
            locals.iter().map(|local| local.first_zero_pivot.is_err()).collect::<Vec<_>>(),
            [false, false, false, true]
        );
    }
}

/// Large enough for each of a rank's operations to run on several threads, and for the fast GEMM.
#[test]
fn multithreaded_ranks_meet_the_contract() {
    for (grid, m, n) in [((1, 2), 4400, 130), ((2, 1), 130, 3600), ((2, 2), 420, 420)] {
        let a = Family::Random.generate::<f64>(m, n, 1);
        let case = Case { threads: 3, ..Case::new(&a, Layout::new(grid, 40), 96, n) };
        assert_contract(&a, &case.factors(&case.run_on_cpus().0), &case.name());
    }
}

#[test]
fn one_right_hand_side_moves_only_the_diagonal_blocks() {
    let (n, width) = (120, 8);
    let (a, b) = (Family::Random.generate::<f64>(n, n, 1), Family::Random.generate::<f64>(n, 1, 2));
    let layout = Layout::new((1, 3), 2);
    let words = |b| {
        let (_, messages) = Case { b, ..Case::new(&a, layout, width, n) }.run_on_cpus();
        messages.iter().map(|message| message.bytes / 8).sum::<usize>()
    };
    // Each of two substitutions sends padded diagonal blocks, a sum and an X for each of two ranks.
    assert!(words(Some((&b, layout))) - words(None) <= 2 * n * 2 * (2 * width + 2));
}

#[test]
fn results_are_bitwise_independent_of_message_timing() {
    let a = Family::Random.generate::<f64>(150, 150, 1);
    let case = Case::new(&a, Layout::new((2, 3), 7), 16, 20);
    let first = case.factors(&case.run_on_cpus().0);
    assert!((0..4).all(|_| case.factors(&case.run_on_cpus().0).lu.has_same_bits(&first.lu)));
}

/// HPL's model gives each rank N log2(P) pivot messages of 2 NB + 4 words, N^2 (3P + Q) / 2PQ other
/// words, and N (log2(P) + P) / NB other messages. docs/scalapack.md has our own, tested here too.
#[test]
fn messages_and_bytes_follow_the_cost_model() {
    let (n, width) = (480, 16);
    let a = Family::Random.generate::<f64>(n, n, 1);
    for (p, q, block) in [(1, 4, 16), (2, 1, 16), (3, 2, 16), (4, 4, 16), (5, 3, 4)] {
        let (_, messages) = Case::new(&a, Layout::new((p, q), block), width, n).run_on_cpus();
        let (pivots, others): (Vec<Message>, Vec<_>) =
            messages.iter().partition(|m| m.tag == Tag::Pivot);

        // One rank in each process row takes part in each column's exchange.
        let rounds = p.next_power_of_two().ilog2() as usize;
        for row in 0..p {
            assert_eq!(pivots.iter().filter(|m| m.from / q == row).count(), n * rounds);
        }
        assert!(pivots.iter().all(|m| m.bytes <= (2 * width + 4) * 8));

        let [n, p, q, width] = [n, p, q, width].map(|size| size as f64);
        let words = others.iter().map(|m| m.bytes as f64 / 8.0).sum::<f64>() / (p * q);
        let hpl = n * n * (3.0 * p + q) / (2.0 * p * q);
        let gathered = f64::from((block as f64) < width);
        let model = n * n / (2.0 * p * q) * (q - 1.0 + gathered + (p - 1.0) * (1.0 + 3.0 / p));
        assert!(words <= hpl, "{p} x {q}: {words} words, HPL {hpl}");
        assert!((0.75..1.25).contains(&(words / model)), "{p} x {q}: {words} words, model {model}");
        let per_panel = others.len() as f64 / (p * q) / (n / width);
        assert!(
            per_panel <= 7.0 * (p - 1.0) + 1.0 + gathered * width / block as f64,
            "{p} x {q}: {per_panel} messages"
        );
    }
}
