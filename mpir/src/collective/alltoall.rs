//! All-to-all, with equal blocks, varying counts or varying types.

use std::ops::Range;

use super::blocks::{Blocks, Table};
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::short::Short;
use super::span::Packed;
use super::team::{Batch, Team};
use super::trade::{Give, Trade};
use super::{Collective, Party};
use crate::Result;
use crate::datatype::Buffer;

/// Blocks up to this length are forwarded in few messages, in teams larger than this.
const SHORT: usize = 256;
const FEW_RANKS: usize = 16;
/// The peers that a rank exchanges with at once.
const WINDOW: usize = 32;

/// `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`. Without `send`, it works in place.
#[inline]
pub fn alltoall(send: Option<Blocks>, recv: Blocks) -> impl Collective {
    Alltoall { send, recv }
}

struct Alltoall {
    send: Option<Blocks>,
    recv: Blocks,
}

impl Algorithm for Alltoall {
    fn outline(&self, shape: &Shape<'_>) -> Outline<'_> {
        Outline {
            name: "alltoall",
            sent: self.send.as_ref().unwrap_or(&self.recv).side(shape.peers),
            received: self.recv.side(shape.peers),
            ..Outline::default()
        }
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        shape.allow_in_place(self.send.is_none())?;
        if let Some(send) = &self.send {
            send.check(shape.peers)?;
        }
        self.recv.check(shape.peers)
    }

    fn uses_board(&self) -> bool {
        self.recv.even_len().is_some()
    }

    #[inline(always)]
    fn short(&self, _: usize, size: usize) -> Option<Short<'_>> {
        let (out, len) = self.recv.span(size).filter(|_| size <= FEW_RANKS)?;
        let (gift, sent) = self.send.as_ref().unwrap_or(&self.recv).span(size)?;
        (sent == len).then(|| Short {
            len,
            personal: true,
            ..Short::among_all(size, gift, out)
        })
    }

    #[inline(always)]
    fn round(&self, _: &impl Party, batch: &mut Batch<'_>) -> bool {
        let team = batch.team;
        let is_round = !self.uses_board() && team.size <= WINDOW;
        let Some(send) = self.send.as_ref().filter(|_| is_round) else {
            return false;
        };
        batch.around(
            team.rank,
            team.size,
            1..team.size,
            #[inline(always)]
            |rank| send.get(rank),
            #[inline(always)]
            |rank| self.recv.get(rank),
        );
        team.copy(send.get(team.rank), self.recv.get(team.rank));
        true
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let (team, source) = (&call.all, self.send.as_ref().unwrap_or(&self.recv));
        let (send, recv): (Table<'_>, Table<'_>) =
            (&|rank| source.get(rank), &|rank| self.recv.get(rank));
        // On the board, every rank would map a page of every other's ring.
        match (
            self.recv.even_len(),
            team.board.filter(|_| team.size <= FEW_RANKS),
        ) {
            (Some(longest), Some(board)) => {
                let own = self.send.as_ref().map(|send| send.get(team.rank));
                team.check_lengths(own.map_or(longest, |own| own.packed_len()), longest);
                let trade = Trade::among_all(Give::ToEach(send), team.size, longest);
                team.trade_into(board, &trade, recv, own).await;
            }
            (Some(len @ 1..=SHORT), _) if team.size > FEW_RANKS => {
                Box::pin(team.alltoall_by_digits(send, recv, len)).await?
            }
            _ if self.send.is_some() => team.pairwise(send, recv, true).await,
            _ => Box::pin(team.alltoall_in_place(recv)).await?,
        }
        Ok(())
    }

    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        let send = self.send.as_ref().unwrap_or(&self.recv);
        let circle = remote.size.max(call.all.size);
        remote
            .around(
                call.all.rank,
                circle,
                &|rank| send.get(rank),
                &|rank| self.recv.get(rank),
                || (),
            )
            .await;
        Ok(())
    }
}

impl Batch<'_> {
    /// Exchanges with those at some distances from `place` in a circle, so that no rank is
    /// everyone's first target. Empty blocks cost nothing.
    #[inline(always)]
    fn around<'s, 'r>(
        &mut self,
        place: usize,
        circle: usize,
        distances: Range<usize>,
        send: impl Fn(usize) -> Buffer<'s>,
        recv: impl Fn(usize) -> Buffer<'r>,
    ) {
        let wrap = |index: usize| index.checked_sub(circle).unwrap_or(index);
        for distance in distances.clone() {
            if let Some((to, block)) = self.team.wanted(&send, wrap(place + distance)) {
                self.send(to, block);
            }
        }
        for distance in distances {
            if let Some((from, block)) = self.team.wanted(&recv, wrap(place + circle - distance)) {
                self.recv(from, block);
            }
        }
    }
}

impl Team<'_> {
    /// A message to and from each other member, and with `copy_own` a local copy.
    pub(super) async fn pairwise(&self, send: Table<'_>, recv: Table<'_>, copy_own: bool) {
        let meanwhile = || {
            if copy_own {
                self.copy(send(self.rank), recv(self.rank));
            }
        };
        self.around(self.rank, self.size, send, recv, meanwhile)
            .await;
    }

    /// [`Batch::around`] for every distance, a window at a time.
    async fn around(
        &self,
        place: usize,
        circle: usize,
        send: Table<'_>,
        recv: Table<'_>,
        meanwhile: impl Fn(),
    ) {
        for first in (0..circle).step_by(WINDOW) {
            let (distances, mut batch) = (first..circle.min(first + WINDOW), Batch::new(self));
            batch.around(place, circle, distances, send, recv);
            if first == 0 {
                meanwhile();
            }
            batch.finish().await;
        }
    }

    /// The block for `peer`, if that is another member and the block is not empty.
    #[inline(always)]
    fn wanted<'t>(
        &self,
        blocks: impl Fn(usize) -> Buffer<'t>,
        peer: usize,
    ) -> Option<(usize, Buffer<'t>)> {
        let block = (peer < self.size && peer != self.rank).then(|| blocks(peer))?;
        (block.packed_len() > 0).then_some((peer, block))
    }

    /// Swaps with one partner at a time, so that it needs room for just one block.
    async fn alltoall_in_place(&self, blocks: Table<'_>) -> Result<()> {
        let partners = (0..self.size).map(|round| (round + self.size - self.rank) % self.size);
        for partner in partners {
            let block = blocks(partner);
            if partner != self.rank && block.packed_len() > 0 {
                let outgoing = Packed::temporary(block.packed_len())?;
                self.copy(block, outgoing.span.buffer());
                self.swap(partner, outgoing.span.buffer(), partner, block)
                    .await;
            }
        }
        Ok(())
    }

    /// Bruck's algorithm: a block makes one hop for each binary digit of its distance.
    async fn alltoall_by_digits(&self, send: Table<'_>, recv: Table<'_>, len: usize) -> Result<()> {
        let (size, room) = (self.size, Packed::temporary(2 * self.size * len)?);
        let by_distance = |distance| room.span.piece(distance, len);
        let ahead = |distance| (self.rank + distance) % size;
        (0..size)
            .for_each(|distance| self.copy(send(ahead(distance)), by_distance(distance).buffer()));
        for hop in (0..size.next_power_of_two().ilog2()).map(|digit| 1 << digit) {
            let moving = || {
                (0..size)
                    .filter(move |distance| distance & hop != 0)
                    .map(by_distance)
                    .enumerate()
            };
            let [outbox, inbox] = [0, 1].map(|half| {
                room.span
                    .piece(1, size * len)
                    .piece(half, moving().count() * len)
            });
            moving().for_each(|(i, block)| outbox.piece(i, len).copy_from(block));
            self.swap(
                ahead(hop),
                outbox.buffer(),
                ahead(size - hop),
                inbox.buffer(),
            )
            .await;
            moving().for_each(|(i, block)| block.copy_from(inbox.piece(i, len)));
        }
        (0..size).for_each(|distance| {
            self.copy(by_distance(distance).buffer(), recv(ahead(size - distance)))
        });
        Ok(())
    }
}
