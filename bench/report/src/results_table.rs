//! The table of methods by tasks under one selection criterion, with its captions.

use std::collections::BTreeSet;

use shiftbench_analysis::{
    CellStatistics, ResultRow, RowKind, RowSummary, SuiteResults, build_result_rows, summarize_rows,
};
use shiftbench_core::{Digest, SelectionCriterion};

use crate::{
    formatted_table::{FormattedTable, MISSING_VALUE, TableCell},
    table_notes::list_table_notes,
    task_group::TaskGroup,
};

pub struct ResultsTable<'a> {
    pub results: &'a SuiteResults,
    pub criterion: SelectionCriterion,
    pub group: TaskGroup,
    pub rows: Vec<ResultRow<'a>>,
    /// One summary per row.
    pub summaries: Vec<RowSummary>,
    pub formatted: FormattedTable,
    /// The largest number of seeds in any cell.
    max_seed_count: usize,
}

impl<'a> ResultsTable<'a> {
    pub fn new(results: &'a SuiteResults, criterion: SelectionCriterion, group: TaskGroup) -> Self {
        let mut rows = build_result_rows(results, criterion);
        for row in &mut rows {
            row.planned.retain(|run| group.tasks.contains(&run.task));
            row.runs.retain(|run| group.tasks.contains(&run.planned.task));
        }
        let summaries = summarize_rows(&rows, &group.tasks, criterion);
        let max_seed_count = summaries
            .iter()
            .flat_map(|summary| &summary.tasks)
            .map(|cell| cell.seed_count)
            .max()
            .unwrap_or(0);
        let mut table = Self {
            results,
            criterion,
            group,
            rows,
            summaries,
            formatted: FormattedTable::default(),
            max_seed_count,
        };
        table.formatted = table.format_table();
        table
    }

    pub fn list_task_names(&self) -> Vec<String> {
        let suffix = format!(":{}", self.group.name);
        let names = self.group.tasks.iter().map(|&task| &self.results.manifest.tasks[task]);
        names.map(|name| name.strip_suffix(&suffix).unwrap_or(name).to_owned()).collect()
    }

    /// Deterministic methods are published with two decimals, and can be compared to that precision.
    fn decimal_count(&self) -> usize {
        if self.results.manifest.deterministic { 2 } else { 1 }
    }

    pub fn format_value(&self, value: Option<f64>) -> String {
        value.map_or(MISSING_VALUE.into(), |value| format!("{value:.*}", self.decimal_count()))
    }

    pub fn format_cell(&self, cell: &CellStatistics, is_signed: bool) -> String {
        let decimals = self.decimal_count();
        let mut text = match cell.mean {
            Some(mean) if is_signed => format!("{mean:+.decimals$}"),
            Some(mean) => format!("{mean:.decimals$}"),
            None if cell.flags.failed => "failed".into(),
            None => return MISSING_VALUE.into(),
        };
        if let Some(standard_error) = cell.standard_error {
            text += &format!(" ± {standard_error:.decimals$}");
        }
        if !cell.flags.failed && cell.seed_count < self.max_seed_count {
            text += &format!(" (n={})", cell.seed_count);
        }
        for (is_set, mark) in [
            (cell.flags.other_code, '†'),
            (cell.flags.other_platform, '‡'),
            (cell.flags.collapsed, '§'),
        ] {
            if is_set {
                text.push(mark);
            }
        }
        text
    }

    /// Returns the heading, followed by the number of seeds and the kind of error bar.
    pub fn format_caption(&self, content: &str) -> String {
        let variability = if self.results.manifest.deterministic {
            "The methods are deterministic: 1 run a cell, and no error bar".into()
        } else if self.max_seed_count < 2 {
            format!("{}, so no error bar", self.format_seed_count())
        } else {
            format!("Mean ± standard error over {}", self.format_seed_count())
        };
        format!("{} {variability}.", self.format_heading(content))
    }

    /// Returns the subject, `content` and the selection criterion.
    pub fn format_heading(&self, content: &str) -> String {
        format!("{}: {content}. Selection: {}.", self.format_subject(), self.describe_criterion())
    }

    pub fn describe_criterion(&self) -> String {
        match self.criterion {
            SelectionCriterion::Oracle if self.results.manifest.imported => {
                "DomainBed's oracle (the last checkpoint, with settings picked on 20% of the target)".into()
            }
            SelectionCriterion::Oracle => "oracle (it reads the target's labels, so this is an upper bound)".into(),
            criterion => criterion.to_string(),
        }
    }

    /// Returns the suite, the profile and the overrides.
    pub fn describe_suite(&self) -> String {
        let manifest = &self.results.manifest;
        let overrides: String = manifest.overrides.iter().map(|text| format!(", {text}")).collect();
        format!("{}, profile {}{overrides}", manifest.suite, manifest.profile)
    }

    pub fn format_subject(&self) -> String {
        self.group.append_name(&self.describe_suite(), ", ")
    }

    pub fn format_seed_count(&self) -> String {
        match (self.max_seed_count, self.results.manifest.seeds.len()) {
            (1, 1) => "1 seed".into(),
            (count, planned_count) if count == planned_count => format!("{count} seeds"),
            (count, planned_count) => format!("{count} of {planned_count} seeds"),
        }
    }

    /// Returns whether a row and its baseline were trained and scored on the same samples.
    pub fn is_paired(&self, row_index: usize) -> bool {
        let row = &self.rows[row_index];
        let baseline = &self.rows[row.baseline_index];
        let collect_holdouts = |row: &ResultRow| -> BTreeSet<u64> {
            row.runs
                .iter()
                .map(|run| run.get_config_value::<f64>("/train/holdout").unwrap_or(0.0).to_bits())
                .collect()
        };
        let has_same_holdout = row.runs.is_empty()
            || baseline.runs.is_empty()
            || collect_holdouts(row) == collect_holdouts(baseline);
        has_same_holdout && row.variant.upper_bound == baseline.variant.upper_bound
    }

    /// Returns the anchor of a cell's details. A selected row has one only in the main table,
    /// because the oracle can select other runs in the other tables.
    pub fn format_anchor(&self, row: &ResultRow, task: usize) -> Option<String> {
        let has_details = self.criterion == self.results.manifest.selection
            || !matches!(row.kind, RowKind::Selected(_));
        has_details
            .then(|| format!("cell-{}", Digest::hash_json(&(&row.title, task)).to_short_hex()))
    }

    fn format_table(&self) -> FormattedTable {
        let name = self.group.append_name(&self.criterion.to_string(), "-");
        let mut table =
            FormattedTable::new(name, self.format_caption("target accuracy (%)"), &["method"]);
        table.header.extend(self.list_task_names());
        table.header.push("average".into());
        if self.group.tasks.len() > 1 {
            table.header.push("worst".into());
        }

        let statistics: Vec<Vec<Option<CellStatistics>>> =
            (0..self.rows.len()).map(|index| self.list_row_cells(index)).collect();
        for (row, row_statistics) in self.rows.iter().zip(&statistics) {
            let mut cells = vec![TableCell::from(row.title.as_str())];
            for (column, cell) in row_statistics.iter().enumerate() {
                cells.push(match cell {
                    Some(cell) => TableCell {
                        text: self.format_cell(cell, false),
                        bold: false,
                        link: self
                            .group
                            .tasks
                            .get(column)
                            .and_then(|&task| self.format_anchor(row, task)),
                    },
                    None => TableCell::default(),
                });
            }
            table.rows.push(cells);
        }
        self.highlight_best_cells(&mut table, &statistics);
        if self.rows.len() > 1 {
            self.add_gain_columns(&mut table);
        }
        table.notes = list_table_notes(self.results, &self.rows, &self.group, &table);
        table
    }

    /// Returns a row's tasks, average and worst task. A cell is `None` if it has no planned run.
    fn list_row_cells(&self, row_index: usize) -> Vec<Option<CellStatistics>> {
        let summary = &self.summaries[row_index];
        let planned_tasks = self.rows[row_index].list_tasks();
        let mut cells = Vec::new();
        for (task, cell) in self.group.tasks.iter().zip(&summary.tasks) {
            cells.push(planned_tasks.contains(task).then_some(*cell));
        }
        let has_every_task = planned_tasks.len() == self.group.tasks.len();
        cells.push(has_every_task.then_some(summary.average));
        if self.group.tasks.len() > 1 {
            cells.push(has_every_task.then(|| summary.find_worst_task()));
        }
        cells
    }

    /// Sets the highest displayed mean of each column in bold, among the competing rows.
    fn highlight_best_cells(
        &self,
        table: &mut FormattedTable,
        statistics: &[Vec<Option<CellStatistics>>],
    ) {
        let scale = 10f64.powi(self.decimal_count() as i32);
        for column in 0..table.header.len() - 1 {
            let mut rounded_means = Vec::new();
            for (row_index, (row, cells)) in self.rows.iter().zip(statistics).enumerate() {
                if let Some(mean) = cells[column].and_then(|cell| cell.mean)
                    && row.is_competing()
                {
                    rounded_means.push((row_index, (mean * scale).round() as i64));
                }
            }
            let best_mean = rounded_means.iter().map(|(_, mean)| *mean).max();
            for &(row_index, mean) in &rounded_means {
                table.rows[row_index][column + 1].bold =
                    rounded_means.len() > 1 && Some(mean) == best_mean;
            }
        }
    }

    fn add_gain_columns(&self, table: &mut FormattedTable) {
        let first_baseline = self.rows[0].baseline_index;
        let has_one_baseline = self.rows.iter().all(|row| row.baseline_index == first_baseline);
        for (index, (cells, row)) in table.rows.iter_mut().zip(&self.rows).enumerate() {
            let gain = &self.summaries[index].gain;
            let mut texts = vec![if gain.mean.is_some() {
                self.format_cell(gain, true)
            } else {
                MISSING_VALUE.into()
            }];
            if !has_one_baseline {
                texts.push(self.rows[row.baseline_index].title.clone());
            }
            let has_gain = row.baseline_index != index
                && row.list_tasks().len() == self.group.tasks.len()
                && self.is_paired(index);
            cells.extend(
                texts
                    .into_iter()
                    .map(|text| if has_gain { text.into() } else { TableCell::default() }),
            );
        }
        if has_one_baseline {
            table.header.push(format!("gain over {}", self.rows[first_baseline].title));
        } else {
            table.header.extend(["gain".into(), "over".into()]);
            table.text_columns.push(table.header.len() - 1);
        }
    }
}
