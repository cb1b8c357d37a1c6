//! A buffer that an unfinished operation keeps.

use std::slice;

use mpid_api::{Payload, copy_bytes};

use super::streaming::{copy_past_cache, outgrows_cache};
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::watch::is_checking;

/// Like a [`Buffer`], but it owns its datatype, and needs none if the bytes are contiguous.
#[derive(Clone)]
pub struct Span {
    data: *mut u8,
    len: usize,
    scattered: Option<(Datatype, usize)>,
}

// SAFETY: as for `Buffer`, the memory is lent to the operation, whichever thread drives it.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl From<Buffer<'_>> for Span {
    #[inline(always)]
    fn from(buffer: Buffer<'_>) -> Self {
        let len = buffer.packed_len();
        // `--check` needs the datatype of every message.
        let is_typed = || buffer.datatype().as_predefined() != Some(Predefined::Byte);
        match (buffer.contiguous()).filter(|_| !(is_checking() && is_typed())) {
            Some(data) => Self {
                data,
                len,
                scattered: None,
            },
            None => {
                let scattered = Some((buffer.datatype().clone(), buffer.count()));
                Self {
                    data: buffer.base(),
                    len,
                    scattered,
                }
            }
        }
    }
}

impl Span {
    pub(crate) const EMPTY: Self = Self {
        data: std::ptr::null_mut(),
        len: 0,
        scattered: None,
    };

    /// The span of a buffer, if it needs no datatype.
    #[inline(always)]
    pub(crate) fn if_contiguous(buffer: Buffer<'_>) -> Option<Self> {
        Some(Self {
            data: buffer.contiguous()?,
            len: buffer.packed_len(),
            scattered: None,
        })
    }

    /// The same memory as the buffer that this was made from, under the same promise.
    #[inline]
    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: the first buffer's maker vouched for it.
        unsafe {
            match &self.scattered {
                None => Buffer::from_bytes(self.data, self.len),
                Some((datatype, count)) => Buffer::new(self.data, *count, datatype),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn contiguous(&self) -> Option<*mut u8> {
        self.scattered.is_none().then_some(self.data)
    }

    pub(crate) fn release_datatype(&mut self) {
        self.scattered = None;
    }

    /// Whether `len` packed bytes are known to end inside a basic element.
    pub(crate) fn is_element_cut_at(&self, len: usize) -> bool {
        (self.scattered.as_ref()).is_some_and(|(datatype, _)| datatype.elements_in(len).is_none())
    }

    /// Stores the part of `bytes` that fits, at `offset` in the packed stream.
    #[inline]
    pub(crate) fn store(&self, offset: usize, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(self.len.saturating_sub(offset))];
        if self.scattered.is_some() && !bytes.is_empty() {
            return self.buffer().unpack_inward(offset, bytes);
        }
        // SAFETY: the bytes were cut to fit.
        unsafe { self.store_contiguous(offset, bytes) };
    }

    /// [`Span::store`] for a piece of a message of `total` bytes.
    #[inline]
    pub(crate) fn store_piece(&self, offset: usize, bytes: &[u8], total: usize) {
        if outgrows_cache(total)
            && total <= self.len
            && offset + bytes.len() <= total
            && self.scattered.is_none()
        {
            // SAFETY: the range is within the buffer, which is this receive's to write.
            let into = unsafe { slice::from_raw_parts_mut(self.data.add(offset), bytes.len()) };
            return copy_past_cache(bytes, into);
        }
        self.store(offset, bytes);
    }

    /// # Safety
    /// There are no bytes, or they fit and the span is contiguous.
    #[inline(always)]
    pub(crate) unsafe fn store_contiguous(&self, offset: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            // SAFETY: the range is within the buffer, which is this receive's to write.
            let into = unsafe { slice::from_raw_parts_mut(self.data.add(offset), bytes.len()) };
            copy_bytes(bytes, into);
        }
    }
}

/// The packed bytes of a buffer that holds them as they are, for a send to read.
#[inline(always)]
pub(crate) fn bytes_of(buffer: Buffer<'_>) -> Option<&[u8]> {
    let (data, len) = (buffer.contiguous()?, buffer.packed_len());
    Some(if len == 0 {
        &[]
    } else {
        // SAFETY: the buffer's maker vouched for it. Only an empty one can be at null.
        unsafe { slice::from_raw_parts(data, len) }
    })
}

/// Lends `send` the `len` packed bytes of `buffer` that start at `offset`.
#[inline(always)]
pub(crate) fn with_payload<R>(
    buffer: Buffer<'_>,
    offset: usize,
    len: usize,
    send: impl FnOnce(Payload<'_>) -> R,
) -> R {
    let pack = move |into: &mut [u8]| buffer.pack_outward(offset, into);
    send(match bytes_of(buffer) {
        Some(bytes) => Payload::bytes(&bytes[offset..][..len]),
        None => Payload::packed(len, &pack),
    })
}
