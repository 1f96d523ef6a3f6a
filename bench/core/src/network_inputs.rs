//! The inputs of a network, in host memory.

/// ImageNet's channel means and standard deviations, which the pretrained weights expect.
pub const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

/// Concatenated samples.
pub enum NetworkInputs {
    /// Square RGB images.
    Pixels(Vec<u8>),
    Features(Vec<f32>),
}
