//! Builds a table from a format with named columns.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
};

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::TableLayout;
use shiftbench_core::format_unknown_name_error;

use crate::tables::feature_table::{FeatureTable, normalize_label};

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnRole {
    Label,
    Group,
    Domain,
    Feature,
    Ignored,
    /// A column without a name, which must be empty.
    Blank,
}

/// Column names are compared without letter case or padding.
pub fn normalize_column_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Detects the index column that pandas and R write. It would reveal the labels of a sorted file.
pub fn is_index_column(index: usize, name: &str) -> bool {
    index == 0 && name.is_empty()
        || normalize_column_name(name) == "unnamed: 0"
        || name.starts_with("__index_level_")
}

/// Accumulates the rows of a table. `RowLocation` identifies a row in error messages.
pub struct TableBuilder<'a, RowLocation> {
    header: &'a [String],
    pub roles: Vec<ColumnRole>,
    pub values: Vec<f64>,
    table: FeatureTable,
    /// The column of the samples' `ids`.
    id_column: Option<usize>,
    row_count: usize,
    /// The first row of each domain that lacks a label.
    first_unlabeled_rows: BTreeMap<Option<String>, RowLocation>,
}

impl<'a, RowLocation: Display> TableBuilder<'a, RowLocation> {
    pub fn new(header: &'a [String], layout: &TableLayout) -> Result<Self> {
        ensure!(
            layout.sample_axis.is_none(),
            "`samples` is for matrices; here each row is a sample"
        );
        let names: Vec<String> = header.iter().map(|name| normalize_column_name(name)).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            bail!("two columns are called `{name}`");
        }
        let find_column = |expected: &String| {
            let normalized = normalize_column_name(expected);
            let index = names.iter().position(|name| *name == normalized);
            index.with_context(|| {
                format_unknown_name_error("column", expected, header.iter().map(String::as_str))
            })
        };
        let default = |(index, name): (usize, &String)| {
            if is_index_column(index, name) {
                ColumnRole::Ignored
            } else if name.is_empty() {
                ColumnRole::Blank
            } else if layout.features.is_empty() {
                ColumnRole::Feature
            } else {
                ColumnRole::Ignored
            }
        };
        let mut roles: Vec<ColumnRole> = names.iter().enumerate().map(default).collect();
        for (names, role) in [
            (&layout.features[..], ColumnRole::Feature),
            (&layout.ignore, ColumnRole::Ignored),
            (layout.group.as_slice(), ColumnRole::Group),
            (layout.domain.as_slice(), ColumnRole::Domain),
            (layout.labels.as_slice(), ColumnRole::Label),
        ] {
            for name in names {
                let index = find_column(name)?;
                ensure!(
                    !matches!(roles[index], ColumnRole::Group | ColumnRole::Domain),
                    "`{name}` can be only one of `group`, `domain` and `labels`"
                );
                roles[index] = role;
            }
        }
        let id_column = layout
            .ignore
            .first()
            .map(find_column)
            .transpose()?
            .filter(|&index| roles[index] == ColumnRole::Ignored);
        Ok(Self {
            header,
            roles,
            values: Vec::new(),
            table: FeatureTable::default(),
            id_column,
            row_count: 0,
            first_unlabeled_rows: BTreeMap::new(),
        })
    }

    /// Adds a cell that is not a feature.
    pub fn push_text(&mut self, column: usize, text: &str) -> Result<()> {
        match self.roles[column] {
            ColumnRole::Label => self.table.labels.push(normalize_label(text).unwrap_or_default()),
            ColumnRole::Group => {
                self.table.groups.push(normalize_label(text).context("the group is missing")?)
            }
            ColumnRole::Domain => {
                self.table.domains.push(normalize_label(text).context("the domain is missing")?)
            }
            _ if self.id_column == Some(column) => self.table.ids.push(text.into()),
            _ => {}
        }
        Ok(())
    }

    pub fn finish_row(&mut self, location: RowLocation) {
        self.row_count += 1;
        if self.table.labels.last().is_some_and(String::is_empty) {
            self.first_unlabeled_rows.entry(self.table.domains.last().cloned()).or_insert(location);
        }
    }

    /// Finishes the table. Labels may be missing only for a whole domain of a multi-domain table.
    pub fn into_table(self) -> Result<FeatureTable> {
        let list_columns_with_role = |expected: ColumnRole| {
            self.header
                .iter()
                .zip(&self.roles)
                .filter(move |(_, role)| **role == expected)
                .map(|(name, _)| name)
        };
        let rows = self.table.domains.iter().zip(&self.table.labels);
        let labeled_domains: HashSet<&String> =
            rows.filter(|(_, label)| !label.is_empty()).map(|(domain, _)| domain).collect();
        let mut unlabeled_rows = self.first_unlabeled_rows.iter();
        if let Some((_, location)) = unlabeled_rows.find(|(domain, _)| {
            domain.as_ref().is_none_or(|domain| labeled_domains.contains(domain))
        }) {
            let column: String = list_columns_with_role(ColumnRole::Label).cloned().collect();
            bail!(
                "row {location}, column `{column}`: the label is missing; a domain has all its labels, or no `labels`"
            );
        }
        let names: Vec<String> = list_columns_with_role(ColumnRole::Feature)
            .map(|name| normalize_column_name(name))
            .collect();
        let table =
            FeatureTable { values: self.values, ..self.table }.validate_values(self.row_count)?;
        // A column of lists has one name for several features.
        Ok(FeatureTable {
            columns: Some(names).filter(|names| names.len() == table.feature_dim),
            ..table
        })
    }
}
