//! Compares each native kernel with its reference on seeded random shapes, for tests and `doctor`.

pub(crate) mod comparison;
pub(crate) mod convolution_checks;
pub(crate) mod kernel_checks;
pub(crate) mod layer_checks;
