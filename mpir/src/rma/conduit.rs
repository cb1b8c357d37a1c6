//! The origin's side of access by messages: an ordered channel to every target's server.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::control::Counter;
use super::remote::Remote;
use super::route::{Command, Route, Way};
use super::space::{Number, Service};
use super::update::Update;
use super::wire::{Action, CAPACITY, MAX_COMPLAINT, Ports};
use crate::datatype::{Buffer, Scratch};
use crate::p2p::{Envelope, Shortcut, Taken};
use crate::request::{Request, Status};
use crate::sync::BiasedLock;
use crate::{Error, Result, ensure, error};

/// A loop of flushes with nothing to wait for may be a wait for a peer: one in this many makes progress.
const IDLE_FLUSHES: u32 = 64;

/// Operations that each target carries out in the order of their calls, and that complete apart
/// from those of any other conduit. Threads may share one; a single thread takes no real lock.
///
/// An operation's buffers are in use until a flush, a local flush or its request ends. If a
/// target refuses an address, the next of those fails. Dropping a conduit waits for its operations.
pub struct Conduit {
    shared: Arc<Shared>,
    dispatch: Dispatch,
    _collector: Service,
    /// After the collector, which must not see a successor's replies.
    _number: Number,
}

/// When short operations leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// With the next flush, or when a message is full.
    Lazy,
    /// At once, or with the others that gather until the target has answered the last message.
    Prompt,
}

struct Shared {
    ports: Ports,
    tag: i32,
    state: BiasedLock<State>,
}

#[derive(Default)]
struct State {
    routes: FxHashMap<usize, Box<Route>>,
    /// The ranks whose routes may have work.
    listed: Vec<usize>,
    /// A target's refusal that the program has yet to hear of.
    complaint: Option<Error>,
    /// Why no more replies will come.
    loss: Option<Error>,
    idle_flushes: u32,
}

impl Conduit {
    /// Copies `origin` to the start of `target`.
    pub fn put(&self, origin: Buffer<'_>, target: Remote<'_>) -> Result<()> {
        self.access(Action::Copy, origin, target, Buffer::empty())
    }

    /// Copies `target` to the start of `origin`.
    pub fn get(&self, origin: Buffer<'_>, target: Remote<'_>) -> Result<()> {
        self.access(Action::Copy, Buffer::empty(), target, origin)
    }

    /// Updates `target` atomically, having copied it to `result` unless that is empty.
    pub fn update(
        &self,
        update: Update,
        operand: Buffer<'_>,
        target: Remote<'_>,
        result: Buffer<'_>,
    ) -> Result<()> {
        self.access(Action::Update(update), operand, target, result)
    }

    /// Waits until the operations so far are done at `rank`, or with `None` at every target.
    pub fn flush(&self, rank: Option<usize>) -> Result<()> {
        self.settle(rank, |route, way| route.push(way).map(|()| route.issued()))
    }

    /// Waits only until their buffers are free. All of them will be done without a further call.
    pub fn flush_local(&self, rank: Option<usize>) -> Result<()> {
        self.settle(rank, |route, way| {
            match route.borrows_until == route.issued() {
                true => route.push(way)?,
                false => route.hurry(way)?,
            }
            Ok(route.borrows_until)
        })
    }

    /// As [`Conduit::flush_local`], but what has been copied already stays for the next flush.
    pub(super) fn free_buffers(&self, rank: usize) -> Result<()> {
        let state = self.shared.state.lock();
        let route = state.routes.get(&rank);
        let is_borrowing = route.is_some_and(|route| route.borrows_until > route.landed);
        drop(state);
        match is_borrowing {
            true => self.flush_local(Some(rank)),
            false => Ok(()),
        }
    }

    /// Sends the operations so far on their way, and waits for none.
    pub fn hurry(&self) {
        let mut state = self.shared.state.lock();
        let State { routes, listed, .. } = &mut *state;
        for &rank in &*listed {
            // The next flush meets the same failure, and can report it.
            let _ = routes
                .get_mut(&rank)
                .map(|route| route.hurry(self.shared.way(rank)));
        }
    }

    /// A request that ends when a local flush of `rank` would.
    pub fn request(&self, rank: usize) -> Result<Request> {
        let mut state = self.shared.state.lock();
        state.check()?;
        let Some(route) = state.routes.get_mut(&rank) else {
            return Ok(Request::succeeded());
        };
        route.hurry(self.shared.way(rank))?;
        let is_borrowing = route.borrows_until > route.landed;
        let Some(batch) = route.last_batch().filter(|_| is_borrowing) else {
            return Ok(Request::succeeded());
        };
        let (promise, request) = self.shared.ports.replies.promise()?;
        batch.promises.push(promise);
        Ok(request)
    }

    pub(super) fn open(ports: Ports, tag: i32, dispatch: Dispatch, number: Number) -> Result<Self> {
        let (port, state) = (ports.replies.clone(), BiasedLock::default());
        let shared = Arc::new(Shared { ports, tag, state });
        Ok(Self {
            _collector: Service::start(port, tag, Arc::clone(&shared).collect())?,
            shared,
            dispatch,
            _number: number,
        })
    }

    /// Has `rank` do something to its control words, after the operations so far. The command
    /// leaves with the next flush, which also brings its `result`.
    pub(super) fn signal(&self, rank: usize, action: Action, result: Buffer<'_>) -> Result<()> {
        let command = Command::signal(rank, action, result);
        self.issue(rank, |route, way| {
            Ok(route.add(way, &command)?.then_some(()))
        })
    }

    /// Counts one at `rank` after the operations so far, and sends them. Unless `is_checked`, or
    /// they fetch something, the target does not reply: no flush waits for them after this.
    pub(super) fn count(&self, rank: usize, counter: Counter, is_checked: bool) -> Result<()> {
        let unanswered = self.issue(rank, |route, way| {
            let wants_reply = is_checked || route.needs_reply();
            let action = Action::Count {
                counter,
                wants_reply,
            };
            if !route.add(way, &Command::signal(rank, action, Buffer::empty()))? {
                return Ok(None);
            }
            route.push(way)?;
            Ok(Some(route.flying.pop_back_if(|_| !wants_reply)))
        })?;
        if let Some(mut batch) = unanswered {
            (batch.transfers.drain(..)).try_for_each(|it| it.wait().result().map(drop))?;
            self.shared
                .state
                .lock()
                .route(self.shared.way(rank))?
                .recycle(batch);
        }
        Ok(())
    }

    fn access(
        &self,
        action: Action,
        operand: Buffer<'_>,
        target: Remote<'_>,
        result: Buffer<'_>,
    ) -> Result<()> {
        let (rank, size) = (target.rank, self.shared.ports.requests.size());
        ensure!(
            rank < size,
            Rank,
            "the target is {rank}, but there are {size} ranks"
        );
        let len = target.count * target.datatype.size();
        if len == 0 || operand.packed_len() + result.packed_len() == 0 {
            return Ok(());
        }
        let swaps = matches!(action, Action::Update(update) if update.op.is_none());
        let (given, room) = (
            operand.packed_len() >> usize::from(swaps),
            result.packed_len(),
        );
        super::access::check_lengths(given, len, room)?;
        let command = Command {
            action,
            operand,
            target,
            result,
        };
        self.issue(rank, |route, way| {
            let is_added = route.add(way, &command)?;
            if is_added && self.dispatch == Dispatch::Prompt {
                route.hurry(way)?;
            }
            Ok(is_added.then_some(()))
        })
    }

    /// Has `add` try to add to a route, whenever that can take more, until it gives something.
    fn issue<T>(
        &self,
        rank: usize,
        add: impl Fn(&mut Route, Way<'_>) -> Result<Option<T>>,
    ) -> Result<T> {
        let way = self.shared.way(rank);
        loop {
            let mut state = self.shared.state.lock();
            let route = state.route(way)?;
            if route.is_blocked() {
                let goal = route.landed + 1;
                drop(state);
                self.wait(rank, goal);
            } else if let Some(added) = add(route, way)? {
                return Ok(added);
            }
        }
    }

    /// Has `begin` send what each route must, and say how many of its batches to wait for.
    fn settle(
        &self,
        rank: Option<usize>,
        begin: impl Fn(&mut Route, Way<'_>) -> Result<u64>,
    ) -> Result<()> {
        let mut goals = SmallVec::<[_; 8]>::new();
        let mut state = self.shared.state.lock();
        if rank.is_none() {
            state.unlist_idle();
        }
        let State { routes, listed, .. } = &mut *state;
        for &rank in if rank.is_some() {
            rank.as_slice()
        } else {
            listed
        } {
            if let Some(route) = routes.get_mut(&rank) {
                let goal = begin(route, self.shared.way(rank))?;
                goals.extend((goal > route.landed).then_some((rank, goal)));
            }
        }
        state.idle_flushes = (state.idle_flushes + u32::from(goals.is_empty())) % IDLE_FLUSHES;
        let is_due = goals.is_empty() && state.idle_flushes == 0;
        drop(state);
        if is_due {
            self.shared.ports.replies.progress();
        }
        for &(rank, goal) in &goals {
            self.wait(rank, goal);
        }
        self.shared.state.lock().check()
    }

    fn wait(&self, rank: usize, goal: u64) {
        self.shared.ports.replies.wait_until(|| {
            let state = self.shared.state.lock();
            state.loss.is_some() || state.routes[&rank].landed >= goal
        });
    }
}

impl Drop for Conduit {
    fn drop(&mut self) {
        // Nobody is left to hear of an error.
        let _ = self.flush(None);
    }
}

impl Shared {
    fn way(&self, rank: usize) -> Way<'_> {
        let (ports, tag) = (&self.ports, self.tag);
        Way { ports, rank, tag }
    }

    /// The task that takes in replies.
    async fn collect(self: Arc<Self>) -> Result<()> {
        let Err(loss) = self.receive_replies().await else {
            return Ok(());
        };
        let mut promises = Vec::new();
        let mut state = self.state.lock();
        for route in state.routes.values_mut() {
            for batch in route.flying.iter_mut().chain([&mut route.filling]) {
                promises.append(&mut batch.promises);
            }
        }
        state.loss = Some(loss.clone());
        drop(state);
        promises
            .into_iter()
            .for_each(|it| it.keep(Err(loss.clone())));
        Err(loss)
    }

    async fn receive_replies(self: &Arc<Self>) -> Result<()> {
        const ROOM: usize = CAPACITY + MAX_COMPLAINT;
        let (inbox, replies) = (Scratch::new(ROOM)?, &self.ports.replies);
        loop {
            // SAFETY: the inbox outlives the receive, and is read only afterwards.
            let room = unsafe { Buffer::from_bytes(inbox.start(), ROOM) };
            let status = replies.irecv_standing(room, self.tag, self.clone())?;
            let status = status.await?;
            // SAFETY: the receive has written that many bytes.
            let reply = unsafe { std::slice::from_raw_parts(inbox.start(), status.bytes) };
            if !self.land(status.source.0 as usize, reply).await? {
                return Ok(());
            }
        }
    }

    /// Ends the oldest batch to `rank`. A reply to no batch is the word to stop, and gives `false`.
    async fn land(&self, rank: usize, reply: &[u8]) -> Result<bool> {
        let taken = self.state.lock().routes.get_mut(&rank).and_then(|route| {
            let batch = route.flying.front_mut()?;
            Some((batch.store(reply), std::mem::take(&mut batch.transfers)))
        });
        let Some((rest, mut transfers)) = taken else {
            return Ok(false);
        };
        while let Some(transfer) = transfers.pop() {
            transfer.await?;
        }
        let rest = rest?;
        let complaint = (!rest.is_empty()).then(|| error!(RmaRange, "{}", rest.escape_ascii()));
        let mut state = self.state.lock();
        let route = state.route(self.way(rank))?;
        route.flying[0].transfers = transfers;
        let promises = std::mem::take(&mut route.flying[0].promises);
        route.land();
        if route.is_urgent {
            route.hurry(self.way(rank))?;
        }
        if promises.is_empty() && state.complaint.is_none() {
            state.complaint.clone_from(&complaint);
        }
        drop(state);
        for promise in promises {
            promise.keep(complaint.clone().map_or(Ok(Status::EMPTY), Err));
        }
        self.ports.replies.rouse();
        Ok(true)
    }
}

/// For a reply that only brings results, and that nothing waits to be told of.
impl Shortcut for Shared {
    fn take(&self, envelope: Envelope, reply: &[u8], _: &mut Vec<u8>) -> Option<Taken> {
        let mut state = self.state.lock_if_favoured()?;
        let route = state.routes.get_mut(&(envelope.source().0 as usize))?;
        let batch = route.flying.front_mut()?;
        let is_plain = reply.len() == batch.reply_len
            && batch.transfers.is_empty()
            && batch.promises.is_empty()
            && !route.is_urgent;
        is_plain.then(|| batch.store(reply))?.ok()?;
        route.land();
        Some(Taken::Silently)
    }
}

impl State {
    /// A route, for adding to.
    #[inline]
    fn route(&mut self, way: Way<'_>) -> Result<&mut Route> {
        self.loss.clone().map_or(Ok(()), Err)?;
        let route = match self.routes.entry(way.rank) {
            Entry::Occupied(route) => route.into_mut(),
            Entry::Vacant(place) => place.insert(Box::new(Route::new(way)?)),
        };
        if !std::mem::replace(&mut route.is_listed, true) {
            self.listed.push(way.rank);
        }
        Ok(route)
    }

    fn unlist_idle(&mut self) {
        self.listed.retain(|rank| {
            let route = self.routes.get_mut(rank).expect("routes are never removed");
            route.is_listed = route.issued() > route.landed;
            route.is_listed
        });
    }

    fn check(&mut self) -> Result<()> {
        let failure = self.loss.clone().or_else(|| self.complaint.take());
        failure.map_or(Ok(()), Err)
    }
}
