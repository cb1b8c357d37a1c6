//! Receives that wait for a message.

use super::SHALLOW;
use super::chains::{Chains, Node};
use super::fifo::Fifo;
use crate::p2p::envelope::Envelope;

/// Patterns in the order of their posting, each with a value.
pub struct Posted<T> {
    recent: Fifo<(Envelope, T)>,
    /// With each value its age, which decides between patterns of different shapes.
    indexed: Chains<(u64, T)>,
    indexed_of_shape: [u32; Envelope::SHAPES],
    next_age: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self {
            recent: Fifo::default(),
            indexed: Chains::default(),
            indexed_of_shape: [0; Envelope::SHAPES],
            next_age: 0,
        }
    }
}

impl<T: Copy + PartialEq> Posted<T> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, value: T) {
        self.recent.push((pattern, value));
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.front().is_none() && self.indexed.is_empty()
    }

    /// The oldest receive of all, if it takes `message`. `remove_first` removes it.
    #[inline(always)]
    pub fn first_if_it_takes(&self, message: Envelope) -> Option<T> {
        let (pattern, value) = self.recent.front()?;
        (pattern.takes(message) && self.indexed.is_empty()).then_some(value)
    }

    #[inline(always)]
    pub fn remove_first(&mut self) {
        self.recent.pop_front();
    }

    /// What `take` would give, if that is quick to find.
    #[inline(always)]
    pub fn peek(&self, message: Envelope) -> Option<T> {
        let mut first_few = self.recent.as_slice().iter().take(SHALLOW);
        if !self.indexed.is_empty()
            && let Some((_, _, value)) = self.find_indexed(message)
        {
            return Some(value);
        }
        Some(first_few.find(|(pattern, _)| pattern.takes(message))?.1)
    }

    /// The receive that was posted last, if it is at hand.
    #[inline(always)]
    pub fn newest(&self) -> Option<T> {
        self.recent.as_slice().last().map(|&(_, value)| value)
    }

    /// Removes one receive, if it still waits.
    pub fn remove(&mut self, pattern: Envelope, value: T) -> bool {
        if self.take_recent(|(_, held)| held == value).is_some() {
            return true;
        }
        self.index_recent();
        let found = self.indexed.iter(pattern).find(|(_, held)| held.1 == value);
        found
            .map(|(node, _)| self.remove_indexed(pattern, node))
            .is_some()
    }

    /// Removes the oldest receive that takes `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope) -> Option<T> {
        if !self.indexed.is_empty()
            && let Some(value) = self.take_indexed(message)
        {
            return Some(value);
        }
        let found = self.take_recent(|(pattern, _)| pattern.takes(message));
        if found.is_some() || self.recent.as_slice().len() <= SHALLOW {
            return found;
        }
        self.index_recent();
        self.take_indexed(message)
    }

    #[inline]
    fn take_recent(&mut self, wanted: impl Fn((Envelope, T)) -> bool) -> Option<T> {
        let mut first_few = self.recent.as_slice().iter().take(SHALLOW).enumerate();
        let (at, &(_, value)) = first_few.find(|&(_, &entry)| wanted(entry))?;
        self.recent.remove(at);
        Some(value)
    }

    fn take_indexed(&mut self, message: Envelope) -> Option<T> {
        let (pattern, node, value) = self.find_indexed(message)?;
        self.remove_indexed(pattern, node);
        Some(value)
    }

    #[inline(never)]
    fn find_indexed(&self, message: Envelope) -> Option<(Envelope, Node, T)> {
        let shapes = (0..Envelope::SHAPES).filter(|&shape| self.indexed_of_shape[shape] > 0);
        let candidates = shapes.filter_map(|shape| {
            let pattern = message.pattern(shape);
            let (node, (age, value)) = self.indexed.iter(pattern).next()?;
            Some((age, pattern, node, value))
        });
        let (_, pattern, node, value) = candidates.min_by_key(|&(age, ..)| age)?;
        Some((pattern, node, value))
    }

    fn index_recent(&mut self) {
        for &(pattern, value) in self.recent.as_slice() {
            self.indexed.push(pattern, (self.next_age, value));
            self.indexed_of_shape[pattern.shape()] += 1;
            self.next_age += 1;
        }
        self.recent.clear();
    }

    fn remove_indexed(&mut self, pattern: Envelope, node: Node) {
        self.indexed.remove(pattern, node);
        self.indexed_of_shape[pattern.shape()] -= 1;
    }
}
