//! The samples and labels that a table file holds.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use shiftbench_core::{Digest, DigestBuilder};

/// The maximum number of values in one table, which is 8 GiB of float64.
pub const MAX_TABLE_VALUES: usize = 1 << 30;

#[derive(Debug, Default, PartialEq)]
pub struct FeatureTable {
    /// Finite numbers, sample by sample in file order.
    pub values: Vec<f64>,
    pub feature_dim: usize,
    /// The names of the features, if the format has them.
    pub columns: Option<Vec<String>>,
    /// This list and the following ones have one entry per sample, or are empty.
    pub labels: Vec<String>,
    pub groups: Vec<String>,
    pub domains: Vec<String>,
    /// The first column of `ignore`, by which the user identifies the samples.
    pub ids: Vec<String>,
}

impl FeatureTable {
    /// Sets `feature_dim`, and rejects an empty table or a value that is not finite.
    pub(crate) fn validate_values(mut self, sample_count: usize) -> Result<Self> {
        ensure!(sample_count > 0, "the table has no samples");
        ensure!(!self.values.is_empty(), "the table has no features");
        self.feature_dim = self.values.len() / sample_count;
        if let Some(index) = self.values.iter().position(|value| !value.is_finite()) {
            let row_number = index / self.feature_dim + 1;
            let feature_number = index % self.feature_dim + 1;
            bail!(
                "row {row_number}, feature {feature_number}: {} is not a finite number",
                self.values[index]
            );
        }
        // Adding zero converts -0.0 to 0.0, so that both have the same hash.
        for value in &mut self.values {
            *value += 0.0;
        }
        Ok(self)
    }

    pub fn sample_count(&self) -> usize {
        self.values.len() / self.feature_dim
    }

    pub fn get_row(&self, row_index: usize) -> &[f64] {
        &self.values[row_index * self.feature_dim..][..self.feature_dim]
    }

    pub fn hash_rows(&self) -> Vec<Digest> {
        self.values.par_chunks(self.feature_dim).map(Digest::hash_floats).collect()
    }

    /// Hashes the labels, the groups and `row_digests`, which is the result of [`Self::hash_rows`].
    pub fn compute_digest(&self, row_digests: &[Digest]) -> Digest {
        let mut builder = DigestBuilder::default()
            .append(row_digests.iter().collect::<Digest>())
            .append(self.labels.iter().collect::<Digest>());
        for group in &self.groups {
            builder = builder.append(group);
        }
        builder.finish()
    }

    /// Returns one table per name in `domains`. A domain without any label is unlabeled.
    pub fn split_by_domain(self) -> BTreeMap<String, Self> {
        let mut tables: BTreeMap<String, Self> = BTreeMap::new();
        for (row_index, domain) in self.domains.iter().enumerate() {
            let table = tables.entry(domain.clone()).or_insert_with(|| Self {
                feature_dim: self.feature_dim,
                columns: self.columns.clone(),
                ..Self::default()
            });
            table.values.extend(self.get_row(row_index));
            table
                .labels
                .extend(self.labels.get(row_index).filter(|label| !label.is_empty()).cloned());
            table.groups.extend(self.groups.get(row_index).cloned());
            table.ids.extend(self.ids.get(row_index).cloned());
        }
        tables
    }

    /// Reorders the features to match `names`. Does nothing unless the table has the same names.
    pub fn reorder_columns(&mut self, names: &[String]) {
        let Some(current_names) = &self.columns else { return };
        if current_names.len() != names.len() || current_names == names {
            return;
        }
        let indices_by_name: HashMap<&String, usize> = current_names.iter().zip(0..).collect();
        let permutation: Option<Vec<usize>> =
            names.iter().map(|name| indices_by_name.get(name).copied()).collect();
        let Some(permutation) = permutation else { return };
        for row in self.values.chunks_mut(self.feature_dim) {
            let reordered: Vec<f64> = permutation.iter().map(|&index| row[index]).collect();
            row.copy_from_slice(&reordered);
        }
        self.columns = Some(names.into());
    }
}

/// Returns the name of a class, group or domain, or `None` if it is missing. Integers get one
/// spelling, so that `1.0` in one file equals `1` in another.
pub(crate) fn normalize_label(text: &str) -> Option<String> {
    let text = text.trim();
    if text.is_empty() || text.eq_ignore_ascii_case("nan") {
        return None;
    }
    let integer_part = match text.split_once(['.', ',']) {
        Some((integer_part, "0" | "00")) => integer_part,
        _ => text,
    };
    Some(integer_part.parse::<i128>().map_or_else(|_| text.into(), |number| number.to_string()))
}

/// Returns the number of values in an array of `shape`, or an error if it exceeds the limit.
pub(crate) fn validate_shape(shape: &[usize]) -> Result<usize> {
    match shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size)) {
        Some(value_count) if value_count <= MAX_TABLE_VALUES => Ok(value_count),
        _ => bail!("the shape {shape:?} is past the limit of {MAX_TABLE_VALUES} values"),
    }
}
