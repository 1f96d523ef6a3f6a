//! What a loss sees of one training step.

use burn::tensor::Tensor;
use shiftbench_nn::{compute_l2_norms, compute_pseudo_labels, cross_entropy, mean};

/// The features and logits of one step, with one row per sample.
pub struct Batch {
    pub sources: Vec<LabeledBatch>,
    /// `None` under `generalization`, and during a source-only phase.
    pub target: Option<UnlabeledBatch>,
    /// The step index, counted from 0.
    pub step: usize,
    /// Rises from 0 at the first step towards 1 at the last.
    pub progress: f64,
}

pub struct LabeledBatch {
    pub features: Tensor<2>,
    pub logits: Tensor<2>,
    /// One-hot rows.
    pub labels: Tensor<2>,
}

/// The target's samples. The type has no labels, so a method cannot read them.
pub struct UnlabeledBatch {
    pub features: Tensor<2>,
    pub logits: Tensor<2>,
}

impl Batch {
    /// Returns the features of each source, followed by those of the target if it is present.
    pub fn features(&self) -> impl Iterator<Item = Tensor<2>> {
        let sources = self.sources.iter().map(|source| source.features.clone());
        sources.chain(self.target.iter().map(|target| target.features.clone()))
    }

    /// Returns the logits of each domain, in the order of [`Self::features`].
    pub fn logits(&self) -> impl Iterator<Item = Tensor<2>> {
        let sources = self.sources.iter().map(|source| source.logits.clone());
        sources.chain(self.target.iter().map(|target| target.logits.clone()))
    }

    /// Returns the one-hot labels of a source, or the pseudo-labels of the target.
    pub fn labels(&self, domain_index: usize) -> Tensor<2> {
        match self.sources.get(domain_index) {
            Some(source) => source.labels.clone(),
            None => compute_pseudo_labels(self.target().logits.clone()),
        }
    }

    /// Returns the L2 norms of the features: of all sources together, and then of the target.
    pub fn norms(&self) -> impl Iterator<Item = Tensor<2>> {
        let sources = Tensor::cat(self.features().take(self.sources.len()).collect(), 0);
        [sources].into_iter().chain(self.features().skip(self.sources.len())).map(compute_l2_norms)
    }

    /// Returns the mean cross-entropy of each source.
    pub fn risks(&self) -> Tensor<1> {
        let risks = self
            .sources
            .iter()
            .map(|source| cross_entropy(source.logits.clone(), source.labels.clone()));
        Tensor::cat(risks.collect(), 0)
    }

    /// Returns the target. Only a method whose `INPUTS` is `InputRequirement::Target` may call it.
    pub fn target(&self) -> &UnlabeledBatch {
        self.target.as_ref().expect("the trainer skips a term that requires an absent target")
    }

    /// Returns 2 / (1 + exp(−steepness · progress)) − 1, which rises from 0 towards 1.
    pub fn ramp(&self, steepness: f64) -> f64 {
        2.0 / (1.0 + (-steepness * self.progress).exp()) - 1.0
    }

    /// Returns the mean of `distance` over [`Self::pairs`]. Each domain's features are passed
    /// through `summarize` once.
    pub fn mean_gap<S>(
        &self,
        summarize: impl Fn(Tensor<2>) -> S,
        distance: impl Fn(&S, &S) -> Tensor<1>,
    ) -> Tensor<1> {
        let summaries: Vec<S> = self.features().map(summarize).collect();
        mean(self.pairs().map(|(first, second)| distance(&summaries[first], &summaries[second])))
    }

    /// Returns the domain indices to compare: each source with the target if it is present, and
    /// otherwise all pairs of sources.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let source_count = self.sources.len();
        let second_indices =
            if self.target.is_some() { source_count..source_count + 1 } else { 1..source_count };
        second_indices.flat_map(|second| (0..second).map(move |first| (first, second)))
    }
}
