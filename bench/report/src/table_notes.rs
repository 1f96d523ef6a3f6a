//! The footnotes of a results table.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use shiftbench_analysis::{ResultRow, RowKind, SuiteResults};
use shiftbench_core::SelectionCriterion;
use shiftbench_store::ManifestRun;

use crate::{
    bench_command::format_bench_command,
    formatted_table::{FormattedTable, MISSING_VALUE},
    task_group::TaskGroup,
};

const MAX_LISTED_CELLS: usize = 8;
/// Each mark that a cell can contain, and its explanation.
const MARK_EXPLANATIONS: [(&str, &str); 6] = [
    (MISSING_VALUE, "–: no result"),
    ("(n=", "n: this cell has fewer seeds"),
    ("failed", "failed: a run failed, so no mean is given"),
    ("†", OTHER_CODE_NOTE),
    ("‡", "‡: computed on another platform"),
    ("§", "§: a run collapsed to predicting one class"),
];
pub(crate) const OTHER_CODE_NOTE: &str = "†: computed by another version of the code";

pub(crate) fn list_table_notes(
    results: &SuiteResults,
    rows: &[ResultRow],
    group: &TaskGroup,
    table: &FormattedTable,
) -> Vec<String> {
    let mut notes = Vec::new();
    for (mark, explanation) in MARK_EXPLANATIONS {
        let mut value_cells = table.rows.iter().flat_map(|row| &row[1..=group.tasks.len() + 1]);
        if value_cells.any(|cell| cell.text.contains(mark)) {
            notes.push(explanation.into());
        }
    }
    for ResultRow { title, kind, variant, .. } in rows {
        if *kind == RowKind::Selected(SelectionCriterion::Oracle) && !results.manifest.imported {
            notes.push(format!("{title}: settings picked by target accuracy, so an upper bound"));
        } else if *kind == RowKind::Method && variant.upper_bound {
            notes.push(format!("{title}: an upper bound, trained on 80% of the target's labels and scored on the rest"));
        }
    }
    notes.extend(describe_missing_runs(results, group));
    notes
}

fn describe_missing_runs(results: &SuiteResults, group: &TaskGroup) -> Option<String> {
    let manifest = &results.manifest;
    let recorded_cells: HashSet<_> = results
        .runs
        .iter()
        .map(|run| (run.planned.row, run.planned.task, run.planned.seed))
        .collect();
    let (recorded_runs, missing_runs): (Vec<&ManifestRun>, Vec<&ManifestRun>) = manifest
        .runs
        .iter()
        .filter(|run| group.tasks.contains(&run.task))
        .partition(|run| recorded_cells.contains(&(run.row, run.task, run.seed)));
    if missing_runs.is_empty() {
        return None;
    }

    // The key `None` stands for every cell, for the seeds that have no record at all.
    let started_seeds: BTreeSet<u64> = recorded_runs.iter().map(|run| run.seed).collect();
    let mut seeds_by_cell: BTreeMap<Option<(usize, usize)>, BTreeSet<u64>> = BTreeMap::new();
    for run in missing_runs {
        let cell = started_seeds.contains(&run.seed).then_some((run.row, run.task));
        seeds_by_cell.entry(cell).or_default().insert(run.seed);
    }
    let mut descriptions = Vec::new();
    for (cell, seeds) in seeds_by_cell.iter().take(MAX_LISTED_CELLS) {
        let cell_name = match *cell {
            Some((row, task)) => {
                format!("{} on {}", manifest.rows[row].format_title(), manifest.tasks[task])
            }
            None => "every cell".into(),
        };
        let seeds: Vec<String> = seeds.iter().map(u64::to_string).collect();
        descriptions.push(format!("{cell_name} (seed {})", seeds.join(", ")));
    }
    if seeds_by_cell.len() > MAX_LISTED_CELLS {
        descriptions.push(format!("{} more cells", seeds_by_cell.len() - MAX_LISTED_CELLS));
    }
    Some(format!(
        "Not run yet: {}. To run them: {}",
        descriptions.join("; "),
        format_bench_command(manifest, None)
    ))
}
