//! The allocator of large CPU tensors.
//!
//! glibc returns large blocks to the kernel, so every step would page-fault on all its activations.
//! If glibc is configured to keep them, small blocks fragment the heap to twice the memory in use.
//! This allocator keeps large blocks in a separate region of huge pages, which is never unmapped.

use std::{
    collections::HashMap,
    ptr,
    sync::{Mutex, OnceLock},
};

use memmap2::{MmapOptions, MmapRaw};
use range_alloc::RangeAllocator;
use shiftbench_core::lock_mutex;

use crate::bindings;

/// Reserves address space only. A page uses memory once it is written.
const RESERVED_BYTES: usize = 1 << 38;
/// Smaller blocks are left to glibc.
const MIN_BLOCK_BYTES: usize = 64 << 10;
const ALIGNMENT: usize = 64;

struct Arena {
    region: MmapRaw,
    blocks: Mutex<BlockTable>,
}

struct BlockTable {
    free_ranges: RangeAllocator<usize>,
    /// The end offset of each allocated block, by its start offset.
    end_offsets: HashMap<usize, usize>,
}

static ARENA: OnceLock<Arena> = OnceLock::new();

/// Installs the allocator, unless the address space is limited (`ulimit -v`). Runs are slower
/// without it, and their results are identical.
pub fn install_arena() {
    let Ok(region) = MmapOptions::new().len(RESERVED_BYTES).no_reserve_swap().map_anon() else {
        return;
    };
    #[cfg(target_os = "linux")]
    let _ = region.advise(memmap2::Advice::HugePage);
    let blocks = Mutex::new(BlockTable {
        free_ranges: RangeAllocator::new(0..RESERVED_BYTES),
        end_offsets: HashMap::new(),
    });
    if ARENA.set(Arena { region: region.into(), blocks }).is_ok() {
        // SAFETY: blocks are aligned, never overlap, and lie in a region that is never unmapped.
        unsafe { bindings::sb_set_cpu_allocator(allocate_block, free_block) };
    }
}

/// Returns a block of the region, or null if libtorch's own allocator should provide it.
extern "C" fn allocate_block(byte_count: usize) -> *mut u8 {
    if !(MIN_BLOCK_BYTES..RESERVED_BYTES).contains(&byte_count) {
        return ptr::null_mut();
    }
    let Some(arena) = ARENA.get() else { return ptr::null_mut() };
    let mut blocks = lock_mutex(&arena.blocks);
    let Ok(range) = blocks.free_ranges.allocate_range(byte_count.next_multiple_of(ALIGNMENT))
    else {
        return ptr::null_mut();
    };
    blocks.end_offsets.insert(range.start, range.end);
    arena.region.as_mut_ptr().wrapping_add(range.start)
}

/// Frees `block` if it lies in the region, and returns whether it does.
extern "C" fn free_block(block: *mut u8) -> bool {
    let Some(arena) = ARENA.get() else { return false };
    let start = block.addr().wrapping_sub(arena.region.as_ptr().addr());
    if start < RESERVED_BYTES
        && let Ok(mut blocks) = arena.blocks.lock()
        && let Some(end) = blocks.end_offsets.remove(&start)
    {
        blocks.free_ranges.free_range(start..end);
    }
    start < RESERVED_BYTES
}
