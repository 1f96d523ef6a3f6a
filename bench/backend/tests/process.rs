//! Devices and process-wide flags. None of these tests needs a GPU.

use shiftbench_backend::{DeterminismFlags, open_device};
use shiftbench_core::ComputeDevice;

#[test]
fn opening_a_device_sets_every_determinism_flag() {
    open_device(ComputeDevice::Cpu).unwrap();
    let expected = DeterminismFlags {
        algorithms: true,
        cudnn: true,
        onednn: true,
        full_float32: true,
        cublas_workspace: true,
    };
    assert_eq!(DeterminismFlags::read(), expected);
}
