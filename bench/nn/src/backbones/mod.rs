//! Networks that map images to feature vectors, and their pretrained weights.

pub(crate) mod backbone;
pub(crate) mod resnet;
pub(crate) mod weights_file;
