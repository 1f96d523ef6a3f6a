//! Decodes image files to RGB pixels.

use std::{
    fs,
    fs::File,
    io::{BufReader, Cursor},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};
use shiftbench_config::BackboneConfig;
use shiftbench_core::Digest;

use crate::{
    dataset::{Sample, SampleOrigin},
    images::transform::{AugmentationParameters, ImageTransformer, ImageView},
};

/// The maximum size of an image, both as a file and decoded.
const MAX_IMAGE_BYTES: u64 = 512 << 20;

pub fn has_image_extension(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok()
}

/// Returns whether the extension or the first bytes of the file indicate an image.
pub fn is_image(path: &Path) -> bool {
    has_image_extension(path) || detect_image_extension(path).is_some()
}

/// Returns the standard extension of the format that the file's first bytes indicate.
pub fn detect_image_extension(path: &Path) -> Option<&'static str> {
    let file =
        ImageReader::new(BufReader::new(File::open(path).ok()?)).with_guessed_format().ok()?;
    file.format().filter(ImageFormat::reading_enabled)?.extensions_str().first().copied()
}

/// Returns the shorter side to which large images are downscaled. It is large enough that the
/// smallest crop is still downscaled, and rounded up so that common image sizes use one cache.
pub fn compute_max_shorter_side(image_size: usize) -> u32 {
    (image_size as u32 * 3 / 2).next_multiple_of(384)
}

/// Returns the evaluation views of `samples`, without using the cache.
pub fn load_evaluation_views(samples: &[Sample], config: &BackboneConfig) -> Result<Vec<u8>> {
    let mut transformer = ImageTransformer::default();
    let mut pixels = Vec::new();
    for sample in samples {
        let image = decode_image(sample, compute_max_shorter_side(config.image_size))?;
        let view = ImageView::from(&image);
        transformer.append_evaluation_view(view, config, &mut pixels);
    }
    Ok(pixels)
}

/// Decodes a sample, applies its EXIF orientation, composites it on white, and downscales it if
/// its shorter side exceeds `max_shorter_side`.
pub fn decode_image(sample: &Sample, max_shorter_side: u32) -> Result<RgbImage> {
    let SampleOrigin::File(path) = &sample.origin else {
        bail!("{} is not an image", sample.origin)
    };
    let read_image = || {
        ensure!(
            fs::metadata(path)?.len() <= MAX_IMAGE_BYTES,
            "the file is past the limit of 512 MiB"
        );
        let bytes = fs::read(path)?;
        ensure!(
            Digest::hash_bytes(&bytes) == sample.content,
            "the file changed while the data set was being read"
        );
        ensure!(!bytes.is_empty(), "the file is empty");
        ensure!(!is_truncated_jpeg(&bytes), "the file is truncated");
        let mut decoder =
            ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
        let (width, height) = decoder.dimensions();
        ensure!(
            decoder.total_bytes() <= MAX_IMAGE_BYTES,
            "its {width} × {height} pixels are past the limit of 512 MiB"
        );
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        ensure!(image.width() > 0 && image.height() > 0, "the image has no pixels");
        Ok(downscale_image(composite_on_white(image), max_shorter_side))
    };
    read_image().with_context(|| {
        format!("cannot read {} as a JPEG, PNG, BMP or WebP image", path.display())
    })
}

/// Returns whether the image has a single color, or an error if it cannot be decoded.
pub fn is_blank_image(sample: &Sample) -> Result<bool> {
    let image = decode_image(sample, u32::MAX)?;
    Ok(image.pixels().all(|pixel| *pixel == image[(0, 0)]))
}

/// Detects a missing end marker after the first scan. The decoder would fill the rest with gray.
fn is_truncated_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(b"\xff\xd8") else { return false };
    // Skip the segments before the scan, because a thumbnail in them has a separate end marker.
    while let &[0xff, marker, high, low, ..] = rest
        && ![0xda, 0xff].contains(&marker)
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    !rest.windows(2).rev().any(|pair| pair == b"\xff\xd9")
}

/// Dropping the alpha channel instead would make a drawing on a transparent background black.
fn composite_on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u32::from);
        Rgb([red, green, blue]
            .map(|value| ((value * alpha + 255 * (255 - alpha) + 127) / 255) as u8))
    })
}

fn downscale_image(image: RgbImage, max_shorter_side: u32) -> RgbImage {
    let (width, height) = image.dimensions();
    let shorter = width.min(height);
    if shorter <= max_shorter_side {
        return image;
    }
    let size = [width, height].map(|length| {
        (u64::from(length) * u64::from(max_shorter_side) / u64::from(shorter)) as u32
    });
    let view = ImageView { width, height, pixels: &image };
    let mut downscaled = RgbImage::new(size[0], size[1]);
    ImageTransformer::default().transform_image(
        view,
        &AugmentationParameters::create_center_crop(view, 1.0),
        size,
        &mut downscaled,
    );
    downscaled
}
