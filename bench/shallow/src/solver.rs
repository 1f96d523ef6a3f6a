//! The iteration that TCA, JDA, TJM, BDA and BDAITL are configurations of.
//!
//! Each round takes the `dim` largest solutions of B a = ν S a, where B = K H Kᵀ = FᵀF is the
//! scatter and S = K M Kᵀ + λG, scales each to unit length, and labels the target by its nearest
//! source neighbor in Z = AᵀK. S is diagonal plus low rank, so Woodbury's identity inverts it, and
//! a = S⁻¹Fᵀy for the eigenvectors y of the small symmetric matrix F S⁻¹Fᵀ.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use faer::{Col, Mat, MatRef, Side};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use shiftbench_core::{normalize_columns, select_columns};

use crate::{
    balance::{BalanceEstimator, BalanceFactor},
    cost_estimate::{CostEstimate, ProblemShape},
    eigen::{Eigenpairs, compute_largest_eigenpairs},
    fit_result::{ClassifiedEmbedding, FitResult, RoundResult},
    kernel::{KernelDecomposition, KernelKey, KernelType},
    linear_algebra::{add_gram_matrix, compute_gram_matrix},
    method::ShallowMethod,
    mmd::{ConditionalTerms, compute_mmd_factor},
    model::ModelStep,
    problem::AdaptationProblem,
};

/// The maximum backward error of a solution.
const MAX_RESIDUAL: f64 = 1e-7;

pub struct Solver {
    pub kernel: KernelKey,
    pub dim: usize,
    pub lambda: f64,
    pub round_count: usize,
    /// The weight of the class-conditional terms, which start in the second round. `None` omits them.
    pub mu: Option<BalanceFactor>,
    pub class_weights: bool,
    /// Whether G is 1/√(‖row of A‖² + ε) on the source, which is an L2,1 penalty on those rows.
    pub instance_weights: bool,
    /// Whether each embedded sample is scaled to unit length.
    pub unit_embedding: bool,
}

impl Solver {
    /// Creates a solver of one round with only the marginal term.
    pub fn create_marginal(kernel: KernelKey, dim: usize, lambda: f64) -> Self {
        Self {
            kernel,
            dim,
            lambda,
            round_count: 1,
            mu: None,
            class_weights: false,
            instance_weights: false,
            unit_embedding: false,
        }
    }

    pub fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        let stack = problem.stack;
        let kernel = stack.get_or_compute(self.kernel, || {
            Ok(KernelDecomposition::new(stack.concatenate_samples(), self.kernel))
        })?;
        let balance = self.mu.map(|mu| {
            BalanceEstimator::new(mu, problem, || normalize_columns(stack.concatenate_samples()))
        });

        let mut projection = self.solve_first_round(problem, &kernel)?;
        let mut embedding = self.classify_target(problem, &kernel, &projection);
        let mut rounds =
            vec![RoundResult { predictions: embedding.neighbors.labels.clone(), mu: None }];
        // Instance weights change only the source's part of F G⁻¹Fᵀ.
        let target_gram = (self.instance_weights && self.round_count > 1).then(|| {
            compute_gram_matrix(
                kernel.root.subcols(problem.target_columns[0], problem.target_columns.len()),
            )
        });

        while rounds.len() < self.round_count {
            if let [.., previous, last] = &rounds[..]
                && previous.predictions == last.predictions
                && !self.instance_weights
            {
                // Equal pseudo-labels give an equal round.
                rounds.push(last.clone());
                continue;
            }
            let pseudo_labels = &rounds[rounds.len() - 1].predictions;
            let mu = balance.as_ref().map(|balance| balance.compute_mu(pseudo_labels));
            let conditional = mu.map(|mu| ConditionalTerms {
                pseudo_labels,
                mu,
                class_weights: self.class_weights,
            });
            let mmd_factor = compute_mmd_factor(problem, conditional);

            let mut inverse_g = Col::<f64>::ones(kernel.root.ncols());
            let mut gram = target_gram.as_ref().unwrap_or(&kernel.gram).clone();
            if self.instance_weights {
                let mut weighted_root =
                    select_columns(kernel.root.as_ref(), &problem.source_columns);
                let row_norms = compute_source_row_norms(problem, &projection);
                for (index, mut column) in weighted_root.col_iter_mut().enumerate() {
                    let weight = (row_norms[index] * row_norms[index] + f64::EPSILON).sqrt();
                    inverse_g[problem.source_columns[index]] = weight;
                    column *= weight.sqrt();
                }
                add_gram_matrix(gram.as_mut(), weighted_root.as_ref(), 1.0);
            }
            projection =
                Arc::new(self.solve_round(&kernel, mmd_factor.as_ref(), &inverse_g, gram)?);
            embedding = self.classify_target(problem, &kernel, &projection);
            rounds.push(RoundResult { predictions: embedding.neighbors.labels.clone(), mu });
        }

        let projection: &Mat<f64> = &projection;
        let mut steps = kernel.create_model_steps(projection.as_ref());
        if self.unit_embedding {
            steps.push(ModelStep::UnitLength);
        }
        let mut result =
            FitResult::from_embedding(problem, Some(projection.as_ref()), rounds, steps, embedding);
        if self.instance_weights {
            result.instance_weights = Some(compute_source_row_norms(problem, projection));
        }
        Ok(result)
    }

    fn solve_first_round(
        &self,
        problem: &AdaptationProblem,
        kernel: &KernelDecomposition,
    ) -> Result<Arc<Mat<f64>>> {
        // With two domains, the marginal term is the same whichever of them is the target.
        let target_key =
            if problem.stack.domains.len() == 2 { 0 } else { problem.target_columns[0] };
        kernel.first_rounds.get_or_try_insert((target_key, self.dim, self.lambda.to_bits()), || {
            let mmd_factor = compute_mmd_factor(problem, None);
            let inverse_g = Col::<f64>::ones(kernel.root.ncols());
            self.solve_round(kernel, mmd_factor.as_ref(), &inverse_g, kernel.gram.clone())
                .map(Arc::new)
        })
    }

    /// Returns A, with one solution per column. `gram` is the lower triangle of F G⁻¹Fᵀ. Both sides
    /// of the eigenproblem are divided by λ, which does not change the eigenvectors.
    fn solve_round(
        &self,
        kernel: &KernelDecomposition,
        mmd_factor: MatRef<f64>,
        inverse_g: &Col<f64>,
        mut gram: Mat<f64>,
    ) -> Result<Mat<f64>> {
        // S/λ = G + P Pᵀ, so λS⁻¹ = G⁻¹ − V Vᵀ with V = G⁻¹P L⁻ᵀ and L Lᵀ = I + PᵀG⁻¹P.
        let p = kernel.multiply_kernel(mmd_factor) / self.lambda.sqrt();
        let mut v = inverse_g.as_diagonal() * &p;
        let inner = Mat::<f64>::identity(p.ncols(), p.ncols()) + p.transpose() * &v;
        let cholesky = inner
            .llt(Side::Lower)
            .map_err(|_| anyhow!("lambda = {} is too small to solve with", self.lambda))?;
        cholesky.L().solve_lower_triangular_in_place(v.transpose_mut());

        let q = &kernel.root * &v;
        add_gram_matrix(gram.as_mut(), q.as_ref(), -1.0);
        let Eigenpairs { values: eigenvalues, vectors: y } =
            compute_largest_eigenpairs(gram, self.dim)?;
        let a = normalize_columns(
            inverse_g.as_diagonal() * (kernel.root.transpose() * &y) - v * (q.transpose() * y),
        );

        // The residual of one pseudo-random combination of the solutions costs two passes over F.
        let coefficients = Col::from_fn(self.dim, |index| (index as f64).cos());
        let scaled = &a * Col::from_fn(self.dim, |index| coefficients[index] * eigenvalues[index]);
        let right_side = Col::from_fn(a.nrows(), |row| scaled[row] / inverse_g[row])
            + &p * (p.transpose() * &scaled);
        let left_side = kernel.root.transpose() * (&kernel.root * (&a * coefficients));
        let residual = (left_side - &right_side).norm_l2()
            / (kernel.gram.diagonal().column_vector().sum() + right_side.norm_l2());
        ensure!(
            residual < MAX_RESIDUAL,
            "the solver's residual is {residual:.1e}, above {MAX_RESIDUAL:.0e}; raise `lambda` or lower `dim`"
        );
        Ok(a)
    }

    fn classify_target(
        &self,
        problem: &AdaptationProblem,
        kernel: &KernelDecomposition,
        projection: &Mat<f64>,
    ) -> ClassifiedEmbedding {
        let mut samples = kernel.embed_samples(projection.as_ref());
        if self.unit_embedding {
            samples = normalize_columns(samples);
        }
        ClassifiedEmbedding::new(problem, samples.as_ref())
    }

    pub fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        let [rank, root_width] = self.kernel.compute_root_shape(shape).map(|size| size as f64);
        let sample_count = shape.sample_count as f64;
        let dim = (self.dim as f64).min(rank);
        let base = CostEstimate::for_neighbor_search(shape, dim);
        let reweighted_columns = if self.instance_weights { root_width / 2.0 } else { 0.0 };
        let round_operations =
            base.operation_count + (reweighted_columns + rank + 8.0 * dim) * rank * rank;
        CostEstimate {
            peak_value_count: base.peak_value_count
                + 7.0 * rank * rank
                + 2.0 * rank * root_width
                + 5.0 * sample_count * (dim + shape.class_count as f64),
            operation_count: 2.0 * rank * rank * sample_count
                + self.round_count as f64 * round_operations,
            decomposition_key: format!("{:?}", self.kernel),
            out_of_memory_hint: match self.kernel.kernel {
                KernelType::Rbf => {
                    "use kernel = \"linear\" or \"primal\", which need no matrix of all pairs"
                }
                _ => base.out_of_memory_hint,
            },
        }
    }
}

/// Returns the norm of each source sample's row of A, which is its weight in the projection.
fn compute_source_row_norms(problem: &AdaptationProblem, projection: &Mat<f64>) -> Vec<f64> {
    problem.source_columns.iter().map(|&row| projection.row(row).norm_l2()).collect()
}

/// A method that is a configuration of the [`Solver`].
pub trait SolverMethod: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const SUMMARY: &'static str;

    fn create_solver(&self) -> Solver;
}

impl<M: SolverMethod> ShallowMethod for M {
    const NAME: &'static str = <M as SolverMethod>::NAME;
    const SUMMARY: &'static str = <M as SolverMethod>::SUMMARY;

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        self.create_solver().fit(problem)
    }

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        self.create_solver().estimate_cost(shape)
    }
}
