//! Packed bytes, which is all that reductions and forwarding algorithms handle.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Result;
use crate::datatype::{Buffer, Scratch};

pub(super) type Offsets = SmallVec<[usize; 5]>;

/// Bytes that stay valid while the collective that made the span uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    start: *mut u8,
    len: usize,
}

// SAFETY: as for `Buffer`.
unsafe impl Send for Span {}
// SAFETY: as for `Buffer`.
unsafe impl Sync for Span {}

impl Span {
    pub const EMPTY: Self = Self {
        start: std::ptr::dangling_mut(),
        len: 0,
    };

    /// # Safety
    /// The bytes must be valid for as long as the span, or a part of it, is used.
    #[inline]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    /// The data of `buffer`, if it is contiguous.
    #[inline(always)]
    pub fn of(buffer: Buffer<'_>) -> Option<Self> {
        Some(Self {
            start: buffer.contiguous()?,
            len: buffer.packed_len(),
        })
    }

    #[inline]
    pub fn start(self) -> *mut u8 {
        self.start
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// The bytes of `range` that it has.
    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> Self {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        Self {
            start: self.start.wrapping_add(start),
            len: end - start,
        }
    }

    /// The `index`-th of its pieces of `len` bytes; the last ones are short or empty.
    #[inline(always)]
    pub fn piece(self, index: usize, len: usize) -> Self {
        self.part(index * len..(index + 1) * len)
    }

    #[inline]
    pub fn buffer(self) -> Buffer<'static> {
        // SAFETY: the span's invariant.
        unsafe { Buffer::from_bytes(self.start, self.len) }
    }

    /// Copies as much of `source` as fits. They may overlap.
    #[inline(always)]
    pub fn copy_from(self, source: Self) {
        // SAFETY: both spans have that many bytes.
        let copy = |len| unsafe { std::ptr::copy(source.start, self.start, len) };
        match self.len.min(source.len) {
            // One number is the commonest length, and not worth a call.
            8 => copy(8),
            4 => copy(4),
            len if len > 0 && self.start != source.start => copy(len),
            _ => {}
        }
    }
}

/// A span, and the temporary memory behind it unless it is the caller's. It must outlive its uses.
pub(super) struct Packed {
    pub span: Span,
    scratch: Option<Scratch>,
}

impl Packed {
    pub const NONE: Self = Self {
        span: Span::EMPTY,
        scratch: None,
    };

    pub fn temporary(len: usize) -> Result<Self> {
        let scratch = Scratch::new(len)?;
        Ok(Self {
            span: Span {
                start: scratch.start(),
                len,
            },
            scratch: Some(scratch),
        })
    }

    /// The data of `buffer`, copied only if it is scattered.
    #[inline]
    pub fn reading(buffer: Buffer<'_>) -> Result<Self> {
        let packed = Self::writing(buffer)?;
        if packed.scratch.is_some() {
            packed.span.buffer().copy_from(buffer);
        }
        Ok(packed)
    }

    /// Room for the data of `buffer`, which gets there at [`Packed::deliver`] at the latest.
    #[inline]
    pub fn writing(buffer: Buffer<'_>) -> Result<Self> {
        match Span::of(buffer) {
            Some(span) => Ok(Self {
                span,
                scratch: None,
            }),
            None => Self::temporary(buffer.packed_len()),
        }
    }

    #[inline]
    pub fn deliver(&self, buffer: Buffer<'_>) {
        if self.scratch.is_some() {
            buffer.copy_from(self.span.buffer());
        }
    }
}

/// Where each of some blocks starts when they are packed end to end, and where the last ends.
#[inline]
pub(super) fn offsets(lens: impl Iterator<Item = usize>) -> Offsets {
    let (mut all, mut end) = (Offsets::with_capacity(lens.size_hint().0 + 1), 0_usize);
    all.push(0);
    for len in lens {
        end = end.saturating_add(len);
        all.push(end);
    }
    all
}
