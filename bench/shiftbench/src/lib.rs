//! The `shiftbench` command line as a library, to which you can add deep methods.
//!
//! Implement [`Penalty`], and call [`run`] from `main` with `Methods::builtin().with::<Yours>()`.
//! `examples/rust` in the repository is a complete crate that does so.

#![cfg(feature = "torch")]

mod deep_runner;
mod program;
mod scoring;
mod torch_backend;
mod worker;
mod worker_client;
mod worker_protocol;

pub use burn::tensor::{Tensor, activation};
pub use program::{Methods, run};
pub use shiftbench_config::{Range, number};
pub use shiftbench_core::RngStream;
pub use shiftbench_deep::{
    Batch, Classifier, DomainDiscriminator, InputRequirement, Kernel, Loss, Method, Penalty, Setup,
};
pub use shiftbench_nn::{
    Init, Linear, Parameter, Parameters, compute_entropies, compute_l2_norms, cross_entropy, mean,
};
