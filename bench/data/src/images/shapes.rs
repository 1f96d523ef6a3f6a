//! The quickstart's generated data set: four shapes in four styles.

use std::{f32::consts::TAU, io::BufWriter, path::Path};

use anyhow::Result;
use image::{ImageFormat, Rgb, RgbImage};
use rand::RngExt;
use rayon::prelude::*;
use shiftbench_core::{RngStream, SeededRng};

use crate::download::create_file;

pub const SHAPES_DATASET_NAME: &str = "shapes";
const IMAGE_SIZE: u32 = 48;
const IMAGES_PER_CLASS: usize = 50;

/// The signed distance from a point to a shape of about unit radius; negative inside.
type DistanceFunction = fn(f32, f32) -> f32;

const SHAPES: [(&str, DistanceFunction); 4] = [
    ("circle", |x, y| (x * x + y * y).sqrt() - 0.9),
    ("cross", |x, y| (x.abs().max(y.abs()) - 1.0).max(x.abs().min(y.abs()) - 0.3)),
    ("square", |x, y| x.abs().max(y.abs()) - 0.8),
    ("triangle", |x, y| (0.866 * x.abs() - 0.5 * y).max(y) - 0.55),
];

/// The inputs from which a style computes the color of one pixel.
struct PixelContext {
    /// The signed distance to the shape's edge in pixels; negative inside.
    distance: f32,
    /// The fraction of the pixel that the shape covers.
    coverage: f32,
    light: [f32; 3],
    dark: [f32; 3],
    /// A sinusoid from -1 to 1 across the image.
    wave: f32,
    noise: f32,
}

type StyleFunction = fn(&PixelContext) -> [f32; 3];

const STYLES: [(&str, StyleFunction); 4] = [
    ("neon", |pixel| {
        interpolate_colors([0.05; 3], pixel.light, 1.0 - (pixel.distance.abs() / 3.0).min(1.0))
    }),
    ("noisy", |pixel| {
        interpolate_colors(pixel.dark, pixel.light, pixel.coverage)
            .map(|value| value + 0.2 * pixel.noise)
    }),
    ("sketch", |pixel| {
        interpolate_colors(
            [1.0; 3],
            [0.1; 3],
            (1.5 - (pixel.distance + 0.5 * pixel.wave).abs()).clamp(0.0, 1.0),
        )
    }),
    ("solid", |pixel| interpolate_colors(pixel.light, pixel.dark, pixel.coverage)),
];

fn interpolate_colors(from: [f32; 3], to: [f32; 3], fraction: f32) -> [f32; 3] {
    [0, 1, 2].map(|channel| from[channel] + fraction * (to[channel] - from[channel]))
}

/// Writes `<style>/<shape>/<index>.png` under `root`. The files are the same on every platform.
pub fn generate_shapes(root: &Path) -> Result<()> {
    STYLES.par_iter().try_for_each(|&(style_name, style)| {
        for (shape_name, shape) in SHAPES {
            let directory = format!("{style_name}/{shape_name}");
            for index in 0..IMAGES_PER_CLASS {
                let image = render_shape(
                    shape,
                    style,
                    &mut RngStream::Augmentation.create_rng(0, index, &directory),
                );
                let file = create_file(&root.join(&directory).join(format!("{index:02}.png")))?;
                let mut writer = BufWriter::new(file);
                image.write_to(&mut writer, ImageFormat::Png)?;
                writer.into_inner()?;
            }
        }
        Ok(())
    })
}

fn render_shape(shape: DistanceFunction, style: StyleFunction, rng: &mut SeededRng) -> RgbImage {
    let mut sample_uniform = |low: f32, high: f32| low + (high - low) * rng.random::<f32>();
    let center = [(); 2].map(|()| IMAGE_SIZE as f32 * sample_uniform(0.42, 0.58));
    let radius = IMAGE_SIZE as f32 * sample_uniform(0.24, 0.34);
    let (sin, cos) = libm::sincosf(sample_uniform(-0.3, 0.3));
    let light = [(); 3].map(|()| sample_uniform(0.55, 1.0));
    let dark = [(); 3].map(|()| sample_uniform(0.0, 0.4));
    let phase = sample_uniform(0.0, TAU);
    RgbImage::from_fn(IMAGE_SIZE, IMAGE_SIZE, |column, row| {
        let x = (column as f32 - center[0]) / radius;
        let y = (row as f32 - center[1]) / radius;
        let distance = radius * shape(cos * x - sin * y, sin * x + cos * y);
        let pixel = PixelContext {
            distance,
            coverage: (0.5 - distance).clamp(0.0, 1.0),
            light,
            dark,
            wave: libm::sinf(phase + 7.0 * x + 5.0 * y),
            noise: sample_uniform(-1.0, 1.0),
        };
        Rgb(style(&pixel).map(|value| (value * 255.0).round() as u8))
    })
}
