//! Opening a device, and describing it in as much detail as affects results.

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use shiftbench_core::ComputeDevice;

use crate::{bindings, process::initialize_process};

const CUDA_LIBRARY: &str = "libtorch_cuda.so";

/// Configures the process for deterministic computation on `device`, and returns burn's handle.
pub fn open_device(device: ComputeDevice) -> Result<Device> {
    let ComputeDevice::Cuda(index) = device else {
        initialize_process();
        return Ok(Device::libtorch());
    };
    load_cuda_library()?;
    initialize_process();
    let gpu_count = tch::Cuda::device_count() as usize;
    ensure!(
        index < gpu_count,
        "{device} was requested, but libtorch finds {gpu_count} CUDA devices"
    );
    Ok(Device::libtorch_cuda(index))
}

/// Loads libtorch's CUDA kernels. They are not linked, so that one executable runs with and
/// without them. This must precede any other libtorch call, which would cache their absence.
pub fn load_cuda_library() -> Result<()> {
    // SAFETY: the library's initializers only register kernels. It is never unloaded.
    let library = unsafe { libloading::Library::new(CUDA_LIBRARY) };
    std::mem::forget(library.with_context(|| {
        format!(
            "cannot load {CUDA_LIBRARY}: libtorch was installed without CUDA; install again with \
             SHIFTBENCH_CUDA=1, or pass --device cpu"
        )
    })?);
    ensure!(bindings::has_cuda_library(), "{CUDA_LIBRARY} did not register its kernels");
    Ok(())
}

/// The libtorch that this process has loaded.
pub struct LibtorchBuild {
    pub version: String,
    /// libtorch's description of its compiler, flags and libraries.
    pub description: String,
    /// The vector extension that its CPU kernels use.
    pub cpu_capability: String,
}

impl LibtorchBuild {
    pub fn query() -> Self {
        Self {
            version: bindings::get_version(),
            description: bindings::get_build_description(),
            cpu_capability: bindings::get_cpu_capability(),
        }
    }
}
