//! A thread limit that is queried at each call.

use gabbro::backend::cpu::Cpu;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[test]
fn operations_inside_a_task_use_the_callers_limit() {
    // Like OpenMP's, this limit belongs to a thread.
    thread_local!(static LIMIT: Cell<usize> = const { Cell::new(1) });
    let cpu = Cpu { get_thread_limit: Some(|| LIMIT.get()), ..Cpu::new(8, false) };
    LIMIT.set(3);
    let (has_worker_run, start) = (AtomicBool::new(false), Instant::now());
    // Another test may hold the workers.
    while !has_worker_run.load(Relaxed) {
        assert!(start.elapsed() < Duration::from_secs(300), "no worker ran a task");
        // A team that is smaller than the limit does not lower it.
        Cpu { threads: 2, ..cpu }.for_each_index(6, &|_| {
            assert_eq!(cpu.get_thread_count(), 3);
            has_worker_run.fetch_or(LIMIT.get() == 1, Relaxed);
            std::thread::sleep(Duration::from_millis(1));
        });
    }
    LIMIT.set(2);
    assert_eq!(cpu.get_thread_count(), 2);
}
