//! Timing of short operations.

use std::time::Instant;

/// Calls `operation` twice and returns the seconds of the second call. The first compiles kernels.
pub fn time_after_warmup(mut operation: impl FnMut()) -> f64 {
    operation();
    let start = Instant::now();
    operation();
    start.elapsed().as_secs_f64()
}
