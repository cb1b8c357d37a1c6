//! The three forms of every collective.

use std::pin::pin;
use std::sync::Arc;

use super::board::Board;
use super::call::{Algorithm, SetUp, Shape, perform};
use super::compare::{Comparison, observe};
use super::flights::Flights;
use super::hosts::Spread;
use super::short::Short;
use super::site::{Site, Ticket};
use super::team::{Batch, Failure, Team};
use super::{Collective, NONBLOCKING, PERSISTENT, Party, Venue};
use crate::Result;
use crate::request::Request;
use crate::watch::is_observed;

impl<A: Algorithm> Collective for A {
    #[inline(always)]
    fn run(self, comm: &impl Party) -> Result<()> {
        let venue = comm.venue();
        Shape::of(comm).admit(&self)?;
        let mut run = Run::new(
            venue.blocking.next_tag(),
            self.uses_board().then(|| venue.blocking.site.ticket(false)),
        );
        if !is_observed() {
            if let Some(mut flights) = run.round(&self, comm) {
                return flights.wait(&venue.local);
            }
            if let Some(result) = run.attempt(&self, venue, &venue.blocking.site, true) {
                return result;
            }
        }
        run.block(self, comm)
    }

    fn future<P: Party>(self, comm: &P) -> impl Future<Output = Result<()>> + Send + use<A, P> {
        let future = Run::nonblocking(&self, comm).map(|run| run.future(self, comm));
        async { future?.await }
    }

    #[inline(always)]
    fn start(self, comm: &impl Party) -> Result<Request> {
        let (venue, mut run) = (comm.venue(), Run::nonblocking(&self, comm)?);
        if !is_observed()
            && let Some(request) = run.start_directly(&self, comm, &venue.nonblocking.site)
        {
            return request;
        }
        run.spawn(self, comm)
    }

    #[inline(never)]
    fn persistent(self, comm: &impl Party) -> Result<Request> {
        Shape::of(comm).admit(&self)?;
        // Ranks may start it in any order among other collectives, so it cannot share their site.
        let (venue, site) = (comm.venue(), Site::for_persistent());
        let tag = venue.blocking.next_tag() | PERSISTENT;
        if let Some(comparison) = observe(&self, comm, tag) {
            compare(venue, comparison)?;
        }
        if self.uses_board() {
            venue
                .local
                .block_on(perform(&SetUp, comm, tag, &site, Some(site.ticket(false))))?;
        }
        let shared = Arc::new((self, comm.clone(), site));
        venue.local.persistent(move || {
            let (algorithm, comm, site) = &*shared;
            let mut run = Run::new(tag, algorithm.uses_board().then(|| site.ticket(false)));
            run.start_directly(algorithm, comm, site)
                .unwrap_or_else(|| {
                    let held = Arc::clone(&shared);
                    comm.venue()
                        .local
                        .spawn(async move { run.conclude(&held.0, &held.1, &held.2).await })
                })
        })
    }
}

#[cold]
#[inline(never)]
fn compare(venue: &Venue, comparison: Comparison) -> Result<()> {
    venue.local.block_on(comparison)
}

#[inline(always)]
fn finished(venue: &Venue, result: Result<()>) -> Result<Request> {
    match result {
        Ok(()) => Ok(Request::succeeded()),
        Err(error) => venue.local.spawn(std::future::ready(Err::<(), _>(error))),
    }
}

/// A collective that has its place in the order.
#[derive(Clone, Copy)]
struct Run {
    tag: i32,
    ticket: Option<Ticket>,
    /// Whether it has begun the short way.
    is_short: bool,
}

impl Run {
    #[inline(always)]
    fn new(tag: i32, ticket: Option<Ticket>) -> Self {
        Self {
            tag,
            ticket,
            is_short: false,
        }
    }

    #[inline(always)]
    fn nonblocking(algorithm: &impl Algorithm, comm: &impl Party) -> Result<Self> {
        Shape::of(comm).admit(algorithm)?;
        let venue = comm.venue();
        // Users of a board take turns, which would keep their messages between hosts from overlapping.
        let uses_board = algorithm.uses_board() && matches!(venue.spread()?, Spread::OneHost);
        Ok(Self::new(
            venue.nonblocking.next_tag() | NONBLOCKING,
            uses_board.then(|| venue.nonblocking.site.ticket(true)),
        ))
    }

    /// The messages of an algorithm that is one round, all started.
    #[inline(always)]
    fn round(self, algorithm: &impl Algorithm, comm: &impl Party) -> Option<Flights> {
        if self.ticket.is_some() || comm.venue().remote.is_some() {
            return None;
        }
        let failure = Failure::default();
        let team = Team::new(&comm.venue().local, self.tag, &failure);
        let mut batch = Batch::new(&team);
        let mut flights = algorithm.round(comm, &mut batch).then_some(batch.flights)?;
        flights.note(failure.into_result());
        Some(flights)
    }

    /// Its request, if that need not keep the algorithm and the communicator.
    #[inline(always)]
    fn start_directly(
        &mut self,
        algorithm: &impl Algorithm,
        comm: &impl Party,
        site: &Site,
    ) -> Option<Result<Request>> {
        let venue = comm.venue();
        Some(match self.round(algorithm, comm) {
            Some(flights) if flights.have_succeeded() => Ok(Request::succeeded()),
            Some(flights) => venue.local.spawn(flights),
            None => finished(venue, self.attempt(algorithm, venue, site, false)?),
        })
    }

    /// Goes the short way if it can, and gives the result if that takes no real waiting.
    #[inline(always)]
    fn attempt(
        &mut self,
        algorithm: &impl Algorithm,
        venue: &Venue,
        site: &Site,
        blocking: bool,
    ) -> Option<Result<()>> {
        let (short, board, ticket) = self.short_way(algorithm, venue, site)?;
        self.is_short = short.begin(board);
        let result = self.is_short.then(|| short.try_end(board, blocking))??;
        site.leave(ticket.unfollowed());
        Some(result)
    }

    /// This and `spawn` own the algorithm, so that until then its parts can stay in registers.
    #[inline(never)]
    fn block(self, algorithm: impl Algorithm, comm: &impl Party) -> Result<()> {
        let (local, site) = (&comm.venue().local, &comm.venue().blocking.site);
        let algorithm = &algorithm;
        if is_observed() {
            let comparison = observe(algorithm, comm, self.tag);
            comparison.map_or(Ok(()), |it| compare(comm.venue(), it))?;
            return local.block_on(Box::pin(self.conclude(algorithm, comm, site)));
        }
        match self.is_short {
            true => local.block_on(pin!(self.end_short(algorithm, comm.venue(), site))),
            false => local.block_on(pin!(perform(algorithm, comm, self.tag, site, self.ticket))),
        }
    }

    #[inline(never)]
    fn spawn(self, algorithm: impl Algorithm, comm: &impl Party) -> Result<Request> {
        comm.venue().local.spawn(self.future(algorithm, comm))
    }

    #[inline(always)]
    fn future<A: Algorithm, P: Party>(
        self,
        algorithm: A,
        comm: &P,
    ) -> impl Future<Output = Result<()>> + Send + use<A, P> {
        let (comparison, comm) = (observe(&algorithm, comm, self.tag), comm.clone());
        async move {
            if let Some(comparison) = comparison {
                comparison.await?;
            }
            (self.conclude(&algorithm, &comm, &comm.venue().nonblocking.site)).await
        }
    }

    async fn conclude(
        self,
        algorithm: &impl Algorithm,
        comm: &impl Party,
        site: &Site,
    ) -> Result<()> {
        if let Some(flights) = self.round(algorithm, comm) {
            return flights.await;
        }
        match self.is_short {
            true => self.end_short(algorithm, comm.venue(), site).await,
            false => Box::pin(perform(algorithm, comm, self.tag, site, self.ticket)).await,
        }
    }

    async fn end_short(self, algorithm: &impl Algorithm, venue: &Venue, site: &Site) -> Result<()> {
        let (short, board, ticket) = self
            .short_way(algorithm, venue, site)
            .expect("it has begun that way");
        let result = short.end_later(board, &venue.local).await;
        site.leave(ticket);
        result
    }

    #[inline(always)]
    fn short_way<'a>(
        self,
        algorithm: &'a impl Algorithm,
        venue: &Venue,
        site: &'a Site,
    ) -> Option<(Short<'a>, &'a Board, Ticket)> {
        let ticket = self
            .ticket
            .filter(|ticket| ticket.counts() && venue.remote.is_none())?;
        let board = site
            .ready(ticket)?
            .filter(|board| board.members() == venue.local.size())?;
        Some((
            algorithm.short(board.member(), board.members())?,
            board,
            ticket,
        ))
    }
}
