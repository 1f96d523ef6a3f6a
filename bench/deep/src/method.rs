//! The traits that a method implements.

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use shiftbench_config::Range;
use shiftbench_nn::{ParameterBuilder, Parameters};

use crate::batch::Batch;

/// A method whose loss is a function of the batch, and is added to the cross-entropy. The fields
/// of the struct are its hyperparameters in suites, and each needs a default.
pub trait Penalty: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// The method's name in suites.
    const NAME: &'static str;
    const SUMMARY: &'static str;
    const INPUTS: InputRequirement = InputRequirement::MultiDomainFeatures;
    /// The hyperparameters that a search samples. Names that the method lacks are ignored.
    const SEARCH: &'static [(&'static str, Range)] = DEFAULT_SEARCH;

    fn loss(&self, batch: &Batch) -> Tensor<1>;
}

const DEFAULT_SEARCH: &[(&str, Range)] = &[("lambda", Range::WEIGHT)];

impl<P: Penalty> Method for P {
    const NAME: &'static str = <P as Penalty>::NAME;
    const SUMMARY: &'static str = <P as Penalty>::SUMMARY;
    const INPUTS: InputRequirement = <P as Penalty>::INPUTS;
    const SEARCH: &'static [(&'static str, Range)] = <P as Penalty>::SEARCH;

    fn build(self, _: &mut Setup) -> impl Loss + use<P> {
        self
    }
}

impl<P: Penalty> Loss for P {
    fn loss(&self, batch: &Batch, _: &Parameters) -> Tensor<1> {
        Penalty::loss(self, batch)
    }
}

/// The hyperparameters of a method that has parameters, buffers or a classifier, and therefore
/// cannot be a [`Penalty`].
pub trait Method: Serialize + DeserializeOwned + JsonSchema {
    /// The method's name in suites.
    const NAME: &'static str;
    const SUMMARY: &'static str;
    const INPUTS: InputRequirement = InputRequirement::MultiDomainFeatures;
    /// Whether the method's term replaces `erm`.
    const SUPERVISES: bool = false;
    /// The hyperparameters that a search samples. Names that the method lacks are ignored.
    const SEARCH: &'static [(&'static str, Range)] = DEFAULT_SEARCH;

    /// Whether target batches pass through the network although the term does not read them.
    fn forwards_target(&self) -> bool {
        false
    }

    fn build(self, setup: &mut Setup) -> impl Loss + use<Self>;
}

/// What a term reads from a batch. A run that cannot provide it is rejected, and a step that
/// does not provide it skips the term.
#[derive(Clone, Copy, PartialEq)]
pub enum InputRequirement {
    /// The sources' logits and labels.
    Sources,
    /// The logits and labels of at least two sources.
    MultipleSources,
    /// The features of each domain. A layer below the features must be trainable.
    Features,
    /// As `Features`, with at least two domains.
    MultiDomainFeatures,
    /// The target, and any other part of the batch.
    Target,
}

/// One term of the loss. The trainer minimizes the sum of a run's terms.
pub trait Loss: 'static {
    /// Returns one value, or one value for each of [`Self::parts`].
    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1>;

    /// Transforms the source rows before a step. It is called with the inputs and with the labels.
    fn mix(&self, _step: usize, rows: Tensor<2>) -> Tensor<2> {
        rows
    }

    /// The names under which the values of a multi-part loss are logged.
    fn parts(&self) -> &[&str] {
        &[]
    }

    /// If a term returns a classifier, it replaces the head's classifier in predictions.
    fn classifier(&self) -> Option<&dyn Classifier> {
        None
    }
}

pub trait Classifier {
    fn logits(&self, features: Tensor<2>, parameters: &Parameters) -> Tensor<2>;
    /// Called after each epoch with the evaluation-mode features of the whole target.
    fn end_epoch(&self, target: Tensor<2>, progress: f64, parameters: &mut Parameters);
    /// Returns the learned values that are stored in the run's record, by name.
    fn list_learned_values(&self, parameters: &Parameters) -> BTreeMap<String, Tensor<1>>;
}

/// What a method knows before training.
pub struct Setup<'a> {
    /// Declares the method's parameters, whose names should start with the method's name.
    pub builder: &'a mut ParameterBuilder,
    pub device: &'a Device,
    pub seed: u64,
    pub feature_dim: usize,
    pub class_count: usize,
    pub source_count: usize,
    /// The number of sources, plus 1 for the target under `adaptation`.
    pub domain_count: usize,
}
