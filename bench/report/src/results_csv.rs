//! CSV files of runs, unrounded table cells and predictions.

use anyhow::Result;
use serde::Serialize;
use shiftbench_analysis::{MethodRanking, SuiteResults};
use shiftbench_core::{Digest, SelectionCriterion};

use crate::{
    csv_output::{CsvText, PREDICTIONS_FILE, PredictionLine, serialize_csv},
    page::FileContents,
    results_table::ResultsTable,
};

#[derive(Serialize)]
struct RunLine<'a> {
    run_id: String,
    task: CsvText<'a>,
    method: CsvText<'a>,
    variant: CsvText<'a>,
    seed: u64,
    selection: SelectionCriterion,
    status: &'a str,
    accuracy: Option<f64>,
    step: Option<usize>,
    digest: Option<Digest>,
    weights_digest: Option<Digest>,
    train_images_per_second: Option<String>,
    origin: &'a str,
    cause: Option<CsvText<'a>>,
    balanced_accuracy: Option<f64>,
    collapsed: bool,
}

/// Returns `runs.csv`, which has one line per run and selection criterion.
pub(crate) fn serialize_runs(results: &SuiteResults) -> Result<Vec<u8>> {
    let criteria = results.list_criteria();
    let mut lines = Vec::new();
    for run in &results.runs {
        let output = run.record.output();
        let variant = &results.manifest.rows[run.planned.row];
        let throughput = output.and_then(|output| output.timings.train_images_per_second);
        for &criterion in &criteria {
            let checkpoint = run.select_checkpoint(criterion);
            if checkpoint.is_none() && !run.has_failed() {
                continue;
            }
            lines.push(RunLine {
                run_id: run.record.key.run_id(),
                task: CsvText(&results.manifest.tasks[run.planned.task]),
                method: CsvText(&variant.label),
                variant: CsvText(&variant.variant),
                seed: run.planned.seed,
                selection: criterion,
                status: if run.has_failed() { "failed" } else { "ok" },
                accuracy: checkpoint.and_then(|checkpoint| checkpoint.target.accuracy),
                step: checkpoint.map(|checkpoint| checkpoint.step),
                digest: output.map(|output| output.digest),
                weights_digest: output.map(|output| output.weights_digest),
                train_images_per_second: throughput.map(|throughput| format!("{throughput:.1}")),
                origin: run.origin.as_str(),
                cause: run.record.failure().map(|failure| CsvText(&failure.cause)),
                balanced_accuracy: checkpoint
                    .and_then(|checkpoint| checkpoint.target.compute_balanced_accuracy()),
                collapsed: run.is_collapsed(criterion),
            });
        }
    }
    serialize_csv(lines)
}

#[derive(Serialize)]
struct CellLine<'a> {
    method: CsvText<'a>,
    task: CsvText<'a>,
    mean: Option<f64>,
    standard_error: Option<f64>,
    seeds: usize,
    failed: bool,
}

/// Returns one line per displayed cell of `table`, with unrounded values.
pub(crate) fn serialize_cells(table: &ResultsTable) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for (row_index, (row, summary)) in table.rows.iter().zip(&table.summaries).enumerate() {
        let mut cells = summary.tasks.clone();
        cells.push(summary.average);
        if summary.tasks.len() > 1 {
            cells.push(summary.find_worst_task());
        }
        cells.push(summary.gain);
        let displayed_cells =
            table.formatted.header.iter().zip(&table.formatted.rows[row_index]).skip(1);
        for (cell, (column_name, displayed)) in cells.into_iter().zip(displayed_cells) {
            if cell.seed_count > 0 && !displayed.text.is_empty() {
                lines.push(CellLine {
                    method: CsvText(&row.title),
                    task: CsvText(column_name),
                    mean: cell.mean,
                    standard_error: cell.standard_error,
                    seeds: cell.seed_count,
                    failed: cell.flags.failed,
                });
            }
        }
    }
    serialize_csv(lines)
}

/// Returns one file per run on an unlabeled target, and one with each task's top-ranked run.
pub(crate) fn serialize_predictions(
    results: &SuiteResults,
    rankings: &[MethodRanking],
) -> Result<FileContents> {
    let manifest = &results.manifest;
    // The lines of all tasks must have the same columns.
    let has_ids = manifest.unscored.iter().any(|task| !task.ids.is_empty());
    let mut files = FileContents::new();
    let mut top_ranked_runs = Vec::new();
    let mut candidates = Vec::new();
    for (task, ranking) in
        manifest.unscored.iter().zip(rankings).filter(|(task, _)| !task.samples.is_empty())
    {
        let first_index = candidates.len();
        for run in ranking.methods.iter().flat_map(|method| &method.runs) {
            if let Some(checkpoint) = run.select_checkpoint_or_last(manifest.selection) {
                candidates.push((
                    task,
                    &checkpoint.target,
                    run.get_classes(),
                    run.record.key.run_id(),
                ));
            }
        }
        if candidates.len() > first_index {
            top_ranked_runs.push(first_index);
        }
    }

    let mut top_ranked_lines = Vec::new();
    for (candidate_index, (task, score, classes, run_id)) in candidates.iter().enumerate() {
        let mut lines = Vec::new();
        for (index, (sample, &class)) in task.samples.iter().zip(&score.predicted).enumerate() {
            lines.push(PredictionLine {
                task: Some(CsvText(&manifest.tasks[task.task])),
                sample: CsvText(sample),
                id: has_ids.then(|| CsvText(task.ids.get(index).map_or("", String::as_str))),
                label: CsvText(classes.get(class).map_or("", String::as_str)),
                confidence: score
                    .confidence
                    .get(index)
                    .map(|&thousandths| f64::from(thousandths) / 1000.0),
                shift_score: None,
                run_id: Some(run_id.clone()),
            });
        }
        files.insert(format!("predictions/{run_id}.csv"), serialize_csv(&lines)?);
        if top_ranked_runs.contains(&candidate_index) {
            top_ranked_lines.extend(lines);
        }
    }
    if !top_ranked_lines.is_empty() {
        files.insert(PREDICTIONS_FILE.into(), serialize_csv(top_ranked_lines)?);
    }
    Ok(files)
}
