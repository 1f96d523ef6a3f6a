//! The platforms, hashes and commands behind a report's values.

use std::collections::{BTreeMap, BTreeSet};

use shiftbench_analysis::{RecordedRun, RowKind, SuiteResults};
use shiftbench_core::{Digest, SelectionCriterion};
use shiftbench_store::{ManifestRow, Platform};

use crate::{
    bench_command::format_bench_command,
    figure::model::{Axis, Figure, MarkShape, Panel, Ticks},
    page::{Block, CellDetail},
    results_table::ResultsTable,
};

/// The history figure shows the latest commits and the first methods.
const MAX_HISTORY_COMMITS: usize = 30;
const MAX_HISTORY_METHODS: usize = 14;

pub(crate) fn build_provenance_section(results: &SuiteResults) -> Vec<Block> {
    let mut platforms = BTreeSet::new();
    for run in &results.runs {
        let Platform { device, instruction_set, library, threads } = &run.record.key.platform;
        platforms.insert(if results.manifest.imported {
            format!("{library}, on a machine that its logs do not name")
        } else {
            format!("{device} ({instruction_set}), {library}, threads a run: {threads}")
        });
    }
    let mut blocks = vec![
        Block::Text("runs.csv lists every run with its hashes. This command does the runs that are not done:".into()),
        Block::Command(format_bench_command(&results.manifest, None)),
    ];
    for (title, items) in [
        ("Computed on:", platforms.into_iter().collect()),
        ("Failed runs:", results.list_failures()),
        ("Runs that collapsed to predicting one class:", results.list_collapsed_runs()),
    ] {
        if !items.is_empty() {
            blocks.extend([Block::Text(title.into()), Block::List(items)]);
        }
    }
    blocks.extend(plot_baseline_history(results).map(Block::Figure));
    blocks
}

fn plot_baseline_history(results: &SuiteResults) -> Option<Figure> {
    let manifest = &results.manifest;
    let history = &results.baseline_history;
    let history = &history[history.len().saturating_sub(MAX_HISTORY_COMMITS)..];
    let latest_accuracies = &history.last()?.accuracies;
    let methods = manifest.rows.iter().filter(|row| row.is_default).map(ManifestRow::format_title);
    let legend: Vec<String> = methods
        .filter(|method| latest_accuracies.contains_key(method))
        .take(MAX_HISTORY_METHODS)
        .collect();

    let mut panel = Panel::default();
    for (series, method) in legend.iter().enumerate() {
        let points = history
            .iter()
            .enumerate()
            .filter_map(|(x, update)| Some([x as f64, *update.accuracies.get(method)?]));
        panel.add_mark(MarkShape::Line, series, points.clone());
        panel.add_mark(MarkShape::Dots, series, points);
    }
    Some(Figure {
        name: "history".into(),
        caption: format!(
            "{}, profile {}: the accuracy gate's baseline at each commit that blessed it. Selection: last. Means over tasks and seeds, without error bars.",
            manifest.suite, manifest.profile
        ),
        legend,
        max_columns: 1,
        x: Axis::new(
            "commit",
            Ticks::Names(history.iter().map(|update| update.commit.clone()).collect()),
        ),
        y: Axis::numeric("average accuracy (%)"),
        panels: vec![panel],
    })
}

/// Returns the details that the cells of `table` link to.
pub(crate) fn build_cell_details(table: &ResultsTable) -> Vec<CellDetail> {
    let manifest = &table.results.manifest;
    let mut details = Vec::new();
    for row in &table.rows {
        let mut descriptions_by_task: BTreeMap<usize, BTreeMap<u64, String>> = BTreeMap::new();
        for run in &row.planned {
            descriptions_by_task
                .entry(run.task)
                .or_default()
                .insert(run.seed, "not run yet".into());
        }
        for run in &row.runs {
            let descriptions = descriptions_by_task.entry(run.planned.task).or_default();
            descriptions.insert(run.planned.seed, describe_run(run, table.criterion));
        }
        let mut conditions = format!("method={}", row.variant.label);
        if !matches!(row.kind, RowKind::Selected(_)) && row.title != row.variant.label {
            conditions += &format!(",variant={}", row.variant.variant);
        }
        for (task, descriptions) in descriptions_by_task {
            let task_name = &manifest.tasks[task];
            details.push(CellDetail {
                anchor: table.format_anchor(row, task).unwrap_or_default(),
                title: format!("{} on {task_name}", row.title),
                runs: descriptions
                    .iter()
                    .map(|(seed, description)| format!("seed {seed}: {description}"))
                    .collect(),
                command: format_bench_command(
                    manifest,
                    Some(&format!("{conditions},task={task_name}")),
                ),
            });
        }
    }
    details
}

fn describe_run(run: &RecordedRun, criterion: SelectionCriterion) -> String {
    let mut text = match (run.select_checkpoint(criterion), run.record.failure()) {
        (Some(checkpoint), _) => match checkpoint.target.accuracy {
            Some(accuracy) => format!("{accuracy:.2}% at step {}", checkpoint.step),
            None => format!("at step {}", checkpoint.step),
        },
        (None, Some(failure)) => failure.cause.clone(),
        (None, None) => "no such checkpoint".into(),
    };
    text += &format!(". Run {}", run.record.key.run_id());
    for digest in run.get_config_value::<Vec<Digest>>("/data/sources").unwrap_or_default() {
        text += &format!(", source {}", digest.to_short_hex());
    }
    for (name, digest) in [
        ("target", run.get_target_digest()),
        ("pretrained weights", run.get_config_value("/model/weights")),
        ("code", Some(run.record.key.code)),
        ("result", run.record.output().map(|output| output.digest)),
    ] {
        if let Some(digest) = digest {
            text += &format!(", {name} {}", digest.to_short_hex());
        }
    }
    text
}
