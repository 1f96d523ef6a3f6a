//! The input of a shallow method: the features of all domains, and the labels of the sources.

use std::{
    any::{Any, TypeId},
    fmt::Debug,
    sync::Arc,
};

use anyhow::Result;
use faer::{Mat, MatRef};
use shiftbench_core::{MemoCache, concatenate_columns};

use crate::{feature_domain::FeatureDomain, neighbors::count_classes};

/// The domains of a task in an order that does not depend on their roles, with a cache of
/// decompositions. Both directions of a domain pair can use one stack, with unchanged results.
pub struct DomainStack {
    pub(crate) domains: Vec<Arc<FeatureDomain>>,
    decompositions: MemoCache<(TypeId, String), Arc<dyn Any + Send + Sync>>,
}

impl DomainStack {
    pub fn new(mut domains: Vec<Arc<FeatureDomain>>) -> Self {
        domains.sort_by_key(|domain| domain.digest);
        Self { domains, decompositions: MemoCache::default() }
    }

    pub fn count_decompositions(&self) -> usize {
        self.decompositions.count_keys()
    }

    /// Returns the result of `compute`, which is called once per result type and `key`.
    pub(crate) fn get_or_compute<T: Any + Send + Sync>(
        &self,
        key: impl Debug,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = (TypeId::of::<T>(), format!("{key:?}"));
        let value = self.decompositions.get_or_try_insert(key, || Ok(Arc::new(compute()?)))?;
        Ok(value.downcast().expect("the key includes the type"))
    }

    pub(crate) fn concatenate_samples(&self) -> Mat<f64> {
        concatenate_columns(self.domains.iter().map(|domain| domain.samples()))
    }

    /// Multiplies all samples by `transform`, without concatenating them first.
    pub(crate) fn transform_samples(&self, transform: MatRef<f64>) -> Mat<f64> {
        let products: Vec<Mat<f64>> =
            self.domains.iter().map(|domain| transform * &domain.samples).collect();
        concatenate_columns(products.iter().map(Mat::as_ref))
    }

    fn find_first_column(&self, domain: &Arc<FeatureDomain>) -> usize {
        let index = self.domains.iter().position(|other| Arc::ptr_eq(other, domain));
        let preceding = &self.domains[..index.expect("the domain is in the stack")];
        preceding.iter().map(|other| other.samples.ncols()).sum()
    }
}

/// One task. It has no field for the labels of the target.
pub struct AdaptationProblem<'a> {
    pub(crate) stack: &'a DomainStack,
    pub(crate) source_domains: Vec<&'a FeatureDomain>,
    pub(crate) target_domain: &'a FeatureDomain,
    /// The stack columns of the sources, in file order.
    pub(crate) source_columns: Vec<usize>,
    pub(crate) source_labels: Vec<usize>,
    pub(crate) class_count: usize,
    /// The stack columns of the target, which are consecutive and in hash order.
    pub(crate) target_columns: Vec<usize>,
}

impl<'a> AdaptationProblem<'a> {
    /// `source_labels` has the class index of each row of each of `sources`, in file order.
    pub fn new(
        stack: &'a DomainStack,
        sources: &'a [Arc<FeatureDomain>],
        source_labels: Vec<usize>,
        target: &'a Arc<FeatureDomain>,
    ) -> Self {
        let mut source_columns = Vec::new();
        for source in sources {
            let first_column = stack.find_first_column(source);
            source_columns.extend(source.row_columns.iter().map(|column| first_column + column));
        }
        assert_eq!(
            source_columns.len(),
            source_labels.len(),
            "expected one label per source sample"
        );
        let target_start = stack.find_first_column(target);
        Self {
            stack,
            source_domains: sources.iter().map(Arc::as_ref).collect(),
            target_domain: target,
            source_columns,
            class_count: count_classes(&source_labels),
            source_labels,
            target_columns: (target_start..target_start + target.samples.ncols()).collect(),
        }
    }

    pub(crate) fn sample_count(&self) -> usize {
        self.source_columns.len() + self.target_columns.len()
    }

    /// Returns the samples of all sources, in file order.
    pub(crate) fn collect_source_samples(&self) -> Mat<f64> {
        let mut columns = Vec::new();
        for domain in &self.source_domains {
            columns
                .extend(domain.row_columns.iter().map(|&column| domain.samples.subcols(column, 1)));
        }
        concatenate_columns(columns)
    }

    /// Reorders one value per target sample from hash order to file order.
    pub fn reorder_to_file_order<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.target_domain.row_columns.iter().map(|&column| values[column]).collect()
    }
}
