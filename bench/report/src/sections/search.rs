//! The ranges of a search, and the hyperparameters that were selected.

use shiftbench_analysis::{RecordedRun, RowKind};
use shiftbench_store::Manifest;

use crate::{formatted_table::FormattedTable, results_table::ResultsTable};

pub(crate) fn build_search_space_table(manifest: &Manifest) -> Option<FormattedTable> {
    let caption = "The ranges of the search. A method's first draw is its settings as written.";
    let mut table = FormattedTable::new(
        "search-space",
        caption.into(),
        &["method", "draws", "setting", "range"],
    );
    table.text_columns = vec![2, 3];
    for trials in manifest.rows.chunk_by(|a, b| a.label == b.label) {
        for (key, range) in &trials[0].search_space {
            table.push_row([
                trials[0].label.clone(),
                trials.len().to_string(),
                key.clone(),
                range.clone(),
            ]);
        }
    }
    (!table.rows.is_empty()).then_some(table)
}

/// Lists the points that the suite's `pick` selects or, without one, those of every selected row.
pub(crate) fn build_winners_table(table: &ResultsTable) -> Option<FormattedTable> {
    let manifest = &table.results.manifest;
    let suffix = if manifest.imported { "" } else { ", by the rule in brackets" };
    let caption = table
        .format_heading(&format!("the settings that were picked for each task and seed{suffix}"));
    let mut winners = FormattedTable::new(
        table.group.append_name("winners", "-"),
        caption,
        &["method", "task", "seed", "settings"],
    );
    winners.text_columns = vec![1, 3];
    for row in &table.rows {
        let RowKind::Selected(criterion) = row.kind else { continue };
        if manifest.pick.is_some_and(|pick| pick != criterion) {
            continue;
        }
        for run in row.runs.iter().filter(|run| !run.has_failed()).map(|run| &run.planned) {
            let variant = &manifest.rows[run.row].variant;
            let description = if variant.is_empty() {
                "as written".into()
            } else if run.sampled_values.is_empty() {
                variant.clone()
            } else {
                format!("{variant}: {}", run.sampled_values)
            };
            winners.push_row([
                row.title.clone(),
                manifest.tasks[run.task].clone(),
                run.seed.to_string(),
                description,
            ]);
        }
    }
    let is_failed_trial = |run: &&RecordedRun| {
        run.has_failed() && !manifest.rows[run.planned.row].search_space.is_empty()
    };
    let failed_count = table.results.runs.iter().filter(is_failed_trial).count();
    if failed_count > 0 {
        winners
            .notes
            .push(format!("{failed_count} of the search's runs failed, and could not be picked."));
    }
    (!winners.rows.is_empty()).then_some(winners)
}
