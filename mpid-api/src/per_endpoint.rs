//! A map from endpoints that costs two indexings.

use crate::Endpoint;

/// A value for each of some remote lanes. Lpids and lane numbers are small, so it needs no hashing.
pub struct PerEndpoint<T>(Vec<Vec<Option<Box<T>>>>);

impl<T> Default for PerEndpoint<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PerEndpoint<T> {
    /// The value of `peer`, if it has one.
    #[inline(always)]
    pub fn get_mut(&mut self, peer: Endpoint) -> Option<&mut T> {
        self.place(peer)?.as_deref_mut()
    }

    /// Gives `peer` a value, in place of any that it had.
    pub fn insert(&mut self, peer: Endpoint, value: T) {
        *grown_to(grown_to(&mut self.0, peer.lane), peer.lpid) = Some(Box::new(value));
    }

    /// Drops the value of `peer`, if it has one.
    pub fn remove(&mut self, peer: Endpoint) {
        self.place(peer).map(Option::take);
    }

    /// Every value, with its endpoint.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Endpoint, &mut T)> {
        (0..).zip(&mut self.0).flat_map(|(lane, values)| {
            (0..).zip(values).filter_map(move |(lpid, value)| {
                Some((Endpoint { lpid, lane }, value.as_deref_mut()?))
            })
        })
    }

    #[inline(always)]
    fn place(&mut self, peer: Endpoint) -> Option<&mut Option<Box<T>>> {
        (self.0.get_mut(peer.lane as usize)?).get_mut(peer.lpid as usize)
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: u32) -> &mut T {
    list.resize_with(list.len().max(index as usize + 1), T::default);
    &mut list[index as usize]
}
