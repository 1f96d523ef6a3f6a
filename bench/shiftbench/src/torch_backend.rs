//! The engine's network operations, on libtorch.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use burn::tensor::Device;
use shiftbench_backend::{
    DeterminismFlags, KERNEL_CHECKS, KernelCheck, LibtorchBuild, open_device, set_thread_count,
};
use shiftbench_config::{Architecture, BackboneConfig, DeepRunConfig, ExportedModelConfig};
use shiftbench_core::{ComputeDevice, Digest, StateDict};
use shiftbench_deep::{DeepRegistry, NetworkPredictor};
use shiftbench_engine::{
    BackboneFn, LibraryDescription, NetworkBackend, NetworkFn, Placement, SelfTestResult,
};
use shiftbench_nn::{FrozenBackbone, WeightsFile};

pub(crate) struct TorchBackend {
    pub registry: Arc<DeepRegistry>,
}

/// Opens the device of `placement`, and sets the calling thread's number of compute threads.
pub(crate) fn open_placement(placement: Placement) -> Result<Device> {
    let device = open_device(placement.device)?;
    set_thread_count(placement.thread_count);
    Ok(device)
}

impl NetworkBackend for TorchBackend {
    fn describe_library(&self, device: ComputeDevice) -> Result<LibraryDescription> {
        open_device(device)?;
        let build = LibtorchBuild::query();
        let build_hash = Digest::hash_bytes(build.description).to_short_hex();
        Ok(LibraryDescription {
            name: format!("libtorch {} ({build_hash})", build.version),
            cpu_capability: build.cpu_capability,
        })
    }

    fn identify_weights(&self, path: &Path) -> Result<(Architecture, Digest)> {
        let file = WeightsFile::read(path)?;
        Ok((file.architecture, file.digest))
    }

    fn read_backbone_weights(
        &self,
        config: &BackboneConfig,
        path: Option<&Path>,
    ) -> Result<StateDict> {
        let weights = WeightsFile::read_expected(path, Some(config))?;
        let device = open_device(ComputeDevice::Cpu)?;
        Ok(FrozenBackbone::new(config, weights.as_ref(), &device)?.to_state_dict())
    }

    fn load_backbone(
        &self,
        config: &BackboneConfig,
        weights: &StateDict,
        placement: Placement,
    ) -> Result<BackboneFn> {
        let mut backbone = FrozenBackbone::new(config, Some(weights), &open_placement(placement)?)?;
        Ok(Box::new(move |pixels| backbone.extract_features(pixels)))
    }

    fn export_network(
        &self,
        config: &DeepRunConfig,
        path: &Path,
        step: usize,
        placement: Placement,
    ) -> Result<(ExportedModelConfig, StateDict)> {
        shiftbench_deep::export_network(
            config,
            path,
            step,
            &self.registry,
            &open_placement(placement)?,
        )
    }

    fn load_network(
        &self,
        config: &ExportedModelConfig,
        tensors: &StateDict,
        class_count: usize,
        head_input_dim: usize,
        placement: Placement,
    ) -> Result<NetworkFn> {
        let device = open_placement(placement)?;
        let mut predictor = NetworkPredictor::new(
            config,
            tensors.clone(),
            class_count,
            head_input_dim,
            &self.registry,
            &device,
        )?;
        Ok(Box::new(move |inputs| predictor.compute_outputs(inputs)))
    }

    fn run_self_tests(&self, device: ComputeDevice) -> Result<Vec<SelfTestResult>> {
        let device = open_device(device)?;
        let mut results = vec![SelfTestResult {
            has_passed: DeterminismFlags::read().is_complete(),
            description: "the determinism flags are set".into(),
        }];
        for KernelCheck { name, tolerance, measure_error } in KERNEL_CHECKS {
            let error = measure_error(&device);
            results.push(SelfTestResult {
                has_passed: error <= tolerance,
                description: format!(
                    "{name} against its reference: error {error:.0e}, at most {tolerance:.0e}"
                ),
            });
        }
        Ok(results)
    }
}
