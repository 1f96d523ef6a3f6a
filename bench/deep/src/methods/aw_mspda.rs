//! Adaptively weighted multi-source partial domain adaptation (Journal of Software 35(4), 2024).
//!
//! Source k has an invariant extractor c_k, a private one p_k, and a classifier h_k on c_k;
//! u_k = [c_k; p_k]. The target T goes through every branch, and D names the source of p_k.
//!
//! | part | definition |
//! |---|---|
//! | `supervised` | Σ_k mean over S_k of w_k · γ_k\[y\] · CE(h_k(c_k(x)), y) |
//! | `domain` | Σ_k CE(D(p_k(S_k)), k), with no gradient reversal |
//! | `source_source` | mean over k < l of MMD²(c_k(S_k), c_l(S_l)) |
//! | `source_target` | mean over all k, l of MMD²(u_k(S_k), u_l(T)) |
//! | `diverse` | − mean over k < l of MMD²(p_k(S_k), p_l(S_l)) |
//! | `class` | mean over k and classes of MMD² between u_k(S_k) and u_k(T), by pseudo-labels |
//!
//! Only part of the paper is known. Reconstructed: the class term; the branches, each one dense
//! layer and a ReLU; DAN's kernel, which is bounded, as `diverse` needs; the ramp on the four MMD
//! terms; γ_k, which is h_k's mean prediction over the target, divided by its largest entry, after
//! a warm-up; w,
//! the softmax of −MMD²(u_k(S_k), u_k(T)) averaged over an epoch; and the prediction Σ w_k softmax h_k.

use std::collections::BTreeMap;

use burn::tensor::{
    Tensor,
    activation::{relu, softmax},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::{
    Range,
    number::{Count, NonNegative, Probability},
};
use shiftbench_core::list_index_pairs;
use shiftbench_nn::{
    Init, Linear, Parameter, Parameters, compute_pseudo_labels, cross_entropy, encode_one_hot, mean,
};

use crate::{
    batch::Batch,
    discrepancy::Kernel,
    method::{Classifier, InputRequirement, Loss, Method, Setup},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AwMspda {
    width: Count<1, 8192>,
    /// The weight of each part; `domain` is the paper's β.
    domain: NonNegative,
    source_source: NonNegative,
    source_target: NonNegative,
    diverse: NonNegative,
    /// With a weight of 1 and about one sample per class in a batch, the sources are not learned.
    class: NonNegative,
    /// If false, γ stays 1.
    class_weights: bool,
    /// The fraction of training before γ is first updated. The γ of an untrained classifier
    /// reinforces its own errors.
    warm_up: Probability,
    /// If false, w stays 1/K.
    source_weights: bool,
}

impl Default for AwMspda {
    fn default() -> Self {
        Self {
            width: Count(256),
            domain: NonNegative(0.1),
            source_source: NonNegative(1.0),
            source_target: NonNegative(1.0),
            diverse: NonNegative(1.0),
            class: NonNegative(0.1),
            class_weights: true,
            warm_up: Probability(0.2),
            source_weights: true,
        }
    }
}

impl Method for AwMspda {
    const NAME: &'static str = "aw-mspda";
    const SUMMARY: &'static str = "a branch for each source, with weights on sources and classes";
    const INPUTS: InputRequirement = InputRequirement::Target;
    const SUPERVISES: bool = true;
    const SEARCH: &'static [(&'static str, Range)] =
        &[("domain", Range::WEIGHT), ("source_target", Range::WEIGHT), ("class", Range::WEIGHT)];

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let builder = &mut *setup.builder;
        let width = self.width.0;
        let mut branches = Vec::new();
        for k in 0..setup.source_count {
            let prefix = format!("aw-mspda.{k}");
            branches.push(Branch {
                invariant: Linear::new(
                    builder,
                    &format!("{prefix}.invariant"),
                    setup.feature_dim,
                    width,
                ),
                private: Linear::new(
                    builder,
                    &format!("{prefix}.private"),
                    setup.feature_dim,
                    width,
                ),
                classifier: Linear::new(builder, &format!("{prefix}.fc"), width, setup.class_count),
                class_weights: builder.declare_buffer(
                    format!("{prefix}.class_weights"),
                    [setup.class_count],
                    Init::Constant(1.0),
                ),
            });
        }
        let shape = [setup.source_count];
        let uniform = Init::Constant((setup.source_count as f32).recip());
        AwMspdaLoss {
            branches,
            domain_classifier: Linear::new(builder, "aw-mspda.domain", width, setup.source_count),
            source_weights: builder.declare_buffer(
                "aw-mspda.source_weights".into(),
                shape,
                uniform,
            ),
            epoch_sum: builder.declare_buffer(
                "aw-mspda.epoch_sum".into(),
                shape,
                Init::Constant(0.0),
            ),
            config: self,
        }
    }
}

struct Branch {
    invariant: Linear,
    private: Linear,
    classifier: Linear,
    /// γ.
    class_weights: Parameter<1>,
}

/// The outputs of one branch for one batch.
struct BranchOutputs {
    invariant: Tensor<2>,
    private: Tensor<2>,
    concatenated: Tensor<2>,
    logits: Tensor<2>,
}

impl Branch {
    fn forward(&self, features: &Tensor<2>, parameters: &Parameters) -> BranchOutputs {
        let [invariant, private] = [&self.invariant, &self.private]
            .map(|layer| relu(layer.forward(parameters, features.clone())));
        BranchOutputs {
            concatenated: Tensor::cat(vec![invariant.clone(), private.clone()], 1),
            logits: self.classifier.forward(parameters, invariant.clone()),
            invariant,
            private,
        }
    }

    fn compute_probabilities(&self, features: &Tensor<2>, parameters: &Parameters) -> Tensor<2> {
        let invariant = relu(self.invariant.forward(parameters, features.clone()));
        softmax(self.classifier.forward(parameters, invariant), 1)
    }
}

struct AwMspdaLoss {
    config: AwMspda,
    branches: Vec<Branch>,
    domain_classifier: Linear,
    /// w, from the last epoch.
    source_weights: Parameter<1>,
    /// The sum of this epoch's values of w.
    epoch_sum: Parameter<1>,
}

impl AwMspdaLoss {
    /// Returns Σ_k w_k · `probabilities[k]`.
    fn combine_branches(
        &self,
        probabilities: impl Iterator<Item = Tensor<2>>,
        parameters: &Parameters,
    ) -> Tensor<2> {
        let weights = parameters.get(self.source_weights).reshape([-1, 1, 1]);
        (Tensor::stack::<3>(probabilities.collect(), 0) * weights).sum_dim(0).squeeze_dim(0)
    }

    /// Returns the parts `supervised` and `domain`.
    fn compute_classification_losses(
        &self,
        batch: &Batch,
        sources: &[BranchOutputs],
        parameters: &Parameters,
    ) -> [Tensor<1>; 2] {
        let mut risks = Vec::new();
        let mut domain_losses = Vec::new();
        for (k, (outputs, branch)) in sources.iter().zip(&self.branches).enumerate() {
            let weighted_labels =
                batch.sources[k].labels.clone() * parameters.get(branch.class_weights).unsqueeze();
            let domain_labels = encode_one_hot(
                &vec![k; weighted_labels.dims()[0]],
                sources.len(),
                &weighted_labels.device(),
            );
            risks.push(cross_entropy(outputs.logits.clone(), weighted_labels));
            domain_losses.push(cross_entropy(
                self.domain_classifier.forward(parameters, outputs.private.clone()),
                domain_labels,
            ));
        }
        [
            (Tensor::cat(risks, 0) * parameters.get(self.source_weights)).sum(),
            Tensor::cat(domain_losses, 0).sum() * self.config.domain.0,
        ]
    }
}

impl Loss for AwMspdaLoss {
    fn parts(&self) -> &[&str] {
        &["supervised", "domain", "source_source", "source_target", "diverse", "class"]
    }

    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1> {
        let config = &self.config;
        let source_count = self.branches.len();
        let target = &batch.target().features;
        let forward_branch = |k: usize, features| self.branches[k].forward(features, parameters);
        let sources: Vec<BranchOutputs> =
            (0..source_count).map(|k| forward_branch(k, &batch.sources[k].features)).collect();
        let targets: Vec<BranchOutputs> =
            (0..source_count).map(|k| forward_branch(k, target)).collect();

        let compute_source_mmd = |part: fn(&BranchOutputs) -> &Tensor<2>| {
            let pairs = list_index_pairs(source_count);
            let distances =
                pairs.map(|(k, l)| Kernel::adaptive(part(&sources[k]), part(&sources[l])).mmd());
            if source_count > 1 { mean(distances) } else { Tensor::zeros([1], &target.device()) }
        };
        let compute_target_kernels = |source: &BranchOutputs| {
            targets
                .iter()
                .map(|target| Kernel::adaptive(&source.concatenated, &target.concatenated))
                .collect()
        };
        let kernels: Vec<Vec<Kernel>> = sources.iter().map(compute_target_kernels).collect();
        let distances = Tensor::cat(kernels.iter().flatten().map(Kernel::mmd).collect(), 0);
        let probabilities =
            targets.iter().map(|target| softmax(target.logits.clone().without_autodiff(), 1));
        let pseudo_labels = compute_pseudo_labels(self.combine_branches(probabilities, parameters));
        let compute_class_mmd = |k: usize| {
            kernels[k][k].mmd_by_class([batch.sources[k].labels.clone(), pseudo_labels.clone()])
        };

        let matching_distances = (0..source_count)
            .map(|k| distances.clone().without_autodiff().narrow(0, k * source_count + k, 1));
        let step_weights = softmax(-Tensor::cat(matching_distances.collect(), 0), 0);
        parameters
            .queue_buffer_update(self.epoch_sum, parameters.get(self.epoch_sum) + step_weights);

        let alignment = [
            compute_source_mmd(|outputs| &outputs.invariant) * config.source_source.0,
            distances.mean() * config.source_target.0,
            compute_source_mmd(|outputs| &outputs.private) * -config.diverse.0,
            mean((0..source_count).map(compute_class_mmd)) * config.class.0,
        ]
        .map(|part| part * batch.ramp(10.0));
        Tensor::cat(
            self.compute_classification_losses(batch, &sources, parameters)
                .into_iter()
                .chain(alignment)
                .collect(),
            0,
        )
    }

    fn classifier(&self) -> Option<&dyn Classifier> {
        Some(self)
    }
}

impl Classifier for AwMspdaLoss {
    fn logits(&self, features: Tensor<2>, parameters: &Parameters) -> Tensor<2> {
        let probabilities =
            self.branches.iter().map(|branch| branch.compute_probabilities(&features, parameters));
        self.combine_branches(probabilities, parameters).clamp_min(1e-30).log()
    }

    fn end_epoch(&self, target: Tensor<2>, progress: f64, parameters: &mut Parameters) {
        if self.config.class_weights && progress >= self.config.warm_up.0 {
            for branch in &self.branches {
                let probabilities = branch.compute_probabilities(&target, parameters);
                let class_frequencies: Tensor<1> = probabilities.mean_dim(0).squeeze_dim(0);
                parameters
                    .set(branch.class_weights, class_frequencies.clone() / class_frequencies.max());
            }
        }
        let sum = parameters.get(self.epoch_sum);
        parameters.set(self.epoch_sum, sum.zeros_like());
        if self.config.source_weights {
            parameters.set(self.source_weights, sum.clone() / sum.sum());
        }
    }

    fn list_learned_values(&self, parameters: &Parameters) -> BTreeMap<String, Tensor<1>> {
        let mut values =
            BTreeMap::from([("source_weights".into(), parameters.get(self.source_weights))]);
        for (k, branch) in self.branches.iter().enumerate() {
            values.insert(format!("class_weights.{k}"), parameters.get(branch.class_weights));
        }
        values
    }
}
