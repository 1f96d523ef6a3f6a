//! The messages between a command and its worker processes.
//!
//! Deep runs execute in workers, so that a crash costs only one run. A worker reads one
//! [`WorkerJob`] per line from standard input, and writes one [`WorkerMessage`] per line. When its
//! input closes, it saves its run and stops.

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use shiftbench_core::{ComputeDevice, Digest, SelectionCriterion};
use shiftbench_deep::{TrainState, TrainingJob};
use shiftbench_store::{EmbeddingSummary, RunFailure};

/// The first argument of a worker process. The second is a [`WorkerConfig`] as JSON.
pub(crate) const WORKER_ARGUMENT: &str = "worker";

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerConfig {
    pub device: ComputeDevice,
    pub thread_count: usize,
    pub loader_thread_count: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerJob {
    pub training: TrainingJob,
    /// With `None`, no weights are cached.
    pub checkpoint_policy: Option<CheckpointPolicy>,
}

/// Which of a run's weights are cached, and where.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckpointPolicy {
    pub last_path: PathBuf,
    /// For the checkpoint at `selected_step`, or else for the best one by `criterion`.
    pub selected_path: PathBuf,
    pub selected_step: Option<usize>,
    pub criterion: SelectionCriterion,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum WorkerMessage {
    /// The number of completed steps.
    Advanced(usize),
    Finished(Result<Box<WorkerResult>, RunFailure>),
    /// The worker exits after this message.
    Panicked(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerResult {
    pub state: TrainState,
    pub weights_digest: Digest,
    pub learned_values: BTreeMap<String, Vec<f32>>,
    /// The target's summary has no labels.
    pub embeddings: Vec<EmbeddingSummary>,
}

pub(crate) fn write_json_line(mut pipe: impl Write, value: &impl Serialize) -> Result<()> {
    pipe.write_all((serde_json::to_string(value)? + "\n").as_bytes())?;
    Ok(pipe.flush()?)
}

pub(crate) fn create_crash_failure(error: &anyhow::Error) -> RunFailure {
    RunFailure::create_retryable(&format!("crashed: {error:#}"))
}
