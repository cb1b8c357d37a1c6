//! The loops that move bytes between scattered memory and a packed stream.

use std::ops::Range;
use std::ptr;

use super::plan::{Plan, Run, Shape};
use super::walk::{self, Places, Visitor};

/// Records of up to this many runs are moved a field at a time.
const FEW_FIELDS: usize = 16;
/// The packed bytes of records that one pass over a field covers: few enough to stay in L1.
const TILE: usize = 2048;

/// Moves `range` of the stream of items at `base` to `stream` if `PACK`, else from it.
///
/// # Safety
/// The items must be valid for that, and `stream` for the range's length.
#[inline]
pub(super) unsafe fn transfer<const PACK: bool>(
    plan: &Plan,
    base: *mut u8,
    extent: isize,
    range: Range<usize>,
    stream: *mut u8,
) {
    walk::tiled(plan, base, extent, range, &mut Mover::<PACK> { stream });
}

/// Exists only inside [`transfer`], so what it is shown is valid and the stream has room for it.
struct Mover<const PACK: bool> {
    stream: *mut u8,
}

impl<const PACK: bool> Visitor for Mover<PACK> {
    #[inline(always)]
    fn run(&mut self, at: *mut u8, len: usize) {
        // SAFETY: the mover's invariant.
        unsafe {
            any_length::<PACK>(at, self.stream, len);
            self.stream = self.stream.add(len);
        }
    }

    fn items(&mut self, item: &Plan, places: impl Places, count: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the mover's invariant.
        if unsafe { super::compress::transfer::<PACK>(item, places, count, self.stream) } {
            self.stream = self.stream.wrapping_add(count * item.size);
            return;
        }
        match &item.shape {
            // SAFETY: the mover's invariant.
            Shape::Run => unsafe {
                let field = Field {
                    offset: 0,
                    len: item.size,
                    pitch: item.size,
                };
                field.transfer::<PACK>(places, self.stream, count);
            },
            // SAFETY: the mover's invariant.
            Shape::Runs { runs, .. } if runs.len() <= FEW_FIELDS && count >= 4 => unsafe {
                records::<PACK>(runs, item.size, places, self.stream, count);
            },
            _ => return walk::one_by_one(item, places, count, self),
        }
        self.stream = self.stream.wrapping_add(count * item.size);
    }
}

/// One pass for each field, so that the choice of move is made outside the loop.
unsafe fn records<const PACK: bool>(
    runs: &[Run],
    size: usize,
    places: impl Places,
    stream: *mut u8,
    count: usize,
) {
    let tile = TILE.div_ceil(size);
    for first in (0..count).step_by(tile) {
        for run in runs {
            let field = Field {
                offset: run.offset,
                len: run.len,
                pitch: size,
            };
            // SAFETY: the caller vouches for `count` records and their stream.
            unsafe {
                let stream = stream.add(first * size + run.position);
                field.transfer::<PACK>(places.skip(first), stream, tile.min(count - first));
            }
        }
    }
}

/// The same `len` bytes of many items, which lie `pitch` apart in the stream.
#[derive(Clone, Copy)]
struct Field {
    offset: isize,
    len: usize,
    pitch: usize,
}

impl Field {
    #[inline(never)]
    unsafe fn transfer<const PACK: bool>(self, places: impl Places, stream: *mut u8, count: usize) {
        let len = self.len;
        macro_rules! each {
            ($step:expr) => {
                for index in 0..count {
                    let memory = places.at(index).wrapping_offset(self.offset);
                    // SAFETY: the caller vouches for each item, and each arm moves `len` bytes.
                    unsafe { $step(memory, stream.add(index * self.pitch), len) }
                }
            };
        }
        match len {
            1 => each!(exactly::<PACK, 1>),
            2..4 => each!(both_ends::<PACK, 2>),
            4 => each!(exactly::<PACK, 4>),
            5..8 => each!(both_ends::<PACK, 4>),
            8 => each!(exactly::<PACK, 8>),
            9..16 => each!(both_ends::<PACK, 8>),
            16 => each!(exactly::<PACK, 16>),
            17..=32 => each!(both_ends::<PACK, 16>),
            33..=64 => each!(both_ends::<PACK, 32>),
            65..=128 => each!(both_ends::<PACK, 64>),
            _ => each!(copy::<PACK>),
        }
    }
}

#[inline(always)]
unsafe fn any_length<const PACK: bool>(memory: *mut u8, stream: *mut u8, len: usize) {
    // SAFETY: each arm moves `len` bytes, for which the caller vouches.
    unsafe {
        match len {
            4..8 => both_ends::<PACK, 4>(memory, stream, len),
            8..16 => both_ends::<PACK, 8>(memory, stream, len),
            16..=32 => both_ends::<PACK, 16>(memory, stream, len),
            33..=64 => both_ends::<PACK, 32>(memory, stream, len),
            _ => copy::<PACK>(memory, stream, len),
        }
    }
}

/// Moves from `N` to `2 * N` bytes as two pieces that may overlap.
#[inline(always)]
unsafe fn both_ends<const PACK: bool, const N: usize>(
    memory: *mut u8,
    stream: *mut u8,
    len: usize,
) {
    // SAFETY: both pieces lie within the `len` bytes.
    unsafe {
        copy::<PACK>(memory, stream, N);
        copy::<PACK>(memory.add(len - N), stream.add(len - N), N);
    }
}

#[inline(always)]
unsafe fn exactly<const PACK: bool, const N: usize>(memory: *mut u8, stream: *mut u8, _: usize) {
    // SAFETY: the caller's length is `N`.
    unsafe { copy::<PACK>(memory, stream, N) }
}

#[inline(always)]
unsafe fn copy<const PACK: bool>(memory: *mut u8, stream: *mut u8, len: usize) {
    let (from, to) = if PACK {
        (memory, stream)
    } else {
        (stream, memory)
    };
    // SAFETY: the caller vouches for both sides.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}
