//! The devices of a command, and the division of cores and memory among its runs.

use std::{num::NonZeroUsize, thread};

use anyhow::Result;
use shiftbench_config::BackboneConfig;
use shiftbench_core::{ComputeDevice, DeviceChoice};
use shiftbench_store::Platform;

use crate::{
    network_backend::{NetworkBackend, Placement},
    options::ComputeOptions,
    platform::{describe_platform, has_native_bfloat16, select_devices},
};

#[derive(Clone)]
pub struct Resources {
    devices: Vec<ComputeDevice>,
    pub platform: Platform,
    pub has_bfloat16: bool,
    options: ComputeOptions,
}

impl Resources {
    pub fn open(options: &ComputeOptions, backend: Option<&dyn NetworkBackend>) -> Result<Self> {
        let devices = select_devices(options.device, backend)?;
        Ok(Self {
            platform: describe_platform(devices[0], options.threads.into(), backend)?,
            has_bfloat16: has_native_bfloat16(devices[0]),
            devices,
            options: options.clone(),
        })
    }

    /// Opens the CPU without a network backend, regardless of `options.device`.
    pub fn open_cpu(options: &ComputeOptions) -> Result<Self> {
        Self::open(&ComputeOptions { device: DeviceChoice::Cpu, ..options.clone() }, None)
    }

    pub fn is_gpu(&self) -> bool {
        self.devices[0].is_gpu()
    }

    /// Workers are assigned to the devices round-robin.
    pub fn get_placement(&self, worker_index: usize) -> Placement {
        Placement {
            device: self.devices[worker_index % self.devices.len()],
            thread_count: self.platform.threads,
        }
    }

    pub(crate) fn with_one_thread(&self) -> Self {
        let mut resources = self.clone();
        resources.platform.threads = 1;
        resources
    }

    pub(crate) fn format_device_names(&self) -> String {
        self.devices.iter().map(ComputeDevice::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Returns the number of concurrent workers for jobs that each need the given `peak_bytes`.
    pub fn count_workers(&self, peak_bytes: impl ExactSizeIterator<Item = u64>) -> usize {
        let job_count = peak_bytes.len();
        let limit = match (self.options.jobs, peak_bytes.max()) {
            (Some(requested), _) => requested.get(),
            (None, Some(bytes)) if !self.is_gpu() => {
                let memory_limit = (read_available_memory() / bytes) as usize;
                (count_cores() / self.platform.threads).min(memory_limit)
            }
            (None, _) => self.devices.len(),
        };
        limit.min(job_count).max(1)
    }

    /// Returns the number of image loader threads per worker. With a GPU they use the idle cores.
    pub fn count_loader_threads(&self, worker_count: usize) -> usize {
        match self.options.loader_threads {
            Some(requested) => requested.into(),
            None if self.is_gpu() => (count_cores() / worker_count).saturating_sub(1).max(1),
            None => self.platform.threads,
        }
    }

    /// Returns the component of `revisions.toml` that covers the kernels of these devices.
    pub fn get_kernels_component(&self) -> &'static str {
        if self.is_gpu() { "kernels/cuda" } else { "kernels/cpu" }
    }

    /// Returns the components that determine the output of `backbone`.
    pub fn list_backbone_components(&self, backbone: &BackboneConfig) -> Vec<String> {
        let architecture = format!("backbone/{}", backbone.architecture);
        ["decoder", "backbone/resnet", &architecture, self.get_kernels_component()]
            .map(String::from)
            .into()
    }

    /// Returns the components that determine the features of a frozen `backbone`.
    pub(crate) fn list_extraction_components(&self, backbone: &BackboneConfig) -> Vec<String> {
        let mut components = self.list_backbone_components(backbone);
        components.push("frozen-features".into());
        components
    }
}

/// Returns the memory that this process may use, in bytes.
pub(crate) fn read_total_memory() -> u64 {
    let system = query_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

fn read_available_memory() -> u64 {
    let system = query_memory();
    let cgroup_available = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(cgroup_available)
}

fn query_memory() -> sysinfo::System {
    let memory = sysinfo::MemoryRefreshKind::nothing().with_ram();
    sysinfo::System::new_with_specifics(sysinfo::RefreshKind::nothing().with_memory(memory))
}

fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
