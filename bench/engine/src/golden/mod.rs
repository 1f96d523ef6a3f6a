//! Golden runs, which tie each revision in `revisions.toml` to the results of its component.

pub(crate) mod cases;
pub(crate) mod digests;
pub(crate) mod verification;
