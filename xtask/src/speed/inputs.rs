//! Generated data, in shapes that no built-in suite has.

use std::{fmt::Write, fs};

use anyhow::Result;

use crate::speed::harness::Harness;

const DOMAINS: [&str; 3] = ["a", "b", "c"];

/// Returns a generator of uniform values from 0 to 1.
fn create_noise_source() -> impl FnMut() -> f64 {
    let mut state = 1u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Writes three domains of `image_count` BMP images each, and returns the suite lines for them.
pub fn write_images(
    harness: &Harness,
    image_count: usize,
    class_count: usize,
    image_size: u32,
) -> Result<String> {
    let root = format!("images-{image_count}");
    let mut noise = create_noise_source();
    let byte_count = image_size * image_size * 3;
    let header = [
        54 + byte_count,
        0,
        54,
        40,
        image_size,
        image_size,
        1 | 24 << 16,
        0,
        byte_count,
        0,
        0,
        0,
        0,
    ]
    .map(u32::to_le_bytes);
    for (domain, number) in
        DOMAINS.iter().flat_map(|domain| (0..image_count).map(move |number| (domain, number)))
    {
        let directory =
            harness.working_directory.join(format!("{root}/{domain}/{}", number % class_count));
        let pixels = (0..byte_count as usize).map(|index| {
            (index * (1 + number % class_count) % 128) as u8 + (100.0 * noise()) as u8
        });
        fs::create_dir_all(&directory)?;
        fs::write(
            directory.join(format!("{number}.bmp")),
            [b"BM", header.as_flattened(), &Vec::from_iter(pixels)].concat(),
        )?;
    }
    Ok(format!(
        "protocol = 'adaptation'\ntasks = [{{ sources = ['a', 'b'], target = 'c' }}]\ndataset.root = '{root}'\n"
    ))
}

/// Writes two CSV tables, and returns the suite lines for them.
pub fn write_tables(
    harness: &Harness,
    row_count: usize,
    feature_dim: usize,
    class_count: usize,
) -> Result<String> {
    let mut lines =
        String::from("protocol = 'adaptation'\ntasks = [{ sources = ['a'], target = 'b' }]\n");
    let mut noise = create_noise_source();
    for (domain, offset) in DOMAINS.iter().zip([0.0, 0.2]) {
        let mut text = (0..feature_dim)
            .fold(String::new(), |text, column| text + &format!("x{column},"))
            + "label\n";
        for row in 0..row_count {
            for column in 0..feature_dim {
                write!(
                    text,
                    "{:.3},",
                    noise() + offset + f64::from(column % class_count == row % class_count)
                )?;
            }
            writeln!(text, "{}", row % class_count)?;
        }
        fs::write(harness.working_directory.join(format!("{domain}.csv")), text)?;
        writeln!(
            lines,
            "dataset.domains.{domain} = {{ file = '{domain}.csv', labels = 'label' }}"
        )?;
    }
    Ok(lines)
}
