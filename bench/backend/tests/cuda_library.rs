//! Loading libtorch's CUDA library at run time. This is a separate test executable, because the
//! library must be loaded before any other libtorch call.

use std::{env, process::Command};

use shiftbench_backend::{load_cuda_library, open_device};
use shiftbench_core::ComputeDevice;

const CHILD_VARIABLE: &str = "SHIFTBENCH_TEST_CUDA_CHILD";

#[test]
#[ignore = "needs the CUDA build of libtorch: cargo xtask test --full"]
fn loads_cuda_library_into_the_same_executable() {
    if env::var_os(CHILD_VARIABLE).is_some() {
        load_cuda_library().unwrap();
        let error = open_device(ComputeDevice::Cuda(99)).unwrap_err();
        assert!(error.to_string().contains("cuda:99 was requested"), "{error}");
        return;
    }
    let python_path =
        env::var_os("SHIFTBENCH_REFERENCE_PYTHONPATH").expect("set by cargo xtask test --full");
    let library_directory = env::split_paths(&python_path).next().unwrap().join("torch/lib");
    let output = Command::new(env::current_exe().unwrap())
        .arg("--ignored")
        .env(CHILD_VARIABLE, "1")
        .env("LD_LIBRARY_PATH", library_directory)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
