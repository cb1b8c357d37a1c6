//! A typed stretch of the caller's memory, seen as a stream of packed bytes.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use mpid_api::{OUTWARD_LEAST, copy_outward};

use super::{Datatype, Predefined, kernel};

const STAGE: usize = 16 << 10;
/// About as many bytes as a CPU can have on their way at once.
const AHEAD: usize = 2 << 10;

/// `count` items of a datatype, the first at `base`.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'t> {
    base: *mut u8,
    count: usize,
    datatype: &'t Datatype,
}

// SAFETY: whoever makes a buffer lends its memory to the operation, whichever thread drives that.
unsafe impl Send for Buffer<'_> {}
// SAFETY: as above.
unsafe impl Sync for Buffer<'_> {}

impl<'t> Buffer<'t> {
    /// A null `base` is `MPI_BOTTOM`: the datatype then holds addresses.
    ///
    /// # Safety
    /// The memory described must stay valid until the last use of the buffer, or until the
    /// operation given it completes: readable, and also writable and otherwise unused if
    /// anything is unpacked into it. `count * datatype.size()` must fit an `isize`.
    #[inline]
    pub unsafe fn new(base: *const u8, count: usize, datatype: &'t Datatype) -> Self {
        Self {
            base: base.cast_mut(),
            count,
            datatype,
        }
    }

    /// `len` bytes at `base`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub unsafe fn from_bytes(base: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(base, len, Datatype::predefined(Predefined::Byte)) }
    }

    /// No bytes at all.
    #[inline]
    pub fn empty() -> Self {
        // SAFETY: it describes no memory.
        unsafe { Self::from_bytes(ptr::dangling(), 0) }
    }

    /// The address that the datatype's displacements count from.
    #[inline]
    pub fn base(self) -> *mut u8 {
        self.base
    }

    /// The number of items.
    #[inline]
    pub fn count(self) -> usize {
        self.count
    }

    /// The type of each item.
    #[inline]
    pub fn datatype(self) -> &'t Datatype {
        self.datatype
    }

    /// `count` of its items, from item `first` on.
    ///
    /// # Panics
    /// If it has no such items.
    #[inline]
    pub fn slice(self, first: usize, count: usize) -> Self {
        assert!(
            first.saturating_add(count) <= self.count,
            "past the end of a buffer"
        );
        let offset = self.datatype.extent().wrapping_mul(first as isize);
        Self {
            base: self.base.wrapping_offset(offset),
            count,
            ..self
        }
    }

    /// The length of the packed stream.
    #[inline]
    pub fn packed_len(self) -> usize {
        self.count * self.datatype.size()
    }

    /// The address of the data, if it lies in memory just as it is packed. An empty buffer's
    /// address may be null.
    #[inline]
    pub fn contiguous(self) -> Option<*mut u8> {
        let inner = self.datatype.inner();
        (self.count <= inner.contiguous_up_to)
            .then(|| self.base.wrapping_offset(inner.bounds.true_lb))
    }

    /// Fills `out` from the packed stream, starting at byte `offset`.
    ///
    /// # Panics
    /// If that passes the stream's end.
    #[inline]
    pub fn pack(self, offset: usize, out: &mut [u8]) {
        // SAFETY: `out` is writable for its length.
        unsafe { self.pack_raw(offset, out.as_mut_ptr(), out.len()) }
    }

    /// [`Buffer::pack`] into memory that another CPU has read, and is going to read again.
    #[inline]
    pub fn pack_outward(self, offset: usize, out: &mut [u8]) {
        self.check_range(offset, out.len());
        match self.contiguous() {
            _ if out.is_empty() => {}
            // SAFETY: the range lies within the buffer, which its maker vouched for.
            Some(data) => copy_outward(
                unsafe { slice::from_raw_parts(data.add(offset), out.len()) },
                out,
            ),
            None => self.stage_outward(offset, out),
        }
    }

    /// [`Buffer::pack`] into memory that need not be initialised.
    ///
    /// # Safety
    /// `out` must be writable for `len` bytes, none of them the buffer's.
    #[inline]
    pub unsafe fn pack_raw(self, offset: usize, out: *mut u8, len: usize) {
        self.check_range(offset, len);
        // SAFETY: the range lies within the buffer, which its maker vouched for.
        unsafe {
            match self.contiguous() {
                Some(data) => ptr::copy_nonoverlapping(data.wrapping_add(offset), out, len),
                None => self.transfer::<true>(offset, out, len),
            }
        }
    }

    /// Stores `bytes` as the part of the packed stream that starts at byte `offset`.
    ///
    /// # Panics
    /// If that passes the stream's end.
    #[inline]
    pub fn unpack(self, offset: usize, bytes: &[u8]) {
        let (from, len) = (bytes.as_ptr(), bytes.len());
        self.check_range(offset, len);
        // SAFETY: the range lies within the buffer, which its maker vouched for.
        unsafe {
            match self.contiguous() {
                Some(data) => ptr::copy_nonoverlapping(from, data.wrapping_add(offset), len),
                None => self.transfer::<false>(offset, from.cast_mut(), len),
            }
        }
    }

    /// [`Buffer::unpack`] from memory that another CPU has just written. Scattering is too slow
    /// a reader to keep many lines on their way, so it asks for them ahead.
    pub fn unpack_inward(self, offset: usize, bytes: &[u8]) {
        let fetch = |index| {
            let lines = bytes
                .chunks(AHEAD)
                .nth(index)
                .into_iter()
                .flat_map(|piece| piece.chunks(64));
            lines.for_each(|line| mpid_api::prefetch::for_reading(line.as_ptr(), 1));
        };
        fetch(0);
        for (index, piece) in bytes.chunks(AHEAD).enumerate() {
            fetch(index + 1);
            self.unpack(offset + index * AHEAD, piece);
        }
    }

    /// Copies as much of `source` as fits, and returns the number of bytes.
    #[inline]
    pub fn copy_from(self, source: Buffer<'_>) -> usize {
        let len = self.packed_len().min(source.packed_len());
        self.copy_range(0, source, 0, len);
        len
    }

    /// Copies `len` bytes of `source`'s stream, from byte `from` on, to byte `to` of this one's.
    ///
    /// # Panics
    /// If that passes the end of either.
    #[inline]
    pub fn copy_range(self, to: usize, source: Buffer<'_>, from: usize, len: usize) {
        self.check_range(to, len);
        source.check_range(from, len);
        match (self.contiguous(), source.contiguous()) {
            _ if len == 0 => {}
            // SAFETY: both ranges lie within their buffers.
            (Some(ours), Some(theirs)) => unsafe { ptr::copy(theirs.add(from), ours.add(to), len) },
            _ => self.copy_scattered(to, source, from, len),
        }
    }

    /// Small stores would each wait for the other CPU to give up the line, which costs several
    /// times more than a further copy within L1.
    #[inline(never)]
    fn stage_outward(self, offset: usize, out: &mut [u8]) {
        if out.len() < OUTWARD_LEAST {
            return self.pack(offset, out);
        }
        let mut stage = Stage::new();
        for (index, out) in out.chunks_mut(STAGE).enumerate() {
            // SAFETY: the stage has room, and packing initialises what is then read.
            unsafe {
                self.transfer::<true>(offset + index * STAGE, stage.start(), out.len());
                copy_outward(slice::from_raw_parts(stage.start(), out.len()), out);
            }
        }
    }

    fn copy_scattered(self, to: usize, source: Buffer<'_>, from: usize, len: usize) {
        let mut stage = Stage::new();
        // SAFETY: the caller checked both ranges, and packing initialises what is read of the stage.
        unsafe {
            if let Some(ours) = self.contiguous() {
                return source.transfer::<true>(from, ours.add(to), len);
            }
            if let Some(theirs) = source.contiguous() {
                return self.transfer::<false>(to, theirs.add(from), len);
            }
            for done in (0..len).step_by(STAGE) {
                let (piece, len) = (stage.start(), STAGE.min(len - done));
                source.transfer::<true>(from + done, piece, len);
                self.transfer::<false>(to + done, piece, len);
            }
        }
    }

    #[inline]
    fn check_range(self, offset: usize, len: usize) {
        let end = offset.saturating_add(len);
        assert!(end <= self.packed_len(), "past the end of a buffer");
    }

    #[inline(never)]
    unsafe fn transfer<const PACK: bool>(self, offset: usize, stream: *mut u8, len: usize) {
        let (plan, extent) = (self.datatype.plan(), self.datatype.extent());
        // SAFETY: the caller checked the range and vouches for the stream.
        unsafe { kernel::transfer::<PACK>(plan, self.base, extent, offset..offset + len, stream) }
    }
}

/// Room on the stack for packed bytes on their way.
#[repr(align(64))]
struct Stage([MaybeUninit<u8>; STAGE]);

impl Stage {
    #[inline(always)]
    fn new() -> Self {
        Self([MaybeUninit::uninit(); STAGE])
    }

    #[inline(always)]
    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
