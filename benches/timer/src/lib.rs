//! The timed loop: calls one C function once for each row of a table of arguments.

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// Both pointers and integers are passed in one machine word.
type Word = usize;

/// # Safety
/// `function` takes `arity` words, and each row of `table` is a valid call of it.
unsafe fn call_each(function: Word, arity: usize, table: &[Word]) {
    macro_rules! word {
        ($index:literal) => {
            Word
        };
    }
    macro_rules! with_arguments {
        ($($index:literal)*) => {{
            type Function = unsafe extern "C" fn($(word!($index)),*);
            // SAFETY: `function` is the address of a C function that accepts `arity` words.
            let function = unsafe { transmute::<Word, Function>(function) };
            for row in table.chunks_exact([$($index),*].len()) {
                // SAFETY: each row of `table` holds valid arguments for `function`.
                unsafe { function($(row[$index]),*) };
            }
        }};
    }
    match arity {
        4 => with_arguments!(0 1 2 3),
        6 => with_arguments!(0 1 2 3 4 5),
        7 => with_arguments!(0 1 2 3 4 5 6),
        8 => with_arguments!(0 1 2 3 4 5 6 7),
        10 => with_arguments!(0 1 2 3 4 5 6 7 8 9),
        11 => with_arguments!(0 1 2 3 4 5 6 7 8 9 10),
        13 => with_arguments!(0 1 2 3 4 5 6 7 8 9 10 11 12),
        14 => with_arguments!(0 1 2 3 4 5 6 7 8 9 10 11 12 13),
        15 => with_arguments!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14),
        16 => with_arguments!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
        _ => panic!("no routine with {arity} arguments is known to the timer"),
    }
}

/// Returns the seconds that the calls take when split into `threads` equal ranges, one per thread.
/// The clock starts once all threads are running, as in a spinning thread pool.
///
/// # Safety
/// `table` holds `calls` rows of `arity` words, and each row is a valid call of `function`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn time_calls(
    function: *const c_void,
    arity: usize,
    table: *const Word,
    calls: usize,
    threads: usize,
) -> f64 {
    // SAFETY: `table` is valid for `calls * arity` words, and outlives the tasks, which end before
    // this function returns.
    let table = unsafe { std::slice::from_raw_parts(table, calls * arity) };
    let function = function as Word;
    let (arrived, (finished, end_times)) = (Arc::new(AtomicUsize::new(0)), channel());
    let run_range = move |thread: usize| {
        let range = calls * thread / threads * arity..calls * (thread + 1) / threads * arity;
        arrived.fetch_add(1, Ordering::AcqRel);
        while arrived.load(Ordering::Acquire) < threads {
            std::thread::yield_now();
        }
        let start = Instant::now();
        // SAFETY: `range` covers whole rows, each of which is a valid call of `function`.
        unsafe { call_each(function, arity, &table[range]) };
        (start, Instant::now())
    };
    for thread in 1..threads {
        let (run_range, finished) = (run_range.clone(), finished.clone());
        submit_to_worker(thread - 1, Box::new(move || finished.send(run_range(thread).1).unwrap()));
    }
    let (start, end) = run_range(0);
    (end_times.iter().take(threads - 1).fold(end, Instant::max) - start).as_secs_f64()
}

type Task = Box<dyn FnOnce() + Send>;

/// Workers last as long as the process, since some libraries have a slow per-thread setup.
fn submit_to_worker(index: usize, task: Task) {
    static WORKERS: Mutex<Vec<Sender<Task>>> = Mutex::new(Vec::new());
    let mut workers = WORKERS.lock().unwrap();
    while workers.len() <= index {
        let (sender, tasks) = channel::<Task>();
        std::thread::spawn(move || tasks.into_iter().for_each(|task| task()));
        workers.push(sender);
    }
    workers[index].send(task).unwrap();
}
