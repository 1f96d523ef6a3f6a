//! The generated images and tables that the golden runs read.
//!
//! Samples are ordered by the hash of their files, so the bytes must never change. Generated images
//! are therefore uncompressed BMP files, and the compressed formats are embedded.

use std::{fmt::Write, fs, path::Path};

use anyhow::Result;
use image::{Rgb, RgbImage};
use rand::RngExt;
use shiftbench_core::RngStream;

const CLASS_COUNT: usize = 3;
const IMAGES_PER_CLASS: usize = 4;
/// The width and height of one image per domain, which is large enough to be downscaled.
const LARGE_IMAGE_SIZE: (u32, u32) = (410, 390);
const EMBEDDED_IMAGES: [(&str, &[u8]); 4] = [
    ("rotated.jpg", include_bytes!("../../../golden/images/colour-turned.jpg")),
    ("alpha.png", include_bytes!("../../../golden/images/colour-alpha.png")),
    ("lossy.webp", include_bytes!("../../../golden/images/colour-lossy.webp")),
    ("16-bit.png", include_bytes!("../../../golden/images/grey-16-bit.png")),
];

/// Writes `<domain>/<class>/<image>` under `root`, for the domains `a`, `b` and `c`.
pub fn write_golden_images(root: &Path) -> Result<()> {
    for domain in ["a", "b", "c"] {
        for class in 0..CLASS_COUNT {
            let class_directory = root.join(domain).join(class.to_string());
            fs::create_dir_all(&class_directory)?;
            let mut rng = RngStream::Method.create_rng(0, class, domain);
            for index in 0..IMAGES_PER_CLASS {
                let is_large = class == 0 && index == 0;
                let (width, height) = if is_large { LARGE_IMAGE_SIZE } else { (44, 36) };
                let image = RgbImage::from_fn(width, height, |x, y| {
                    let mut pixel = [5 * x, 7 * y, x * y].map(|value| value as u8);
                    pixel[class] = rng.random();
                    Rgb(pixel)
                });
                image.save(class_directory.join(format!("{index}.bmp")))?;
            }
        }
    }
    for (name, bytes) in EMBEDDED_IMAGES {
        fs::write(root.join("c/1").join(name), bytes)?;
    }
    Ok(())
}

/// Writes the table `path`, whose stem is `<shape>-<domain>`, such as `wide-a`.
pub fn write_golden_table(path: &Path) -> Result<()> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (row_count, feature_dim) = match &*stem {
        "wide-a" => (520, 136),
        "wide-b" => (200, 136),
        "long-a" => (6200, 4),
        "long-b" => (2100, 4),
        _ => (36, 12),
    };
    let mut rng = RngStream::Method.create_rng(0, 0, &stem);
    let domain_offsets: Vec<usize> =
        (0..feature_dim).map(|_| rng.random_range(0..200u32) as usize).collect();

    let mut text = String::new();
    for feature in 0..feature_dim {
        write!(text, "x{feature},")?;
    }
    text += "group,label\n";
    for row in 0..row_count {
        let label = row % CLASS_COUNT;
        for (feature, offset) in domain_offsets.iter().enumerate() {
            let signal = if feature % CLASS_COUNT == label { 300 } else { 0 };
            // The noise decays with the feature index, so that the leading eigenvalues differ.
            let noise = rng.random_range(0..4000u32) as usize / (4 + feature);
            write!(text, "{},", offset + signal + noise)?;
        }
        writeln!(text, "{stem}{},{label}", row / 4)?;
    }
    Ok(fs::write(path, text)?)
}
