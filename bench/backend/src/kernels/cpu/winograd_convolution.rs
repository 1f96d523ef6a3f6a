//! The output and the input gradient of a 3 × 3 convolution with stride 1.

use std::ops::Range;

use tch::{Kind, Tensor};

use crate::{
    bindings,
    kernels::{
        conv_epilogue::ConvEpilogue,
        cpu::{
            bf16_images::Bf16Images,
            register::{Panel, Prefetcher, Register512, ScratchBuffer, multiply_panels},
            winograd_transforms::{
                At, Bt, G, TilePixels, WinogradTransform, compute_odd_pitch, count_tiles,
                create_row_prefetcher, gather_registers, is_winograd_shape, scatter_pairs,
            },
        },
    },
};

/// Six tiles of 64 channels fill 24 registers.
const TILE_GROUP_SIZE: usize = 6;

pub(crate) fn convolve_winograd(
    input: &Tensor,
    kernel: &Tensor,
    epilogue: &ConvEpilogue,
) -> Option<Tensor> {
    let input = Bf16Images::new(input)?;
    let kernel = view_kernel(kernel)?;
    let residual =
        epilogue.residual.map_or(Some(None), |residual| Bf16Images::new(residual).map(Some))?;
    let bias = epilogue.bias.map(Tensor::contiguous).map(|bias| bias.view([1, 1, 1, -1]));
    let bias = bias.as_ref().map_or(Some(None), |bias| Bf16Images::new(bias).map(Some))?;
    let outputs = kernel.count;
    let row = 9 * kernel.channels;
    // The products need consecutive output channels.
    let read_weights = |channel: usize, tap: usize, block: usize| {
        std::array::from_fn(|output| {
            kernel.bits[(32 * block + output) * row + tap * kernel.channels + channel]
        })
    };
    Some(run_convolution(
        input,
        outputs,
        read_weights,
        Bf16Epilogue { bias, residual, relu: epilogue.relu },
    ))
}

pub fn compute_input_gradient(grad: &Tensor, kernel: &Tensor) -> Option<Tensor> {
    let grad = Bf16Images::new(grad)?;
    let kernel = view_kernel(kernel)?;
    let blocks = kernel.bits.as_chunks().0;
    let read_weights = |channel: usize, tap: usize, block: usize| {
        blocks[(9 * channel + 8 - tap) * kernel.channels / 32 + block]
    };
    Some(run_convolution(
        grad,
        kernel.channels,
        read_weights,
        Bf16Epilogue { bias: None, residual: None, relu: false },
    ))
}

fn view_kernel(kernel: &Tensor) -> Option<Bf16Images<'_>> {
    Bf16Images::new(kernel).filter(|kernel| {
        is_winograd_shape([kernel.count, kernel.height, kernel.width, kernel.channels])
    })
}

/// A [`ConvEpilogue`] whose tensors are bfloat16.
#[derive(Clone, Copy)]
struct Bf16Epilogue<'a> {
    bias: Option<Bf16Images<'a>>,
    residual: Option<Bf16Images<'a>>,
    relu: bool,
}

/// `read_weights(channel, tap, block)` returns the weights from one input channel to a block of
/// 32 output channels.
fn run_convolution(
    input: Bf16Images,
    outputs: usize,
    read_weights: impl Fn(usize, usize, usize) -> [u16; 32],
    epilogue: Bf16Epilogue,
) -> Tensor {
    let shape = [input.count, input.height, input.width, outputs].map(|size| size as i64);
    let output = Tensor::empty(shape, (Kind::BFloat16, tch::Device::Cpu));
    let mut kernel =
        ScratchBuffer::new(outputs / 64 * 16 * compute_odd_pitch(input.channels / 2) * 4);
    // SAFETY: a `Bf16Images` value proves that the processor has the target features.
    unsafe { transform_kernel([input.channels, outputs], read_weights, kernel.as_registers()) };
    let kernel = &*kernel.as_registers();
    let start = output.data_ptr().expose_provenance();
    let groups = count_tiles(input).div_ceil(TILE_GROUP_SIZE);
    let thread_count = tch::get_num_threads() as usize;
    bindings::parallel_for(thread_count, &|thread| {
        let range = groups * thread / thread_count * TILE_GROUP_SIZE
            ..count_tiles(input).min(groups * (thread + 1) / thread_count * TILE_GROUP_SIZE);
        // SAFETY: as above. The output has the required shape, and each tile is written by one thread.
        unsafe {
            convolve_tiles(
                input,
                kernel.as_chunks().0,
                outputs,
                epilogue,
                range,
                std::ptr::with_exposed_provenance_mut(start),
            )
        };
    });
    output
}

/// Writes one panel per pair of input channels, for each 64 outputs and each of the 16 elements.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
fn transform_kernel(
    [inputs, outputs]: [usize; 2],
    read_weights: impl Fn(usize, usize, usize) -> [u16; 32],
    destination: &mut [Register512],
) {
    let element_pitch = 4 * compute_odd_pitch(inputs / 2);
    for block in 0..outputs / 32 {
        for pair in 0..inputs / 2 {
            let mut taps = [[[[Register512::ZERO; 3]; 3]; 2]; 2];
            for tap in 0..9 {
                for member in 0..2 {
                    let [even, odd] =
                        Register512::unpack(&read_weights(2 * pair + member, tap, block));
                    (taps[0][member][tap / 3][tap % 3], taps[1][member][tap / 3][tap % 3]) =
                        (even, odd);
                }
            }
            for parity in 0..2 {
                let start = block / 2 * 16 * element_pitch + 4 * pair + block % 2 * 2 + parity;
                scatter_pairs(
                    G::apply_to_tile(taps[parity][0]),
                    G::apply_to_tile(taps[parity][1]),
                    &mut destination[start..],
                    element_pitch,
                );
            }
        }
    }
}

/// # Safety
/// `output` must have the input's shape with `outputs` channels, and no one else may touch these tiles of it.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
unsafe fn convolve_tiles(
    input: Bf16Images,
    kernel: &[Panel],
    outputs: usize,
    epilogue: Bf16Epilogue,
    tiles: Range<usize>,
    output: *mut [u16; 32],
) {
    let blocks = input.channels / 32;
    let pairs = input.channels / 2;
    // A small kernel stays in the L2 cache. A large kernel is read less often with larger chunks.
    let chunk_size = if input.channels <= 128 { 4 } else { 8 } * TILE_GROUP_SIZE;
    let patch = compute_odd_pitch(16 * blocks);
    let mut patches = ScratchBuffer::new(chunk_size * patch);
    let mut sums = ScratchBuffer::new(chunk_size * 17 * 4);
    let patches = patches.as_registers();
    let sums = sums.as_registers().as_chunks_mut::<4>().0;
    for first in tiles.clone().step_by(chunk_size) {
        let count = chunk_size.min(tiles.end - first);
        for tile in 0..count.next_multiple_of(TILE_GROUP_SIZE) {
            let tile_pixels = TilePixels::<4>::new(input, first + tile, tiles.end);
            for block in 0..blocks {
                let even = Bt::apply_to_tile(tile_pixels.read(input, block, 0));
                let odd = Bt::apply_to_tile(tile_pixels.read(input, block, 1));
                scatter_pairs(even, odd, &mut patches[tile * patch + block..], blocks);
            }
        }
        let step_count = outputs / 64 * 16 * count.div_ceil(TILE_GROUP_SIZE);
        let mut prefetcher =
            create_row_prefetcher(input, first + chunk_size..first + 2 * chunk_size, step_count);
        let mut addend = epilogue.residual.map(|residual| {
            create_row_prefetcher(residual, first..first + count, step_count * 64 / outputs)
        });
        for (panel_index, kernel) in kernel.chunks_exact(16 * compute_odd_pitch(pairs)).enumerate()
        {
            for index in 0..16 {
                for tile in (0..count).step_by(TILE_GROUP_SIZE) {
                    prefetcher.prefetch_next();
                    addend.iter_mut().for_each(Prefetcher::prefetch_next);
                    let panels = &kernel[index * compute_odd_pitch(pairs)..][..pairs];
                    let products = multiply_panels::<TILE_GROUP_SIZE>(
                        patches,
                        16 * (tile * patch + index * blocks),
                        [16 * patch, 1],
                        panels,
                    );
                    for row in 0..TILE_GROUP_SIZE {
                        sums[(tile + row) * 17 + index] = products[row];
                    }
                }
            }
            for tile in 0..count {
                let tile_pixels = TilePixels::<2>::new(
                    Bf16Images { channels: outputs, ..input },
                    first + tile,
                    tiles.end,
                );
                let sums = sums[tile * 17..].first_chunk().expect("a tile has 16 sums");
                for half in 0..2 {
                    let even = At::apply_to_tile(gather_registers(sums, 2 * half));
                    let odd = At::apply_to_tile(gather_registers(sums, 2 * half + 1));
                    for pixel in 0..4 {
                        if let Some(start) = tile_pixels.0[pixel / 2][pixel % 2] {
                            let bits = epilogue.finish(
                                [even[pixel / 2][pixel % 2], odd[pixel / 2][pixel % 2]],
                                start,
                                2 * panel_index + half,
                            );
                            // SAFETY: the pixel is inside the images, and in one of the tiles.
                            unsafe { output.add(start + 2 * panel_index + half).write(bits) };
                        }
                    }
                }
            }
        }
    }
}

impl Bf16Epilogue<'_> {
    #[inline(always)]
    fn finish(
        self,
        [mut even, mut odd]: [Register512; 2],
        pixel: usize,
        block: usize,
    ) -> [u16; 32] {
        for (addend, start) in [(self.bias, 0), (self.residual, pixel)] {
            if let Some(addend) = addend {
                let [to_even, to_odd] =
                    Register512::unpack(&addend.bits.as_chunks().0[start + block]);
                (even, odd) = (even + to_even, odd + to_odd);
            }
        }
        if self.relu { even.relu().pack(odd.relu()) } else { even.pack(odd) }.to_bits()
    }
}
