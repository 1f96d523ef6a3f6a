//! The weight and bias gradients of the convolutions that Winograd's method does not cover.
//!
//! oneDNN computes them at 50% to 80% of the rate of its other convolutions, because it transposes
//! the operands. The dot product instruction multiplies *pairs* of values along the sum. Pairing two
//! images of the batch, instead of two adjacent pixels, needs no transposition and skips the padding:
//!
//! `weight[o, tap, i] = Σ grad[position, o] · input[position under tap, i]`

use std::{
    arch::x86_64::{
        __m256, __m512, __m512bh, __m512i, _mm512_add_ps, _mm512_dpbf16_ps, _mm512_set1_epi32,
        _mm512_setzero_ps,
    },
    mem::transmute,
    ops::Range,
};

use crate::kernels::cpu::{bf16_images::Bf16Images, register::Prefetcher};

/// A block of 8 output by 32 input channels fills 16 registers.
const OUTPUT_BLOCK: usize = 8;
const INPUT_BLOCK: usize = 32;
/// Positions summed at a time, so that their 32 input channels stay in the first-level cache.
const TILE_SIZE: usize = 256;

/// Pixels of two images, interleaved, in one panel for each block of `N` channels.
struct Panels<TableCell> {
    pairs: Vec<TableCell>,
    /// The distance between panels. Being odd, it keeps them out of each other's cache sets.
    pitch: usize,
}

/// A panel's entry. `Alignment` keeps it from straddling cache lines.
#[derive(Clone, Copy)]
struct Pairs<const N: usize, Alignment>([u32; N], [Alignment; 0]);

type GradPairs = Pairs<OUTPUT_BLOCK, __m256>;
type InputPairs = Pairs<INPUT_BLOCK, __m512>;

impl<const N: usize, Alignment: Copy> Panels<Pairs<N, Alignment>> {
    /// Loads the pixels at `positions`, which enumerate pairs of images, rows and columns.
    #[inline(always)]
    fn fill(&mut self, images: Bf16Images, positions: impl ExactSizeIterator<Item = usize>) {
        let area = images.height * images.width;
        let channels = images.channels;
        self.pitch = positions.len() | 1;
        self.pairs.resize(self.pairs.len().max(self.pitch * channels / N), Pairs([0; N], []));
        let zeros = vec![0; channels];
        for (slot, position) in positions.enumerate() {
            let first = position + position / area * area;
            let pixel = |index: usize| {
                images
                    .bits
                    .get(index * channels..(index + 1) * channels)
                    .unwrap_or(&zeros)
                    .as_chunks::<N>()
                    .0
            };
            for (block, (low, high)) in pixel(first).iter().zip(pixel(first + area)).enumerate() {
                self.pairs[block * self.pitch + slot].0 =
                    std::array::from_fn(|n| u32::from(low[n]) | u32::from(high[n]) << 16);
            }
        }
    }

    fn get_panel(&self, block: usize) -> &[Pairs<N, Alignment>] {
        &self.pairs[block * self.pitch..][..self.pitch]
    }
}

pub(crate) struct DirectWeightGradient<'a> {
    grad: Bf16Images<'a>,
    input: Bf16Images<'a>,
    size: usize,
    stride: usize,
}

/// Slots of the gradient's and the input's panels whose product is a term of a tap's sum.
type Terms = Vec<[u32; 2]>;

impl<'a> DirectWeightGradient<'a> {
    pub fn new(
        grad: Bf16Images<'a>,
        input: Bf16Images<'a>,
        size: usize,
        stride: usize,
    ) -> Option<Self> {
        (grad.channels.is_multiple_of(OUTPUT_BLOCK) && input.channels.is_multiple_of(INPUT_BLOCK))
            .then_some(Self { grad, input, size, stride })
    }

    /// Returns the number of output positions, counting each pair of images once.
    pub fn count_positions(&self) -> usize {
        self.grad.count.div_ceil(2) * self.grad.height * self.grad.width
    }

    /// Adds the terms of the output `positions` to the gradients.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
    pub fn accumulate(&self, positions: Range<usize>, weight: &mut [f32], bias: &mut [f32]) {
        let mut grads = Panels::<GradPairs> { pairs: Vec::new(), pitch: 0 };
        let mut inputs = Panels::<InputPairs> { pairs: Vec::new(), pitch: 0 };
        let row = self.size * self.size * self.input.channels;
        for start in positions.clone().step_by(TILE_SIZE) {
            let tile = start..positions.end.min(start + TILE_SIZE);
            let (input_positions, taps) = self.list_terms(tile.clone());
            grads.fill(self.grad, tile.clone());
            inputs.fill(self.input, input_positions.into_iter());

            for (block, bias) in bias.as_chunks_mut::<OUTPUT_BLOCK>().0.iter_mut().enumerate() {
                *bias = grads.get_panel(block)[..tile.len()].iter().fold(
                    *bias,
                    |sums, Pairs(pairs, _)| {
                        std::array::from_fn(|n| {
                            sums[n]
                                + (f32::from_bits(pairs[n] << 16)
                                    + f32::from_bits(pairs[n] & !0xffff))
                        })
                    },
                );
            }
            let mut prefetchers =
                self.create_prefetchers(tile.end..positions.end.min(tile.end + TILE_SIZE));
            for input_block in 0..self.input.channels / INPUT_BLOCK {
                for (tap, terms) in taps.iter().enumerate() {
                    for (output_block, rows) in
                        weight.chunks_exact_mut(OUTPUT_BLOCK * row).enumerate()
                    {
                        let corner =
                            &mut rows[tap * self.input.channels + input_block * INPUT_BLOCK..];
                        prefetchers.iter_mut().for_each(Prefetcher::prefetch_next);
                        // SAFETY: `terms` holds only slots that the panels were just filled at.
                        unsafe {
                            add_products(
                                terms,
                                grads.get_panel(output_block),
                                inputs.get_panel(input_block),
                                corner,
                                row,
                            )
                        };
                    }
                }
            }
        }
    }

    /// Returns prefetchers for approximately the memory that `tile` reads.
    fn create_prefetchers(&self, tile: Range<usize>) -> [Prefetcher<'_>; 4] {
        let blocks = self.size
            * self.size
            * (self.input.channels / INPUT_BLOCK)
            * (self.grad.channels / OUTPUT_BLOCK);
        let area = self.grad.height * self.grad.width;
        let pair = tile.start / area;
        let start = tile.start % area;
        std::array::from_fn(|stream| {
            let images = [self.grad, self.input][stream / 2];
            let scale = images.height * images.width / area;
            let first = (2 * pair + stream % 2) * images.height * images.width + start * scale;
            let bits = images.bits.get(first * images.channels..).unwrap_or_default();
            let bits = &bits[..bits.len().min(tile.len() * scale * images.channels)];
            Prefetcher::new(bits, blocks)
        })
    }

    /// Returns the input positions that the output positions of `tile` read, and each tap's terms.
    fn list_terms(&self, tile: Range<usize>) -> (Vec<usize>, Vec<Terms>) {
        let Self { grad, input, size, stride } = *self;
        let locate_center = |position: usize| {
            let line = position / grad.width;
            let column = position % grad.width;
            (line / grad.height, line % grad.height * stride, column * stride)
        };
        let find_line = |position| {
            let (pair, row, _) = locate_center(position);
            pair * input.height + row
        };
        let first = find_line(tile.start).saturating_sub(size / 2) * input.width;
        let mut slots = vec![None; (find_line(tile.end - 1) + size / 2 + 1) * input.width - first];
        let mut input_positions = Vec::new();
        let mut taps = vec![Terms::with_capacity(TILE_SIZE); size * size];
        for (grad_slot, position) in (0..).zip(tile) {
            let (pair, row, column) = locate_center(position);
            for (kernel_row, taps) in taps.chunks_exact_mut(size).enumerate() {
                for (kernel_column, terms) in taps.iter_mut().enumerate() {
                    // In the padding these wrap around, and fail the bounds check.
                    let row = (row + kernel_row).wrapping_sub(size / 2);
                    let column = (column + kernel_column).wrapping_sub(size / 2);
                    if row < input.height && column < input.width {
                        let position = (pair * input.height + row) * input.width + column;
                        let input_slot = slots[position - first].get_or_insert_with(|| {
                            input_positions.push(position);
                            input_positions.len() as u32 - 1
                        });
                        terms.push([grad_slot, *input_slot]);
                    }
                }
            }
        }
        (input_positions, taps)
    }
}

/// Adds the sum of the terms' outer products to the block of `weight` whose rows are `row` apart.
///
/// # Safety
/// The terms' slots must lie inside the panels.
#[target_feature(enable = "avx512f,avx512bf16")]
unsafe fn add_products(
    terms: &[[u32; 2]],
    grads: &[GradPairs],
    inputs: &[InputPairs],
    weight: &mut [f32],
    row: usize,
) {
    let mut sums = [[_mm512_setzero_ps(); 2]; OUTPUT_BLOCK];
    for &[grad, input] in terms {
        // SAFETY: the caller guarantees the slots, and any bit pattern is a valid vector.
        unsafe {
            let input = transmute::<[u32; INPUT_BLOCK], [__m512bh; 2]>(
                inputs.get_unchecked(input as usize).0,
            );
            for (sums, &pair) in sums.iter_mut().zip(&grads.get_unchecked(grad as usize).0) {
                let grad = transmute::<__m512i, __m512bh>(_mm512_set1_epi32(pair as i32));
                *sums = [
                    _mm512_dpbf16_ps(sums[0], input[0], grad),
                    _mm512_dpbf16_ps(sums[1], input[1], grad),
                ];
            }
        }
    }
    for (output, sums) in sums.into_iter().enumerate() {
        let old = weight[output * row..][..INPUT_BLOCK].as_chunks_mut::<16>().0;
        for (old, sum) in old.iter_mut().zip(sums) {
            // SAFETY: both types are 16 floats.
            *old = unsafe {
                transmute::<__m512, [f32; 16]>(_mm512_add_ps(
                    transmute::<[f32; 16], __m512>(*old),
                    sum,
                ))
            };
        }
    }
}
