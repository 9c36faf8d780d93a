//! How many threads a call may use, from Gabbro's own setting and the program's current limits.

use super::settings::{BORROWED_THREAD_COUNTS, settings};
use crate::runtime::threading::{RuntimeKind, query_limits};
use crate::runtime::topology::get_cpu_quota;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// From `gabbro_set_num_threads`; 0 if unset.
static OWN_LIMIT: AtomicUsize = AtomicUsize::new(0);

/// 0 restores the default.
pub fn set_thread_limit(limit: usize) {
    OWN_LIMIT.store(limit, Relaxed);
}

/// The last argument of `set_thread_limit`.
pub fn get_own_limit() -> usize {
    OWN_LIMIT.load(Relaxed)
}

/// For a call on this thread, now; at least 1. It takes a few system calls.
pub fn get_thread_limit() -> usize {
    let own_limit = Some(get_own_limit()).filter(|&limit| limit > 0).or(settings().threads);
    if own_limit == Some(1) {
        return 1;
    }
    let mut environment_limit = find_variable(|_| true);
    let mut runtime_limit = usize::MAX;
    let cpu_count = query_limits(|kind, limit, cpu_count| {
        let initial_limit = find_variable(|index| is_read_by(kind, index));
        // A limit that is still the initial one leaves the choice to the variables' precedence.
        if limit.min(cpu_count) != initial_limit.map_or(cpu_count, |(_, n)| n.min(cpu_count)) {
            runtime_limit = runtime_limit.min(limit);
            environment_limit.take_if(|(index, _)| is_read_by(kind, *index));
        }
    });
    let program_limit = runtime_limit.min(environment_limit.map_or(usize::MAX, |(_, n)| n));
    // More threads than CPUs would only wait for one another.
    own_limit.unwrap_or(program_limit).min(cpu_count).min(get_cpu_quota())
}

/// The index in `BORROWED_THREAD_COUNTS` and the value of the first eligible variable that is set.
fn find_variable(is_eligible: impl Fn(usize) -> bool) -> Option<(usize, usize)> {
    let values = settings().borrowed_thread_counts.into_iter().enumerate();
    values.filter(|&(index, _)| is_eligible(index)).find_map(|(index, value)| Some((index, value?)))
}

fn is_read_by(kind: RuntimeKind, variable_index: usize) -> bool {
    BORROWED_THREAD_COUNTS[variable_index].1.contains(&kind)
}
