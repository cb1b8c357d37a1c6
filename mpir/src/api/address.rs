//! Whom a message is for, whom it may come from, and what came.

use super::Plain;
use crate::collective::Root;
use crate::p2p::{ANY_TAG, Rank};
use crate::{Result, ensure, error, request};

/// As a source, any rank; as a tag, any tag.
///
/// ```
/// # mpir_local::run(2, |world| {
/// use mpir::Any;
/// if world.rank() == 1 {
///     world.send(&2.5, 0, 7)?;
/// } else {
///     let status = world.recv(&mut [0.0; 10], Any, Any)?;
///     assert_eq!((status.source(), status.tag(), status.count()), (1, 7, 1));
/// }
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Any;

/// Where a message goes: a rank, or an `Option` of one. Sending to `None` does nothing.
pub trait Destination: Source {}

/// Where a message may come from: a rank, [`Any`], or an `Option` of a rank.
/// Receiving from `None` ends at once, with no message.
pub trait Source {
    #[doc(hidden)]
    fn peer(self) -> Peer;
}

/// The tags that a receive takes: one, from 0 to 2³¹ − 1, or [`Any`].
pub trait TagPattern {
    #[doc(hidden)]
    fn exactly(self) -> Option<u32>;
}

/// Who sent a message, with which tag, and how long it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    source: Rank,
    tag: i32,
    count: usize,
}

/// A rank as the engine has it.
pub struct Peer(pub(super) Rank);

impl Status {
    pub(super) const NONE: Self = Self {
        source: Rank::NULL,
        tag: ANY_TAG,
        count: 0,
    };

    /// Whether there was a message, as there is unless the source was `None`.
    #[inline]
    pub fn has_message(&self) -> bool {
        self.source.index().is_some()
    }

    /// The sender's rank.
    ///
    /// # Panics
    /// If there was no message.
    #[inline]
    pub fn source(&self) -> usize {
        self.source.index().expect("the receive was from nobody")
    }

    /// The message's tag.
    ///
    /// # Panics
    /// If there was no message.
    #[inline]
    pub fn tag(&self) -> u32 {
        self.tag.try_into().expect("the receive was from nobody")
    }

    /// The number of items in the message, which may be fewer than the buffer holds.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(super) fn of<T: Plain>(status: request::Status) -> Result<Self> {
        let request::Status { source, tag, .. } = status;
        let (bytes, each) = (status.bytes, T::PACKED.max(1));
        ensure!(
            bytes.is_multiple_of(each),
            Type,
            "a message of {bytes} bytes from rank {source:?} is no whole number of {}",
            std::any::type_name::<T>()
        );
        let count = bytes / each;
        Ok(Self { source, tag, count })
    }
}

impl Destination for usize {}
impl Destination for Option<usize> {}

impl Source for usize {
    #[inline(always)]
    fn peer(self) -> Peer {
        Peer(self.into())
    }
}

impl Source for Option<usize> {
    #[inline(always)]
    fn peer(self) -> Peer {
        Peer(self.map_or(Rank::NULL, Rank::from))
    }
}

impl Source for Any {
    #[inline(always)]
    fn peer(self) -> Peer {
        Peer(Rank::ANY)
    }
}

impl TagPattern for u32 {
    #[inline(always)]
    fn exactly(self) -> Option<u32> {
        Some(self)
    }
}

impl TagPattern for Any {
    #[inline(always)]
    fn exactly(self) -> Option<u32> {
        None
    }
}

impl From<usize> for Root {
    #[inline(always)]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

/// The engine's rank and tag.
#[inline(always)]
pub(super) fn address(peer: impl Source, tag: impl TagPattern) -> Result<(Rank, i32)> {
    Ok((
        peer.peer().0,
        tag.exactly().map_or(Ok(ANY_TAG), checked_tag)?,
    ))
}

#[inline(always)]
pub(super) fn checked_tag(tag: u32) -> Result<i32> {
    let too_large = |_| error!(Tag, "tag is {tag}, but tags run from 0 to {}", i32::MAX);
    i32::try_from(tag).map_err(too_large)
}
