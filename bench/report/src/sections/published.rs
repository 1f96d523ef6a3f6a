//! Results from the literature, in a table that is separate from the measured ones.

use std::collections::HashMap;

use shiftbench_config::number::NonNegative;

use crate::{formatted_table::FormattedTable, page::Block, results_table::ResultsTable};

pub(crate) fn build_published_section(table: &ResultsTable) -> Vec<Block> {
    let manifest = &table.results.manifest;
    let published = &manifest.published;
    if published.is_empty() {
        return Vec::new();
    }
    let caption = "Quoted, not measured here: target accuracy (%) as its sources give it.";
    let mut quoted_table = FormattedTable::new("published", caption.into(), &["quoted method"]);
    quoted_table.header.extend(table.list_task_names());
    quoted_table.header.extend(["average", "selection", "source"].map(String::from));
    quoted_table.text_columns = vec![quoted_table.header.len() - 2];

    let format_accuracy =
        |value: Option<&NonNegative>| value.map_or(String::new(), |value| format!("{:?}", value.0));
    let mut reference_numbers: HashMap<&String, usize> = HashMap::new();
    for row in &published.rows {
        let next_number = reference_numbers.len() + 1;
        let reference_number = *reference_numbers.entry(&row.source).or_insert(next_number);
        if reference_number == next_number {
            quoted_table.notes.push(format!("[{reference_number}] {}", row.source));
        }
        let mut cells = vec![row.method.clone()];
        cells.extend(
            table
                .group
                .tasks
                .iter()
                .map(|&task| format_accuracy(row.accuracy.get(&manifest.tasks[task]))),
        );
        cells.push(format_accuracy(row.average.as_ref()));
        cells.push(if row.selection.is_empty() {
            "not stated".into()
        } else {
            row.selection.clone()
        });
        cells.push(format!("[{reference_number}]"));
        quoted_table.push_row(cells);
    }

    let mut differences = vec![published.note.clone()];
    differences.extend(published.differences.iter().cloned());
    differences.extend(
        manifest.overrides.iter().map(|text| format!("This run of the suite overrides {text}.")),
    );
    differences.retain(|text| !text.is_empty());
    let mut blocks = vec![Block::Table(quoted_table)];
    if !differences.is_empty() {
        blocks.extend([Block::Text("How our recipe differs:".into()), Block::List(differences)]);
    }
    blocks
}
