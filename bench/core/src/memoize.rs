//! A thread-safe cache that computes each value once.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;

pub struct MemoCache<K, V> {
    entries: Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>,
}

impl<K, V> Default for MemoCache<K, V> {
    fn default() -> Self {
        Self { entries: Mutex::default() }
    }
}

impl<K: Eq + Hash, V: Clone> MemoCache<K, V> {
    /// Returns the value of `key`, and calls `compute` if there is none yet. Other threads that
    /// request the same key wait for the result. An error or a panic is not cached.
    ///
    /// `compute` must depend only on `key`, so that the order of the callers does not matter.
    pub fn get_or_try_insert(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let entry = Arc::clone(lock_mutex(&self.entries).entry(key).or_default());
        let mut cached = lock_mutex(&entry);
        match &*cached {
            Some(value) => Ok(value.clone()),
            None => Ok(cached.insert(compute()?).clone()),
        }
    }

    /// Returns the number of distinct keys that have been requested.
    pub fn count_keys(&self) -> usize {
        lock_mutex(&self.entries).len()
    }
}

/// Locks `mutex`, even if a thread panicked while holding it.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
