//! The samples of one domain that a task uses.
//!
//! Three orders matter. Hash order is that of `domain.samples`. Record order is that of a record's
//! predictions: file order for table rows, and hash order for images. A feature index addresses the
//! features of the whole domain.

use shiftbench_core::invert_permutation;

use crate::dataset::{Domain, Sample, SampleOrigin};

pub struct DomainSubset {
    /// The index of the whole domain in the data set.
    pub domain_index: usize,
    pub domain: Domain,
    /// The index of each sample in the whole domain.
    pub original_indices: Vec<usize>,
}

impl DomainSubset {
    /// Keeps each sample of `whole_domain` that `select_sample` returns.
    pub(crate) fn new(
        domain_index: usize,
        whole_domain: &Domain,
        select_sample: impl Fn(&Sample) -> Option<Sample>,
    ) -> Self {
        let mut selected = Vec::new();
        for (index, sample) in whole_domain.samples.iter().enumerate() {
            if let Some(sample) = select_sample(sample) {
                selected.push((sample, index));
            }
        }
        selected.sort();
        let (samples, original_indices) = selected.into_iter().unzip();
        Self {
            domain_index,
            domain: Domain::new(whole_domain.name.clone(), samples),
            original_indices,
        }
    }

    pub fn sample_count(&self) -> usize {
        self.original_indices.len()
    }

    /// Returns the sample indices in record order.
    pub fn compute_record_order(&self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.sample_count()).collect();
        indices.sort_by_key(|&index| self.get_feature_index(index));
        indices
    }

    /// Returns the position of each sample in record order.
    pub fn compute_record_positions(&self) -> Vec<usize> {
        invert_permutation(&self.compute_record_order())
    }

    pub fn list_labels_in_record_order(&self) -> Vec<usize> {
        let indices = self.compute_record_order();
        indices.into_iter().filter_map(|index| self.domain.samples[index].label).collect()
    }

    pub fn get_feature_index(&self, sample_index: usize) -> usize {
        match self.domain.samples[sample_index].origin {
            SampleOrigin::Row(row_index) => row_index,
            SampleOrigin::File(_) => self.original_indices[sample_index],
        }
    }
}
