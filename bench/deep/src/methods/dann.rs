//! Domain-adversarial training (Ganin et al., JMLR 2016).
//!
//! A discriminator d → hidden → hidden → domains minimizes its cross-entropy in predicting each
//! sample's domain. The features receive the negated gradient, scaled by 2 / (1 + e^(−kτ)) − 1 at
//! progress τ. Both are updated in one step, whereas DomainBed alternates two optimizers.

use burn::tensor::Tensor;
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
pub struct Dann {
    /// With a weight of 1 and no batch norm, the features grow without bound to defeat the
    /// discriminator, and the source accuracy collapses.
    lambda: NonNegative,
    hidden: Count<1, 8192>,
    /// Whether the discriminator has batch norm layers.
    batch_norm: bool,
    /// k, the steepness of the ramp.
    ramp: Positive,
}

impl Default for Dann {
    fn default() -> Self {
        Self {
            lambda: NonNegative(0.1),
            hidden: Count(256),
            batch_norm: false,
            ramp: Positive(10.0),
        }
    }
}

impl Method for Dann {
    const NAME: &'static str = "dann";
    const SUMMARY: &'static str = "trains the features against a domain discriminator";

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let discriminator = DomainDiscriminator::new(
            setup,
            Self::NAME,
            setup.feature_dim,
            self.hidden.0,
            self.batch_norm,
        );
        DannLoss { config: self, discriminator }
    }
}

struct DannLoss {
    config: Dann,
    discriminator: DomainDiscriminator,
}

impl Loss for DannLoss {
    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1> {
        let strength = batch.ramp(self.config.ramp.0);
        self.discriminator.loss(batch.features().collect(), strength, parameters)
            * self.config.lambda.0
    }
}
