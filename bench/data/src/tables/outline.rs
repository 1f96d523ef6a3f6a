//! A summary of a table file, detailed enough to infer its layout.

use std::collections::HashSet;

use crate::tables::{column_formats::is_index_column, feature_table::normalize_label};

pub enum TableOutline {
    Columns(Vec<ColumnSummary>),
    Variables(Vec<VariableSummary>),
}

pub struct VariableSummary {
    pub name: String,
    pub shape: Vec<usize>,
    /// Whether the variable is a vector of integers or strings.
    pub could_be_labels: bool,
}

#[derive(Default)]
pub struct ColumnSummary {
    pub name: String,
    pub row_count: usize,
    pub blank_count: usize,
    /// The number of cells that are neither blank nor numbers.
    pub text_count: usize,
    /// Up to [`Self::MAX_DISTINCT_VALUES`] distinct values; `None` if the column has a non-integer number.
    pub distinct_values: Option<HashSet<String>>,
}

impl TableOutline {
    pub(crate) fn from_columns(columns: Vec<ColumnSummary>) -> Self {
        let named_columns = columns.into_iter().enumerate().filter(|(index, column)| {
            !column.name.is_empty() && !is_index_column(*index, &column.name)
        });
        Self::Columns(named_columns.map(|(_, column)| column).collect())
    }
}

impl ColumnSummary {
    pub const MAX_DISTINCT_VALUES: usize = 2000;

    pub(crate) fn from_header(header: &[String]) -> Vec<Self> {
        let create_summary = |name: &String| Self {
            name: name.clone(),
            distinct_values: Some(HashSet::new()),
            ..Self::default()
        };
        header.iter().map(create_summary).collect()
    }

    pub(crate) fn update_statistics(&mut self, cell: &str, is_number: bool) {
        self.row_count += 1;
        if is_number && self.distinct_values.is_none() {
            return;
        }
        let Some(value) = normalize_label(cell) else {
            self.blank_count += 1;
            return;
        };
        self.text_count += usize::from(!is_number);
        if is_number && value.parse::<i128>().is_err() {
            self.distinct_values = None;
        } else if let Some(distinct_values) = self
            .distinct_values
            .as_mut()
            .filter(|distinct_values| distinct_values.len() < Self::MAX_DISTINCT_VALUES)
        {
            distinct_values.insert(value);
        }
    }
}
