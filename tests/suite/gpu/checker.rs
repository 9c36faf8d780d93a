//! The simulated device reports each kind of fault, and none in a correct program.

use super::sim::{Options, Sim, SimExecutor, SimGpu};
use gabbro::core::{Mat, OnDevice, Part};
use gabbro::traits::{Blas, Event, Gpu, Stream, UpdateKind, Workspace};

type Streams = [SimExecutor<OnDevice>; 2];

fn create_streams(gpu: &SimGpu) -> Streams {
    [UpdateKind::LookAhead, UpdateKind::Trailing]
        .map(|update_kind| Gpu::<f64>::stream(gpu, update_kind).unwrap())
}

fn write(stream: &SimExecutor<OnDevice>, a: Mat<f64, OnDevice>) {
    stream.fill(Part::Full, 1.0, 2.0, a).unwrap();
}

/// The first word of each fault in a program with two streams, a device and a pinned matrix.
fn collect_faults(
    program: impl FnOnce(&Sim, &Streams, Mat<f64, OnDevice>, Mat<f64>),
) -> Vec<String> {
    let sim = Sim::new(2, Options::default());
    let streams = create_streams(&sim.gpus[0]);
    {
        let on_device = Workspace::on_device(&sim.gpus[0], 4, 4).unwrap();
        let pinned = Workspace::pinned(&sim.gpus[0], 4, 4).unwrap();
        program(&sim, &streams, on_device.mat(), pinned.mat());
        streams.iter().for_each(|stream| stream.sync().unwrap());
    }
    get_fault_kinds(&sim)
}

fn get_fault_kinds(sim: &Sim) -> Vec<String> {
    sim.state()
        .collect_errors()
        .iter()
        .map(|fault| fault.split(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
fn a_missing_wait_is_a_race() {
    for waits in [false, true] {
        let actual = collect_faults(|_, [one, other], a, pinned| {
            write(one, a);
            if waits {
                other.wait(&one.record().unwrap()).unwrap();
            }
            other.download(a, pinned).unwrap();
        });
        assert_eq!(actual, if waits { &[][..] } else { &["race"] });
    }
}

#[test]
fn a_wait_covers_only_the_work_before_its_event() {
    let actual = collect_faults(|_, [one, other], a, _| {
        let early = one.record().unwrap();
        write(one, a);
        other.wait(&early).unwrap();
        write(other, a);
    });
    assert_eq!(actual, ["race"]);
}

#[test]
fn rows_that_interleave_in_memory_do_not_race() {
    for (second_half, expected) in [(2, &[][..]), (1, &["race"])] {
        let actual = collect_faults(|_, [one, other], a, _| {
            write(one, a.block(..2, ..));
            write(other, a.block(second_half.., ..));
        });
        assert_eq!(actual, expected);
    }
}

#[test]
fn the_host_must_wait_for_copies_both_ways() {
    let actual = collect_faults(|sim, [one, _], a, pinned| {
        write(one, a);
        one.download(a, pinned).unwrap();
        sim.host.update(pinned);
    });
    assert_eq!(actual, ["race"]);
    let actual = collect_faults(|sim, [one, _], a, pinned| {
        sim.host.fill(Part::Full, 1.0, 1.0, pinned).unwrap();
        one.upload(pinned, a).unwrap();
        sim.host.update(pinned);
    });
    assert_eq!(actual, ["race"]);
}

#[test]
fn work_is_deferred_until_the_host_waits() {
    let actual = collect_faults(|_, [one, _], a, pinned| {
        write(one, a);
        one.download(a, pinned).unwrap();
        assert!(pinned.get(0, 0).is_nan());
        one.record().unwrap().sync().unwrap();
        assert_eq!(pinned.get(0, 0), 2.0);
    });
    assert!(actual.is_empty());
}

#[test]
fn unwritten_and_foreign_memory_are_reported() {
    let actual = collect_faults(|_, [one, _], a, pinned| {
        one.fill(Part::Lower, 1.0, 1.0, a).unwrap();
        one.download(a, pinned).unwrap();
    });
    assert_eq!(actual, ["read"]);
    let actual = collect_faults(|sim, _, a, _| {
        let [stream, _] = create_streams(&sim.gpus[1]);
        write(&stream, a);
        stream.sync().unwrap();
    });
    assert_eq!(actual, ["foreign"]);
}

#[test]
fn early_frees_leaks_and_pending_work_are_reported() {
    let sim = Sim::new(1, Options::default());
    let ([stream, _], gpu) = (create_streams(&sim.gpus[0]), &sim.gpus[0]);
    write(&stream, Workspace::on_device(gpu, 2, 2).unwrap().mat());
    let _kept = Workspace::<f64, _, _>::on_device(gpu, 2, 2).unwrap();
    let errors = sim.state().collect_errors();
    assert!(errors[0].starts_with("memory freed under tests/suite/gpu/checker.rs"));
    assert_eq!(errors[1..], ["work left pending", "memory leaked"]);
}
