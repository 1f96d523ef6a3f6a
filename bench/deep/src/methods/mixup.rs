//! Inter-domain mixup (Zhang et al., ICLR 2018), as in DomainBed.
//!
//! The sources are arranged in a random cycle. The inputs and labels of each source become m times
//! themselves plus 1 − m times those of the next source, with m sampled from Beta(α, α). The loss
//! is the cross-entropy of the mixed samples.

use burn::tensor::Tensor;
use rand::{RngExt, seq::SliceRandom};
use rand_distr::Beta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::{Range, number::Positive};
use shiftbench_core::RngStream;
use shiftbench_nn::Parameters;

use crate::{
    batch::Batch,
    method::{InputRequirement, Loss, Method, Setup},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mixup {
    alpha: Positive,
}

impl Default for Mixup {
    fn default() -> Self {
        Self { alpha: Positive(0.2) }
    }
}

impl Method for Mixup {
    const NAME: &'static str = "mixup";
    const SUMMARY: &'static str = "cross-entropy on blends of two sources' samples";
    const INPUTS: InputRequirement = InputRequirement::MultipleSources;
    const SUPERVISES: bool = true;
    const SEARCH: &'static [(&'static str, Range)] = &[("alpha", Range::LogUniform(0.1, 10.0))];

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let mixing_distribution = Beta::new(self.alpha.0, self.alpha.0).expect("α is positive");
        MixupLoss { mixing_distribution, seed: setup.seed, source_count: setup.source_count }
    }
}

struct MixupLoss {
    mixing_distribution: Beta<f64>,
    seed: u64,
    source_count: usize,
}

impl Loss for MixupLoss {
    fn mix(&self, step: usize, rows: Tensor<2>) -> Tensor<2> {
        let mut rng = RngStream::Method.create_rng(self.seed, step, Mixup::NAME);
        let mut cycle: Vec<usize> = (0..self.source_count).collect();
        cycle.shuffle(&mut rng);
        let unmixed = rows.chunk(self.source_count, 0);
        let mut mixed = unmixed.clone();
        for (&source, &next_source) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let mixing_weight = rng.sample(self.mixing_distribution);
            mixed[source] = unmixed[source].clone() * mixing_weight
                + unmixed[next_source].clone() * (1.0 - mixing_weight);
        }
        Tensor::cat(mixed, 0)
    }

    fn loss(&self, batch: &Batch, _: &Parameters) -> Tensor<1> {
        batch.risks().mean()
    }
}
