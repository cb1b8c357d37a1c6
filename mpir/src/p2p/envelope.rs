//! What a message is matched by: context, source and tag.

use std::fmt;

/// Matches a message with any tag.
pub const ANY_TAG: i32 = -1;

/// A place in a communicator, or one of the two special values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rank(pub(crate) u32);

impl Rank {
    /// Matches a message from any rank.
    pub const ANY: Self = Self(u32::MAX);
    /// Nobody: operations with it succeed at once and move nothing.
    pub const NULL: Self = Self(u32::MAX - 1);
    /// A communicator has at most this many ranks.
    pub const LIMIT: usize = 1 << 22;

    /// The place, unless this is a special value.
    #[inline]
    pub fn index(self) -> Option<usize> {
        (self.0 < Self::NULL.0).then_some(self.0 as usize)
    }
}

impl From<usize> for Rank {
    /// A number too large for any communicator stays too large.
    #[inline]
    fn from(index: usize) -> Self {
        Self(index.min(Self::NULL.0 as usize - 1) as u32)
    }
}

impl fmt::Debug for Rank {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => formatter.write_str("MPI_ANY_SOURCE"),
            Self::NULL => formatter.write_str("MPI_PROC_NULL"),
            Self(index) => index.fmt(formatter),
        }
    }
}

/// A space of messages that no other context's receives can match.
///
/// One member of a communicator makes it, by [`Engine::new_context`](crate::engine::Engine::new_context),
/// and tells the others. From the top, its bits are: 1 if it may span jobs; 3 for the lane that all
/// members use; 22 for its maker's rank; 38 for that process's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub u64);

impl Context {
    /// How many variants a new context has.
    pub const VARIANTS: u32 = 16;
    /// The job's world. No counter reaches back to this or the next.
    pub const WORLD: Self = Self(0);
    /// Each process alone.
    pub const SELF: Self = Self(Self::VARIANTS as u64);

    pub(crate) const FIRST_COUNT: u64 = 1 << 12;
    pub(crate) const COUNT_BITS: u32 = 38;
    pub(crate) const LANES: u32 = 8;
    const LANE_SHIFT: u32 = 60;

    /// Another context that came with this one. Partitioned communication takes the last two.
    #[inline]
    pub const fn variant(self, number: u32) -> Self {
        Self(self.0 + number as u64)
    }

    /// The context of which this is one of the first [`Context::VARIANTS`] variants.
    pub const fn base(self) -> Self {
        Self(self.0 & !(Self::VARIANTS as u64 - 1))
    }

    pub(crate) fn of_job(lane: u32, maker: u32, count: u64) -> Self {
        Self(u64::from(lane) << Self::LANE_SHIFT | u64::from(maker) << Self::COUNT_BITS | count)
    }

    /// Jobs have random ids, too wide to fit here. So between jobs, all that tells contexts apart
    /// is random in the same way.
    pub(crate) fn between_jobs(lane: u32, random: u64) -> Self {
        Self(1 << 63 | u64::from(lane) << Self::LANE_SHIFT | random >> 5).base()
    }

    /// What reports call it, the same on every member: its maker's rank, and a count.
    pub(crate) fn number(self) -> String {
        let (maker, count) = (self.0 >> Self::COUNT_BITS, self.0 % (1 << Self::COUNT_BITS));
        let serial = count.saturating_sub(Self::FIRST_COUNT) / u64::from(Self::VARIANTS);
        match self.0 >> 63 {
            0 => format!("#{}.{}", maker % Rank::LIMIT as u64, serial + 1),
            _ => format!("#{:x}", self.base().0 as u32),
        }
    }

    pub(crate) fn lane(self) -> u32 {
        (self.0 >> Self::LANE_SHIFT) as u32 % Self::LANES
    }
}

/// A message's address, or with wildcards a receive's pattern. Two words, which stay in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Envelope {
    pub context: Context,
    /// The source above the tag. A wildcard is all ones.
    pub label: u64,
}

impl Envelope {
    /// A pattern has wildcards in one of four ways.
    pub const SHAPES: usize = 4;
    const WILDCARDS: [u64; Self::SHAPES] = [0, u64::MAX << 32, u64::MAX >> 32, u64::MAX];

    #[inline(always)]
    pub const fn new(context: Context, source: Rank, tag: i32) -> Self {
        let label = (source.0 as u64) << 32 | tag.cast_unsigned() as u64;
        Self { context, label }
    }

    /// What an operation that is no message has.
    pub const fn empty(context: Context) -> Self {
        Self::new(context, Rank::ANY, ANY_TAG)
    }

    #[inline(always)]
    pub fn source(self) -> Rank {
        Rank((self.label >> 32) as u32)
    }

    #[inline(always)]
    pub fn tag(self) -> i32 {
        self.label as i32
    }

    /// Whether this pattern takes `message`.
    #[inline(always)]
    pub fn takes(self, message: Self) -> bool {
        self.context == message.context
            && (self.label == message.label || self.label == message.pattern(self.shape()).label)
    }

    #[inline(always)]
    pub fn shape(self) -> usize {
        usize::from(self.source() == Rank::ANY) | usize::from(self.tag() == ANY_TAG) << 1
    }

    /// The one pattern of that shape that takes this message.
    #[inline(always)]
    pub fn pattern(self, shape: usize) -> Self {
        Self {
            label: self.label | Self::WILDCARDS[shape],
            ..self
        }
    }
}
