//! Nearest-neighbor search in blocks, which never stores the matrix of all distances.

use faer::{Accum, Mat, MatRef, get_global_parallelism, linalg::matmul::matmul};

const SOURCES_PER_BLOCK: usize = 512;
const TARGETS_PER_BLOCK: usize = 192;

pub struct NeighborDistances {
    /// The class of each target sample's nearest source sample; the lowest index wins a tie.
    pub labels: Vec<usize>,
    /// The squared Euclidean distance to each class, with one column per target sample.
    pub distances: Mat<f64>,
}

/// The nearest source sample found so far. The derived order compares the distance first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Candidate {
    /// The squared distance, minus the squared norm of the target sample.
    partial_distance: f64,
    source_index: usize,
}

/// Returns the mean over the samples of the distance to the nearest class.
pub fn compute_mean_nearest_distance(distances: &Mat<f64>) -> f64 {
    let sum: f64 = distances.col_iter().filter_map(|sample| sample.min()).sum();
    (sum / distances.ncols() as f64).max(1e-12)
}

pub fn compute_squared_norms(samples: MatRef<f64>) -> Vec<f64> {
    samples.col_iter().map(|sample| sample.squared_norm_l2()).collect()
}

pub fn count_classes(labels: &[usize]) -> usize {
    labels.iter().max().map_or(0, |max_label| max_label + 1)
}

pub fn find_nearest_neighbors(
    source: MatRef<f64>,
    source_labels: &[usize],
    target: MatRef<f64>,
) -> NeighborDistances {
    let class_count = count_classes(source_labels);
    let source_norms = compute_squared_norms(source);
    let mut labels = Vec::new();
    let mut distances = Mat::zeros(class_count, target.ncols());
    let mut products = Mat::zeros(TARGETS_PER_BLOCK, SOURCES_PER_BLOCK);

    for target_start in (0..target.ncols()).step_by(TARGETS_PER_BLOCK) {
        let target_count = TARGETS_PER_BLOCK.min(target.ncols() - target_start);
        let target_block = target.subcols(target_start, target_count).transpose().to_owned();
        let no_candidate = Candidate { partial_distance: f64::INFINITY, source_index: 0 };
        let mut candidates_by_class = vec![vec![no_candidate; target_count]; class_count];

        for source_start in (0..source.ncols()).step_by(SOURCES_PER_BLOCK) {
            let source_count = SOURCES_PER_BLOCK.min(source.ncols() - source_start);
            matmul(
                products.submatrix_mut(0, 0, target_count, source_count),
                Accum::Replace,
                &target_block,
                source.subcols(source_start, source_count),
                -2.0,
                get_global_parallelism(),
            );
            for offset in 0..source_count {
                let source_index = source_start + offset;
                let source_norm = source_norms[source_index];
                let candidates = &mut candidates_by_class[source_labels[source_index]];
                for (candidate, product) in candidates.iter_mut().zip(products.col_as_slice(offset))
                {
                    let partial_distance = source_norm + product;
                    if partial_distance < candidate.partial_distance {
                        *candidate = Candidate { partial_distance, source_index };
                    }
                }
            }
        }

        for offset in 0..target_count {
            let target_norm = target.col(target_start + offset).squared_norm_l2();
            let mut nearest = no_candidate;
            for (class, candidates) in candidates_by_class.iter().enumerate() {
                let candidate = candidates[offset];
                distances[(class, target_start + offset)] =
                    (target_norm + candidate.partial_distance).max(0.0);
                if candidate < nearest {
                    nearest = candidate;
                }
            }
            labels.push(source_labels[nearest.source_index]);
        }
    }
    NeighborDistances { labels, distances }
}
