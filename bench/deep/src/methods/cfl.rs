//! The characteristic function loss (Almansour and Tonguz, arXiv:2511.02148).
//!
//! Sample N frequencies w₁ … w_N from N(0, s²I). For a batch Z of b features with unit norm, the
//! empirical characteristic function and the loss between two domains S and T are
//!
//! ```text
//! φ_Z(w)    = 1/b Σ_z exp(i wᵀz) = 1/b Σ_z [cos(wᵀz) + i sin(wᵀz)]
//! CFL(S, T) = 1/N Σ_j |φ_S(w_j) − φ_T(w_j)|²
//! loss      = λ · mean of CFL over the pairs of domains
//! ```
//!
//! As N grows, CFL tends to the biased MMD² with the kernel exp(−s²‖z − z′‖² / 2).

use burn::tensor::{Device, Tensor, TensorData};
use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::{
    Range,
    number::{Count, NonNegative, Positive},
};
use shiftbench_core::{RngStream, list_index_pairs};
use shiftbench_nn::{Init, Parameter, Parameters, compute_l2_norms, mean, reverse_gradient};

use crate::{
    batch::Batch,
    method::{Loss, Method, Setup},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cfl {
    /// λ, the weight of the loss.
    lambda: NonNegative,
    /// N, the number of frequencies.
    frequencies: Count<1, 100_000>,
    /// s, the standard deviation of each component of a frequency.
    scale: Positive,
    distribution: FrequencyDistribution,
    sampling: FrequencySampling,
    /// Scales the features to unit norm. Without it the phases wᵀz are so dispersed that the loss
    /// stays at 1/b_S + 1/b_T regardless of the shift.
    normalise: bool,
    /// Replaces each |φ|² with its unbiased estimate (b|φ|² − 1)/(b − 1). The biased estimate
    /// rewards collapsed features.
    unbiased: bool,
    /// Computes CFL per class, with pseudo-labels on the target, and weights the classes by size.
    per_class: bool,
    /// Compares each domain with the mean of all domains, instead of comparing pairs.
    centre: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FrequencyDistribution {
    Normal,
    /// Uniform with the variance s².
    Uniform,
}

#[derive(Serialize, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FrequencySampling {
    Fixed,
    /// Resampled at every step, so that the network cannot move the shift into other directions.
    Redrawn,
    /// Trained to maximize the loss, with their norms fixed. This variant is a reconstruction.
    Learned,
}

impl Default for Cfl {
    fn default() -> Self {
        Self {
            lambda: NonNegative(0.1),
            frequencies: Count(50),
            scale: Positive(1.0),
            distribution: FrequencyDistribution::Normal,
            sampling: FrequencySampling::Fixed,
            normalise: true,
            unbiased: false,
            per_class: false,
            centre: false,
        }
    }
}

impl Method for Cfl {
    const NAME: &'static str = "cfl";
    const SUMMARY: &'static str = "matches the characteristic functions of the domains' features";
    const SEARCH: &'static [(&'static str, Range)] =
        &[("lambda", Range::WEIGHT), ("scale", Range::Times(0.5, 4.0))];

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let initial_frequencies =
            self.sample_frequencies(setup.seed, 0, setup.feature_dim, setup.device);
        let frequency_offset = (self.sampling == FrequencySampling::Learned).then(|| {
            let shape = initial_frequencies.dims();
            setup.builder.declare_parameter("cfl.turn".into(), shape, Init::Constant(0.0), true)
        });
        CflLoss { config: self, seed: setup.seed, initial_frequencies, frequency_offset }
    }
}

impl Cfl {
    /// Returns w₁ … w_N as rows.
    fn sample_frequencies(
        &self,
        seed: u64,
        step: usize,
        feature_dim: usize,
        device: &Device,
    ) -> Tensor<2> {
        let mut rng = RngStream::Method.create_rng(seed, step, Self::NAME);
        let sample_component = |_| match self.distribution {
            FrequencyDistribution::Normal => rng.sample(StandardNormal),
            FrequencyDistribution::Uniform => 3f32.sqrt() * (2.0 * rng.random::<f32>() - 1.0),
        };
        let shape = [self.frequencies.0, feature_dim];
        let components: Vec<f32> = (0..shape[0] * shape[1]).map(sample_component).collect();
        Tensor::<2>::from_data(TensorData::new(components, shape), device) * self.scale.0
    }
}

struct CflLoss {
    config: Cfl,
    seed: u64,
    initial_frequencies: Tensor<2>,
    /// What training adds to the initial frequencies, with `sampling = "learned"`.
    frequency_offset: Option<Parameter<2>>,
}

/// φ of one domain. It has one row for the whole batch, or one per class with `per_class`.
struct CharacteristicFunction {
    /// The real parts of φ(w₁) … φ(w_N), followed by the imaginary parts.
    values: Tensor<2>,
    /// b, as a column.
    sample_counts: Tensor<2>,
}

impl Loss for CflLoss {
    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1> {
        let frequencies = self.get_frequencies(batch.step, parameters).transpose();
        let mut phi = Vec::new();
        for (domain_index, features) in batch.features().enumerate() {
            let memberships = if self.config.per_class {
                batch.labels(domain_index)
            } else {
                Tensor::ones([features.dims()[0], 1], &features.device())
            };
            phi.push(self.compute_characteristic_function(features, &frequencies, memberships));
        }

        let compute_pair_cfl = |(s, t): (usize, usize)| self.compute_cfl(&phi[s], &phi[t]);
        let cfl = if self.config.centre {
            // For D domains, the mean squared distance to their mean is (D − 1)/2D times the mean
            // squared distance over all pairs.
            let domain_count = phi.len();
            let factor = (domain_count - 1) as f64 / (2 * domain_count) as f64;
            mean(list_index_pairs(domain_count).map(compute_pair_cfl)) * factor
        } else {
            mean(batch.pairs().map(compute_pair_cfl))
        };
        cfl * self.config.lambda.0
    }
}

impl CflLoss {
    /// φ_Z(w) = 1/b Σ_z [cos(wᵀz) + i sin(wᵀz)], for each column w of `frequencies`.
    ///
    /// `memberships` has a row per sample, and a 0/1 column per group of samples to average over.
    fn compute_characteristic_function(
        &self,
        mut features: Tensor<2>,
        frequencies: &Tensor<2>,
        memberships: Tensor<2>,
    ) -> CharacteristicFunction {
        if self.config.normalise {
            features = features.clone() / compute_l2_norms(features);
        }
        let phases = features.matmul(frequencies.clone());
        let fourier_features = Tensor::cat(vec![phases.clone().cos(), phases.sin()], 1);

        let memberships = memberships.transpose();
        let sample_counts = memberships.clone().sum_dim(1);
        let averaging_weights = memberships / sample_counts.clone().clamp_min(1.0);
        CharacteristicFunction { values: averaging_weights.matmul(fourier_features), sample_counts }
    }

    /// CFL(S, T) = 1/N Σ_j |φ_S(w_j) − φ_T(w_j)|².
    fn compute_cfl(
        &self,
        phi_s: &CharacteristicFunction,
        phi_t: &CharacteristicFunction,
    ) -> Tensor<1> {
        let frequency_count = self.config.frequencies.0 as f64;
        let mean_squared_modulus = |values: Tensor<2>| values.square().sum_dim(1) / frequency_count;
        let mut cfl = mean_squared_modulus(phi_s.values.clone() - phi_t.values.clone());
        if self.config.unbiased {
            // (b|φ|² − 1)/(b − 1) = |φ|² + (|φ|² − 1)/(b − 1).
            for phi in [phi_s, phi_t] {
                cfl = cfl
                    + (mean_squared_modulus(phi.values.clone()) - 1.0)
                        / (phi.sample_counts.clone() - 1.0).clamp_min(1.0);
            }
        }

        // Average the rows by size, over those that have enough samples in both domains.
        let min_count = if self.config.unbiased { 2.0 } else { 1.0 };
        let smaller_counts = phi_s.sample_counts.clone().min_pair(phi_t.sample_counts.clone());
        let is_in_both = smaller_counts.greater_equal_elem(min_count).float();
        let weights = (phi_s.sample_counts.clone() + phi_t.sample_counts.clone()) * is_in_both;
        (cfl * weights.clone()).sum() / weights.sum().clamp_min(1.0)
    }

    /// Returns the frequencies of `step` as rows.
    fn get_frequencies(&self, step: usize, parameters: &Parameters) -> Tensor<2> {
        let initial = self.initial_frequencies.clone();
        if let Some(offset) = self.frequency_offset {
            let shifted = reverse_gradient(parameters.get(offset), 1.0) + initial.clone();
            shifted.clone() / compute_l2_norms(shifted) * compute_l2_norms(initial)
        } else if self.config.sampling == FrequencySampling::Redrawn {
            self.config.sample_frequencies(self.seed, step, initial.dims()[1], &initial.device())
        } else {
            initial
        }
    }
}
