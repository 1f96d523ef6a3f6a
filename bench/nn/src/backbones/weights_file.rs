//! A backbone's weights, from a safetensors file with torchvision's parameter names.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::{Architecture, BackboneConfig};
use shiftbench_core::{Digest, StateDict, TensorFile};

use crate::{backbones::resnet::ResNet, parameter_builder::ParameterBuilder};

pub struct WeightsFile {
    pub architecture: Architecture,
    pub digest: Digest,
    pub tensors: StateDict,
}

impl WeightsFile {
    /// Reads a file that contains exactly one known backbone. The classifier `fc` is dropped.
    pub fn read(path: &Path) -> Result<Self> {
        TensorFile::open(path)
            .and_then(|file| Self::parse(&file))
            .with_context(|| format!("cannot use the weights {}", path.display()))
    }

    /// Reads the weights at `path`, and checks that they are those which `config` was resolved with.
    pub fn read_expected(
        path: Option<&Path>,
        config: Option<&BackboneConfig>,
    ) -> Result<Option<StateDict>> {
        let file = path.map(Self::read).transpose()?;
        ensure!(
            file.as_ref().map(|file| file.digest) == config.and_then(|config| config.weights),
            "the weights file changed after the run was planned"
        );
        Ok(file.map(|file| file.tensors))
    }

    fn parse(file: &TensorFile) -> Result<Self> {
        let mut tensors = file.read_tensors();
        tensors
            .retain(|name, _| !name.starts_with("fc.") && !name.ends_with(".num_batches_tracked"));
        let architecture = if tensors.contains_key("layer1.0.conv3.weight") {
            Architecture::Resnet50
        } else if tensors.contains_key("layer4.0.conv1.weight") {
            Architecture::Resnet18
        } else {
            Architecture::Tiny
        };
        let mut builder = ParameterBuilder::default();
        ResNet::new(&mut builder, architecture, 0);
        builder
            .validate_state_dict(&tensors)
            .context("expected a ResNet-18 or ResNet-50 with torchvision's parameter names")?;
        // A deeper ResNet has all of these names too, and must not be truncated silently.
        let is_declared =
            |name: &str| builder.declarations.iter().any(|declaration| declaration.name == name);
        if let Some(name) = tensors.keys().find(|name| !is_declared(name)) {
            bail!("the file has the tensor `{name}`, which is not part of a {architecture}");
        }
        Ok(Self { architecture, digest: Digest::hash_bytes(file.as_bytes()), tensors })
    }
}
