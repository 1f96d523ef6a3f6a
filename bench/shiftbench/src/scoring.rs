//! Scores the predictions of a worker.

use shiftbench_deep::EvaluationLogEntry;
use shiftbench_engine::GroundTruth;
use shiftbench_store::{EvaluationResult, RunOutput, Timings};

use crate::worker_protocol::WorkerResult;

pub(crate) fn score_run(truth: &GroundTruth, mut result: WorkerResult) -> RunOutput {
    let source_count = truth.validation_labels.len();
    if let Some(target) = result.embeddings.get_mut(source_count) {
        target.labels = truth.target_labels.iter().copied().take(target.points.len()).collect();
    }
    let state = result.state;
    let timings = Timings {
        train_seconds: state.train_seconds,
        predict_seconds: Some(state.predict_seconds),
        train_images_per_second: Some(state.compute_samples_per_second()),
    };
    let checkpoints = score_evaluations(truth, &state.evaluations);
    RunOutput {
        learned: result.learned_values,
        first_losses: state.first_losses,
        embeddings: result.embeddings,
        ..RunOutput::new(result.weights_digest, timings, checkpoints)
    }
}

pub(crate) fn score_evaluations(
    truth: &GroundTruth,
    evaluations: &[EvaluationLogEntry],
) -> Vec<EvaluationResult> {
    let score_entry =
        |EvaluationLogEntry { step, losses, predictions }: &EvaluationLogEntry| EvaluationResult {
            step: *step,
            losses: losses.clone(),
            source_validation: truth.score_validation(&predictions.validation),
            target: truth.score_target(&predictions.target, &predictions.label_free.confidences),
            label_free: predictions.label_free.scores.clone(),
            norms: predictions.norms.clone(),
            ..EvaluationResult::default()
        };
    evaluations.iter().map(score_entry).collect()
}
