//! Pinned Python wheels in the user's cache: libtorch, and the packages of the reference tests.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::process::run_command;

/// The version that tch binds.
const TORCH_VERSION: &str = "2.9.0";
const TORCHVISION_VERSION: &str = "0.24.0";
/// The only NVIDIA packages that `libtorch_cpu.so` of PyPI's wheel links.
const CPU_RUNTIME_PACKAGES: [&str; 2] =
    ["nvidia-cuda-runtime-cu12==12.8.90", "nvidia-cuda-cupti-cu12==12.8.90"];
/// A file in `torch/lib` whose name contains one of these is used only on a GPU.
const CUDA_LIBRARY_MARKERS: [&str; 3] = ["cuda", "nvshmem", "nvrtc"];
/// One of these exists wherever an NVIDIA driver is usable: on a host, in a container or in WSL.
const DRIVER_PATHS: [&str; 3] =
    ["/proc/driver/nvidia", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"];
/// Marks an installation whose CUDA libraries were left out.
const CPU_ONLY_MARKER: &str = "cpu-only";

/// Returns `LIBTORCH` if it is set, and otherwise the pinned build, which is installed on first use.
pub fn provision_libtorch() -> Result<PathBuf> {
    let Some(directory) = env::var_os("LIBTORCH").filter(|directory| !directory.is_empty()) else {
        return Ok(provision_pinned_libtorch()?.join("torch"));
    };
    let directory = path::absolute(directory)?;
    ensure!(
        directory.join("lib").is_dir() && directory.join("include/ATen").is_dir(),
        "LIBTORCH is {}, which is not a libtorch: it needs `lib` and `include/ATen`",
        directory.display()
    );
    Ok(directory)
}

/// Returns a `PYTHONPATH` with the PyTorch, torchvision and jsonschema that the full tests use.
pub fn provision_reference_packages() -> Result<OsString> {
    let torchvision = format!("torchvision=={TORCHVISION_VERSION}");
    let vision_arguments = [
        "--no-deps",
        &torchvision,
        "numpy>=2,<3",
        "pillow>=11,<13",
        "safetensors>=0.6,<1",
        "packaging",
    ];
    Ok(env::join_paths([
        // Python cannot import PyPI's wheel without its CUDA libraries.
        provision_packages(&format!("pytorch-{TORCH_VERSION}"), &[&format_torch_requirement()])?,
        provision_packages(&format!("torchvision-{TORCHVISION_VERSION}"), &vision_arguments)?,
        provision_packages("jsonschema-4", &["jsonschema>=4,<5"])?,
    ])?)
}

/// Returns a directory with the further packages that the baselines of `speed` import.
pub fn provision_baseline_packages() -> Result<PathBuf> {
    provision_packages("baselines-1", &["scipy>=1.14,<2", "huggingface_hub"])
}

/// PyTorch's wheel is its makers' build of libtorch, and pip's configuration lets users choose a
/// mirror. An installation without CUDA is replaced once CUDA is needed.
fn provision_pinned_libtorch() -> Result<PathBuf> {
    let needs_cuda = match env::var("SHIFTBENCH_CUDA").as_deref() {
        Ok("1") => true,
        Ok("0") => false,
        _ => DRIVER_PATHS.iter().any(|path| Path::new(path).exists()),
    };
    let is_complete = |directory: &Path| {
        directory.exists() && !(needs_cuda && directory.join(CPU_ONLY_MARKER).exists())
    };
    provision_directory(&format!("libtorch-{TORCH_VERSION}"), is_complete, |directory| {
        if needs_cuda {
            run_pip(directory, &[&format_torch_requirement()])
        } else {
            install_cpu_libtorch(directory)
        }
    })
}

fn install_cpu_libtorch(directory: &Path) -> Result<()> {
    run_pip(directory, &["--no-deps", &format_torch_requirement()])?;
    let library_directory = directory.join("torch/lib");
    // A wheel from a CPU-only index links no NVIDIA package.
    if library_directory.join("libtorch_cuda.so").exists() {
        run_pip(directory, &[&["--no-deps"], &CPU_RUNTIME_PACKAGES[..]].concat())?;
    }
    for entry in fs::read_dir(library_directory)? {
        let entry = entry?;
        if CUDA_LIBRARY_MARKERS
            .iter()
            .any(|marker| entry.file_name().to_string_lossy().contains(marker))
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(fs::write(directory.join(CPU_ONLY_MARKER), "")?)
}

fn format_torch_requirement() -> String {
    format!("torch=={TORCH_VERSION}")
}

fn provision_packages(name: &str, pip_arguments: &[&str]) -> Result<PathBuf> {
    provision_directory(name, Path::exists, |directory| run_pip(directory, pip_arguments))
}

/// Returns the cache's subdirectory `name`, and fills it with `install` unless it `is_complete`.
/// The directory gets its name only after `install` has succeeded.
fn provision_directory(
    name: &str,
    is_complete: impl Fn(&Path) -> bool,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let default_cache = || dirs::cache_dir().map(|cache| cache.join("shiftbench"));
    let cache = env::var_os("SHIFTBENCH_CACHE").map(PathBuf::from).or_else(default_cache);
    let cache =
        path::absolute(cache.context("there is no cache directory; set SHIFTBENCH_CACHE")?)?;
    let directory = cache.join(name);
    if is_complete(&directory) {
        return Ok(directory);
    }

    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!(".{name}.lock")))?;
    lock.lock()?;
    if is_complete(&directory) {
        return Ok(directory);
    }
    eprintln!("installing {name} into {}, once", directory.display());
    let staging = cache.join(format!(".{name}.partial"));
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    fs::create_dir(&staging)?;
    let result = install(&staging.join("wheels")).and_then(|()| {
        if directory.exists() {
            fs::rename(&directory, staging.join("replaced"))?;
        }
        Ok(fs::rename(staging.join("wheels"), &directory)?)
    });
    fs::remove_dir_all(&staging)?;
    result.with_context(|| {
        format!("cannot install {name}: it needs Python 3.10 to 3.14 with pip, and 3 GB of disk, or 12 GB with CUDA; or set LIBTORCH")
    })?;
    Ok(directory)
}

fn run_pip(target_directory: &Path, arguments: &[&str]) -> Result<()> {
    run_command(
        Command::new("python3")
            .args([
                "-m",
                "pip",
                "install",
                "--no-compile",
                "--no-cache-dir",
                "--no-warn-conflicts",
                "--target",
            ])
            .arg(target_directory)
            .args(arguments)
            // The system's temporary directory is often too small for pip to unpack these wheels.
            .env("TMPDIR", target_directory.parent().context("the target is inside the cache")?)
            .stdout(io::stderr()),
    )
}
