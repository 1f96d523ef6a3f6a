//! Estimates of the memory and the arithmetic that a shallow run needs.

/// The size of a task. `sample_count` includes the sources and the target.
#[derive(Clone, Copy)]
pub struct ProblemShape {
    pub sample_count: usize,
    pub feature_dim: usize,
    pub class_count: usize,
}

pub struct CostEstimate {
    /// The maximum number of float64 values in memory at once.
    pub peak_value_count: f64,
    pub operation_count: f64,
    /// Runs on the same domains with equal keys reuse one decomposition.
    pub decomposition_key: String,
    /// What the user can do if the run does not fit in memory.
    pub out_of_memory_hint: &'static str,
}

impl CostEstimate {
    /// Covers copies of the samples, and a nearest-neighbor search in `dim` dimensions.
    pub(crate) fn for_neighbor_search(shape: ProblemShape, dim: f64) -> Self {
        let sample_count = shape.sample_count as f64;
        let feature_dim = shape.feature_dim as f64;
        Self {
            peak_value_count: 3.0 * sample_count * feature_dim,
            operation_count: sample_count * sample_count * dim / 2.0
                + 4.0 * sample_count * feature_dim * dim,
            decomposition_key: String::new(),
            out_of_memory_hint: "use fewer samples or features",
        }
    }

    /// Covers a projection on `dim` principal directions, and a nearest-neighbor search.
    pub(crate) fn for_principal_directions(shape: ProblemShape, dim: usize) -> Self {
        let rank = shape.sample_count.min(shape.feature_dim) as f64;
        let longer_side = shape.sample_count.max(shape.feature_dim) as f64;
        let mut estimate = Self::for_neighbor_search(shape, (dim as f64).min(rank));
        estimate.peak_value_count += 5.0 * rank * rank;
        estimate.operation_count += rank * rank * (longer_side + 2.0 * rank);
        estimate
    }

    pub fn peak_bytes(&self) -> u64 {
        (self.peak_value_count * 8.0) as u64
    }
}
