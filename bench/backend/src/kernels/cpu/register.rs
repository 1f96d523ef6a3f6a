//! A 512-bit register that holds 16 float32 values or 16 pairs of bfloat16 values.
//!
//! These functions are inlined into callers that enable the AVX-512 target features. No other
//! function may call them.

use std::{
    arch::x86_64::{
        __m512, __m512bh, __m512i, _MM_HINT_T1, _mm_prefetch, _mm512_add_ps, _mm512_and_si512,
        _mm512_cvtne2ps_pbh, _mm512_dpbf16_ps, _mm512_max_ps, _mm512_mul_ps,
        _mm512_permutex2var_ps, _mm512_permutexvar_epi16, _mm512_set1_epi32, _mm512_set1_ps,
        _mm512_slli_epi32, _mm512_sub_ps,
    },
    mem::transmute,
    ops::{Add, Sub},
    slice,
};

use tch::{Device, Kind, Tensor};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Register512(__m512);

/// Builds the permutation that interleaves two concatenated halves.
macro_rules! interleaving_indices {
    ($type:ty, $count:literal, $first:literal) => {{
        let (mut order, mut index) = ([0 as $type; $count], 0);
        while index < $count {
            order[index] = ($first + index / 2 + index % 2 * 16) as $type;
            index += 1;
        }
        transmute::<[$type; $count], __m512i>(order)
    }};
}

// SAFETY, for every block below: any bit pattern is a valid register, and the callers enable
// the target features.
impl Register512 {
    pub const ZERO: Self = unsafe { transmute([0u32; 16]) };

    /// Splits 32 bfloat16 values into those at even indices and those at odd indices.
    #[inline(always)]
    pub fn unpack(bits: &[u16; 32]) -> [Self; 2] {
        unsafe {
            let pairs = transmute::<[u16; 32], __m512i>(*bits);
            transmute([
                _mm512_slli_epi32::<16>(pairs),
                _mm512_and_si512(pairs, _mm512_set1_epi32(!0xffff)),
            ])
        }
    }

    /// Rounds `self` and `second` to bfloat16 and pairs their corresponding lanes.
    #[inline(always)]
    pub fn pack(self, second: Self) -> Self {
        unsafe {
            let halves = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(second.0, self.0));
            transmute(_mm512_permutexvar_epi16(const { interleaving_indices!(u16, 32, 0) }, halves))
        }
    }

    /// Adds `self` to the even indices of `sums`, and `odd` to the odd indices.
    #[inline(always)]
    pub fn add_interleaved(self, odd: Self, sums: &mut [f32; 32]) {
        unsafe {
            let [low, high] = transmute::<[f32; 32], [Self; 2]>(*sums);
            *sums = transmute::<[Self; 2], [f32; 32]>([
                low + Self(_mm512_permutex2var_ps(
                    self.0,
                    const { interleaving_indices!(u32, 16, 0) },
                    odd.0,
                )),
                high + Self(_mm512_permutex2var_ps(
                    self.0,
                    const { interleaving_indices!(u32, 16, 8) },
                    odd.0,
                )),
            ]);
        }
    }

    #[inline(always)]
    pub fn halve(self) -> Self {
        unsafe { Self(_mm512_mul_ps(self.0, _mm512_set1_ps(0.5))) }
    }

    /// Propagates NaN, so that a diverging run is detected.
    #[inline(always)]
    pub fn relu(self) -> Self {
        unsafe { Self(_mm512_max_ps(Self::ZERO.0, self.0)) }
    }

    #[inline(always)]
    pub fn to_bits(self) -> [u16; 32] {
        unsafe { transmute(self) }
    }
}

impl Add for Register512 {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        unsafe { Self(_mm512_add_ps(self.0, other.0)) }
    }
}

impl Sub for Register512 {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        unsafe { Self(_mm512_sub_ps(self.0, other.0)) }
    }
}

/// 64 channels: the even and the odd channels of the first 32, then those of the last 32.
pub type Panel = [Register512; 4];

/// Computes, for each row, the sum over k of its k-th pair times `panels[k]`. That pair has the
/// index `first + row · row_pitch + k · pitch` among the pairs of `left`.
#[inline(always)]
pub fn multiply_panels<const ROWS: usize>(
    left: &[Register512],
    first: usize,
    [row_pitch, pitch]: [usize; 2],
    panels: &[Panel],
) -> [Panel; ROWS] {
    assert!(first + (ROWS - 1) * row_pitch + (panels.len() - 1) * pitch < 16 * left.len());
    let mut sums = [[Register512::ZERO; 4]; ROWS];
    for (k, panel) in panels.iter().enumerate() {
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the assertion covers the greatest index.
            unsafe {
                let pair = _mm512_set1_epi32(
                    *left.as_ptr().cast::<i32>().add(first + row * row_pitch + k * pitch),
                );
                for (sum, registers) in sums.iter_mut().zip(panel) {
                    sum.0 = _mm512_dpbf16_ps(
                        sum.0,
                        transmute::<Register512, __m512bh>(*registers),
                        transmute::<__m512i, __m512bh>(pair),
                    );
                }
            }
        }
    }
    sums
}

/// Uninitialized memory from libtorch's allocator, whose large blocks cause no page faults.
pub struct ScratchBuffer(Tensor);

impl ScratchBuffer {
    pub fn new(register_count: usize) -> Self {
        Self(Tensor::empty([16 * register_count as i64], (Kind::Float, Device::Cpu)))
    }

    pub fn as_registers(&mut self) -> &mut [Register512] {
        // SAFETY: libtorch aligns to 64 bytes, and `self` is the only owner of the tensor.
        unsafe { slice::from_raw_parts_mut(self.0.data_ptr().cast(), self.0.numel() / 16) }
    }
}

/// Prefetches cache lines in steps, interleaved with arithmetic.
pub struct Prefetcher<'a> {
    lines: slice::Chunks<'a, u16>,
    lines_per_step: usize,
}

impl<'a> Prefetcher<'a> {
    pub fn new(bits: &'a [u16], step_count: usize) -> Self {
        Self { lines: bits.chunks(32), lines_per_step: (bits.len() / 32).div_ceil(step_count) }
    }

    #[inline(always)]
    pub fn prefetch_next(&mut self) {
        for line in self.lines.by_ref().take(self.lines_per_step) {
            // SAFETY: a prefetch does not dereference its address.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
        }
    }
}
