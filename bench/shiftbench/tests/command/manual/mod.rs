//! Checks of the README and of the pages under `docs/`.

mod examples;
pub mod pages;
mod references;
