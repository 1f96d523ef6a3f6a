//! Color jitter. The channels are stored separately and the loops have no branches, so that they
//! are vectorized.

/// One color adjustment. A factor of 1, or a hue shift of 0, is the identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColorJitter {
    Brightness(f32),
    Contrast(f32),
    Saturation(f32),
    /// In full rotations of the color wheel, from -0.5 to 0.5.
    Hue(f32),
}

/// Red, green and blue, from 0 to 255.
#[derive(Default)]
pub struct ColorPlanes([Vec<f32>; 3]);

impl ColorPlanes {
    pub fn apply_jitter(&mut self, pixels: &mut [[u8; 3]], adjustments: &[ColorJitter]) {
        for (channel, plane) in self.0.iter_mut().enumerate() {
            plane.clear();
            plane.extend(pixels.iter().map(|pixel| f32::from(pixel[channel])));
        }
        for &adjustment in adjustments {
            match adjustment {
                ColorJitter::Brightness(factor) => {
                    self.map_pixels(|pixel| blend_with_gray(pixel, 0.0, factor))
                }
                ColorJitter::Contrast(factor) => {
                    let mean =
                        compute_luma(self.0.each_ref().map(|plane| compute_plane_mean(plane)));
                    self.map_pixels(|pixel| blend_with_gray(pixel, mean, factor));
                }
                ColorJitter::Saturation(factor) => {
                    self.map_pixels(|pixel| blend_with_gray(pixel, compute_luma(pixel), factor))
                }
                ColorJitter::Hue(hue_shift) => {
                    self.map_pixels(|pixel| rotate_hue(pixel, hue_shift))
                }
            }
        }
        let [red, green, blue] = &self.0;
        for (pixel, ((&red, &green), &blue)) in
            pixels.iter_mut().zip(red.iter().zip(green).zip(blue))
        {
            // Adding 2^23 rounds to an integer and leaves it in the lowest mantissa bits.
            *pixel = [red, green, blue].map(|value| (value + 8_388_608.0).to_bits() as u8);
        }
    }

    fn map_pixels(&mut self, adjustment: impl Fn([f32; 3]) -> [f32; 3]) {
        let [red, green, blue] = &mut self.0;
        for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
            [*red, *green, *blue] = adjustment([*red, *green, *blue]);
        }
    }
}

// Unlike `f32::min` and `max`, these ignore NaN and so compile to one instruction.
fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn compute_plane_mean(plane: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for chunk in plane.chunks(sums.len()) {
        for (sum, value) in sums.iter_mut().zip(chunk) {
            *sum += value;
        }
    }
    sums.iter().sum::<f32>() / plane.len() as f32
}

fn compute_luma([red, green, blue]: [f32; 3]) -> f32 {
    0.299 * red + 0.587 * green + 0.114 * blue
}

fn blend_with_gray(pixel: [f32; 3], gray: f32, factor: f32) -> [f32; 3] {
    pixel.map(|value| min(max(gray + factor * (value - gray), 0.0), 255.0))
}

/// Rotates the hue in HSV. The hue is measured in sixths of a rotation and scaled by the chroma,
/// which avoids a division and a special case for gray.
fn rotate_hue([red, green, blue]: [f32; 3], hue_shift: f32) -> [f32; 3] {
    let brightest = max(max(red, green), blue);
    let chroma = brightest - min(min(red, green), blue);
    let hue_if_not_red =
        if brightest == green { 2.0 * chroma + blue - red } else { 4.0 * chroma + red - green };
    let hue =
        6.0 * hue_shift * chroma + if brightest == red { green - blue } else { hue_if_not_red };
    [0.0, 2.0, 4.0].map(|peak| {
        // A channel is full within one sixth of its peak and fades out over the next.
        let offset = (hue - peak * chroma).abs();
        let distance = min(offset, (6.0 * chroma - offset).abs());
        brightest - min(max(distance - chroma, 0.0), chroma)
    })
}
