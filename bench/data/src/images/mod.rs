//! Image data sets: layouts on disk, decoding, caching and augmentation.

pub(crate) mod color_jitter;
pub(crate) mod decode;
pub(crate) mod decoded_cache;
pub(crate) mod directory_layout;
pub(crate) mod list_file;
pub(crate) mod list_layout;
pub(crate) mod shapes;
pub(crate) mod transform;
