//! Keeps streams, events and handles between calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) struct ResourcePool<T>(Mutex<Vec<T>>);

impl<T> ResourcePool<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn take(&self) -> Option<T> {
        lock(&self.0).pop()
    }

    pub fn take_first(&self, predicate: impl Fn(&T) -> bool) -> Option<T> {
        let mut items = lock(&self.0);
        items.iter().position(predicate).map(|index| items.remove(index))
    }

    /// The least recently returned item, if there are more than `count`.
    pub fn take_oldest_beyond(&self, count: usize) -> Option<T> {
        let mut items = lock(&self.0);
        (items.len() > count).then(|| items.remove(0))
    }

    /// With no memory to list it, the item is forgotten: a small leak is better than an abort.
    pub fn put(&self, item: T) {
        let mut items = lock(&self.0);
        if items.try_reserve(1).is_ok() {
            items.push(item);
        }
    }
}

/// No holder leaves its data half changed, so a poisoned lock is still good.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
