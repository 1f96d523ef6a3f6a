//! Conversion of image bytes to a network's input.

use burn::{
    backend::libtorch::TchTensor,
    tensor::{Device, FloatDType, Tensor},
};
use shiftbench_core::{IMAGENET_MEAN, IMAGENET_STD};
use tch::Kind;

use crate::autodiff::{from_primitive, into_primitive};

/// Converts square RGB images to `(pixel / 255 - mean) / std`. They are transferred to the device
/// as bytes, which is a quarter of the size of float32.
pub fn normalize_images(
    pixels: &[u8],
    image_size: usize,
    dtype: FloatDType,
    device: &Device,
) -> Tensor<4> {
    // The constants are repeated for a whole image row, because broadcasting over three channels
    // does not vectorize.
    let create_row = |value: fn(usize) -> f32| {
        let values: Vec<f32> = (0..image_size * 3).map(|index| value(index % 3)).collect();
        into_primitive(Tensor::<1>::from_floats(values.as_slice(), device)).tensor
    };
    let gain = create_row(|channel| 1.0 / (255.0 * IMAGENET_STD[channel]));
    let offset = create_row(|channel| -IMAGENET_MEAN[channel] / IMAGENET_STD[channel]);
    let image_size = image_size as i64;
    let mut rows = tch::Tensor::from_slice(pixels)
        .view([-1, image_size * 3])
        .to(gain.device())
        .to_kind(Kind::Float);
    rows *= gain;
    rows += offset;
    from_primitive::<4>(TchTensor::new(rows.view([-1, image_size, image_size, 3]))).cast(dtype)
}
