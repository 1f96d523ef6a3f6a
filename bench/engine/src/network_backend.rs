//! The operations that need libtorch. Only `shiftbench-torch` and users' own programs have them.

use std::{fmt, path::Path};

use anyhow::Result;
use faer::Mat;
use shiftbench_config::{Architecture, BackboneConfig, DeepRunConfig, ExportedModelConfig};
use shiftbench_core::{ComputeDevice, Digest, NetworkInputs, StateDict};

/// Where a network runs.
#[derive(Clone, Copy)]
pub struct Placement {
    pub device: ComputeDevice,
    pub thread_count: usize,
}

pub struct LibraryDescription {
    /// The library's name, version and build hash.
    pub name: String,
    pub cpu_capability: String,
}

pub struct SelfTestResult {
    pub has_passed: bool,
    pub description: String,
}

/// Maps one batch of concatenated images to their concatenated feature vectors.
pub type BackboneFn = Box<dyn FnMut(&[u8]) -> Result<Vec<f32>>>;
/// Maps one batch to the classifier's input features and the logits, with one column per sample.
pub type NetworkFn = Box<dyn FnMut(&NetworkInputs) -> Result<(Mat<f64>, Mat<f64>)>>;

pub trait NetworkBackend: Sync {
    /// Opens `device` and describes the library that computes on it.
    fn describe_library(&self, device: ComputeDevice) -> Result<LibraryDescription>;

    /// Validates a weights file, and returns its architecture and its hash.
    fn identify_weights(&self, path: &Path) -> Result<(Architecture, Digest)>;

    /// Returns the float32 weights of a frozen backbone: those at `path`, or else those of seed 0.
    fn read_backbone_weights(
        &self,
        config: &BackboneConfig,
        path: Option<&Path>,
    ) -> Result<StateDict>;

    fn load_backbone(
        &self,
        config: &BackboneConfig,
        weights: &StateDict,
        placement: Placement,
    ) -> Result<BackboneFn>;

    /// Returns the network of a run, with the weights after `step` steps that are cached at `path`.
    fn export_network(
        &self,
        config: &DeepRunConfig,
        path: &Path,
        step: usize,
        placement: Placement,
    ) -> Result<(ExportedModelConfig, StateDict)>;

    fn load_network(
        &self,
        config: &ExportedModelConfig,
        tensors: &StateDict,
        class_count: usize,
        head_input_dim: usize,
        placement: Placement,
    ) -> Result<NetworkFn>;

    /// Checks the determinism flags, and compares each native kernel with its reference.
    fn run_self_tests(&self, device: ComputeDevice) -> Result<Vec<SelfTestResult>>;
}

/// The error of a command that needs a [`NetworkBackend`] in an executable that has none.
#[derive(Debug)]
pub struct BackendRequiredError;

impl fmt::Display for BackendRequiredError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this command needs libtorch")
    }
}

impl std::error::Error for BackendRequiredError {}
