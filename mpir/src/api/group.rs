//! Groups: ordered sets of processes.

use std::fmt;

use super::Likeness;
use crate::{Result, group};

/// An ordered set of processes. Working with one takes no communication.
///
/// ```
/// # mpir_local::run(4, |world| {
/// let all = world.group();
/// let ends = all.include(&[3, 0])?;
/// let middle = all.difference(&ends)?;
/// assert_eq!(middle.translate(0, &all)?, Some(1));
/// assert_eq!(ends.union(&middle)?.compare(&all), mpir::Likeness::Similar);
/// assert_eq!(ends.intersection(&middle)?.size(), 0);
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct Group(pub(super) group::Group);

impl Group {
    /// The group of nobody.
    pub fn empty() -> Self {
        Self(group::Group::empty())
    }

    /// The number of members.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<usize> {
        self.0.rank()
    }

    /// The rank in `other` of the process that has `rank` here, if it is a member there.
    pub fn translate(&self, rank: usize, other: &Self) -> Result<Option<usize>> {
        self.0.translate(rank, &other.0)
    }

    /// How alike the two are.
    pub fn compare(&self, other: &Self) -> Likeness {
        self.0.compare(&other.0)
    }

    /// The members with these ranks, in this order.
    pub fn include(&self, ranks: &[usize]) -> Result<Self> {
        self.0.include(ranks).map(Self)
    }

    /// The members without these ranks.
    pub fn exclude(&self, ranks: &[usize]) -> Result<Self> {
        self.0.exclude(ranks).map(Self)
    }

    /// These members, then the others of `other`.
    pub fn union(&self, other: &Self) -> Result<Self> {
        self.0.union(&other.0).map(Self)
    }

    /// The members that are in `other` too.
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        self.0.intersection(&other.0).map(Self)
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Self) -> Result<Self> {
        self.0.difference(&other.0).map(Self)
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Group");
        fields.field("rank", &self.rank());
        fields.field("size", &self.size()).finish()
    }
}
