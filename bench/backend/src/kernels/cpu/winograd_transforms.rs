//! The transforms of Winograd's F(2 × 2, 3 × 3) convolution (Lavin and Gray, CVPR 2016).
//!
//! Each 2 × 2 output tile is Aᵀ[Σ (G g Gᵀ) ⊙ (Bᵀd B)]A, summed over the input channels, for the
//! kernel g and the 4 × 4 patch d around the tile. That takes 16 products instead of 36, computed
//! as 16 matrix products. The input gradient is the same with the kernel rotated by 180°. The
//! kernel gradient is Gᵀ[Σ (A dy Aᵀ) ⊙ (Bᵀd B)]G, summed over the tiles. Only the factors of the
//! products are rounded to bfloat16.

use std::ops::Range;

use crate::kernels::cpu::{
    bf16_images::Bf16Images,
    register::{Panel, Prefetcher, Register512},
};

/// Returns whether the Winograd kernels support weights of this shape.
pub fn is_winograd_shape([outputs, height, width, inputs]: [usize; 4]) -> bool {
    [height, width] == [3, 3] && outputs % 64 == 0 && inputs % 64 == 0
}

pub(crate) fn count_tiles(images: Bf16Images) -> usize {
    images.count * images.height.div_ceil(2) * images.width.div_ceil(2)
}

/// Prefetches approximately the rows that `tiles` read, in `step_count` steps.
pub(crate) fn create_row_prefetcher(
    images: Bf16Images<'_>,
    tiles: Range<usize>,
    step_count: usize,
) -> Prefetcher<'_> {
    let tiles_per_row = images.width.div_ceil(2);
    let tiles_per_column = images.height.div_ceil(2);
    let row = |tile: usize| {
        tile / tiles_per_row / tiles_per_column * images.height
            + tile / tiles_per_row % tiles_per_column * 2
    };
    let [start, end] = [row(tiles.start), row(tiles.end) + 3]
        .map(|row| images.bits.len().min(row * images.width * images.channels));
    Prefetcher::new(&images.bits[start..end], step_count)
}

/// One of the constant matrices M of the algorithm.
pub(crate) trait WinogradTransform<const FROM: usize, const TO: usize> {
    fn apply_to_column(column: [Register512; FROM]) -> [Register512; TO];

    /// Computes M · tile · Mᵀ.
    #[inline(always)]
    fn apply_to_tile(tile: [[Register512; FROM]; FROM]) -> [[Register512; TO]; TO] {
        let mut intermediate = [[Register512::ZERO; FROM]; TO];
        let mut result = [[Register512::ZERO; TO]; TO];
        for row in 0..FROM {
            let transformed = Self::apply_to_column(tile[row]);
            for column in 0..TO {
                intermediate[column][row] = transformed[column];
            }
        }
        for column in 0..TO {
            let transformed = Self::apply_to_column(intermediate[column]);
            for row in 0..TO {
                result[row][column] = transformed[row];
            }
        }
        result
    }
}

macro_rules! define_transform {
    ($name:ident, $from:literal to $to:literal, $column:pat => $result:expr) => {
        pub(crate) struct $name;

        impl WinogradTransform<$from, $to> for $name {
            #[inline(always)]
            fn apply_to_column($column: [Register512; $from]) -> [Register512; $to] {
                $result
            }
        }
    };
}

define_transform!(Bt, 4 to 4, [a, b, c, d] => [a - c, b + c, c - b, b - d]);
define_transform!(G, 3 to 4, [a, b, c] => [a, (a + c + b).halve(), (a + c - b).halve(), c]);
define_transform!(Gt, 4 to 3, [a, b, c, d] => [a + (b + c).halve(), (b - c).halve(), (b + c).halve() + d]);
define_transform!(A, 2 to 4, [a, b] => [a, a + b, a - b, Register512::ZERO - b]);
define_transform!(At, 4 to 2, [a, b, c, d] => [a + b + c, b - c - d]);

/// The offset of each pixel of a tile or of its patch. It is `None` in the padding.
pub(crate) struct TilePixels<const SIDE: usize>(pub [[Option<usize>; SIDE]; SIDE]);

impl<const SIDE: usize> TilePixels<SIDE> {
    /// All pixels are `None` if `tile` is not below `end`.
    #[inline(always)]
    pub fn new(images: Bf16Images, tile: usize, end: usize) -> Self {
        let tiles_per_row = images.width.div_ceil(2);
        let tiles_per_column = images.height.div_ceil(2);
        let margin = SIDE / 2 - 1;
        let image = tile / tiles_per_row / tiles_per_column;
        let top = tile / tiles_per_row % tiles_per_column * 2;
        let left = tile % tiles_per_row * 2;
        let mut starts = [[None; SIDE]; SIDE];
        for row in 0..SIDE {
            for column in 0..SIDE {
                // In the padding these wrap around, and fail the bounds check.
                let y = (top + row).wrapping_sub(margin);
                let x = (left + column).wrapping_sub(margin);
                if tile < end && y < images.height && x < images.width {
                    starts[row][column] = Some(
                        ((image * images.height + y) * images.width + x) * images.channels / 32,
                    );
                }
            }
        }
        Self(starts)
    }

    /// Reads the even or the odd channels of the `block`-th group of 32 channels.
    #[inline(always)]
    pub fn read(
        &self,
        images: Bf16Images,
        block: usize,
        parity: usize,
    ) -> [[Register512; SIDE]; SIDE] {
        let blocks = images.bits.as_chunks().0;
        let mut values = [[Register512::ZERO; SIDE]; SIDE];
        for row in 0..SIDE {
            for column in 0..SIDE {
                if let Some(start) = self.0[row][column] {
                    values[row][column] = Register512::unpack(&blocks[start + block])[parity];
                }
            }
        }
        values
    }
}

/// Packs two transformed tiles into pairs, and writes the 16 results `pitch` apart.
#[inline(always)]
pub(crate) fn scatter_pairs(
    first: [[Register512; 4]; 4],
    second: [[Register512; 4]; 4],
    destination: &mut [Register512],
    pitch: usize,
) {
    let destination = &mut destination[..=15 * pitch];
    for index in 0..16 {
        destination[index * pitch] = first[index / 4][index % 4].pack(second[index / 4][index % 4]);
    }
}

/// Collects one register from each of 16 panels.
#[inline(always)]
pub(crate) fn gather_registers(panels: &[Panel; 16], register: usize) -> [[Register512; 4]; 4] {
    let mut tile = [[Register512::ZERO; 4]; 4];
    for index in 0..16 {
        tile[index / 4][index % 4] = panels[index][register];
    }
    tile
}

/// An odd pitch keeps consecutive lists out of each other's cache sets.
pub(crate) fn compute_odd_pitch(length: usize) -> usize {
    length | 1
}
