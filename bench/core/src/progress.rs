//! The interface through which slow operations report their progress.

pub trait ProgressReporter: Sync {
    /// Starts a stage and ends the previous one. `total` is `None` if the amount is unknown.
    fn start_stage(&self, description: &str, total: Option<u64>);
    fn advance_stage(&self, amount: u64);
    fn finish_stage(&self);
}

/// Discards all progress.
pub struct SilentProgress;

impl ProgressReporter for SilentProgress {
    fn start_stage(&self, _: &str, _: Option<u64>) {}
    fn advance_stage(&self, _: u64) {}
    fn finish_stage(&self) {}
}
