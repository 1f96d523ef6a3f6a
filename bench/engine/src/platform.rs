//! Selects devices, and describes them in as much detail as affects results.

use std::env;

use anyhow::{Result, ensure};
use shiftbench_core::{ComputeDevice, CpuFeatures, DeviceChoice, ISA_LIMIT_VARIABLES, list_gpus};
use shiftbench_store::Platform;
use tracing::warn;

use crate::network_backend::{LibraryDescription, NetworkBackend};

/// Environment variables, besides the instruction set limits, that select other CPU kernels.
const KERNEL_VARIABLES: [&str; 4] = [
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
];
/// The first CUDA compute capability with bfloat16.
const MIN_BFLOAT16_CAPABILITY: i32 = 8;

/// Resolves `choice`. GPUs of another model than the first are left out, because their results
/// would not be bitwise identical.
pub(crate) fn select_devices(
    choice: DeviceChoice,
    backend: Option<&dyn NetworkBackend>,
) -> Result<Vec<ComputeDevice>> {
    let first_index = match choice {
        DeviceChoice::Cpu => return Ok(vec![ComputeDevice::Cpu]),
        DeviceChoice::Cuda(index) => index,
        DeviceChoice::Auto | DeviceChoice::AllCuda => 0,
    };
    let gpus = list_gpus();
    if choice == DeviceChoice::Auto {
        if gpus.is_empty() {
            return Ok(vec![ComputeDevice::Cpu]);
        }
        if let Some(Err(error)) =
            backend.map(|backend| backend.describe_library(ComputeDevice::Cuda(0)))
        {
            warn!("using the CPU: {error:#}");
            return Ok(vec![ComputeDevice::Cpu]);
        }
    }
    ensure!(
        first_index < gpus.len(),
        "cuda:{first_index} was requested, but this machine has {} CUDA devices",
        gpus.len()
    );
    if let DeviceChoice::Cuda(index) = choice {
        return Ok(vec![ComputeDevice::Cuda(index)]);
    }
    Ok((0..gpus.len())
        .filter(|&index| gpus[index].model == gpus[0].model)
        .map(ComputeDevice::Cuda)
        .collect())
}

/// Emulated bfloat16 is several times slower than float32, so it does not count.
pub(crate) fn has_native_bfloat16(device: ComputeDevice) -> bool {
    match device {
        ComputeDevice::Cpu => CpuFeatures::get().has_bfloat16,
        ComputeDevice::Cuda(index) => {
            list_gpus()[index].capability_major >= MIN_BFLOAT16_CAPABILITY
        }
    }
}

/// Without a `backend`, the platform's library is faer.
pub(crate) fn describe_platform(
    device: ComputeDevice,
    thread_count: usize,
    backend: Option<&dyn NetworkBackend>,
) -> Result<Platform> {
    let library = match backend {
        Some(backend) => backend.describe_library(device)?,
        None => LibraryDescription {
            name: "faer".into(),
            cpu_capability: CpuFeatures::get().vector_extension.into(),
        },
    };
    let (model, instruction_set) = match device {
        ComputeDevice::Cpu => (read_cpu_model(), describe_instruction_set(library.cpu_capability)),
        ComputeDevice::Cuda(index) => {
            let gpu = &list_gpus()[index];
            (gpu.model.clone(), format!("sm_{}{}", gpu.capability_major, gpu.capability_minor))
        }
    };
    Ok(Platform { device: model, instruction_set, library: library.name, threads: thread_count })
}

fn read_cpu_model() -> String {
    let refresh = sysinfo::RefreshKind::nothing().with_cpu(sysinfo::CpuRefreshKind::nothing());
    let system = sysinfo::System::new_with_specifics(refresh);
    system.cpus().first().map_or(env::consts::ARCH, |cpu| cpu.brand().trim()).into()
}

fn describe_instruction_set(cpu_capability: String) -> String {
    let features = CpuFeatures::get();
    let mut parts = vec![cpu_capability];
    if let Some(signature) = features.signature {
        parts.push(format!("cpuid-{signature:x}"));
    }
    if features.has_bfloat16 {
        parts.push("bf16".into());
    }
    if features.has_amx {
        parts.push("amx".into());
    }
    for name in ISA_LIMIT_VARIABLES.into_iter().chain(KERNEL_VARIABLES) {
        if let Ok(value) = env::var(name) {
            parts.push(format!("{name}={value}"));
        }
    }
    parts.join(" ")
}
