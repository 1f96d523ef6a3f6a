//! Other views of the main results table.

use shiftbench_analysis::{ResultRow, RowKind, RowSummary};
use shiftbench_core::SelectionCriterion;

use crate::{
    figure::model::{Axis, Figure, Panel},
    formatted_table::FormattedTable,
    results_table::ResultsTable,
};

/// Returns a figure with one panel per task, and one for the average.
pub(crate) fn plot_accuracy_by_task(table: &ResultsTable) -> Figure {
    let (rows, summaries): (Vec<&ResultRow>, Vec<&RowSummary>) = table
        .rows
        .iter()
        .zip(&table.summaries)
        .filter(|(row, _)| row.kind != RowKind::SweepPoint && !row.variant.upper_bound)
        .unzip();
    let mut titles = table.list_task_names();
    if titles.len() > 1 {
        titles.push("average".into());
    }
    let mut panels = Vec::new();
    for (column, title) in titles.into_iter().enumerate() {
        let mut panel = Panel::new(title);
        for (y, summary) in summaries.iter().enumerate() {
            let cell = summary.tasks.get(column).unwrap_or(&summary.average);
            if let Some(mean) = cell.mean {
                let error_bar = cell.standard_error.map(|error| [mean - error, mean + error]);
                panel.add_interval(0, [mean, y as f64], error_bar);
            }
        }
        panels.push(panel);
    }
    Figure {
        name: table.group.append_name("accuracy", "-"),
        caption: table.format_caption("accuracy by task, each on a scale of its own"),
        legend: Vec::new(),
        max_columns: 4,
        x: Axis::numeric("target accuracy (%)"),
        y: Axis::categorical(rows.iter().map(|row| row.title.clone())),
        panels,
    }
}

/// Returns how many points each selection criterion loses against the oracle.
pub(crate) fn build_oracle_regret_table(
    main_table: &ResultsTable,
    all_tables: &[ResultsTable],
) -> Option<FormattedTable> {
    let (oracle_tables, criterion_tables): (Vec<&ResultsTable>, Vec<&ResultsTable>) = all_tables
        .iter()
        .filter(|table| table.group.name == main_table.group.name)
        .partition(|table| table.criterion == SelectionCriterion::Oracle);
    let oracle_table = oracle_tables.first()?;
    let caption = format!(
        "{}: the average accuracy (%) at the oracle's checkpoint, and how many points each rule falls short of it. Means over {}, without error bars.",
        main_table.format_subject(),
        main_table.format_seed_count()
    );
    let mut regret_table = FormattedTable::new(
        main_table.group.append_name("oracle-gap", "-"),
        caption,
        &["method", "oracle"],
    );
    regret_table.header.extend(criterion_tables.iter().map(|table| table.criterion.to_string()));
    for (row, summary) in oracle_table.rows.iter().zip(&oracle_table.summaries) {
        if !row.is_competing() {
            continue;
        }
        let compute_regret = |table: &ResultsTable| {
            let row_index = table.rows.iter().position(|other| other.title == row.title)?;
            Some(summary.average.mean? - table.summaries[row_index].average.mean?)
        };
        let mut cells = vec![row.title.clone(), main_table.format_value(summary.average.mean)];
        cells.extend(
            criterion_tables.iter().map(|table| main_table.format_value(compute_regret(table))),
        );
        regret_table.push_row(cells);
    }
    (!regret_table.rows.is_empty()).then_some(regret_table)
}
