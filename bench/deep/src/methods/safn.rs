//! Stepwise adaptive feature norm (Xu et al., ICCV 2019).
//!
//! The loss is λ Σ over both domains of mean (‖f‖ − r)², where each sample's target norm r is
//! ‖f‖ + Δr, detached. Its value is therefore always 2λΔr², and its gradient increases every norm.
//! The paper takes one mean over both domains, which halves the weight. The authors' code, which
//! produced the paper's results, computes the sum as here.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{NonNegative, Positive};

use crate::{
    batch::Batch,
    method::{InputRequirement, Penalty},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Safn {
    lambda: NonNegative,
    /// Δr.
    step: Positive,
    /// The terminal radius R, if there is one.
    radius: Option<Positive>,
    terminal: TerminalRadiusMode,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TerminalRadiusMode {
    /// The target norm is min(‖f‖ + Δr, R).
    Cap,
    /// The target norm is max(‖f‖ + Δr, R), as printed in the paper.
    Floor,
}

impl Default for Safn {
    fn default() -> Self {
        Self {
            lambda: NonNegative(0.05),
            step: Positive(1.0),
            radius: None,
            terminal: TerminalRadiusMode::Cap,
        }
    }
}

impl Penalty for Safn {
    const NAME: &'static str = "safn";
    const SUMMARY: &'static str = "increases every sample's feature norm at each step";
    const INPUTS: InputRequirement = InputRequirement::Features;

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let penalties = batch.norms().map(|norms| {
            let increased_norms = norms.clone().without_autodiff() + self.step.0;
            let target_norms = match (self.radius, &self.terminal) {
                (None, _) => increased_norms,
                (Some(radius), TerminalRadiusMode::Cap) => increased_norms.clamp_max(radius.0),
                (Some(radius), TerminalRadiusMode::Floor) => increased_norms.clamp_min(radius.0),
            };
            (norms - target_norms).square().mean()
        });
        Tensor::cat(penalties.collect(), 0).sum() * self.lambda.0
    }
}
