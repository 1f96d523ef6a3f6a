//! The main loop of a worker process.

use std::{env, io, ops::ControlFlow, panic, path::Path, process::ExitCode, sync::mpsc, thread};

use anyhow::{Context, Result};
use faer::{Mat, MatRef};
use shiftbench_analysis::{
    compute_confidences, compute_label_free_scores, select_checkpoint, softmax_columns,
    summarize_embeddings,
};
use shiftbench_backend::{open_device, set_thread_count};
use shiftbench_cli::initialize_logging;
use shiftbench_core::SelectionCriterion;
use shiftbench_deep::{
    DeepRegistry, DivergenceError, EvaluationLogEntry, LabelFreeScores, TrainObserver, TrainOutput,
    TrainingJob, train_model,
};
use shiftbench_engine::{
    GroundTruth, install_signal_handlers, is_shutdown_requested, request_shutdown,
};
use shiftbench_store::RunFailure;

use crate::{
    scoring::score_evaluations,
    worker_protocol::{
        WorkerConfig, WorkerJob, WorkerMessage, WorkerResult, create_crash_failure, write_json_line,
    },
};

/// Executes the jobs on standard input until it closes.
pub(crate) fn serve_jobs(registry: &DeepRegistry) -> ExitCode {
    initialize_logging(tracing::Level::WARN);
    panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("a panic");
        send_message(&WorkerMessage::Panicked(message.lines().next().unwrap_or_default().into()));
        std::process::exit(1);
    }));
    match execute_jobs(registry) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            send_message(&WorkerMessage::Panicked(format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn execute_jobs(registry: &DeepRegistry) -> Result<()> {
    let config: WorkerConfig =
        serde_json::from_str(&env::args().nth(2).context("a worker needs its config")?)?;
    let device = open_device(config.device)?;
    set_thread_count(config.thread_count);
    install_signal_handlers();
    // A separate thread reads the input, so that its closing is noticed during a run.
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines() {
            let _ = sender.send(line);
        }
        request_shutdown();
    });

    for line in lines {
        let job: WorkerJob = serde_json::from_str(&line?)?;
        let result =
            match train_model(&job.training, registry, &device, config.loader_thread_count, &job) {
                Ok(output) => Ok(Box::new(summarize_output(&job.training, output))),
                Err(error) => Err(match error.downcast_ref::<DivergenceError>() {
                    Some(divergence) => RunFailure {
                        cause: format!("diverged: {divergence}"),
                        is_deterministic: true,
                    },
                    None => create_crash_failure(&error),
                }),
            };
        send_message(&WorkerMessage::Finished(result));
    }
    Ok(())
}

fn summarize_output(job: &TrainingJob, output: TrainOutput) -> WorkerResult {
    let features: Vec<MatRef<f64>> = output.sample_features.iter().map(Mat::as_ref).collect();
    let mut embeddings = summarize_embeddings(&features);
    for (embedding, source) in embeddings.iter_mut().zip(&job.sources) {
        embedding.labels = source.train.labels[..embedding.points.len()].into();
    }
    WorkerResult {
        state: output.state,
        weights_digest: output.weights_digest,
        learned_values: output.learned_values,
        embeddings,
    }
}

impl TrainObserver for WorkerJob {
    fn on_step(&self, global_step: usize) -> ControlFlow<()> {
        send_message(&WorkerMessage::Advanced(global_step));
        if is_shutdown_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn score_target_logits(&self, logits: Mat<f64>) -> LabelFreeScores {
        let probabilities = softmax_columns(logits);
        let is_unlabeled = self.training.config.data.is_target_unlabeled;
        LabelFreeScores {
            scores: compute_label_free_scores(probabilities.as_ref()),
            confidences: if is_unlabeled {
                compute_confidences(probabilities.as_ref())
            } else {
                Vec::new()
            },
        }
    }

    /// Selects the last checkpoint, and any that `export` would select if the run ended now.
    fn select_weights_path(&self, evaluations: &[EvaluationLogEntry]) -> Option<&Path> {
        let policy = self.checkpoint_policy.as_ref()?;
        let step = evaluations.last()?.step;
        if step == self.training.config.train.steps() {
            return Some(&policy.last_path);
        }
        let selected_step = match policy.selected_step {
            Some(selected_step) => selected_step,
            None if policy.criterion == SelectionCriterion::Last => return None,
            None => {
                let validation_labels =
                    self.training.sources.iter().map(|source| source.validation.labels.clone());
                let truth = GroundTruth::without_target(validation_labels.collect());
                select_checkpoint(policy.criterion, &score_evaluations(&truth, evaluations))?.step
            }
        };
        (selected_step == step).then_some(&policy.selected_path)
    }
}

fn send_message(message: &WorkerMessage) {
    if write_json_line(io::stdout().lock(), message).is_err() {
        // The parent has exited, so nothing would record this run.
        std::process::exit(1);
    }
}
