//! The results directory: one record per run, and one manifest per suite and profile.

mod baseline;
mod manifest;
mod record;
mod result_store;
mod run_lock;
mod target_score;

pub use baseline::{BaselineRun, BaselineUpdate, GateBaseline, NoiseEstimate};
pub use manifest::{Manifest, ManifestRow, ManifestRun, UnscoredTask};
pub use record::{
    EmbeddingSummary, EvaluationResult, Platform, RunFailure, RunKey, RunOutcome, RunOutput,
    RunRecord, Timings, strip_directories,
};
pub use result_store::{NewerFormatError, ResultStore, STORE_FORMAT, find_run_id};
pub use run_lock::RunLock;
pub use target_score::{TargetScore, compute_accuracy};
