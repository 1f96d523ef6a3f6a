//! Each native kernel against its reference implementation.

use shiftbench_backend::{KERNEL_CHECKS, KernelCheck, open_device};
use shiftbench_core::{ComputeDevice, list_gpus};

#[test]
fn every_kernel_is_within_its_tolerance() {
    let device = if list_gpus().is_empty() { ComputeDevice::Cpu } else { ComputeDevice::Cuda(0) };
    let device = open_device(device).unwrap();
    for KernelCheck { name, tolerance, measure_error } in KERNEL_CHECKS {
        let error = measure_error(&device);
        assert!(error <= tolerance, "{name}: relative error {error}");
    }
}
