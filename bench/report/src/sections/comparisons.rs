//! Each method against its baseline, as one family of hypothesis tests.

use std::collections::BTreeMap;

use anyhow::Result;
use shiftbench_analysis::{
    MIN_SEED_COUNT, PairedDifference, ResultRow, RowKind, TestResult, Verdict,
    apply_holm_correction,
};

use crate::{
    figure::model::{Axis, Figure, MarkShape, Panel},
    formatted_table::{FormattedTable, MISSING_VALUE},
    results_table::ResultsTable,
};

const TOO_FEW_SEEDS: &str = "too few seeds to tell";
/// By series index, which also selects the color.
const VERDICT_LABELS: [&str; 4] = ["better", "cannot be told from noise", "", "worse"];

struct Comparison<'a> {
    table: &'a ResultsTable<'a>,
    row_index: usize,
    /// The paired difference, or the reason why there is none.
    difference: Result<PairedDifference, &'static str>,
}

/// Returns the table of verdicts, and a figure if there is any verdict. Returns `None` if no row
/// has a baseline.
pub(crate) fn build_comparisons(
    tables: &[&ResultsTable],
) -> Option<(FormattedTable, Option<Figure>)> {
    let comparisons = list_comparisons(tables);
    let tests: Vec<PairedDifference> =
        comparisons.iter().filter_map(|comparison| comparison.difference.ok()).collect();
    let caption = format_comparison_caption(comparisons.first()?.table, tests.len());
    let header = ["method", "baseline", "difference", "interval", "p", "verdict"];
    let mut verdicts = FormattedTable::new("comparisons", caption.clone(), &header);
    verdicts.text_columns = vec![1, 5];

    let mut test_results = apply_holm_correction(&tests).into_iter();
    let mut titled_results = Vec::new();
    for &Comparison { table, row_index, difference } in &comparisons {
        let row = &table.rows[row_index];
        let baseline = &table.rows[row.baseline_index];
        let title = table.group.append_name(&row.title, ", ");
        let mut cells = vec![title.clone(), baseline.title.clone()];
        if let Err(reason) = difference {
            cells.extend(format_untested_cells(table, row_index, reason));
        } else {
            let result = test_results.next().expect("each test has a result");
            cells.extend(format_result_cells(&result));
            titled_results.push((title, result));
        }
        verdicts.push_row(cells);
        if row.variant.deterministic && baseline.variant.deterministic {
            verdicts.notes.push(format!(
                "{} and its baseline are deterministic, so their test is over the target's samples",
                row.title
            ));
        }
    }
    if comparisons.iter().any(|comparison| matches!(comparison.difference, Err(TOO_FEW_SEEDS))) {
        let note = format!("A verdict takes at least {MIN_SEED_COUNT} seeds that have every task.");
        verdicts.notes.push(note);
    }

    let figure = (!tests.is_empty()).then(|| plot_differences(titled_results, caption));
    Some((verdicts, figure))
}

fn list_comparisons<'a>(tables: &[&'a ResultsTable]) -> Vec<Comparison<'a>> {
    let mut comparisons = Vec::new();
    for table in tables {
        for (row_index, row) in table.rows.iter().enumerate() {
            let is_baseline = row.baseline_index == row_index || equals_baseline(table, row);
            if row.is_competing() && !is_baseline {
                let difference = compute_difference(table, row_index);
                comparisons.push(Comparison { table, row_index, difference });
            }
        }
    }
    comparisons
}

fn format_result_cells(result: &TestResult) -> [String; 4] {
    let p_value =
        if result.p_value < 0.001 { "< 0.001".into() } else { format!("{:.3}", result.p_value) };
    let interval = result.interval.map(format_signed).join(" to ");
    let verdict = VERDICT_LABELS[get_series_index(result.verdict)];
    [format_signed(result.mean), interval, p_value, verdict.into()]
}

fn format_untested_cells(table: &ResultsTable, row_index: usize, reason: &str) -> [String; 4] {
    let gain = match table.summaries[row_index].gain.mean {
        Some(gain) if table.is_paired(row_index) => format_signed(gain),
        _ => MISSING_VALUE.into(),
    };
    [gain, MISSING_VALUE.into(), MISSING_VALUE.into(), reason.into()]
}

fn format_signed(value: f64) -> String {
    format!("{value:+.2}")
}

fn get_series_index(verdict: Verdict) -> usize {
    match verdict {
        Verdict::Better => 0,
        Verdict::Inconclusive => 1,
        Verdict::Worse => 3,
    }
}

fn plot_differences(titled_results: Vec<(String, TestResult)>, caption: String) -> Figure {
    let mut panel = Panel::default();
    panel.add_mark(MarkShape::VerticalRule, 0, [[0.0, 0.0]]);
    let mut titles = Vec::new();
    for (index, (title, result)) in titled_results.into_iter().enumerate() {
        let series_index = get_series_index(result.verdict);
        panel.add_interval(series_index, [result.mean, index as f64], Some(result.interval));
        titles.push(title);
    }
    Figure {
        name: "differences".into(),
        caption,
        legend: VERDICT_LABELS.map(String::from).into(),
        max_columns: 1,
        x: Axis::numeric("difference from the baseline (points)"),
        y: Axis::categorical(titles),
        panels: vec![panel],
    }
}

fn format_comparison_caption(table: &ResultsTable, test_count: usize) -> String {
    let test_description = if table.results.manifest.deterministic {
        "The methods are deterministic, so the paired t test is over the target's samples".into()
    } else {
        format!("The paired t test is over {}", table.format_seed_count())
    };
    format!(
        "{}: each method's difference from its baseline in average accuracy, in points. Selection: {}. \
         {test_description}; the tasks are fixed. The 95% intervals and p are corrected for {test_count} comparisons (Holm).",
        table.describe_suite(),
        table.describe_criterion()
    )
}

/// The default point of a sweep often equals the baseline. Testing it would only cost power.
fn equals_baseline(table: &ResultsTable, row: &ResultRow) -> bool {
    let baseline_identities = table.rows[row.baseline_index].planned.iter().map(|run| run.identity);
    row.kind == RowKind::Method
        && row.planned.iter().map(|run| run.identity).eq(baseline_identities)
}

fn compute_difference(
    table: &ResultsTable,
    row_index: usize,
) -> Result<PairedDifference, &'static str> {
    let row = &table.rows[row_index];
    let baseline = &table.rows[row.baseline_index];
    let summary = &table.summaries[row_index];
    let baseline_summary = &table.summaries[row.baseline_index];
    if summary.average.flags.failed || baseline_summary.average.flags.failed {
        Err("a run failed")
    } else if summary.gain.mean.is_none() {
        Err("runs are missing")
    } else if !table.is_paired(row_index) {
        Err("other splits, not compared")
    } else if table.results.manifest.deterministic
        || row.variant.deterministic && baseline.variant.deterministic
    {
        compute_difference_over_samples(table, row, baseline).ok_or("too few samples to tell")
    } else {
        PairedDifference::from_seeds(summary.compute_seed_differences(baseline_summary))
            .ok_or(TOO_FEW_SEEDS)
    }
}

/// Tasks with the same target have the same samples, so each sample's differences are summed.
fn compute_difference_over_samples(
    table: &ResultsTable,
    row: &ResultRow,
    baseline: &ResultRow,
) -> Option<PairedDifference> {
    let task_weight = 100.0 / table.group.tasks.len() as f64;
    let mut differences_by_target: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for &task in &table.group.tasks {
        for (row, sign) in [(row, 1.0), (baseline, -1.0)] {
            let run = row.runs.iter().find(|run| run.planned.task == task)?;
            let score = &run.select_checkpoint(table.criterion)?.target;
            let differences = differences_by_target
                .entry((run.get_target_digest(), score.sample_count))
                .or_insert_with(|| vec![0.0; score.sample_count]);
            for (difference, is_correct) in differences.iter_mut().zip(score.decode_correct_mask())
            {
                *difference += sign * task_weight * f64::from(is_correct);
            }
        }
    }
    PairedDifference::from_strata(&differences_by_target.into_values().collect::<Vec<_>>())
}
