//! The memoization cache.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::bail;
use shiftbench_core::MemoCache;

#[test]
fn computes_each_key_once_across_threads() {
    let cache = MemoCache::default();
    let call_count = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for key in 0..50 {
                    let value = cache.get_or_try_insert(key, || {
                        call_count.fetch_add(1, Ordering::Relaxed);
                        Ok(2 * key)
                    });
                    assert_eq!(value.unwrap(), 2 * key);
                }
            });
        }
    });
    assert_eq!(call_count.into_inner(), 50);
}

#[test]
fn does_not_cache_errors() {
    let cache = MemoCache::default();
    assert!(cache.get_or_try_insert("key", || bail!("failure")).is_err());
    assert_eq!(cache.get_or_try_insert("key", || Ok(1)).unwrap(), 1);
}
