//! Training curves, and the weights that methods give to samples and classes.

use shiftbench_analysis::{RecordedRun, ResultRow};
use shiftbench_core::{compute_mean, find_min_max};
use shiftbench_store::EvaluationResult;

use crate::{
    figure::model::{Axis, Figure, MarkShape, Panel, Point, Ticks},
    sections::detail_focus::DetailFocus,
};

/// More curves than this are not distinguishable.
const MAX_CURVE_COUNT: usize = 14;

pub(crate) fn plot_training(focus: &DetailFocus) -> Vec<Figure> {
    let figures = [
        plot_accuracy_curves(focus),
        plot_losses(focus),
        plot_instance_weights(focus),
        plot_class_weights(focus),
    ];
    figures.into_iter().flatten().collect()
}

/// Returns the step and the mean over `runs` of a value, at each checkpoint that all runs have.
fn average_curves(
    runs: &[&RecordedRun],
    get_value: impl Fn(&EvaluationResult) -> Option<f64>,
) -> Vec<Point> {
    let logs: Vec<&Vec<EvaluationResult>> =
        runs.iter().filter_map(|run| Some(&run.record.output()?.checkpoints)).collect();
    let mut points = Vec::new();
    for (index, checkpoint) in logs.first().into_iter().flat_map(|log| log.iter().enumerate()) {
        let values: Option<Vec<f64>> = logs.iter().map(|log| get_value(log.get(index)?)).collect();
        if let Some(values) = values {
            points.push([checkpoint.step as f64, compute_mean(values)]);
        }
    }
    points
}

fn add_curve(panel: &mut Panel, series: usize, points: Vec<Point>) {
    panel.add_mark(MarkShape::Line, series, points.clone());
    panel.add_mark(MarkShape::SmallDots, series, points);
}

/// Plots deep methods by step or, in a suite without any, shallow methods by round.
fn plot_accuracy_curves(focus: &DetailFocus) -> Option<Figure> {
    let mut panel = Panel::default();
    let mut legend = Vec::new();
    for (row, runs) in focus.list_methods().filter(|(row, _)| !row.variant.deterministic) {
        let points = average_curves(&runs, |checkpoint| checkpoint.target.accuracy);
        if points.len() > 1 && legend.len() < MAX_CURVE_COUNT {
            add_curve(&mut panel, legend.len(), points);
            legend.push(row.title.clone());
        }
    }
    if legend.is_empty() {
        return None;
    }
    let unit = if focus.table.results.manifest.deterministic { "round" } else { "step" };
    Some(Figure {
        name: "training".into(),
        caption: focus.format_caption(&format!(
            "target accuracy (%) by {unit}. Means over {}, without error bars.",
            focus.table.format_seed_count()
        )),
        legend,
        max_columns: 1,
        x: Axis::numeric(unit),
        y: Axis::numeric("target accuracy (%)"),
        panels: vec![panel],
    })
}

/// Plots one panel per loss term of the featured method.
fn plot_losses(focus: &DetailFocus) -> Option<Figure> {
    let row = focus.rows.last()?;
    let runs = focus.list_runs(row);
    let log = &runs.first()?.record.output()?.checkpoints;
    if log.len() < 2 || log[0].losses.is_empty() {
        return None;
    }
    let mut panels = Vec::new();
    for term in log[0].losses.keys() {
        let mut panel = Panel::new(term.split_once('.').map_or(term.as_str(), |(_, part)| part));
        add_curve(
            &mut panel,
            0,
            average_curves(&runs, |checkpoint| checkpoint.losses.get(term).copied()),
        );
        panels.push(panel);
    }
    Some(Figure {
        name: "losses".into(),
        caption: focus.format_caption(&format!(
            "each loss term of {}, as its mean since the checkpoint before. Means over {}, without error bars.",
            row.title,
            focus.table.format_seed_count()
        )),
        max_columns: 2,
        x: Axis::numeric("step"),
        panels,
        ..Figure::default()
    })
}

/// Returns the featured method, or else the first method, whose first run satisfies `has_data`.
fn find_row_with_data<'a>(
    focus: &DetailFocus<'a>,
    has_data: impl Fn(&RecordedRun) -> bool,
) -> Option<(&'a ResultRow<'a>, &'a RecordedRun)> {
    let featured = focus.rows.last().map(|row| (*row, focus.list_runs(row)));
    let candidates = featured.into_iter().chain(focus.list_methods());
    candidates.filter_map(|(row, runs)| Some((row, *runs.first()?))).find(|(_, run)| has_data(run))
}

fn plot_instance_weights(focus: &DetailFocus) -> Option<Figure> {
    let (row, run) = find_row_with_data(focus, |run| {
        run.record.output().is_some_and(|output| !output.instance_weights.is_empty())
    })?;
    let weights = &run.record.output()?.instance_weights;
    let log_weights: Vec<f64> =
        weights.iter().map(|&weight| f64::from(weight).max(1e-12).log10()).collect();
    let mut panel = Panel::default();
    panel.add_histogram(0, &log_weights, find_min_max(log_weights.iter().copied())?);
    Some(Figure {
        name: "instance-weights".into(),
        caption: focus.format_caption(&format!(
            "the weights that {} gives its {} source samples at the last round of its one run.",
            row.title,
            weights.len()
        )),
        legend: Vec::new(),
        max_columns: 1,
        x: Axis::numeric("log10 of the length of the sample's row of A"),
        y: Axis::numeric("samples (%)"),
        panels: vec![panel],
    })
}

/// Returns the learned class weights of each source.
fn list_class_weights(run: &RecordedRun) -> Vec<&Vec<f32>> {
    let learned = run.record.output().into_iter().flat_map(|output| &output.learned);
    learned
        .filter(|(name, _)| name.starts_with("class_weights"))
        .map(|(_, weights)| weights)
        .collect()
}

/// Plots one panel per task, with the mean over seeds and sources.
fn plot_class_weights(focus: &DetailFocus) -> Option<Figure> {
    let (row, first_run) = find_row_with_data(focus, |run| !list_class_weights(run).is_empty())?;
    let classes = first_run.get_classes();
    let target_classes: Option<Vec<String>> = first_run.get_config_value("/data/target_classes");

    let mut panels = Vec::new();
    // Series 0 has the classes of the target, and series 1 the others.
    let mut weights_by_series = [Vec::new(), Vec::new()];
    for (&task, task_name) in focus.table.group.tasks.iter().zip(focus.table.list_task_names()) {
        let task_runs =
            row.runs.iter().filter(|run| run.planned.task == task && run.get_classes() == classes);
        let weight_vectors: Vec<&Vec<f32>> =
            task_runs.flat_map(|run| list_class_weights(run)).collect();
        let mut panel = Panel::new(task_name);
        if !weight_vectors.is_empty() {
            for (index, class) in classes.iter().enumerate() {
                let weight = compute_mean(
                    weight_vectors
                        .iter()
                        .filter_map(|weights| weights.get(index).copied().map(f64::from)),
                );
                let series =
                    usize::from(target_classes.as_ref().is_some_and(|kept| !kept.contains(class)));
                panel.add_interval(series, [weight, index as f64], Some([0.0, weight]));
                weights_by_series[series].push(weight);
            }
        }
        panels.push(panel);
    }

    let mut caption = format!(
        "{}: the class weights of {} at the last step. Means over the sources and {}, without error bars.",
        focus.table.format_subject(),
        row.title,
        focus.table.format_seed_count()
    );
    let mut legend = Vec::new();
    if !weights_by_series[1].is_empty() {
        let [target_mean, other_mean] = weights_by_series.map(compute_mean);
        caption += &format!(
            " The mean is {target_mean:.2} on the target's classes and {other_mean:.2} on the others."
        );
        legend = vec!["in the target".into(), "not in the target".into()];
    }
    Some(Figure {
        name: "class-weights".into(),
        caption,
        legend,
        max_columns: 3,
        x: Axis::new("class weight", Ticks::Shared),
        y: Axis::categorical(classes),
        panels,
    })
}
