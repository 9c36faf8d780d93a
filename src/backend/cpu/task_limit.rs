//! The thread limit of the call that a worker is serving. An operation inside a task plans with it,
//! since the worker's own OpenMP state and affinity would give another count, and other bits.
//!
//! It is kept under a pthread key: the first use of a `thread_local!` can abort for lack of memory.

use crate::core::Once;
use std::ptr::without_provenance;

fn get_key() -> Option<libc::pthread_key_t> {
    static KEY: Once<Option<libc::pthread_key_t>> = Once::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for the write.
        (unsafe { libc::pthread_key_create(&raw mut key, None) } == 0).then_some(key)
    })
}

/// `None` outside a task.
pub fn get_task_limit() -> Option<usize> {
    // SAFETY: the key is never deleted.
    Some(unsafe { libc::pthread_getspecific(get_key()?) }.addr()).filter(|&limit| limit > 0)
}

/// 0 ends the task.
pub fn set_task_limit(limit: usize) {
    if let Some(key) = get_key() {
        // SAFETY: the key is never deleted, and its value is never dereferenced.
        unsafe { libc::pthread_setspecific(key, without_provenance(limit)) };
    }
}
