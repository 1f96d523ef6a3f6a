//! The labels that a run is scored against. They never leave the parent process.

use shiftbench_data::RunSplits;
use shiftbench_store::{TargetScore, compute_accuracy};

#[derive(Default)]
pub struct GroundTruth {
    /// The labels of each source's validation samples.
    pub validation_labels: Vec<Vec<usize>>,
    /// The target's labels, ordered by content hash. Empty if the target has none.
    pub target_labels: Vec<usize>,
    /// The positions of the target's samples, in record order.
    record_order: Vec<usize>,
}

impl GroundTruth {
    pub fn from_splits(splits: &RunSplits) -> Self {
        let validation_labels = splits.sources.iter().map(|source| source.validation.list_labels());
        let mut truth = Self::without_target(validation_labels.collect());
        if let Some(target) = &splits.target {
            truth.target_labels = target.list_labels();
            truth.record_order = (0..target.indices.len()).collect();
            truth
                .record_order
                .sort_by_key(|&position| target.subset.get_feature_index(target.indices[position]));
        }
        truth
    }

    pub fn without_target(validation_labels: Vec<Vec<usize>>) -> Self {
        Self { validation_labels, ..Self::default() }
    }

    /// Returns the accuracy on each source that has validation samples.
    pub fn score_validation(&self, predictions: &[Vec<usize>]) -> Vec<f64> {
        let sources = predictions
            .iter()
            .zip(&self.validation_labels)
            .filter(|(_, labels)| !labels.is_empty());
        sources.map(|(predictions, labels)| compute_accuracy(predictions, labels)).collect()
    }

    pub fn score_target(&self, predictions: &[usize], confidences: &[f64]) -> TargetScore {
        TargetScore::new(
            &self.to_record_order(predictions),
            &self.to_record_order(confidences),
            &self.to_record_order(&self.target_labels),
        )
    }

    fn to_record_order<T: Copy>(&self, values: &[T]) -> Vec<T> {
        if values.is_empty() {
            return Vec::new();
        }
        self.record_order.iter().map(|&position| values[position]).collect()
    }
}
