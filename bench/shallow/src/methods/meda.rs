//! Manifold embedded distribution alignment (Wang et al., ACM MM 2018).
//!
//! Samples are mapped by the geodesic flow kernel and scaled to unit length, and
//! K = exp(−‖x − x′‖²/2). Each round solves ((J + λM + ρL)K + ηI)β = JY and labels the target by
//! argmax Kβ, starting from the nearest neighbour. M is BDA's, J marks the source, Y is one-hot,
//! and L is the normalised Laplacian of the graph of cosine neighbours.

use anyhow::{Result, ensure};
use faer::{
    Mat, MatRef,
    linalg::solvers::{PartialPivLu, Solve},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension, NonNegative, Positive, Rounds};
use shiftbench_core::{argmax_columns, normalize_columns};

use crate::{
    balance::{BalanceEstimator, BalanceFactor},
    cost_estimate::{CostEstimate, ProblemShape},
    fit_result::{ClassifiedEmbedding, FitResult, RoundResult},
    geodesic::compute_geodesic_flow,
    linear_algebra::compute_gaussian_kernel,
    method::ShallowMethod,
    mmd::{ConditionalTerms, compute_mmd_factor},
    model::{ModelStep, ShallowModel},
    problem::AdaptationProblem,
};

const GAMMA: f64 = 0.5;
/// The factor from scores to logits. A softmax of scores near 0 and 1 would be almost uniform.
const LOGIT_SCALE: f64 = 10.0;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Meda {
    /// The dimension of the geodesic flow's subspaces.
    dim: Dimension,
    lambda: NonNegative,
    rho: NonNegative,
    eta: Positive,
    /// The number of neighbors of each sample in the graph, besides itself.
    #[serde(rename = "neighbours")]
    neighbor_count: Count<1, 1000>,
    mu: BalanceFactor,
    rounds: Rounds,
}

impl Default for Meda {
    fn default() -> Self {
        Self {
            dim: Count(20),
            lambda: NonNegative(10.0),
            rho: NonNegative(1.0),
            eta: Positive(0.1),
            neighbor_count: Count(10),
            mu: BalanceFactor::Fixed(0.5),
            rounds: Count(10),
        }
    }
}

impl ShallowMethod for Meda {
    const NAME: &'static str = "meda";
    const SUMMARY: &'static str =
        "a kernel classifier on GFK's features, with BDA's terms and a graph penalty";

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        let target_start = problem.target_columns[0];
        let cache_key = (target_start, self.format_decomposition_key());
        let FactoredSystem { flow, samples, kernel, constant_part } =
            &*problem.stack.get_or_compute(cache_key, || self.factor_system(problem))?;

        let mut one_hot_labels = Mat::zeros(problem.sample_count(), problem.class_count);
        for (&column, &class) in problem.source_columns.iter().zip(&problem.source_labels) {
            one_hot_labels[(column, class)] = 1.0;
        }
        let unaligned_beta = constant_part.solve(one_hot_labels);
        let balance = BalanceEstimator::new(self.mu, problem, || samples.clone());

        let mut pseudo_labels =
            ClassifiedEmbedding::new(problem, samples.as_ref()).neighbors.labels;
        let mut rounds = Vec::new();
        let mut beta = Mat::new();
        let mut scores = Mat::new();
        for _ in 0..self.rounds.0 {
            let mu = balance.compute_mu(&pseudo_labels);
            let conditional =
                ConditionalTerms { pseudo_labels: &pseudo_labels, mu, class_weights: false };
            let mmd_factor = compute_mmd_factor(problem, Some(conditional)) * self.lambda.0.sqrt();
            // Woodbury's identity adds the term E·(KE)ᵀ to the factored part.
            let left = constant_part.solve(&mmd_factor);
            let right = kernel * mmd_factor;
            let inner =
                Mat::<f64>::identity(left.ncols(), left.ncols()) + right.transpose() * &left;
            beta = &unaligned_beta
                - left * inner.partial_piv_lu().solve(right.transpose() * &unaligned_beta);
            scores = beta.transpose() * kernel.subcols(target_start, problem.target_columns.len());
            ensure!(scores.is_all_finite(), "the classifier is not finite; raise `eta`");
            pseudo_labels = argmax_columns(&scores);
            rounds.push(RoundResult { predictions: pseudo_labels.clone(), mu: Some(mu) });
        }
        let steps = vec![
            ModelStep::Linear { matrix: flow.clone() },
            ModelStep::UnitLength,
            ModelStep::Gaussian { centers: samples.clone(), gamma: GAMMA },
            ModelStep::Linear { matrix: beta.transpose() * LOGIT_SCALE },
        ];
        Ok(FitResult::new(
            problem,
            beta.as_ref(),
            rounds,
            scores * LOGIT_SCALE,
            ShallowModel { steps },
        ))
    }

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        let base = CostEstimate::for_principal_directions(shape, 2 * self.dim.0);
        let sample_count = shape.sample_count as f64;
        let solved_column_count = (20 * self.rounds.0 * shape.class_count) as f64;
        CostEstimate {
            peak_value_count: base.peak_value_count + 7.0 * sample_count * sample_count,
            operation_count: base.operation_count
                + sample_count * sample_count * (sample_count + solved_column_count),
            decomposition_key: self.format_decomposition_key(),
            out_of_memory_hint: "use fewer samples, or a method that needs no matrix of all pairs, such as bdaitl or jda",
        }
    }
}

/// Only λMK changes between rounds, and it has low rank, so the rest is factored once.
struct FactoredSystem {
    flow: Mat<f64>,
    samples: Mat<f64>,
    kernel: Mat<f64>,
    constant_part: PartialPivLu<f64>,
}

impl Meda {
    /// Formats the hyperparameters that [`FactoredSystem`] depends on.
    fn format_decomposition_key(&self) -> String {
        format!("{:?}", (Self::NAME, self.dim, self.rho, self.eta, self.neighbor_count))
    }

    fn factor_system(&self, problem: &AdaptationProblem) -> Result<FactoredSystem> {
        let flow = compute_geodesic_flow(problem, self.dim.0)?;
        let samples = normalize_columns(problem.stack.transform_samples(flow.as_ref()));
        let kernel = compute_gaussian_kernel(samples.as_ref(), GAMMA);
        let constant_part =
            self.compute_constant_part(problem, samples.as_ref(), kernel.as_ref()).partial_piv_lu();
        Ok(FactoredSystem { flow, samples, kernel, constant_part })
    }

    /// Returns (J + ρL)K + ηI.
    fn compute_constant_part(
        &self,
        problem: &AdaptationProblem,
        samples: MatRef<f64>,
        kernel: MatRef<f64>,
    ) -> Mat<f64> {
        let edges = build_cosine_graph(samples, self.neighbor_count.0);
        let mut degrees = vec![0.0; samples.ncols()];
        for edge in &edges {
            degrees[edge.from] += edge.weight;
        }
        let mut diagonal = vec![self.rho.0; samples.ncols()];
        for &column in &problem.source_columns {
            diagonal[column] += 1.0;
        }
        // The transpose is built first, because K is symmetric and its columns are contiguous.
        let mut transposed = Mat::from_fn(kernel.nrows(), kernel.ncols(), |row, column| {
            diagonal[column] * kernel[(row, column)] + if row == column { self.eta.0 } else { 0.0 }
        });
        for GraphEdge { from, to, weight } in edges {
            let laplacian_entry = self.rho.0 * weight / (degrees[from] * degrees[to]).sqrt();
            for (sum, value) in
                transposed.col_as_slice_mut(from).iter_mut().zip(kernel.col(to).iter())
            {
                *sum -= laplacian_entry * value;
            }
        }
        transposed.transpose().to_owned()
    }
}

struct GraphEdge {
    from: usize,
    to: usize,
    weight: f64,
}

/// Connects each sample, in both directions, to itself and its `neighbor_count` most similar others.
fn build_cosine_graph(samples: MatRef<f64>, neighbor_count: usize) -> Vec<GraphEdge> {
    let all_cosines = samples.transpose() * samples;
    let mut edges = Vec::new();
    for from in 0..samples.ncols() {
        let cosines = all_cosines.col_as_slice(from);
        let mut candidates: Vec<usize> = (0..cosines.len()).collect();
        let last_index = neighbor_count.min(cosines.len() - 1);
        candidates.select_nth_unstable_by(last_index, |&a, &b| {
            cosines[b].total_cmp(&cosines[a]).then(a.cmp(&b))
        });
        for &to in &candidates[..=last_index] {
            let weight = cosines[to];
            if weight > 0.0 {
                edges.push(GraphEdge { from, to, weight });
                edges.push(GraphEdge { from: to, to: from, weight });
            }
        }
    }
    edges.sort_by_key(|edge| (edge.from, edge.to));
    edges.dedup_by_key(|edge| (edge.from, edge.to));
    edges
}
