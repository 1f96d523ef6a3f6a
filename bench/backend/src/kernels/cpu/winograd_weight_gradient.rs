//! The weight and bias gradients of a 3 × 3 convolution with stride 1.

use std::ops::Range;

use crate::kernels::cpu::{
    bf16_images::Bf16Images,
    register::{Prefetcher, Register512, ScratchBuffer, multiply_panels},
    winograd_transforms::{
        A, Bt, Gt, TilePixels, WinogradTransform, compute_odd_pitch, create_row_prefetcher,
        gather_registers, scatter_pairs,
    },
};

/// Adds the terms of `tiles` to the gradients. The sums run over tiles, so tiles are paired.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
pub(crate) fn accumulate_winograd_gradients(
    grad: Bf16Images,
    input: Bf16Images,
    tiles: Range<usize>,
    weight: &mut [f32],
    bias: &mut [f32],
) {
    let max_chunk_size = if input.channels <= 128 { 48 } else { 96 };
    let chunk_size =
        tiles.len().div_ceil(2).div_ceil(tiles.len().div_ceil(2 * max_chunk_size).max(1)).max(1);
    let length = compute_odd_pitch(chunk_size);
    let weight = weight.as_chunks_mut().0;
    let bias = bias.as_chunks_mut().0;
    // One entry per pair of tiles, for each 16 outputs or 64 inputs and each tile element.
    let mut scratch =
        [grad.channels * length, input.channels * length, 16 * 17 * 4].map(ScratchBuffer::new);
    let [grads, patches, sums] = scratch.each_mut().map(ScratchBuffer::as_registers);
    let sums = sums.as_chunks_mut::<4>().0;
    for first in tiles.clone().step_by(2 * chunk_size) {
        let pairs = chunk_size.min((tiles.end - first).div_ceil(2));
        for pair in 0..pairs {
            let first_tile = first + 2 * pair;
            let second_tile = first + 2 * pair + 1;
            let first_pixels = TilePixels::<2>::new(grad, first_tile, tiles.end);
            let second_pixels = TilePixels::<2>::new(grad, second_tile, tiles.end);
            for block in 0..grad.channels / 32 {
                let mut totals = [Register512::ZERO; 2];
                for parity in 0..2 {
                    let a = A::apply_to_tile(first_pixels.read(grad, block, parity));
                    let b = A::apply_to_tile(second_pixels.read(grad, block, parity));
                    // This element is the sum of the tile's four pixels.
                    totals[parity] = a[1][1] + b[1][1];
                    scatter_pairs(
                        a,
                        b,
                        &mut grads[(2 * block + parity) * 16 * length + pair..],
                        length,
                    );
                }
                totals[0].add_interleaved(totals[1], &mut bias[block]);
            }
            let first_pixels = TilePixels::<4>::new(input, first_tile, tiles.end);
            let second_pixels = TilePixels::<4>::new(input, second_tile, tiles.end);
            for block in 0..input.channels / 32 {
                for parity in 0..2 {
                    let a = Bt::apply_to_tile(first_pixels.read(input, block, parity));
                    let b = Bt::apply_to_tile(second_pixels.read(input, block, parity));
                    scatter_pairs(
                        a,
                        b,
                        &mut patches
                            [4 * (block / 2 * 16 * length + pair) + block % 2 * 2 + parity..],
                        4 * length,
                    );
                }
            }
        }
        let next_tiles = first + 2 * chunk_size..first + 4 * chunk_size;
        let step_count = input.channels / 64 * grad.channels * 4;
        let mut prefetchers = [grad, input]
            .map(|images| create_row_prefetcher(images, next_tiles.clone(), step_count));
        for (panel_index, patches) in patches.as_chunks().0.chunks_exact(16 * length).enumerate() {
            for output_block in 0..grad.channels / 16 {
                for index in 0..16 {
                    for lane in (0..16).step_by(4) {
                        prefetchers.iter_mut().for_each(Prefetcher::prefetch_next);
                        let start = 16 * (output_block * 16 + index) * length + lane;
                        let products = multiply_panels::<4>(
                            grads,
                            start,
                            [1, 16],
                            &patches[index * length..][..pairs],
                        );
                        for row in 0..4 {
                            sums[(lane + row) * 17 + index] = products[row];
                        }
                    }
                }
                for lane in 0..16 {
                    let output = output_block / 2 * 32 + 2 * lane + output_block % 2;
                    let sums = sums[lane * 17..].first_chunk().expect("an output has 16 sums");
                    for half in 0..2 {
                        let even = Gt::apply_to_tile(gather_registers(sums, 2 * half));
                        let odd = Gt::apply_to_tile(gather_registers(sums, 2 * half + 1));
                        for tap in 0..9 {
                            let destination = &mut weight
                                [(9 * output + tap) * input.channels / 32 + 2 * panel_index + half];
                            even[tap / 3][tap % 3]
                                .add_interleaved(odd[tap / 3][tap % 3], destination);
                        }
                    }
                }
            }
        }
    }
}
