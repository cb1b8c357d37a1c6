//! What happens to unfinished operations when a peer or the device is lost.

use std::sync::{Arc, Weak};

use mpid_api::{Endpoint, Lpid};
use rustc_hash::FxHashMap;

use super::envelope::Context;
use super::port::Port;
use super::protocol::Protocol;
use crate::request::{ANYONE, Stage};
use crate::{Error, Result, error};

/// Who is gone, and why.
pub struct Losses {
    any: bool,
    peers: FxHashMap<Lpid, Error>,
    everyone: Option<Error>,
    /// The first loss within the job. A wait for just anyone in it may now be a wait for ever.
    in_job: Option<Error>,
    job_size: usize,
    /// The members from other jobs of each context that has some.
    guests: FxHashMap<Context, Weak<[Lpid]>>,
}

impl Losses {
    pub fn new(job_size: usize) -> Self {
        Self {
            any: false,
            peers: FxHashMap::default(),
            everyone: None,
            in_job: None,
            job_size,
            guests: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.any
    }

    /// An error if there is no use in waiting for `source` in `context`. It may be [`ANYONE`].
    #[inline(always)]
    pub fn check_wait(&self, source: Endpoint, context: Context) -> Result<()> {
        match self.any && source == ANYONE {
            true => self.check_members(context),
            false => self.check_source(source),
        }
    }

    /// An error if the job, or a member of `context` from another, has been lost.
    #[cold]
    pub fn check_members(&self, context: Context) -> Result<()> {
        self.check(None)?;
        let guests = self.guests.get(&context.base()).and_then(Weak::upgrade);
        let mut guests = guests.as_deref().unwrap_or_default().iter();
        guests.try_for_each(|&guest| self.check(Some(guest)))
    }

    /// The members from other jobs of every context that is in use.
    pub fn guests(&self) -> Vec<Arc<[Lpid]>> {
        self.guests.values().filter_map(Weak::upgrade).collect()
    }

    /// [`Losses::check`] for a receive's source, which may be [`ANYONE`].
    #[inline(always)]
    pub fn check_source(&self, source: Endpoint) -> Result<()> {
        if self.any {
            self.check((source != ANYONE).then_some(source.lpid))
        } else {
            Ok(())
        }
    }

    /// An error if there is no use in waiting for `peer`, or with `None` for any rank.
    pub fn check(&self, peer: Option<Lpid>) -> Result<()> {
        let lost = peer.map_or(self.in_job.as_ref(), |peer| self.peers.get(&peer));
        self.everyone.as_ref().or(lost).cloned().map_or(Ok(()), Err)
    }
}

impl Port {
    /// This new port, with waits that end if one of its peers from another job is lost.
    pub(super) fn minding_guests(mut self) -> Self {
        let (directory, peers) = (self.engine().directory(), self.peers());
        if directory.knows_other_jobs() {
            let lpids = (0..peers.len()).map(|rank| peers.lpid(rank));
            let guests: Arc<[_]> = lpids.filter(|&lpid| !directory.is_in_job(lpid)).collect();
            self.guests = (!guests.is_empty()).then(|| Arc::new(guests));
            self.guests.iter().for_each(|guests| self.watch(guests));
        }
        self
    }

    /// While `guests` lives, the loss of one of them ends waits for just anyone in this context.
    pub(crate) fn watch(&self, guests: &Arc<[Lpid]>) {
        let mut protocol = self.channel.lock();
        let watched = &mut protocol.book.losses.guests;
        if watched.len() == watched.capacity() {
            watched.retain(|_, guests| guests.strong_count() > 0);
            watched.reserve(watched.len());
        }
        watched.insert(self.context.base(), Arc::downgrade(guests));
    }
}

impl Protocol {
    /// Takes note of the lane's error.
    #[cold]
    pub(super) fn fail(&mut self, error: mpid_api::Error) {
        tracing::warn!(%error, "the device reports");
        let Some(peer) = error.lost_peer() else {
            return self.shut(error.into());
        };
        let losses = &mut self.book.losses;
        let in_job = (peer as usize) < losses.job_size;
        let error = match in_job {
            true => error!(ProcAborted, "world rank {peer} is lost: {error}"),
            false => error!(ProcAborted, "a process of another job is lost: {error}"),
        };
        if in_job {
            losses.in_job.get_or_insert_with(|| error.clone());
        }
        losses.peers.entry(peer).or_insert(error);
        self.fail_the_lost();
    }

    pub fn check_device(&self) -> Result<()> {
        self.book.losses.everyone.clone().map_or(Ok(()), Err)
    }

    pub(super) fn shut(&mut self, reason: Error) {
        // First, so that the lane no longer uses the buffers of what is about to fail.
        self.book.bulk = None;
        self.wire = None;
        self.book.losses.everyone.get_or_insert(reason);
        self.fail_the_lost();
    }

    fn fail_the_lost(&mut self) {
        let book = &mut self.book;
        book.losses.any = true;
        for link in book.links.to(|lpid| book.losses.check(Some(lpid)).is_err()) {
            link.queue.clear();
            link.answers.clear();
            link.incoming = None;
            // Keeps later sends off the fast path, which does not check.
            link.credit = 0;
        }
        for slot in book.slots.pending() {
            let body = &book.slots[slot];
            if body.stage != Stage::Promised
                && let Err(error) = book.losses.check_wait(body.peer, body.envelope.context)
            {
                book.unpost(slot);
                book.slots.fail(slot, error);
            }
        }
    }
}
