//! A team: some of a port's ranks, numbered from 0, exchanging one collective's messages.
//!
//! A failure is noted and the algorithm goes on, so that one rank's mismatched length leaves no
//! other waiting for ever, and no buffer is freed with a message still bound for it.

use std::sync::OnceLock;

use mpid_api::Lpid;

use super::board::Board;
use super::flights::{Flight, Flights};
use crate::datatype::Buffer;
use crate::p2p::Port;
use crate::request::Request;
use crate::{Error, Result, error};

/// Runs single algorithms by messages, under a tag that its maker chose.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    port: &'a Port,
    tag: i32,
    failure: &'a Failure,
    /// The port's rank for each member, unless that is its number.
    members: Option<&'a [u32]>,
    /// The place among `members` of the member numbered 0.
    first: usize,
    /// This process's number; out of range in the other group of an intercommunicator.
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) board: Option<&'a Board>,
}

/// The first thing that went wrong in a collective.
#[derive(Default)]
pub struct Failure(OnceLock<Error>);

/// Messages in flight together.
pub(super) struct Batch<'a> {
    pub team: &'a Team<'a>,
    pub flights: Flights,
}

impl Failure {
    /// How the team's work has ended.
    #[inline(always)]
    pub fn into_result(self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

impl<'a> Team<'a> {
    /// All of a port's ranks.
    #[inline(always)]
    pub fn new(port: &'a Port, tag: i32, failure: &'a Failure) -> Self {
        Self {
            port,
            tag,
            failure,
            members: None,
            first: 0,
            rank: port.rank(),
            size: port.size(),
            board: None,
        }
    }

    /// The other group, which `port` leads to.
    pub(super) fn across(self, port: &'a Port) -> Self {
        Self {
            rank: usize::MAX,
            ..Self::new(port, self.tag, self.failure)
        }
    }

    /// Some of the port's ranks, of which this process is the `rank`-th.
    #[inline]
    pub(super) fn among(self, members: &'a [u32], rank: usize, board: Option<&'a Board>) -> Self {
        Self {
            members: Some(members),
            rank,
            size: members.len(),
            board,
            ..self
        }
    }

    /// The same members, numbered from `root` on.
    #[inline]
    pub(super) fn rooted_at(self, root: usize) -> Self {
        Self {
            first: root,
            rank: self.wrap(self.rank + self.size - root),
            board: None,
            ..self
        }
    }

    pub(super) fn port(&self) -> &'a Port {
        self.port
    }

    pub(super) fn lpid(&self, member: usize) -> Lpid {
        self.port.peers().lpid(self.port_rank(member) as u32)
    }

    pub(super) async fn send(&self, to: usize, buffer: Buffer<'_>) {
        self.land(self.start_send(to, buffer)).await;
    }

    pub(super) async fn recv(&self, from: usize, buffer: Buffer<'_>) {
        self.land(self.start_recv(from, buffer)).await;
    }

    pub(super) async fn swap(
        &self,
        to: usize,
        outgoing: Buffer<'_>,
        from: usize,
        incoming: Buffer<'_>,
    ) {
        let (sending, receiving) = (
            self.start_send(to, outgoing),
            self.start_recv(from, incoming),
        );
        self.land(sending).await;
        self.land(receiving).await;
    }

    /// A message from this process to itself.
    #[inline(always)]
    pub(super) fn copy(&self, from: Buffer<'_>, to: Buffer<'_>) {
        self.check_lengths(from.packed_len(), to.packed_len());
        to.copy_from(from);
    }

    /// Waits for plain memory. Answers `false` if the job has failed instead.
    #[inline]
    pub(super) async fn until(&self, holds: impl FnMut() -> bool) -> bool {
        self.port
            .until(holds)
            .await
            .map_err(|error| self.fail(error))
            .is_ok()
    }

    #[inline(always)]
    pub(super) fn check_lengths(&self, sent: usize, expected: usize) {
        if sent != expected {
            self.fail(mismatch(sent, expected));
        }
    }

    #[inline]
    pub(super) fn note(&self, result: Result<()>) {
        result.unwrap_or_else(|error| self.fail(error));
    }

    #[cold]
    pub(super) fn fail(&self, error: Error) {
        self.failure.0.get_or_init(|| error);
    }

    #[inline(never)]
    fn start_send(&self, to: usize, buffer: Buffer<'_>) -> Flight {
        let to = self.port_rank(to);
        self.flight(self.port.isend_collective(buffer, to, self.tag), None)
    }

    #[inline(never)]
    fn start_recv(&self, from: usize, buffer: Buffer<'_>) -> Flight {
        self.flight(
            self.port.irecv(buffer, self.port_rank(from), self.tag),
            Some(buffer.packed_len()),
        )
    }

    #[inline(always)]
    fn flight(&self, started: Result<Request>, expected: Option<usize>) -> Flight {
        let request = started.unwrap_or_else(|error| {
            self.fail(error);
            Request::succeeded()
        });
        Flight::new(request, expected)
    }

    async fn land(&self, flight: Flight) {
        self.note(flight.await);
    }

    #[inline(always)]
    fn port_rank(&self, member: usize) -> usize {
        let place = self.wrap(member + self.first);
        self.members
            .map_or(place, |members| members[place] as usize)
    }

    #[inline]
    fn wrap(&self, place: usize) -> usize {
        if place < self.size {
            place
        } else {
            place - self.size
        }
    }
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub fn new(team: &'a Team<'a>) -> Self {
        Self {
            team,
            flights: Flights::default(),
        }
    }

    #[inline(always)]
    pub fn send(&mut self, to: usize, buffer: Buffer<'_>) {
        self.flights.add(self.team.start_send(to, buffer));
    }

    #[inline(always)]
    pub fn recv(&mut self, from: usize, buffer: Buffer<'_>) {
        self.flights.add(self.team.start_recv(from, buffer));
    }

    pub async fn finish(&mut self) {
        self.team.note((&mut self.flights).await);
    }
}

/// Ranks disagree on a length.
#[cold]
pub(super) fn mismatch(sent: usize, expected: usize) -> Error {
    if sent > expected {
        return error!(
            Truncate,
            "a rank gave {sent} bytes, but this one has room for {expected}"
        );
    }
    error!(
        Other,
        "a rank gave {sent} bytes, but this one expects {expected}"
    )
}
