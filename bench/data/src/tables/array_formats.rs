//! Builds a table from a file of named arrays: one of features, and others of labels or groups.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::{SampleAxis, TableLayout};
use shiftbench_core::format_unknown_name_error;

use crate::tables::{
    array::{Array, ArrayFile},
    feature_table::{FeatureTable, normalize_label},
    numpy::read_npy,
    outline::VariableSummary,
};

pub(crate) fn read_array_table(
    file: &mut dyn ArrayFile,
    path: &Path,
    layout: &TableLayout,
) -> Result<FeatureTable> {
    let features_name = find_features_variable(file, layout)?;
    let features = read_variable(file, &features_name)?;
    let mut read_names = |variable: &Option<String>, kind: &str| -> Result<Vec<String>> {
        let Some(variable) = variable else { return Ok(Vec::new()) };
        let array = if variable.to_lowercase().ends_with(".npy") {
            read_npy(&path.with_file_name(variable)).context(variable.clone())?
        } else {
            read_variable(file, variable)?
        };
        let mut names = Vec::new();
        for (text, row_number) in array.into_labels()?.iter().zip(1..) {
            names.push(
                normalize_label(text)
                    .with_context(|| format!("row {row_number}: the {kind} is missing"))?,
            );
        }
        Ok(names)
    };
    let table = FeatureTable {
        labels: read_names(&layout.labels, "label")?,
        groups: read_names(&layout.group, "group")?,
        domains: read_names(&layout.domain, "domain")?,
        ..FeatureTable::default()
    };
    add_features(table, features, layout)
}

/// Returns the variable that `layout` names, or else the only one that can hold the features.
fn find_features_variable(file: &mut dyn ArrayFile, layout: &TableLayout) -> Result<String> {
    if let [name] = &layout.features[..] {
        return Ok(name.clone());
    }
    let names = file.list_names()?;
    let mut candidates = names.clone();
    if let Some(feature_dim) = layout.feature_dim
        && names.len() > 1
    {
        let mut variables = summarize_variables(file)?;
        variables
            .retain(|variable| variable.shape.len() == 2 && variable.shape.contains(&feature_dim));
        candidates = variables.into_iter().map(|variable| variable.name).collect();
    }
    ensure!(
        candidates.len() == 1,
        "name the variable of the `features`; the file has: {}",
        names.join(", ")
    );
    Ok(candidates.remove(0))
}

fn read_variable(file: &mut dyn ArrayFile, name: &String) -> Result<Array> {
    let names = file.list_names()?;
    ensure!(
        names.contains(name),
        format_unknown_name_error("variable", name, names.iter().map(String::as_str))
    );
    file.read_array(name).with_context(|| format!("variable `{name}`"))
}

fn add_features(
    mut table: FeatureTable,
    features: Array,
    layout: &TableLayout,
) -> Result<FeatureTable> {
    ensure!(layout.ignore.is_empty(), "`ignore` names columns, and this format has none");
    let (row_count, column_count) = match features.shape[..] {
        [row_count] => (row_count, 1),
        [row_count, column_count] => (row_count, column_count),
        _ => bail!("expected a matrix of features, found the shape {:?}", features.shape),
    };
    let (sample_count, is_sample_major) =
        match find_sample_axis(row_count, column_count, table.labels.len(), layout)? {
            SampleAxis::Rows => (row_count, !features.column_major),
            SampleAxis::Columns => (column_count, features.column_major),
        };
    for names in [&table.groups, &table.domains] {
        ensure!(
            names.is_empty() || names.len() == sample_count,
            "the table has {sample_count} samples, and {} groups or domains",
            names.len()
        );
    }
    table.values = features.into_floats()?;
    ensure!(table.values.len() == row_count * column_count, "the features are truncated");
    if !is_sample_major {
        table.values = transpose_values(&table.values, sample_count);
    }
    table.validate_values(sample_count)
}

/// Infers the sample axis from the number of labels or, without labels, from `layout.feature_dim`.
fn find_sample_axis(
    row_count: usize,
    column_count: usize,
    label_count: usize,
    layout: &TableLayout,
) -> Result<SampleAxis> {
    let is_consistent = |sample_count: usize, feature_dim: usize| match layout.labels {
        Some(_) => sample_count == label_count,
        None => layout.feature_dim.is_none_or(|expected| expected == feature_dim),
    };
    let shape = format!("the features are {row_count} × {column_count}");
    match (
        layout.sample_axis,
        is_consistent(row_count, column_count),
        is_consistent(column_count, row_count),
    ) {
        (None, true, true) if row_count * column_count > 1 => {
            bail!("{shape}; say which are the samples with samples = \"rows\" or \"columns\"")
        }
        (None | Some(SampleAxis::Rows), true, _) => Ok(SampleAxis::Rows),
        (None | Some(SampleAxis::Columns), _, true) => Ok(SampleAxis::Columns),
        _ => match (&layout.labels, layout.feature_dim) {
            (None, Some(feature_dim)) => bail!("{shape}, and a sample must have {feature_dim}"),
            _ => bail!("{shape}, which does not fit {label_count} labels"),
        },
    }
}

/// Summarizes the readable variables. If none is readable, returns the first error.
pub(crate) fn summarize_variables(file: &mut dyn ArrayFile) -> Result<Vec<VariableSummary>> {
    let mut variables = Vec::new();
    let mut first_error = None;
    for name in file.list_names()? {
        match file.read_array(&name) {
            Ok(array) => variables.push(VariableSummary {
                name,
                shape: array.shape.clone(),
                could_be_labels: array.into_labels().is_ok(),
            }),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    match first_error {
        Some(error) if variables.is_empty() => Err(error),
        _ => Ok(variables),
    }
}

/// Reorders `values` from feature by feature to sample by sample.
fn transpose_values(values: &[f64], sample_count: usize) -> Vec<f64> {
    let mut transposed = Vec::with_capacity(values.len());
    for sample_index in 0..sample_count {
        transposed.extend(values.iter().skip(sample_index).step_by(sample_count));
    }
    transposed
}
