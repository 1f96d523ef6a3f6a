//! Lets this crate's tests find libtorch without an environment variable.

fn main() {
    let library_directory =
        std::env::var("DEP_SHIFTBENCH_BACKEND_RPATH").expect("shiftbench-backend sets it");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{library_directory}");
    println!("cargo::rerun-if-changed=build.rs");
}
