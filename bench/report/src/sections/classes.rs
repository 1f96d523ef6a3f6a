//! Accuracy by class.

use std::collections::BTreeMap;

use shiftbench_analysis::ResultRow;
use shiftbench_core::compute_mean;

use crate::{
    figure::model::{Axis, Figure, MarkShape, Panel, Ticks},
    formatted_table::FormattedTable,
    page::Block,
    results_table::ResultsTable,
    sections::detail_focus::DetailFocus,
};

/// A confusion matrix with more classes would not fit on a page.
const MAX_PLOTTED_CLASSES: usize = 40;

/// The fraction of each true class's samples that each class was predicted for.
type ConfusionMatrix = BTreeMap<usize, BTreeMap<usize, f64>>;

pub(crate) fn build_balanced_accuracy_table(table: &ResultsTable) -> Option<FormattedTable> {
    let heading = table.format_heading(
        "balanced accuracy (%), the mean over the target's classes of each one's accuracy",
    );
    let caption =
        format!("{heading} Means over {}, without error bars.", table.format_seed_count());
    let mut balanced_table =
        FormattedTable::new(table.group.append_name("balanced", "-"), caption, &["method"]);
    balanced_table.header.extend(table.list_task_names());
    balanced_table.header.push("average".into());

    let mut has_values = false;
    for row in table.rows.iter().filter(|row| row.is_competing()) {
        let average_over_seeds = |&task: &usize| {
            let mut accuracies = Vec::new();
            for run in row.runs.iter().filter(|run| run.planned.task == task) {
                accuracies.push(
                    run.select_checkpoint(table.criterion)?.target.compute_balanced_accuracy()?,
                );
            }
            (!accuracies.is_empty()).then(|| compute_mean(accuracies))
        };
        let mut values: Vec<Option<f64>> =
            table.group.tasks.iter().map(average_over_seeds).collect();
        has_values |= values.iter().any(Option::is_some);
        values.push(values.iter().copied().collect::<Option<Vec<f64>>>().map(compute_mean));
        let mut cells = vec![row.title.clone()];
        cells.extend(values.into_iter().map(|value| table.format_value(value)));
        balanced_table.push_row(cells);
    }
    has_values.then_some(balanced_table)
}

/// Pools the confusion matrices of the runs of `row`.
fn compute_confusion_matrix(focus: &DetailFocus, row: &ResultRow) -> ConfusionMatrix {
    let mut matrix = ConfusionMatrix::new();
    for checkpoint in
        focus.list_runs(row).iter().filter_map(|run| run.select_checkpoint(focus.table.criterion))
    {
        for &[label, predicted, count] in &checkpoint.target.confusion {
            *matrix.entry(label).or_default().entry(predicted).or_default() += count as f64;
        }
    }
    for counts in matrix.values_mut() {
        let total: f64 = counts.values().sum();
        for count in counts.values_mut() {
            *count /= total;
        }
    }
    matrix
}

fn format_class_caption(focus: &DetailFocus, content: &str) -> String {
    let heading = focus
        .table
        .format_heading(&format!("{content} on {}, the baseline's worst task", focus.task_name()));
    format!("{heading} Pooled over {}, without error bars.", focus.table.format_seed_count())
}

/// Returns the table of accuracy by class, and the confusion matrices.
pub(crate) fn build_per_class_blocks(focus: &DetailFocus) -> Vec<Block> {
    let matrices: Vec<ConfusionMatrix> =
        focus.rows.iter().map(|row| compute_confusion_matrix(focus, row)).collect();
    let classes =
        focus.list_runs(focus.rows[0]).first().map(|run| run.get_classes()).unwrap_or_default();
    let is_valid = |matrix: &ConfusionMatrix| {
        matrix.keys().next_back().is_some_and(|&last| last < classes.len())
    };
    if !matrices.iter().all(is_valid) {
        return Vec::new();
    }
    let mut target_classes: Vec<usize> = matrices[0].keys().copied().collect();
    target_classes.sort_by_key(|&class| classes[class].parse::<i64>().ok());

    let mut table = FormattedTable::new(
        "per-class",
        format_class_caption(focus, "accuracy (%) by class"),
        &["class"],
    );
    table.header.extend(focus.rows.iter().map(|row| row.title.clone()));
    for class in &target_classes {
        let mut cells = vec![classes[*class].clone()];
        for matrix in &matrices {
            let recall =
                matrix.get(class).and_then(|fractions| fractions.get(class)).unwrap_or(&0.0);
            cells.push(format!("{:.1}", 100.0 * recall));
        }
        table.push_row(cells);
    }
    let mut blocks = vec![Block::Table(table)];
    if classes.len() <= MAX_PLOTTED_CLASSES {
        blocks.push(Block::Figure(plot_confusion(focus, &matrices, &classes, &target_classes)));
    }
    blocks
}

fn plot_confusion(
    focus: &DetailFocus,
    matrices: &[ConfusionMatrix],
    classes: &[String],
    target_classes: &[usize],
) -> Figure {
    // The target's classes come first, so that correct predictions lie on the diagonal.
    let mut column_classes: Vec<usize> = (0..classes.len()).collect();
    column_classes.sort_by_key(|&class| {
        (!target_classes.contains(&class), classes[class].parse::<i64>().ok())
    });

    let mut panels = Vec::new();
    for (row, matrix) in focus.rows.iter().zip(matrices) {
        let mut panel = Panel::new(&row.title);
        for (y, fractions) in
            target_classes.iter().filter_map(|class| matrix.get(class)).enumerate()
        {
            for (x, class) in column_classes.iter().enumerate() {
                if let Some(fraction) = fractions.get(class) {
                    panel.add_mark(MarkShape::Tiles(fraction.sqrt()), 0, [[x as f64, y as f64]]);
                }
            }
        }
        panels.push(panel);
    }

    // Names do not fit under the columns, so classes are numbered unless their names are numbers.
    let are_names_numeric = classes.iter().all(|name| name.parse::<i64>().is_ok());
    let format_column_label = |(&class, number): (&usize, usize)| {
        if are_names_numeric { classes[class].clone() } else { number.to_string() }
    };
    let format_row_label = |(&class, number): (&usize, usize)| {
        if are_names_numeric {
            classes[class].clone()
        } else {
            format!("{}: {number}", classes[class])
        }
    };
    Figure {
        name: "confusion".into(),
        caption: format_class_caption(
            focus,
            "confusion, with a row for each true class and a shade that is the root of the share,",
        ),
        legend: Vec::new(),
        max_columns: if classes.len() > 12 { 1 } else { 2 },
        x: Axis::new(
            "predicted class, by its number",
            Ticks::Names(column_classes.iter().zip(1..).map(format_column_label).collect()),
        ),
        y: Axis::categorical(target_classes.iter().zip(1..).map(format_row_label)),
        panels,
    }
}
