//! The training and evaluation views of an image, as torchvision's transforms define them.

use fast_image_resize::{
    FilterType, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::U8x3,
};
use image::RgbImage;
use rand::{RngExt, seq::SliceRandom};
use shiftbench_config::{AugmentationConfig, BackboneConfig};
use shiftbench_core::SeededRng;

use crate::images::color_jitter::{ColorJitter, ColorPlanes};

/// Borrowed rows of RGB bytes.
#[derive(Clone, Copy)]
pub struct ImageView<'a> {
    pub width: u32,
    pub height: u32,
    pub pixels: &'a [u8],
}

impl<'a> From<&'a RgbImage> for ImageView<'a> {
    fn from(image: &'a RgbImage) -> Self {
        Self { width: image.width(), height: image.height(), pixels: image }
    }
}

/// The transformation of one image in one step. Sampling it uses only integer arithmetic, IEEE
/// arithmetic and `libm`, so it is the same on every platform.
#[derive(Clone, Debug, PartialEq)]
pub struct AugmentationParameters {
    /// Left, top, width and height.
    pub crop: [u32; 4],
    pub flip: bool,
    pub color_jitter: Vec<ColorJitter>,
}

impl AugmentationParameters {
    /// Creates the evaluation view, which keeps the central `fraction` of the width and height.
    pub fn create_center_crop(image: ImageView, fraction: f64) -> Self {
        let [width, height] = [image.width, image.height]
            .map(|length| ((f64::from(length) * fraction).round() as u32).max(1));
        let crop = [(image.width - width) / 2, (image.height - height) / 2, width, height];
        Self { crop, flip: false, color_jitter: Vec::new() }
    }

    /// Samples a crop, a flip, color jitter in a random order, and grayscale. A crop that is not
    /// resized keeps `crop_fraction` of the width and height.
    pub fn sample(
        image: ImageView,
        config: &AugmentationConfig,
        crop_fraction: f64,
        rng: &mut SeededRng,
    ) -> Self {
        let strength = config.jitter.0 as f32;
        let [brightness, contrast, saturation, hue] =
            [(); 4].map(|()| strength * (2.0 * rng.random::<f32>() - 1.0));
        let mut color_jitter = vec![
            ColorJitter::Brightness(1.0 + brightness),
            ColorJitter::Contrast(1.0 + contrast),
            ColorJitter::Saturation(1.0 + saturation),
            ColorJitter::Hue(hue),
        ];
        color_jitter.shuffle(rng);
        if strength == 0.0 {
            color_jitter.clear();
        }
        if rng.random::<f64>() < config.greyscale.0 {
            color_jitter.push(ColorJitter::Saturation(0.0));
        }
        let flip = rng.random::<bool>() && config.flip;
        let crop = if config.crop.0 < 1.0 {
            sample_resized_crop(image, config.crop.0, rng)
        } else {
            let [_, _, width, height] = Self::create_center_crop(image, crop_fraction).crop;
            sample_crop_position(image, width, height, rng)
        };
        Self { crop, flip, color_jitter }
    }
}

fn sample_crop_position(
    image: ImageView,
    width: u32,
    height: u32,
    rng: &mut SeededRng,
) -> [u32; 4] {
    let [left, top] = [image.width - width, image.height - height]
        .map(|max_offset| rng.random_range(0..=max_offset));
    [left, top, width, height]
}

/// Tries ten crops with an aspect ratio from 3:4 to 4:3, then takes the largest central one.
fn sample_resized_crop(image: ImageView, min_area_fraction: f64, rng: &mut SeededRng) -> [u32; 4] {
    const MAX_ASPECT_RATIO: f64 = 4.0 / 3.0;
    let full_width = image.width;
    let full_height = image.height;
    for _ in 0..10 {
        let fraction = min_area_fraction + (1.0 - min_area_fraction) * rng.random::<f64>();
        let area = f64::from(full_width) * f64::from(full_height) * fraction;
        let aspect = libm::pow(MAX_ASPECT_RATIO, 2.0 * rng.random::<f64>() - 1.0);
        let [width, height] =
            [area * aspect, area / aspect].map(|square| square.sqrt().round() as u32);
        if (1..=full_width).contains(&width) && (1..=full_height).contains(&height) {
            return sample_crop_position(image, width, height, rng);
        }
    }
    let max_length = (f64::from(full_width.min(full_height)) * MAX_ASPECT_RATIO).round() as u32;
    let width = full_width.min(max_length);
    let height = full_height.min(max_length);
    [(full_width - width) / 2, (full_height - height) / 2, width, height]
}

/// Transforms images, and reuses its buffers between them.
#[derive(Default)]
pub struct ImageTransformer {
    resizer: Resizer,
    color_planes: ColorPlanes,
}

impl ImageTransformer {
    /// Appends the square evaluation view of `image` to `pixels`.
    pub fn append_evaluation_view(
        &mut self,
        image: ImageView,
        config: &BackboneConfig,
        pixels: &mut Vec<u8>,
    ) {
        let start = pixels.len();
        let length = config.image_size;
        pixels.resize(start + length * length * 3, 0);
        self.transform_image(
            image,
            &AugmentationParameters::create_center_crop(image, config.centre_crop),
            [length as u32; 2],
            &mut pixels[start..],
        );
    }

    /// Writes the transformed image to `pixels`, resized by antialiased bilinear interpolation.
    pub fn transform_image(
        &mut self,
        image: ImageView,
        parameters: &AugmentationParameters,
        [width, height]: [u32; 2],
        pixels: &mut [u8],
    ) {
        let [left, top, crop_width, crop_height] = parameters.crop.map(f64::from);
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
            .crop(left, top, crop_width, crop_height);
        let source = TypedImageRef::<U8x3>::from_buffer(image.width, image.height, image.pixels)
            .expect("the source has RGB pixels");
        let mut destination = TypedImage::<U8x3>::from_buffer(width, height, pixels)
            .expect("the destination has the requested size");
        self.resizer
            .resize_typed(&source, &mut destination, &options)
            .expect("the crop lies inside the image");

        let pixels = pixels.as_chunks_mut::<3>().0;
        if parameters.flip {
            pixels.chunks_exact_mut(width as usize).for_each(<[_]>::reverse);
        }
        if !parameters.color_jitter.is_empty() {
            self.color_planes.apply_jitter(pixels, &parameters.color_jitter);
        }
    }
}
