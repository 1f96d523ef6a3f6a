//! Sweeps of one number as curves, and the evaluation of the claims about them.

use shiftbench_analysis::{
    MIN_SEED_COUNT, PairedDifference, ResultRow, RowKind, RowSummary, TestResult, Verdict,
    apply_holm_correction,
};
use shiftbench_config::SweepClaim;
use shiftbench_core::compute_mean;

use crate::{
    figure::model::{Axis, Figure, MarkShape, Panel, Ticks},
    formatted_table::FormattedTable,
    page::Block,
    results_table::ResultsTable,
};

/// A curve is flat where every confidence interval lies within this many points of 0.
const FLATNESS_MARGIN: f64 = 1.0;

struct CurvePoint<'a> {
    key: &'a str,
    value: f64,
    accuracy: f64,
    row: &'a ResultRow<'a>,
    summary: &'a RowSummary,
}

pub(crate) fn build_ablation_section(table: &ResultsTable) -> Vec<Block> {
    let mut points = Vec::new();
    for (row, summary) in table.rows.iter().zip(&table.summaries) {
        if !matches!(row.kind, RowKind::Selected(_))
            && let Some((key, value)) = row.variant.variant.split_once('=')
            && let (Ok(value), Some(accuracy)) = (value.parse(), summary.average.mean)
        {
            points.push(CurvePoint { key, value, accuracy, row, summary });
        }
    }
    let mut blocks = Vec::new();
    let curves =
        points.chunk_by_mut(|a, b| a.row.variant.label == b.row.variant.label && a.key == b.key);
    for (curve, number) in curves.filter(|curve| curve.len() > 1).zip(1..) {
        curve.sort_by(|a, b| a.value.total_cmp(&b.value));
        let variant = curve[0].row.variant;
        let name = table.group.append_name(&format!("ablation-{number}"), "-");
        let caption = table.format_caption(&format!(
            "the average accuracy (%) of {} by {}",
            variant.label, curve[0].key
        ));
        blocks.push(Block::Figure(plot_curve(table, curve, name.clone(), &caption)));
        blocks.extend(variant.claim.map(|claim| Block::Text(evaluate_claim(claim, curve))));
        blocks.extend(build_timing_table(table, curve, name, &caption).map(Block::Table));
    }
    blocks
}

fn plot_curve(table: &ResultsTable, curve: &[CurvePoint], name: String, caption: &str) -> Figure {
    let offset_curve = |standard_errors: f64| {
        curve.iter().enumerate().map(move |(index, point)| {
            [
                index as f64,
                point.accuracy
                    + standard_errors * point.summary.average.standard_error.unwrap_or(0.0),
            ]
        })
    };
    let row = curve[0].row;
    let mut panel = Panel::default();
    let mut legend = vec![row.variant.label.clone()];
    panel.add_mark(MarkShape::ShadedArea, 0, offset_curve(-1.0).chain(offset_curve(1.0).rev()));
    if let Some(baseline_accuracy) = table.summaries[row.baseline_index].average.mean {
        panel.add_mark(MarkShape::HorizontalRule, 1, [[0.0, baseline_accuracy]]);
        legend.push(table.rows[row.baseline_index].title.clone());
    }
    panel.add_mark(MarkShape::Line, 0, offset_curve(0.0));
    panel.add_mark(MarkShape::Dots, 0, offset_curve(0.0));
    Figure {
        name,
        caption: format!(
            "{caption} The values are evenly spaced, and the level line is the baseline."
        ),
        legend,
        max_columns: 1,
        x: Axis::new(
            curve[0].key,
            Ticks::Names(curve.iter().map(|point| point.value.to_string()).collect()),
        ),
        y: Axis::numeric("average accuracy (%)"),
        panels: vec![panel],
    }
}

/// Returns the curve with the time per step, or `None` if its runs have no steps.
fn build_timing_table(
    table: &ResultsTable,
    curve: &[CurvePoint],
    name: String,
    caption: &str,
) -> Option<FormattedTable> {
    let caption = format!("{caption} A step's time is the median over its runs.");
    let mut timing_table =
        FormattedTable::new(name, caption, &[curve[0].key, "average", "ms a step"]);
    for point in curve {
        let mut step_milliseconds = Vec::new();
        for run in &point.row.runs {
            let step_count: f64 = run.get_config_value("/train/steps")?;
            step_milliseconds
                .push(1000.0 * run.record.output()?.timings.train_seconds / step_count);
        }
        step_milliseconds.sort_by(f64::total_cmp);
        let run_count = step_milliseconds.len();
        let median = compute_mean([
            step_milliseconds[(run_count - 1) / 2],
            step_milliseconds[run_count / 2],
        ]);
        timing_table.push_row([
            point.value.to_string(),
            table.format_cell(&point.summary.average, false),
            format!("{median:.2}"),
        ]);
    }
    Some(timing_table)
}

/// Compares every other point with the claimed one, paired by seed.
fn evaluate_claim(claim: SweepClaim, curve: &[CurvePoint]) -> String {
    let key = curve[0].key;
    let (claimed_value, statement) = match claim {
        SweepClaim::FlatBeyond(value) => {
            (value, format!("The claim that accuracy is flat beyond {key} = {value}"))
        }
        SweepClaim::PeakNear(value) => {
            (value, format!("The claim that accuracy peaks near {key} = {value}"))
        }
    };
    let Some(claimed_point) = curve.iter().find(|point| point.value == claimed_value) else {
        return format!("{statement} cannot be judged: there is no result at that value.");
    };
    let other_points: Vec<&CurvePoint> =
        curve.iter().filter(|point| point.value != claimed_value).collect();
    let tests: Option<Vec<PairedDifference>> = other_points
        .iter()
        .map(|point| {
            PairedDifference::from_seeds(
                point.summary.compute_seed_differences(claimed_point.summary),
            )
        })
        .collect();
    let Some(tests) = tests else {
        return format!("{statement} cannot be judged with fewer than {MIN_SEED_COUNT} seeds.");
    };
    let results = apply_holm_correction(&tests);
    let (below, above) =
        results.split_at(other_points.partition_point(|point| point.value < claimed_value));
    let conclusion = match claim {
        SweepClaim::FlatBeyond(_) => conclude_flatness(below, above),
        SweepClaim::PeakNear(_) => conclude_peak(below, above).into(),
    };

    let mut best_value = claimed_value;
    let mut best_difference = 0.0;
    let mut differences = Vec::new();
    for (point, TestResult { mean, interval: [low, high], .. }) in other_points.iter().zip(results)
    {
        differences.push(format!("{mean:+.2} ({low:+.2} to {high:+.2}) at {}", point.value));
        if mean > best_difference {
            best_value = point.value;
            best_difference = mean;
        }
    }
    format!(
        "{statement} {conclusion}. The highest mean is at {best_value}. Differences from {claimed_value} in points, with 95% intervals over seeds (Holm): {}.",
        differences.join("; ")
    )
}

fn has_verdict(results: &[TestResult], verdict: Verdict) -> bool {
    results.iter().any(|result| result.verdict == verdict)
}

fn conclude_flatness(below: &[TestResult], above: &[TestResult]) -> String {
    if above.is_empty() {
        "cannot be judged: the sweep ends there".into()
    } else if above
        .iter()
        .flat_map(|result| result.interval)
        .all(|bound| bound.abs() < FLATNESS_MARGIN)
    {
        let trend = if has_verdict(below, Verdict::Worse) {
            "rises up to there"
        } else {
            "shows no rise up to there either"
        };
        format!("held, to within {FLATNESS_MARGIN} point. The curve {trend}")
    } else if has_verdict(above, Verdict::Better) || has_verdict(above, Verdict::Worse) {
        "did not hold".into()
    } else {
        "is neither borne out nor refuted: the intervals are too wide".into()
    }
}

fn conclude_peak(below: &[TestResult], above: &[TestResult]) -> &'static str {
    if has_verdict(below, Verdict::Better) || has_verdict(above, Verdict::Better) {
        "did not hold: another value is better"
    } else if has_verdict(below, Verdict::Worse) && has_verdict(above, Verdict::Worse) {
        "held: values on both sides are worse, and none is better"
    } else {
        "was not borne out: the curve does not fall on both sides by more than noise"
    }
}
