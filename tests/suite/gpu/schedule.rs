//! The hybrid, out-of-core and multi-GPU schedules on the simulated device.

use super::sim::{Failure, Options, Schedule, Sim, SimGpu};
use crate::support::{
    Factors, Family, Matrix, OPS, assert_contract, assert_inverts, assert_solves,
};
use gabbro::algo::hybrid::slabs::{self, Limits, OutOfCoreStatus};
use gabbro::algo::hybrid::{Cyclic, HybridContext, resident, staged};
use gabbro::backend::cpu::Cpu;
use gabbro::core::{Error, Mat, Op, Part, Pivots, Result, Scalar, ZeroPivot};
use gabbro::driver;
use gabbro::traits::{Blas, Gpu, LaunchPolicy, Stream, UpdateKind, Workspace, device_ld};
use std::cell::RefCell;
use std::collections::BTreeSet;

const ALL_COLUMNS: usize = usize::MAX;
const SHAPES: [(usize, usize); 7] = [(1, 1), (13, 13), (19, 8), (7, 22), (12, 12), (2, 9), (3, 30)];

fn host_lu<T: Scalar>(sim: &Sim) -> impl Fn(Mat<T>, Option<Pivots>) -> ZeroPivot {
    |a, pivots| {
        sim.host.update(a);
        driver::getrf_on_cpu(&Cpu::new(1, true), a, pivots)
    }
}

fn with_context<T: Scalar, R>(
    sim: &Sim,
    width: usize,
    operation: impl FnOnce(HybridContext<T, SimGpu>) -> R,
) -> R {
    let factor_panel = &host_lu(sim);
    let panels_on_gpu = sim.state().options.panels_on_gpu.then_some(LaunchPolicy::NONE);
    operation(HybridContext {
        gpus: &sim.gpus,
        host: &sim.host,
        factor_panel,
        panels_on_gpu,
        splits_above: usize::MAX,
        defers_swaps_above: 15,
        width,
        progress: &drop,
    })
}

fn factor_on<T: Scalar>(
    (sim, context): (&Sim, &HybridContext<T, SimGpu>),
    columns: usize,
    a: &Matrix<T>,
    b: Option<Mat<T>>,
) -> (Factors<T>, OutOfCoreStatus) {
    let (limits, mut result) = (Limits { reserve_bytes: 0, columns }, OutOfCoreStatus::default());
    let factors = Factors::compute(a, |a, pivots| {
        result = slabs::factor(context, limits, &host_lu(sim), (a, Some(pivots)), b);
        result.first_zero_pivot
    });
    (factors, result)
}

fn factor_host<T: Scalar>(
    sim: &Sim,
    width: usize,
    columns: usize,
    a: &Matrix<T>,
) -> (Factors<T>, OutOfCoreStatus) {
    with_context(sim, width, |context| factor_on((sim, &context), columns, a, None))
}

/// Also counts the factorization's fallible calls. The uploads are still queued when it starts.
fn factor_resident<T: Scalar>(
    sim: &Sim,
    width: usize,
    a: &Matrix<T>,
    failure: Option<Failure>,
) -> (Result<Factors<T>>, usize) {
    let layout = Cyclic { width, gpus: sim.gpus.len() };
    let stream = |gpu| Gpu::<T>::stream(gpu, UpdateKind::Trailing).unwrap();
    let streams: Vec<_> = sim.gpus.iter().map(stream).collect();
    let streams: Vec<_> = streams.iter().collect();
    let allocate_local =
        |(i, gpu)| Workspace::on_device(gpu, a.rows, layout.count(i, a.cols)).unwrap();
    let memory: Vec<_> = sim.gpus.iter().enumerate().map(allocate_local).collect();
    let parts: Vec<_> = memory.iter().map(Workspace::mat).collect();
    let (mut status, mut calls) = (Ok(()), 0);
    let factors = Factors::compute(a, |a, pivots| {
        layout.pairs(a, &parts).for_each(|(gpu, from, to)| streams[gpu].upload(from, to).unwrap());
        let factor = |context: HybridContext<T, _>| {
            resident::factor(&context, &streams, &parts, Some(pivots))
        };
        let first_zero_pivot;
        (first_zero_pivot, calls) =
            sim.run_with_failure(failure, || with_context(sim, width, factor));
        layout
            .pairs(a, &parts)
            .for_each(|(gpu, to, from)| streams[gpu].download(from, to).unwrap());
        status = first_zero_pivot
            .map(drop)
            .and(streams.iter().map(|stream| stream.sync()).reduce(Result::and).unwrap());
        first_zero_pivot.ok().flatten()
    });
    (status.map(|()| factors), calls)
}

fn with_panels_on_gpu(panels_on_gpu: bool) -> Options {
    Options { panels_on_gpu, ..Options::default() }
}

fn list_failures(calls: usize) -> impl Iterator<Item = Failure> {
    (0..calls).flat_map(|call_index| [Failure::Once(call_index), Failure::Crash(call_index)])
}

fn every_layout_meets_the_contract<T: Scalar>() {
    let mut families = Family::ALL.into_iter().cycle();
    for (gpus, width) in
        [(1, 1), (1, 3), (1, 4), (1, 32), (2, 2), (3, 1), (4, 3), (5, 2), (6, 1), (7, 2), (8, 1)]
    {
        for (rows, cols) in SHAPES {
            for (columns, on_gpu) in
                [ALL_COLUMNS, 1, 2 * width + 1].into_iter().flat_map(|c| [(c, false), (c, true)])
            {
                let family = families.next().unwrap();
                let case = format!("{family:?}, {gpus} GPUs, width {width}, {columns} columns");
                let (sim, a) = (
                    Sim::new(gpus, with_panels_on_gpu(on_gpu)),
                    family.generate::<T>(rows, cols, 1),
                );
                let (factors, result) = factor_host(&sim, width, columns, &a);
                assert_eq!(result.failure, None, "{case}");
                assert_contract(&a, &factors, &case);
                if columns == ALL_COLUMNS {
                    assert_eq!(result.slabs, 1);
                    assert_contract(&a, &factor_resident(&sim, width, &a, None).0.unwrap(), &case);
                }
                sim.assert_clean(&case);
            }
        }
    }
}

fn solves_and_inverts<T: Scalar>() {
    let (a, b) = (Family::Random.generate::<T>(11, 11, 2), Family::Random.generate::<T>(11, 7, 3));
    let sim = Sim::new(1, Options::default());
    with_context(&sim, 3, |context| {
        let mut x = b.clone();
        let (mut factors, result) = factor_on((&sim, &context), ALL_COLUMNS, &a, Some(x.view()));
        assert!(result.solved);
        assert_contract(&a, &factors, "gesv");
        assert_solves(&a, &x, &b, "gesv");
        // A and B are each uploaded and downloaded once, and each panel is transferred again.
        let entries = sim.state().bytes_moved / size_of::<T>();
        assert_eq!(entries, 2 * 11 * 11 + (11 + 8 + 5) * 3 + 2 * 2 + 2 * 11 * 7);

        let pivots = Pivots::from_slice(&mut factors.pivots);
        for op in OPS {
            let mut x = b.clone();
            staged::solve(&context, op, factors.lu.view(), Some(pivots), x.view()).unwrap();
            assert_solves(&a.apply_op(op), &x, &b, "getrs");
        }
        staged::invert(&context, factors.lu.view(), pivots, 4).unwrap();
        assert_inverts(&a, &factors.lu, "getri");
    });
    sim.assert_clean("solves");
}

in_all_precisions!(every_layout_meets_the_contract, solves_and_inverts);

#[test]
fn singular_system_leaves_b_unchanged() {
    let (a, b) = (Family::Singular.generate::<f64>(9, 9, 1), Family::Random.generate(9, 2, 2));
    let (sim, mut x) = (Sim::new(1, Options::default()), b.clone());
    let (_, result) =
        with_context(&sim, 2, |m| factor_on((&sim, &m), ALL_COLUMNS, &a, Some(x.view())));
    assert!(result.first_zero_pivot == Some(4) && !result.solved && x.has_same_bits(&b));
}

#[test]
fn without_pivots_no_row_moves() {
    let a = Family::DiagonallyDominant.generate::<f64>(12, 12, 1);
    let (sim, limits) = (Sim::new(2, Options::default()), Limits { reserve_bytes: 0, columns: 2 });
    let factors = Factors::compute(&a, |a, pivots| {
        (0..12).for_each(|i| pivots.set(i, i));
        with_context(&sim, 2, |m| {
            slabs::factor(&m, limits, &host_lu(&sim), (a, None), None).first_zero_pivot
        })
    });
    assert_contract(&a, &factors, "no pivots");
    sim.assert_clean("no pivots");
}

#[test]
fn pinned_matrix_is_transferred_without_staging() {
    let (sim, mut a) = (Sim::new(2, Options::default()), Family::Random.generate::<f64>(13, 13, 1));
    let pinned = Workspace::pinned(&sim.gpus[0], 13, 13).unwrap();
    sim.host.copy(Part::Full, a.view(), pinned.mat()).unwrap();
    let factors = Factors::compute(&a, |a, pivots| {
        let (limits, matrix) =
            (Limits { reserve_bytes: 0, columns: 2 }, (pinned.mat(), Some(pivots)));
        let result =
            with_context(&sim, 2, |m| slabs::factor(&m, limits, &host_lu(&sim), matrix, None));
        sim.host.copy(Part::Full, pinned.mat(), a).unwrap();
        result.first_zero_pivot
    });
    drop(pinned);
    assert_contract(&a, &factors, "pinned");
    sim.assert_clean("pinned");
}

#[test]
fn every_order_of_execution_gives_the_same_bits() {
    let a = Family::Random.generate::<f32>(17, 20, 1);
    for (gpus, columns) in [(1, ALL_COLUMNS), (1, 6), (3, ALL_COLUMNS), (2, 4)] {
        let run = |schedule| {
            [false, true]
                .map(|on_gpu| {
                    let sim = Sim::new(gpus, Options { schedule, ..with_panels_on_gpu(on_gpu) });
                    [
                        factor_host(&sim, 2, columns, &a).0,
                        factor_resident(&sim, 2, &a, None).0.unwrap(),
                    ]
                })
                .concat()
        };
        let eager = run(Schedule::Eager);
        for schedule in (0..8).map(Schedule::Random).chain([Schedule::Lazy]) {
            let same = |(x, y): (&Factors<f32>, &Factors<f32>)| x.lu.has_same_bits(&y.lu);
            assert!(run(schedule).iter().zip(&eager).all(same), "{schedule:?}");
        }
    }
}

#[test]
fn every_wait_in_the_schedule_is_needed() {
    let a = Family::Random.generate::<f64>(14, 20, 1);
    let run = |ignored_wait| {
        [false, true].map(|on_gpu| {
            let schedule = Schedule::Eager;
            let sim = Sim::new(2, Options { ignored_wait, schedule, ..with_panels_on_gpu(on_gpu) });
            factor_host(&sim, 2, 4, &a);
            factor_resident(&sim, 2, &a, None).0.unwrap();
            sim
        })
    };
    let sites: BTreeSet<_> =
        run(None).iter().flat_map(|sim| sim.state().wait_sites.clone()).collect();
    assert_eq!(sites.len(), 12, "{sites:?}");
    for site in sites {
        let errors = run(Some(site)).map(|sim| sim.state().collect_errors()).concat();
        assert!(errors.iter().any(|fault| fault.starts_with("race")), "the wait at {site}");
    }
}

#[test]
fn panels_overlap_with_trailing_updates() {
    for gpus in [1, 3] {
        let (sim, overlaps) = (Sim::new(gpus, Options::default()), RefCell::new(Vec::new()));
        let factor_panel = &|a: Mat<f64>, pivots: Option<Pivots>| {
            overlaps.borrow_mut().push(sim.is_updating());
            host_lu(&sim)(a, pivots)
        };
        let a = Family::Random.generate(12, 12, 1);
        with_context(&sim, 2, |m| {
            factor_on((&sim, &HybridContext { factor_panel, ..m }), ALL_COLUMNS, &a, None)
        });
        // Nothing is to be updated before the first panel or after the last.
        assert_eq!(overlaps.into_inner()[..5], [false, true, true, true, true]);
    }
}

#[test]
fn factorization_overlaps_upload() {
    let (sim, moved) = (Sim::new(1, Options::default()), RefCell::new(Vec::new()));
    let factor_panel = &|a: Mat<f64>, pivots: Option<Pivots>| {
        moved.borrow_mut().push(sim.state().bytes_moved / (8 * 30));
        host_lu(&sim)(a, pivots)
    };
    let a = Family::Random.generate(30, 30, 1);
    with_context(&sim, 1, |m| {
        factor_on((&sim, &HybridContext { factor_panel, ..m }), ALL_COLUMNS, &a, None)
    });
    // Two columns are uploaded and one downloaded. Each step then downloads one, and uploads L's
    // and three more.
    assert_eq!(moved.into_inner()[..2], [3, 8]);
}

#[test]
fn with_panels_on_the_gpus_the_host_waits_only_at_the_end() {
    for gpus in [1, 2, 5] {
        let waits = |n| {
            let sim = Sim::new(gpus, with_panels_on_gpu(true));
            factor_resident(&sim, 2, &Family::Random.generate::<f64>(n, n, 1), None).0.unwrap();
            sim.state().host_waits
        };
        // One for each of a GPU's four streams, and one for the test's own.
        assert_eq!([waits(10), waits(30)], [5 * gpus; 2]);
    }
}

#[test]
fn workspace_is_the_metadata_and_two_remote_panels() {
    for (gpus, on_gpu) in [(1, false), (1, true), (4, true)] {
        let (sim, n, width) = (Sim::new(gpus, with_panels_on_gpu(on_gpu)), 64, 2);
        factor_resident(&sim, width, &Family::Random.generate::<f64>(n, n, 1), None).0.unwrap();
        let (matrix, panel) = (8 * n * n, 8 * n * width);
        let remote_panel_bytes = if gpus > 1 { 2 * panel } else { 0 };
        let metadata = usize::from(on_gpu)
            * 4
            * gabbro::traits::panel_metadata::get_word_range(width, &(0..n)).end;
        assert_eq!(sim.state().peak_bytes, matrix / gpus + remote_panel_bytes + metadata);
    }
}

#[test]
fn host_calls_survive_a_failure_at_every_point() {
    let layouts = [
        (1, ALL_COLUMNS, 7, 13),
        (1, ALL_COLUMNS, 12, 12),
        (2, 2, 6, 6),
        (1, 2, 8, 7),
        (1, 4, 5, 11),
        (2, 2, 7, 9),
    ];
    let wider = (3..=8).map(|gpus| (gpus, 2, 3, 2 * gpus + 1));
    let with_both_panel_engines = |layout| [(layout, false), (layout, true)];
    for ((gpus, columns, rows, cols), on_gpu) in
        layouts.into_iter().chain(wider).flat_map(with_both_panel_engines)
    {
        let a = Family::Singular.generate::<f64>(rows, cols, 1);
        let run = |failure| {
            let sim = Sim::new(gpus, with_panels_on_gpu(on_gpu));
            let ((factors, result), calls) =
                sim.run_with_failure(failure, || factor_host(&sim, 2, columns, &a));
            let case = format!("{gpus} GPUs, {columns} columns, {failure:?}");
            assert_contract(&a, &factors, &case);
            sim.assert_clean(&case);
            (result.failure.is_some(), calls)
        };
        let calls = run(None).1;
        assert!(list_failures(calls).filter(|&failure| run(Some(failure)).0).count() > calls);
    }
}

#[test]
fn resident_calls_succeed_or_report_the_failure() {
    for (gpus, on_gpu) in (1..=8).map(|gpus| (gpus, gpus % 3 == 0)).chain([(1, true), (2, true)]) {
        let a = Family::Random.generate::<f64>(5, gpus + 4, 1);
        let run = |failure| {
            let sim = Sim::new(gpus, with_panels_on_gpu(on_gpu));
            let (factors, calls) = factor_resident(&sim, 1 + usize::from(gpus > 4), &a, failure);
            let case = format!("{gpus} GPUs, {failure:?}");
            factors.iter().for_each(|factors| assert_contract(&a, factors, &case));
            sim.assert_clean(&case);
            (factors.is_err(), calls)
        };
        let calls = run(None).1;
        assert!(list_failures(calls).filter(|&failure| run(Some(failure)).0).count() > calls);
    }
}

#[test]
fn failed_solve_or_inversion_leaves_data_unchanged() {
    let (a, b) = (Family::Random.generate::<f64>(5, 5, 1), Family::Random.generate::<f64>(5, 5, 2));
    let factors = factor_host(&Sim::new(1, Options::default()), 2, ALL_COLUMNS, &a).0;
    for routine in ["gesv", "getrs", "getri"] {
        let before = if routine == "getri" { &factors.lu } else { &b };
        let run = |failure| {
            let (sim, mut x, mut factors) =
                (Sim::new(1, Options::default()), before.clone(), factors.clone());
            let (lu, pivots) = (factors.lu.view(), Pivots::from_slice(&mut factors.pivots));
            let operation = |m: HybridContext<f64, _>| match routine {
                "gesv" => factor_on((&sim, &m), ALL_COLUMNS, &a, Some(x.view())).1.solved,
                "getrs" => staged::solve(&m, Op::NoTrans, lu, Some(pivots), x.view()).is_ok(),
                _ => staged::invert(&m, x.view(), pivots, 2).is_ok(),
            };
            let (done, calls) = sim.run_with_failure(failure, || with_context(&sim, 2, operation));
            sim.assert_clean(&format!("{routine}, {failure:?}"));
            (done, x, calls)
        };
        let (done, expected, calls) = run(None);
        assert!(done);
        for failure in list_failures(calls) {
            let (done, x, _) = run(Some(failure));
            assert!(
                x.has_same_bits(if done { &expected } else { before }),
                "{routine}, {failure:?}"
            );
        }
    }
}

#[test]
fn low_memory_falls_back_to_slabs_and_then_to_the_cpu() {
    let (a, column_bytes) = (Family::Random.generate::<f64>(20, 20, 1), device_ld(20) * 8);
    for (gpus, overstates_memory) in [(1, false), (1, true), (3, false), (3, true)] {
        let mut routes = BTreeSet::new();
        for columns in 0..=21 {
            let capacity = Some(columns * column_bytes);
            let sim = Sim::new(gpus, Options { capacity, overstates_memory, ..Options::default() });
            let (factors, result) = factor_host(&sim, 2, ALL_COLUMNS, &a);
            assert_contract(&a, &factors, &format!("capacity of {columns} columns"));
            sim.assert_clean("tight memory");
            // The minimum is a slab of one panel and two buffers for remote panels.
            assert_eq!(matches!(result.failure, Some(Error::DeviceAlloc { .. })), columns < 6);
            routes.insert(result.slabs.min(2));
        }
        assert_eq!(routes, BTreeSet::from([0, 1, 2]));
    }
}

#[test]
fn transfer_volume_matches_the_slab_algorithm() {
    for (gpus, n, width, columns) in
        [(1, 48, 2, 12), (1, 45, 3, 6), (4, 48, 1, 4), (8, 40, 1, 2), (1, 40, 2, 40)]
    {
        let sim = Sim::new(gpus, Options::default());
        factor_host(&sim, width, columns, &Family::Random.generate::<f32>(n, n, 1));
        // A is uploaded and downloaded once. Every GPU receives each column of L for its own slab
        // and each later one.
        let slabs_from = |j: usize| n.div_ceil(gpus * columns) - j / (gpus * columns);
        let entries = 2 * n * n + gpus * (0..n).map(|j| (n - j) * slabs_from(j)).sum::<usize>();
        let state = sim.state();
        assert!(state.bytes_moved as f64 <= 1.05 * (4 * entries) as f64, "{gpus} GPUs, n = {n}");
        assert!(state.peak_bytes <= 4 * device_ld(n) * (columns + 2 * width));
    }
}

#[test]
fn progress_increases_monotonically_to_one() {
    for columns in [ALL_COLUMNS, 8] {
        let (sim, fractions) = (Sim::new(1, Options::default()), RefCell::new(Vec::new()));
        let (a, progress) =
            (Family::Random.generate::<f32>(40, 40, 1), &|x| fractions.borrow_mut().push(x));
        with_context(&sim, 1, |m| {
            factor_on((&sim, &HybridContext { progress, ..m }), columns, &a, None)
        });
        let fractions = fractions.into_inner();
        assert!(fractions.windows(2).all(|pair| (0.0..0.1).contains(&(pair[1] - pair[0]))));
        assert!((0.95..=1.0).contains(fractions.last().unwrap()));
    }
}
