//! Messages that wait for a receive.

use slab::Slab;

use super::SHALLOW;
use super::chains::{Chains, Node};
use super::fifo::Fifo;
use crate::p2p::envelope::Envelope;

/// Envelopes in the order of their arrival, each with a value.
pub struct Unexpected<T> {
    len: usize,
    recent: Fifo<(Envelope, T)>,
    indexed: Slab<Indexed<T>>,
    /// Places in `indexed`, under the one pattern of each shape in use that takes them.
    chains: Chains<usize>,
    shape_in_use: [bool; Envelope::SHAPES],
    next_age: u64,
}

/// Where a search found a message. It holds until the queue changes.
#[derive(Clone, Copy)]
pub enum Found {
    Recent(usize),
    Indexed(usize),
}

struct Indexed<T> {
    envelope: Envelope,
    value: T,
    age: u64,
    nodes: [Node; Envelope::SHAPES],
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self {
            len: 0,
            recent: Fifo::default(),
            indexed: Slab::new(),
            chains: Chains::default(),
            shape_in_use: [false; Envelope::SHAPES],
            next_age: 0,
        }
    }
}

impl<T: Copy> Unexpected<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, message: Envelope, value: T) {
        self.recent.push((message, value));
        self.len += 1;
    }

    /// The oldest message that `pattern` takes, of those whose value is `wanted`.
    #[inline(always)]
    pub fn find(&mut self, pattern: Envelope, wanted: impl Fn(T) -> bool) -> Option<(Found, T)> {
        if !self.indexed.is_empty()
            && let Some(found) = self.find_indexed(pattern, &wanted)
        {
            return Some(found);
        }
        for (at, &(message, value)) in self.recent.as_slice().iter().take(SHALLOW).enumerate() {
            if pattern.takes(message) && wanted(value) {
                return Some((Found::Recent(at), value));
            }
        }
        if self.recent.as_slice().len() <= SHALLOW {
            return None;
        }
        self.index_recent();
        self.find_indexed(pattern, &wanted)
    }

    #[inline(always)]
    pub fn remove(&mut self, found: Found) {
        self.len -= 1;
        match found {
            Found::Recent(at) => self.recent.remove(at),
            Found::Indexed(at) => self.remove_indexed(at),
        }
    }

    #[inline(never)]
    fn find_indexed(
        &mut self,
        pattern: Envelope,
        wanted: impl Fn(T) -> bool,
    ) -> Option<(Found, T)> {
        if !self.shape_in_use[pattern.shape()] {
            self.use_shape(pattern.shape());
        }
        let candidates = self.chains.iter(pattern);
        let mut candidates = candidates.map(|(_, at)| (Found::Indexed(at), self.indexed[at].value));
        candidates.find(|&(_, value)| wanted(value))
    }

    fn use_shape(&mut self, shape: usize) {
        let mut by_age: Vec<_> = self.indexed.iter_mut().collect();
        by_age.sort_unstable_by_key(|(_, message)| message.age);
        for (at, message) in by_age {
            message.nodes[shape] = self.chains.push(message.envelope.pattern(shape), at);
        }
        self.shape_in_use[shape] = true;
    }

    fn index_recent(&mut self) {
        for &(envelope, value) in self.recent.as_slice() {
            let (at, age) = (self.indexed.vacant_key(), self.next_age);
            let nodes = std::array::from_fn(|shape| match self.shape_in_use[shape] {
                true => self.chains.push(envelope.pattern(shape), at),
                false => 0,
            });
            self.indexed.insert(Indexed {
                envelope,
                value,
                age,
                nodes,
            });
            self.next_age += 1;
        }
        self.recent.clear();
    }

    fn remove_indexed(&mut self, at: usize) {
        let Indexed {
            envelope, nodes, ..
        } = self.indexed.remove(at);
        for (shape, node) in nodes.into_iter().enumerate() {
            if self.shape_in_use[shape] {
                self.chains.remove(envelope.pattern(shape), node);
            }
        }
        if self.indexed.is_empty() {
            self.indexed.clear();
            self.shape_in_use = [false; Envelope::SHAPES];
        }
    }
}
