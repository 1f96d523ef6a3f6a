//! Conditional domain-adversarial training (Long et al., NeurIPS 2018), with TLlib's defaults.
//!
//! As `dann`, but the discriminator sees the outer product of a sample's features and its
//! predicted probabilities, which are held fixed.

use burn::tensor::{Tensor, activation::softmax};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, NonNegative, Positive};
use shiftbench_nn::Parameters;

use crate::{
    batch::Batch,
    discriminator::DomainDiscriminator,
    method::{Loss, Method, Setup},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cdan {
    lambda: NonNegative,
    hidden: Count<1, 8192>,
    ramp: Positive,
}

impl Default for Cdan {
    fn default() -> Self {
        Self { lambda: NonNegative(1.0), hidden: Count(1024), ramp: Positive(20.0) }
    }
}

impl Method for Cdan {
    const NAME: &'static str = "cdan";
    const SUMMARY: &'static str =
        "trains the features against a discriminator that also sees the predictions";

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let input_dim = setup.class_count * setup.feature_dim;
        let discriminator =
            DomainDiscriminator::new(setup, Self::NAME, input_dim, self.hidden.0, true);
        CdanLoss { config: self, discriminator }
    }
}

struct CdanLoss {
    config: Cdan,
    discriminator: DomainDiscriminator,
}

impl Loss for CdanLoss {
    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1> {
        let outer_products = batch.features().zip(batch.logits()).map(|(features, logits)| {
            let probabilities = softmax(logits.without_autodiff(), 1);
            probabilities.unsqueeze_dim::<3>(2).matmul(features.unsqueeze_dim(1)).flatten(1, 2)
        });
        let strength = batch.ramp(self.config.ramp.0);
        self.discriminator.loss(outer_products.collect(), strength, parameters)
            * self.config.lambda.0
    }
}
