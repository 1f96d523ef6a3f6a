//! The code that `cargo xtask` and a package's installer have in common.

pub mod install;
pub mod process;
pub mod provision;
