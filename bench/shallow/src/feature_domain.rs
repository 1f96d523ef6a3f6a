//! The preprocessed features of one domain, without labels.

use std::sync::Arc;

use anyhow::{Result, ensure};
use faer::{Mat, MatRef};
use rayon::prelude::*;
use shiftbench_config::PreprocessingStep;
use shiftbench_core::{Digest, MemoCache, invert_permutation, select_columns};
use shiftbench_data::FittedPreprocessing;

use crate::principal_components::compute_principal_directions;

pub struct FeatureDomain {
    /// Sorted by content hash, because files are often sorted by class.
    pub(crate) samples: Mat<f64>,
    /// The column of `samples` that holds each input row.
    pub(crate) row_columns: Vec<usize>,
    /// The hash of the samples and the preprocessing steps.
    pub(crate) digest: Digest,
    /// The preprocessing steps, fitted on this domain.
    pub preprocessing: Vec<FittedPreprocessing>,
    principal_directions: MemoCache<usize, Arc<Mat<f64>>>,
}

impl FeatureDomain {
    /// `values` holds consecutive rows of `feature_dim` values each.
    pub fn new(values: &[f64], feature_dim: usize, steps: &[PreprocessingStep]) -> Result<Self> {
        let row_digests: Vec<Digest> =
            values.par_chunks(feature_dim).map(Digest::hash_floats).collect();
        let mut sorted_rows: Vec<usize> = (0..row_digests.len()).collect();
        sorted_rows.sort_by_key(|&row| row_digests[row]);

        let input = MatRef::from_column_major_slice(values, feature_dim, sorted_rows.len());
        let mut samples = select_columns(input, &sorted_rows);
        let mut preprocessing = Vec::new();
        for &step in steps {
            let fitted = FittedPreprocessing::fit(step, samples.as_ref());
            samples = fitted.apply(samples, |column| sorted_rows[column])?;
            preprocessing.push(fitted);
        }
        ensure!(
            samples.squared_norm_l2().is_finite(),
            "the features are too large to compute with; add a `preprocess` step"
        );

        let sorted_digests = sorted_rows.iter().map(|&row| row_digests[row]);
        Ok(Self {
            samples,
            row_columns: invert_permutation(&sorted_rows),
            digest: sorted_digests.chain([Digest::hash_json(&steps)]).collect(),
            preprocessing,
            principal_directions: MemoCache::default(),
        })
    }

    /// Returns the preprocessed samples in hash order.
    pub fn samples(&self) -> MatRef<'_, f64> {
        self.samples.as_ref()
    }

    /// Iterates over the preprocessed values, row by row in input order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.row_columns.iter().flat_map(|&column| self.samples.col_as_slice(column)).copied()
    }

    /// Returns the preprocessed samples of the given input rows.
    pub fn select_rows(&self, row_indices: &[usize]) -> Mat<f64> {
        let columns: Vec<usize> = row_indices.iter().map(|&row| self.row_columns[row]).collect();
        select_columns(self.samples(), &columns)
    }

    pub(crate) fn get_principal_directions(&self, count: usize) -> Result<Arc<Mat<f64>>> {
        self.principal_directions.get_or_try_insert(count, || {
            compute_principal_directions(self.samples.clone(), count).map(Arc::new)
        })
    }
}
