//! The output of a shallow method.

use faer::{ColRef, Mat, MatRef};
use shiftbench_core::{Digest, select_columns};

use crate::{
    model::{ModelStep, ShallowModel},
    neighbors::{NeighborDistances, compute_mean_nearest_distance, find_nearest_neighbors},
    problem::AdaptationProblem,
};

pub struct FitResult {
    /// The predictions of each round are in the order of the target's file.
    pub rounds: Vec<RoundResult>,
    /// The logits of the last round, with one column per target sample in hash order.
    pub logits: Mat<f64>,
    /// The hash of the learned parameters.
    pub weights_digest: Digest,
    /// The weight of each source sample in the projection.
    pub instance_weights: Option<Vec<f64>>,
    pub model: ShallowModel,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RoundResult {
    pub predictions: Vec<usize>,
    /// The weight of the class-conditional terms in this round.
    pub mu: Option<f64>,
}

/// The source samples after a projection, and the nearest of them to each target sample.
pub(crate) struct ClassifiedEmbedding {
    source: Mat<f64>,
    pub neighbors: NeighborDistances,
}

impl ClassifiedEmbedding {
    /// `samples` are in stack order.
    pub fn new(problem: &AdaptationProblem, samples: MatRef<f64>) -> Self {
        let source = select_columns(samples, &problem.source_columns);
        let target = samples.subcols(problem.target_columns[0], problem.target_columns.len());
        Self::from_source_and_target(problem, source, target)
    }

    fn from_source_and_target(
        problem: &AdaptationProblem,
        source: Mat<f64>,
        target: MatRef<f64>,
    ) -> Self {
        let neighbors = find_nearest_neighbors(source.as_ref(), &problem.source_labels, target);
        Self { source, neighbors }
    }
}

impl FitResult {
    /// The predictions of `rounds` are in the order of `problem.target_columns`.
    pub(crate) fn new(
        problem: &AdaptationProblem,
        parameters: MatRef<f64>,
        mut rounds: Vec<RoundResult>,
        logits: Mat<f64>,
        model: ShallowModel,
    ) -> Self {
        for round in &mut rounds {
            round.predictions = problem.reorder_to_file_order(&round.predictions);
        }
        let weights_digest = parameters.col_iter().map(hash_column).collect();
        Self { rounds, logits, weights_digest, instance_weights: None, model }
    }

    /// Classifies by the nearest neighbor after `linear_map`, or in the input space without one.
    pub(crate) fn from_linear_map(
        problem: &AdaptationProblem,
        linear_map: Option<MatRef<f64>>,
    ) -> Self {
        let mut steps = Vec::new();
        let embedding = if let Some(matrix) = linear_map {
            steps.push(ModelStep::Linear { matrix: matrix.to_owned() });
            ClassifiedEmbedding::new(problem, problem.stack.transform_samples(matrix).as_ref())
        } else {
            let source = problem.collect_source_samples();
            ClassifiedEmbedding::from_source_and_target(
                problem,
                source,
                problem.target_domain.samples(),
            )
        };
        let rounds =
            vec![RoundResult { predictions: embedding.neighbors.labels.clone(), mu: None }];
        Self::from_embedding(problem, linear_map, rounds, steps, embedding)
    }

    /// `steps` compute `embedding`. Without `parameters`, the source samples are hashed instead.
    pub(crate) fn from_embedding(
        problem: &AdaptationProblem,
        parameters: Option<MatRef<f64>>,
        rounds: Vec<RoundResult>,
        steps: Vec<ModelStep>,
        embedding: ClassifiedEmbedding,
    ) -> Self {
        let samples = embedding.source;
        let scale = compute_mean_nearest_distance(&embedding.neighbors.distances);
        let logits = embedding.neighbors.distances / -scale;
        let parameters = parameters.unwrap_or(samples.as_ref());
        let mut result = Self::new(problem, parameters, rounds, logits, ShallowModel { steps });
        result.model.steps.push(ModelStep::Nearest {
            samples,
            labels: problem.source_labels.clone(),
            scale,
        });
        result
    }
}

fn hash_column(column: ColRef<f64>) -> Digest {
    let values: Vec<f64> = (0..column.nrows()).map(|row| column[row]).collect();
    Digest::hash_floats(&values)
}
