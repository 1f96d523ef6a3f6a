//! The `shiftbench-torch` executable: the whole command line, linked to libtorch.

fn main() -> std::process::ExitCode {
    shiftbench::run(shiftbench::Methods::builtin())
}
