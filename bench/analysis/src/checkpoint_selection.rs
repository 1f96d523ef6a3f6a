//! Selects a run's checkpoint. Selection is a pure function of the evaluation log.

use shiftbench_core::{SelectionCriterion, compute_mean};
use shiftbench_store::EvaluationResult;

/// Returns the checkpoint that `criterion` selects, or `None` if the log lacks its scores.
pub fn select_checkpoint(
    criterion: SelectionCriterion,
    log: &[EvaluationResult],
) -> Option<&EvaluationResult> {
    find_first_max(log, |checkpoint| score_checkpoint(criterion, checkpoint))
        .or(log.first().filter(|checkpoint| checkpoint.is_single_output))
}

/// Returns the value by which `criterion` ranks `checkpoint`. Higher is better.
pub fn score_checkpoint(
    criterion: SelectionCriterion,
    checkpoint: &EvaluationResult,
) -> Option<f64> {
    if !checkpoint.imported_scores.is_empty() {
        return checkpoint.imported_scores.get(&criterion).copied();
    }
    match criterion {
        SelectionCriterion::Last => Some(checkpoint.step as f64),
        SelectionCriterion::Oracle => checkpoint.target.accuracy,
        SelectionCriterion::SourceValidation if checkpoint.source_validation.is_empty() => None,
        SelectionCriterion::SourceValidation => {
            Some(compute_mean(checkpoint.source_validation.iter().copied()))
        }
        SelectionCriterion::DomainValidation => None,
        SelectionCriterion::Entropy => {
            checkpoint.label_free.get(&criterion).map(|entropy| -entropy)
        }
        SelectionCriterion::InformationMaximization
        | SelectionCriterion::NuclearNorm
        | SelectionCriterion::NeighborhoodDensity => checkpoint.label_free.get(&criterion).copied(),
    }
}

/// Returns the first item with the highest score, among those that have a score.
pub(crate) fn find_first_max<T>(
    items: &[T],
    compute_score: impl Fn(&T) -> Option<f64>,
) -> Option<&T> {
    let scored_items = items.iter().filter_map(|item| Some((compute_score(item)?, item)));
    scored_items.min_by(|(a, _), (b, _)| b.total_cmp(a)).map(|(_, item)| item)
}
