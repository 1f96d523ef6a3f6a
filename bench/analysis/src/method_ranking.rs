//! Ranks the methods of one task by scores that need no target labels.

use std::collections::BTreeMap;

use shiftbench_core::{SelectionCriterion, compute_mean, list_index_pairs};
use shiftbench_store::ManifestRow;

use crate::{
    checkpoint_selection::score_checkpoint,
    suite_results::{RecordedRun, SuiteResults},
};

pub struct MethodRanking<'a> {
    pub task_index: usize,
    /// The criterion that `methods` are sorted by; `None` if no criterion has scores.
    pub criterion: Option<SelectionCriterion>,
    /// In descending order of score. Upper bounds and rows without a record are omitted.
    pub methods: Vec<RankedMethod<'a>>,
}

pub struct RankedMethod<'a> {
    pub variant: &'a ManifestRow,
    pub runs: Vec<&'a RecordedRun>,
    /// The mean over seeds of each criterion's score at the suite's checkpoint. Empty if a run failed.
    pub scores: BTreeMap<SelectionCriterion, f64>,
}

impl<'a> MethodRanking<'a> {
    pub fn new(results: &'a SuiteResults, task_index: usize) -> Self {
        let manifest = &results.manifest;
        let mut runs_by_row: BTreeMap<usize, Vec<&RecordedRun>> = BTreeMap::new();
        for run in &results.runs {
            if run.planned.task == task_index && !manifest.rows[run.planned.row].upper_bound {
                runs_by_row.entry(run.planned.row).or_default().push(run);
            }
        }
        let mut methods = Vec::new();
        for (row_index, runs) in runs_by_row {
            let scores = average_scores(&runs, manifest.selection);
            methods.push(RankedMethod { variant: &manifest.rows[row_index], runs, scores });
        }

        let suite_criteria = manifest.pick.into_iter().chain([manifest.selection]);
        let criterion = suite_criteria
            .filter(|criterion| criterion.is_label_free())
            .chain([
                SelectionCriterion::InformationMaximization,
                SelectionCriterion::SourceValidation,
            ])
            .find(|criterion| methods.iter().any(|method| method.scores.contains_key(criterion)));
        if let Some(criterion) = criterion {
            let get_score = |method: &RankedMethod| {
                method.scores.get(&criterion).copied().unwrap_or(f64::NEG_INFINITY)
            };
            methods.sort_by(|a, b| get_score(b).total_cmp(&get_score(a)));
        }
        Self { task_index, criterion, methods }
    }
}

fn average_scores(
    runs: &[&RecordedRun],
    checkpoint_criterion: SelectionCriterion,
) -> BTreeMap<SelectionCriterion, f64> {
    let mut means = BTreeMap::new();
    for criterion in SelectionCriterion::LABEL_FREE
        .into_iter()
        .chain([SelectionCriterion::SourceValidation, SelectionCriterion::Oracle])
    {
        let scores: Option<Vec<f64>> = runs
            .iter()
            .map(|run| {
                score_checkpoint(criterion, run.select_checkpoint_or_last(checkpoint_criterion)?)
            })
            .collect();
        if let Some(scores) = scores {
            means.insert(criterion, compute_mean(scores));
        }
    }
    means
}

#[derive(Clone, Copy)]
pub struct ScoredAccuracy {
    pub accuracy: f64,
    pub score: f64,
}

/// How well a ranking by score agrees with the ranking by accuracy.
#[derive(Debug, PartialEq)]
pub struct RankAgreement {
    /// The fraction of pairs that are in the correct order. A tie counts as half.
    pub concordant_fraction: f64,
    /// The best accuracy minus the mean accuracy of the methods with the best score.
    pub regret: f64,
}

pub fn compute_rank_agreement(methods: &[ScoredAccuracy]) -> RankAgreement {
    let concordances = list_index_pairs(methods.len()).map(|(i, j)| {
        match (methods[i].accuracy - methods[j].accuracy) * (methods[i].score - methods[j].score) {
            0.0 => 0.5,
            product => f64::from(product > 0.0),
        }
    });
    let best_accuracy = methods.iter().map(|method| method.accuracy).fold(f64::MIN, f64::max);
    let best_score = methods.iter().map(|method| method.score).fold(f64::MIN, f64::max);
    let top_ranked = methods.iter().filter(|method| method.score == best_score);
    RankAgreement {
        concordant_fraction: compute_mean(concordances),
        regret: compute_mean(top_ranked.map(|method| best_accuracy - method.accuracy)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_concordant_pairs_and_regret() {
        let compute_for_scores = |scores: [f64; 3]| {
            let methods = [70.0, 80.0, 84.0].into_iter().zip(scores);
            compute_rank_agreement(
                &methods
                    .map(|(accuracy, score)| ScoredAccuracy { accuracy, score })
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            compute_for_scores([1.0, 3.0, 2.0]),
            RankAgreement { concordant_fraction: 2.0 / 3.0, regret: 4.0 }
        );
        assert_eq!(
            compute_for_scores([0.0; 3]),
            RankAgreement { concordant_fraction: 0.5, regret: 6.0 }
        );
    }
}
