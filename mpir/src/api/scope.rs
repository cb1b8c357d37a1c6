//! Starting nonblocking operations, and who answers for their buffers until they end.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::life::{PANICKED, end_job, is_launched};
use super::orphans;
use crate::Result;
use crate::request::Request as Raw;
use crate::watch::Call;

/// The nonblocking forms of the operations on a [`Comm`](crate::Comm) or a [`File`](crate::File).
/// Each has the name and the parameters of its blocking form, takes its [`Buffer`](crate::Buffer)s
/// by value, and returns a [`Request`](crate::Request) that gives them back.
///
/// It comes from [`Comm::start`](crate::Comm::start), for operations that own their buffers, or from
/// [`Comm::scope`](crate::Comm::scope), for those that borrow.
pub struct Start<'a, O, K = Owned> {
    pub(super) object: &'a O,
    pub(super) keeper: K,
}

/// The [`Keeper`] of operations that own their buffers.
#[derive(Clone, Copy, Debug)]
pub struct Owned;

/// The [`Keeper`], by reference, of operations that borrow their buffers for `'env`.
/// It outlasts them all, whatever becomes of their requests.
pub struct Scope<'env> {
    ledger: RefCell<Ledger>,
    /// Invariant, or the borrows could be made shorter than the scope.
    env: PhantomData<fn(&'env ()) -> &'env ()>,
}

/// Who answers for an operation whose request is dropped or forgotten: [`Owned`] or a [`Scope`].
pub trait Keeper: Copy + Duties {}

/// A [`Keeper`] whose operations end within `'env`, so that their buffers need last no longer.
pub trait Lends<'env>: Keeper {}

/// Nothing outside the crate can name this, or make its arguments.
pub trait Duties {
    /// An operation has begun.
    fn enrol(self, request: &Raw) -> Entry;

    /// Its request is about to finish it.
    fn strike(self, entry: Entry);

    /// Its request is dropped, with `belongings` if there is anything to free.
    fn inherit(self, request: Raw, is_receive: bool, belongings: Option<Box<dyn Send>>);
}

/// A place in a ledger.
#[derive(Clone, Copy)]
pub struct Entry(u32);

#[derive(Default)]
struct Ledger {
    /// A request's id, or [`VACANT`] with the next vacant place plus one.
    entries: SmallVec<[u32; 64]>,
    /// The first vacant place plus one.
    vacant: u32,
    belongings: Vec<Box<dyn Send>>,
}

const VACANT: u32 = 1 << 31;
const _: () = assert!(Raw::ID_BITS < 31);

impl<'a, O> Start<'a, O> {
    #[inline(always)]
    pub(super) fn owned(object: &'a O) -> Self {
        let keeper = Owned;
        Self { object, keeper }
    }
}

impl<O, K> Start<'_, O, K> {
    /// Starts operations on another communicator or file, within the same scope.
    pub fn on<'b, P>(self, other: &'b P) -> Start<'b, P, K> {
        let (object, keeper) = (other, self.keeper);
        Start { object, keeper }
    }
}

impl<O, K: Copy> Copy for Start<'_, O, K> {}

impl<O, K: Copy> Clone for Start<'_, O, K> {
    fn clone(&self) -> Self {
        *self
    }
}

/// Runs `body`, and ends what it has started: by waiting if it succeeds, and by cancelling if not.
#[inline(always)]
pub(super) fn run<'env, O, R>(
    object: &O,
    body: impl for<'s> FnOnce(Start<'s, O, &'s Scope<'env>>) -> Result<R>,
) -> Result<R> {
    let scope = Scope {
        ledger: RefCell::default(),
        env: PhantomData,
    };
    let keeper = &scope;
    let value = body(Start { object, keeper })?;
    let entries = &mut scope.ledger.borrow_mut().entries;
    finish_all(entries).map(|()| value)
}

#[inline(always)]
fn finish_all(entries: &mut [u32]) -> Result<()> {
    let _call = Call::enter("scope");
    for index in 0..entries.len() {
        if let Some(request) = request_of(std::mem::replace(&mut entries[index], VACANT)) {
            let more = entries.len() - index - 1;
            if let Err(request) = ManuallyDrop::into_inner(request).finish_plain(more)
                && let Err(error) = request.finish().0.result()
            {
                // The others are sound, and their peers count on them.
                let rest = entries.iter().copied().filter_map(request_of);
                rest.for_each(|request| request.wait_until_done());
                return Err(error);
            }
        }
    }
    Ok(())
}

/// Only for a scope that is ending, whose requests are out of the program's reach.
#[inline(always)]
fn request_of(entry: u32) -> Option<ManuallyDrop<Raw>> {
    // SAFETY: an entry is struck before anything else finishes its request.
    (entry & VACANT == 0).then(|| unsafe { Raw::from_id(entry) })?
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        let entries = &self.ledger.get_mut().entries;
        if entries.iter().any(|entry| entry & VACANT == 0) {
            cancel_all(entries);
        }
    }
}

#[cold]
fn cancel_all(entries: &[u32]) {
    let _call = Call::enter("scope");
    let requests = || entries.iter().copied().filter_map(request_of);
    for request in requests() {
        // What cannot be cancelled is waited for.
        let _ = request.cancel();
    }
    if std::thread::panicking() && is_launched() && !requests().all(|request| request.test()) {
        end_job(PANICKED, "panicked with operations under way");
    }
    requests().for_each(|request| drop(ManuallyDrop::into_inner(request)));
}

impl Keeper for Owned {}
impl Lends<'static> for Owned {}

impl Duties for Owned {
    #[inline(always)]
    fn enrol(self, _: &Raw) -> Entry {
        Entry(0)
    }

    #[inline(always)]
    fn strike(self, _: Entry) {}

    fn inherit(self, request: Raw, is_receive: bool, belongings: Option<Box<dyn Send>>) {
        if is_receive {
            // One that has met its message goes on to its end.
            let _ = request.cancel();
        }
        match request.is_done() {
            true => drop((request, belongings)),
            false => orphans::adopt(request, belongings.unwrap_or_else(|| Box::new(()))),
        }
    }
}

impl Keeper for &Scope<'_> {}
impl<'env> Lends<'env> for &Scope<'env> {}

impl Duties for &Scope<'_> {
    #[inline(always)]
    fn enrol(self, request: &Raw) -> Entry {
        if request.channel().is_none() {
            return Entry(VACANT);
        }
        let ledger = &mut *self.ledger.borrow_mut();
        let Some(place) = ledger.vacant.checked_sub(1) else {
            ledger.entries.push(request.id());
            return Entry(ledger.entries.len() as u32 - 1);
        };
        let link = std::mem::replace(&mut ledger.entries[place as usize], request.id());
        ledger.vacant = link & !VACANT;
        Entry(place)
    }

    #[inline(always)]
    fn strike(self, Entry(place): Entry) {
        if place != VACANT {
            let ledger = &mut *self.ledger.borrow_mut();
            ledger.entries[place as usize] = VACANT | ledger.vacant;
            ledger.vacant = place + 1;
        }
    }

    #[inline(always)]
    fn inherit(self, request: Raw, _: bool, belongings: Option<Box<dyn Send>>) {
        std::mem::forget(request);
        if let Some(belongings) = belongings {
            self.keep(belongings);
        }
    }
}

impl Scope<'_> {
    #[inline(never)]
    fn keep(&self, belongings: Box<dyn Send>) {
        self.ledger.borrow_mut().belongings.push(belongings);
    }
}
