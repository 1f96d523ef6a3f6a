//! Means and standard errors over seeds.

use std::collections::BTreeMap;

use shiftbench_core::{SelectionCriterion, compute_mean};

use crate::{
    result_rows::ResultRow,
    suite_results::{RecordOrigin, RecordedRun},
};

/// Conditions that hold for at least one of the runs behind a value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunFlags {
    pub failed: bool,
    pub collapsed: bool,
    pub other_code: bool,
    pub other_platform: bool,
}

impl RunFlags {
    fn union(self, other: Self) -> Self {
        Self {
            failed: self.failed || other.failed,
            collapsed: self.collapsed || other.collapsed,
            other_code: self.other_code || other.other_code,
            other_platform: self.other_platform || other.other_platform,
        }
    }
}

/// One value of a results table, over the seeds that have it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CellStatistics {
    /// `None` if there is no run, or if any run failed, because a mean of the rest would be biased.
    pub mean: Option<f64>,
    /// The sample standard deviation divided by √n; `None` for one seed.
    pub standard_error: Option<f64>,
    pub seed_count: usize,
    pub flags: RunFlags,
}

/// The accuracies of one row under one criterion.
#[derive(Clone, Default)]
pub struct RowSummary {
    pub tasks: Vec<CellStatistics>,
    pub average: CellStatistics,
    /// The difference between the row's average and its baseline's, paired by seed.
    pub gain: CellStatistics,
    /// The average of each seed that has every task; empty if a run failed.
    pub averages_by_seed: BTreeMap<u64, f64>,
}

/// An accuracy, an average or a difference for one seed. The value is `None` after a failure.
#[derive(Clone, Copy)]
struct Observation {
    value: Option<f64>,
    flags: RunFlags,
}

/// Returns one summary per row, over the tasks `task_indices`, which are in ascending order.
pub fn summarize_rows(
    rows: &[ResultRow],
    task_indices: &[usize],
    criterion: SelectionCriterion,
) -> Vec<RowSummary> {
    let mut summaries = Vec::new();
    let mut seed_averages_by_row = Vec::new();
    for row in rows {
        let mut by_task = vec![Vec::new(); task_indices.len()];
        let mut by_seed: BTreeMap<u64, Vec<Observation>> = BTreeMap::new();
        for run in &row.runs {
            if let Ok(column) = task_indices.binary_search(&run.planned.task)
                && let Some(observation) = observe_run(run, criterion)
            {
                by_task[column].push(observation);
                by_seed.entry(run.planned.seed).or_default().push(observation);
            }
        }
        let seed_averages = average_over_tasks(by_seed, task_indices.len());
        let is_deterministic = row.variant.deterministic;
        let average = compute_statistics(seed_averages.values(), is_deterministic);
        let mut averages_by_seed = BTreeMap::new();
        if !average.flags.failed {
            averages_by_seed.extend(
                seed_averages.iter().filter_map(|(&seed, average)| Some((seed, average.value?))),
            );
        }
        summaries.push(RowSummary {
            tasks: by_task
                .iter()
                .map(|observations| compute_statistics(observations, is_deterministic))
                .collect(),
            average,
            gain: CellStatistics::default(),
            averages_by_seed,
        });
        seed_averages_by_row.push(seed_averages);
    }

    for (index, row) in rows.iter().enumerate().filter(|(index, row)| row.baseline_index != *index)
    {
        let mut differences = Vec::new();
        for (seed, average) in &seed_averages_by_row[index] {
            let Some(baseline) = seed_averages_by_row[row.baseline_index].get(seed) else {
                continue;
            };
            let value = average.value.zip(baseline.value).map(|(value, baseline)| value - baseline);
            differences.push(Observation { value, flags: average.flags.union(baseline.flags) });
        }
        let is_deterministic =
            row.variant.deterministic && rows[row.baseline_index].variant.deterministic;
        summaries[index].gain = compute_statistics(&differences, is_deterministic);
    }
    summaries
}

/// Returns `None` for a finished run that has no checkpoint under `criterion`.
fn observe_run(run: &RecordedRun, criterion: SelectionCriterion) -> Option<Observation> {
    let value =
        if run.has_failed() { None } else { run.select_checkpoint(criterion)?.target.accuracy };
    let flags = RunFlags {
        failed: run.has_failed(),
        collapsed: run.is_collapsed(criterion),
        other_code: run.origin == RecordOrigin::OtherCode,
        other_platform: run.origin == RecordOrigin::OtherPlatform,
    };
    Some(Observation { value, flags })
}

/// A seed has an average once it has every task. A failure counts immediately.
fn average_over_tasks(
    observations_by_seed: BTreeMap<u64, Vec<Observation>>,
    task_count: usize,
) -> BTreeMap<u64, Observation> {
    let mut averages = BTreeMap::new();
    for (seed, observations) in observations_by_seed {
        let CellStatistics { mean, flags, .. } = compute_statistics(&observations, true);
        if observations.len() == task_count || flags.failed {
            averages.insert(seed, Observation { value: mean, flags });
        }
    }
    averages
}

fn compute_statistics<'a>(
    observations: impl IntoIterator<Item = &'a Observation>,
    is_deterministic: bool,
) -> CellStatistics {
    let mut statistics = CellStatistics::default();
    let mut values = Vec::new();
    for observation in observations {
        statistics.seed_count += 1;
        statistics.flags = statistics.flags.union(observation.flags);
        values.extend(observation.value);
    }
    if statistics.flags.failed || values.is_empty() {
        return statistics;
    }
    let count = values.len() as f64;
    let mean = compute_mean(values.iter().copied());
    statistics.mean = Some(mean);
    if values.len() > 1 && !is_deterministic {
        let variance =
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        statistics.standard_error = Some(variance.sqrt() / count.sqrt());
    }
    statistics
}

impl RowSummary {
    /// Returns the task with the lowest mean. A failed or missing task ranks lowest.
    pub fn find_worst_task(&self) -> CellStatistics {
        let get_rank = |cell: &CellStatistics| (!cell.flags.failed, cell.mean);
        let worst = self
            .tasks
            .iter()
            .min_by(|a, b| get_rank(a).partial_cmp(&get_rank(b)).expect("accuracies are finite"));
        worst.copied().unwrap_or_default()
    }

    /// Returns this row's average minus that of `other`, for each seed that both have.
    pub fn compute_seed_differences(&self, other: &Self) -> Vec<f64> {
        let averages = self.averages_by_seed.iter();
        averages
            .filter_map(|(seed, average)| Some(average - other.averages_by_seed.get(seed)?))
            .collect()
    }
}
