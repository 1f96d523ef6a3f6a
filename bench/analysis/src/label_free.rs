//! Scores of a model that need only its class probabilities on the target.

use std::collections::BTreeMap;

use faer::{Mat, MatRef, Side};
use shiftbench_core::SelectionCriterion;

/// The density compares all pairs, so it uses only the first samples. They are in hash order,
/// which makes them a random subset.
const MAX_DENSITY_SAMPLES: usize = 1024;
const DENSITY_TEMPERATURE: f64 = 0.05;

/// Returns the score of each label-free criterion. `probabilities` has one column per sample.
/// Entropies are in nats.
pub fn compute_label_free_scores(probabilities: MatRef<f64>) -> BTreeMap<SelectionCriterion, f64> {
    let sample_count = probabilities.ncols() as f64;
    let entropies = probabilities.col_iter().map(|sample| compute_entropy(sample.iter().copied()));
    let mean_entropy = entropies.sum::<f64>() / sample_count;
    let diversity =
        compute_entropy(probabilities.row_iter().map(|class| class.sum() / sample_count));
    BTreeMap::from([
        (SelectionCriterion::Entropy, mean_entropy),
        (SelectionCriterion::InformationMaximization, diversity - mean_entropy),
        (SelectionCriterion::NuclearNorm, compute_nuclear_norm(probabilities)),
        (SelectionCriterion::NeighborhoodDensity, compute_neighborhood_density(probabilities)),
    ])
}

/// Converts each column of logits to probabilities.
pub fn softmax_columns(mut logits: Mat<f64>) -> Mat<f64> {
    for mut sample in logits.col_iter_mut() {
        let max_logit = sample.as_ref().max().unwrap_or(0.0);
        for logit in sample.as_mut().iter_mut() {
            *logit = (*logit - max_logit).exp();
        }
        let sum = sample.sum();
        sample /= sum;
    }
    logits
}

/// Returns the maximum probability of each sample.
pub fn compute_confidences(probabilities: MatRef<f64>) -> Vec<f64> {
    probabilities.col_iter().map(|sample| sample.max().unwrap_or(0.0)).collect()
}

fn compute_entropy(probabilities: impl Iterator<Item = f64>) -> f64 {
    probabilities.filter(|&p| p > 0.0).map(|p| -p * p.ln()).sum()
}

/// Returns the sum of the singular values (Cui et al., CVPR 2020), divided by its maximum.
fn compute_nuclear_norm(probabilities: MatRef<f64>) -> f64 {
    let (class_count, sample_count) = probabilities.shape();
    let wide = if class_count <= sample_count { probabilities } else { probabilities.transpose() };
    let eigenvalues = (wide * wide.transpose()).self_adjoint_eigenvalues(Side::Lower);
    let sum: f64 = eigenvalues.iter().flatten().map(|eigenvalue| eigenvalue.max(0.0).sqrt()).sum();
    sum / ((class_count.min(sample_count) * sample_count) as f64).sqrt()
}

/// Returns the mean entropy of each sample's softmax over its cosines to the other samples
/// (Saito et al., ICCV 2021).
fn compute_neighborhood_density(probabilities: MatRef<f64>) -> f64 {
    let sample_count = probabilities.ncols().min(MAX_DENSITY_SAMPLES);
    let mut unit = probabilities.subcols(0, sample_count).to_owned();
    for mut sample in unit.col_iter_mut() {
        let norm = sample.norm_l2();
        sample /= norm;
    }
    let cosines = unit.transpose() * &unit;
    // For each sample, Σ e^z and Σ z·e^z over the others. A cosine is at most 1, so none overflows.
    let mut sums = vec![[0.0; 2]; sample_count];
    for later in 0..sample_count {
        for (earlier, cosine) in cosines.col_as_slice(later)[..later].iter().enumerate() {
            let logit = cosine / DENSITY_TEMPERATURE;
            let weight = logit.exp();
            for sample in [earlier, later] {
                sums[sample] = [sums[sample][0] + weight, sums[sample][1] + weight * logit];
            }
        }
    }
    let entropies =
        sums.iter().filter(|[sum, _]| *sum > 0.0).map(|[sum, weighted]| sum.ln() - weighted / sum);
    entropies.sum::<f64>() / sample_count as f64
}
