//! Waiting for and testing several requests at once. These leave the finishing to the caller.
//!
//! A set is an iterator that can be run again, in which `None` stands for a null request.

use std::ops::Deref;

use super::Request;
use crate::watch::Awaited;

/// What a look at a set found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Any {
    /// This is the first active request that is done.
    Done(usize),
    /// Some are active, and none of those is done.
    Pending,
    /// All are null or inactive.
    NoneActive,
}

/// Makes some progress, and looks for an active request that is done.
pub fn test_any<R: Deref<Target = Request>>(set: impl Iterator<Item = Option<R>> + Clone) -> Any {
    let mut found = look(set.clone());
    if found == Any::Pending
        && let Some(request) = first_active(set.clone())
        && let Some(channel) = request.channel()
    {
        channel.test(|| {
            found = look(set.clone());
            found != Any::Pending
        });
    }
    found
}

/// Waits until an active request is done, and gives the first such; `None` if none is active.
pub fn wait_any<R: Deref<Target = Request>>(
    set: impl Iterator<Item = Option<R>> + Clone,
) -> Option<usize> {
    let mut found = look(set.clone());
    if found == Any::Pending
        && let Some(request) = first_active(set.clone())
        && let Some(channel) = request.channel()
    {
        channel.wait_until(Awaited::Any, || {
            found = look(set.clone());
            found != Any::Pending
        });
    }
    match found {
        Any::Done(index) => Some(index),
        Any::Pending | Any::NoneActive => None,
    }
}

/// Makes some progress, and answers whether every request is done.
pub fn test_all<R: Deref<Target = Request>>(set: impl Iterator<Item = Option<R>>) -> bool {
    set.flatten().all(|request| request.test())
}

fn look<R: Deref<Target = Request>>(set: impl Iterator<Item = Option<R>>) -> Any {
    let mut found = Any::NoneActive;
    for (index, request) in set.enumerate() {
        match request.filter(|request| request.is_active()) {
            Some(request) if request.is_done() => return Any::Done(index),
            Some(_) => found = Any::Pending,
            None => {}
        }
    }
    found
}

fn first_active<R: Deref<Target = Request>>(set: impl Iterator<Item = Option<R>>) -> Option<R> {
    set.flatten().find(|request| request.is_active())
}
