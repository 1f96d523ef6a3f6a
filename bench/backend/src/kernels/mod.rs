//! Operations that call libtorch or custom code directly, with hand-written backward passes.

pub(crate) mod conv_batch_norm;
pub(crate) mod conv_epilogue;
pub(crate) mod convolution;
pub(crate) mod cpu;
pub(crate) mod image_normalization;
pub(crate) mod linear;
pub(crate) mod max_pool;
pub(crate) mod optimizer;
