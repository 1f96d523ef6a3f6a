//! Compiles the C++ bindings, and passes libtorch's library directory to dependent crates.

use std::{env, path::PathBuf};

fn main() {
    let library_directory = env::var_os("DEP_TCH_LIBTORCH_LIB").expect("torch-sys sets it");
    let library_directory = PathBuf::from(library_directory);
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .warnings(false)
        .opt_level(1)
        .flag("-fopenmp")
        .include(library_directory.join("../include"))
        .include(library_directory.join("../include/torch/csrc/api/include"))
        .define("GLOG_USE_GLOG_EXPORT", None)
        .file("src/bindings.cpp")
        .compile("shiftbench_bindings");
    println!("cargo::rerun-if-changed=src/bindings.cpp");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", library_directory.display());
    // The build script of a dependent crate reads this as DEP_SHIFTBENCH_BACKEND_RPATH.
    println!("cargo::metadata=rpath={}", library_directory.display());
}
