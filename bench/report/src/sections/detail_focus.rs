//! Chooses what the detail figures show.

use shiftbench_analysis::{RecordedRun, ResultRow, RowKind};
use shiftbench_core::SelectionCriterion;

use crate::results_table::ResultsTable;

/// The featured method and its baseline, on the task where the baseline is worst. The method's
/// results do not affect that choice.
pub(crate) struct DetailFocus<'a> {
    pub table: &'a ResultsTable<'a>,
    /// The baseline, followed by the featured method if that is another row.
    pub rows: Vec<&'a ResultRow<'a>>,
    pub task: usize,
}

impl<'a> DetailFocus<'a> {
    pub fn new(table: &'a ResultsTable<'a>) -> Option<Self> {
        let rows = &table.rows;
        let candidates: Vec<usize> = (0..rows.len())
            .filter(|&index| rows[index].is_competing() && !rows[index].runs.is_empty())
            .collect();
        let is_featured =
            |index: &&usize| rows[**index].variant.label == table.results.manifest.featured;
        let method_index = *candidates.iter().rfind(is_featured).or(candidates.last())?;
        let mut row_indices = vec![rows[method_index].baseline_index, method_index];
        row_indices.retain(|&index| !rows[index].runs.is_empty());
        row_indices.dedup();

        let mut baseline_means = Vec::new();
        for (column, &task) in table.group.tasks.iter().enumerate() {
            if table.summaries[method_index].tasks[column].mean.is_some()
                && let Some(mean) = table.summaries[row_indices[0]].tasks[column].mean
            {
                baseline_means.push((task, mean));
            }
        }
        let (task, _) = baseline_means.into_iter().min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        Some(Self {
            table,
            rows: row_indices.into_iter().map(|index| &rows[index]).collect(),
            task,
        })
    }

    /// Returns the finished runs of `row` on the task.
    pub fn list_runs(&self, row: &'a ResultRow) -> Vec<&'a RecordedRun> {
        let is_shown = |run: &&RecordedRun| {
            run.planned.task == self.task
                && run.select_checkpoint(SelectionCriterion::Last).is_some()
        };
        row.runs.iter().copied().filter(is_shown).collect()
    }

    /// Iterates over each method as the suite configures it, with its finished runs on the task.
    pub fn list_methods(&self) -> impl Iterator<Item = (&'a ResultRow<'a>, Vec<&'a RecordedRun>)> {
        let methods = self
            .table
            .rows
            .iter()
            .filter(|row| row.kind == RowKind::Method && !row.variant.upper_bound);
        methods.map(|row| (row, self.list_runs(row))).filter(|(_, runs)| !runs.is_empty())
    }

    pub fn task_name(&self) -> &'a str {
        &self.table.results.manifest.tasks[self.task]
    }

    /// Returns the caption of a figure that does not depend on a selection criterion.
    pub fn format_caption(&self, content: &str) -> String {
        format!("{}, task {}: {content}", self.table.format_subject(), self.task_name())
    }
}
