//! Flags that apply to the whole process.

use std::{env, sync::Once};

use crate::{arena::install_arena, bindings};

const CUBLAS_WORKSPACE_VARIABLE: &str = "CUBLAS_WORKSPACE_CONFIG";
const DETERMINISTIC_WORKSPACE: &str = ":4096:8";

/// Must run before any device is used, because cuBLAS reads its variable only once.
pub(crate) fn initialize_process() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: no libtorch thread exists yet, and Rust's own readers take a lock.
        unsafe { env::set_var(CUBLAS_WORKSPACE_VARIABLE, DETERMINISTIC_WORKSPACE) };
        bindings::set_determinism();
        install_arena();
    });
}

/// Sets the number of threads of a CPU kernel. Results are bitwise identical only for equal counts.
pub fn set_thread_count(thread_count: usize) {
    tch::set_num_threads(i32::try_from(thread_count).unwrap_or(i32::MAX));
}

/// The determinism flags, as read back from libtorch and the environment.
#[derive(Debug, PartialEq)]
pub struct DeterminismFlags {
    /// An operation without a deterministic implementation is an error.
    pub algorithms: bool,
    pub cudnn: bool,
    pub onednn: bool,
    /// TF32 is disabled for float32 operations.
    pub full_float32: bool,
    pub cublas_workspace: bool,
}

impl DeterminismFlags {
    pub fn is_complete(&self) -> bool {
        self.algorithms && self.cudnn && self.onednn && self.full_float32 && self.cublas_workspace
    }

    pub fn read() -> Self {
        let [algorithms, cudnn, onednn, full_float32] = bindings::get_determinism();
        let cublas_workspace =
            env::var(CUBLAS_WORKSPACE_VARIABLE).is_ok_and(|value| value == DETERMINISTIC_WORKSPACE);
        Self { algorithms, cudnn, onednn, full_float32, cublas_workspace }
    }
}
