//! Queries of the CUDA driver, which need neither libtorch nor the CUDA toolkit.

use std::{
    ffi::{CStr, c_int},
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use tracing::debug;

const ATTRIBUTE_CAPABILITY_MAJOR: c_int = 75;
const ATTRIBUTE_CAPABILITY_MINOR: c_int = 76;

pub struct GpuDescription {
    pub model: String,
    pub capability_major: i32,
    pub capability_minor: i32,
}

/// Returns the visible GPUs by device index. The list is empty if no driver can be initialized.
pub fn list_gpus() -> &'static [GpuDescription] {
    static GPUS: LazyLock<Vec<GpuDescription>> = LazyLock::new(|| {
        query_gpus().inspect_err(|error| debug!("no GPU is usable: {error:#}")).unwrap_or_default()
    });
    &GPUS
}

fn query_gpus() -> Result<Vec<GpuDescription>> {
    let check_status = |status: c_int| {
        ensure!(status == 0, "the CUDA driver returned the status {status}");
        Ok(())
    };
    // SAFETY: these are the documented signatures of the driver API, and each buffer outlives
    // its call. The library is leaked, because the driver must not be unloaded after `cuInit`.
    unsafe {
        let driver = Box::leak(Box::new(libloading::Library::new("libcuda.so.1")?));
        let initialize = driver.get::<unsafe extern "C" fn(u32) -> c_int>("cuInit")?;
        let get_count =
            driver.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount")?;
        let get_device =
            driver.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>("cuDeviceGet")?;
        let get_name = driver
            .get::<unsafe extern "C" fn(*mut u8, c_int, c_int) -> c_int>("cuDeviceGetName")?;
        let get_attribute = driver.get::<unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int>(
            "cuDeviceGetAttribute",
        )?;

        let mut gpu_count = 0;
        check_status(initialize(0))?;
        check_status(get_count(&mut gpu_count))?;
        let mut gpus = Vec::new();
        for index in 0..gpu_count {
            let mut device = 0;
            let mut name = [0u8; 256];
            let mut capability_major = 0;
            let mut capability_minor = 0;
            check_status(get_device(&mut device, index))?;
            check_status(get_name(name.as_mut_ptr(), 255, device))?;
            check_status(get_attribute(&mut capability_major, ATTRIBUTE_CAPABILITY_MAJOR, device))?;
            check_status(get_attribute(&mut capability_minor, ATTRIBUTE_CAPABILITY_MINOR, device))?;
            let model = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned();
            gpus.push(GpuDescription { model, capability_major, capability_minor });
        }
        Ok(gpus)
    }
}
