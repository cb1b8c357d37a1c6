//! Reading and writing in every form: blocking, nonblocking and split; alone and collective.

use std::mem::{Discriminant, discriminant};

use super::access::Access;
use super::aggregate::{Card, Plan};
use super::meeting::Meeting;
use super::{AccessMode, Direction, File, alone};
use crate::datatype::Buffer;
use crate::request::{Request, Status};
use crate::{Result, error};

/// Where in the view an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At this offset, in etypes.
    At(usize),
    /// At the individual pointer, which moves past it.
    Individual,
    /// At the shared pointer, which moves past it. In a collective access the ranks go in order.
    Shared,
}

/// What the two halves of a split access must have in common.
pub(super) type Kind = (Direction, Discriminant<Position>);

/// A shorter nonblocking access takes less time than handing it to another thread and back.
const LEAST_FOR_WORKER: usize = 1 << 20;

impl File {
    /// Reads or writes `data`. The status has its length, which the end of the file can cut short.
    pub fn transfer(
        &self,
        direction: Direction,
        position: Position,
        data: Buffer<'_>,
    ) -> Result<Status> {
        self.perform_alone(&self.place(direction, position, data)?)
    }

    /// The nonblocking form. The pointer moves at once.
    pub fn start_transfer(
        &self,
        direction: Direction,
        position: Position,
        data: Buffer<'_>,
    ) -> Result<Request> {
        let access = self.place(direction, position, data)?;
        let (promise, request) = self.0.room.port().promise()?;
        // A conversion may call the program's functions, which belong on the program's threads.
        if access.stretch.len() < LEAST_FOR_WORKER || access.is_converted() {
            promise.keep(self.perform_alone(&access));
        } else {
            let (file, pending) = (self.clone(), self.0.room.port().engine().watch().pending());
            self.0.worker.give(move || {
                let status = file.perform_alone(&access);
                drop((access, file));
                promise.keep(status);
                drop(pending);
            })?;
        }
        Ok(request)
    }

    /// The collective form. It fails on all ranks if it fails on one.
    pub fn transfer_all(
        &self,
        direction: Direction,
        position: Position,
        data: Result<Buffer<'_>>,
    ) -> Result<Status> {
        let port = self.0.room.port();
        port.block_on(self.collective(direction, position, data))
    }

    /// The nonblocking collective form. Its request has any error.
    pub fn start_transfer_all(
        &self,
        direction: Direction,
        position: Position,
        data: Result<Buffer<'_>>,
    ) -> Result<Request> {
        let port = self.0.room.port();
        port.spawn(self.collective(direction, position, data))
    }

    /// Begins the split collective form. [`File::end_transfer_all`] has any error in the access.
    pub fn begin_transfer_all(
        &self,
        direction: Direction,
        position: Position,
        data: Result<Buffer<'_>>,
    ) -> Result<()> {
        self.check_no_split()?;
        let request = self.start_transfer_all(direction, position, data)?;
        *self.0.split.lock() = Some(((direction, discriminant(&position)), request));
        Ok(())
    }

    /// Ends what was begun in this direction, at this kind of position.
    pub fn end_transfer_all(&self, direction: Direction, position: Position) -> Result<Status> {
        let kind = (direction, discriminant(&position));
        let begun = self.0.split.lock().take_if(|begun| begun.0 == kind);
        let unmatched = || error!(Io, "no split collective access of this kind has begun");
        begun.ok_or_else(unmatched)?.1.wait().result()
    }

    /// An access with no place yet.
    fn prepare(&self, direction: Direction, data: Buffer<'_>) -> Result<Access> {
        self.mode().allow(direction)?;
        Access::new(direction, self.view(), data)
    }

    fn place(&self, direction: Direction, position: Position, data: Buffer<'_>) -> Result<Access> {
        if position != Position::Shared {
            self.mode().check_random_access()?;
        }
        let access = self.prepare(direction, data)?;
        match position {
            Position::At(offset) => access.at(offset),
            Position::Individual => {
                let mut cursor = self.0.cursor.lock();
                let access = access.at(cursor.offset)?;
                cursor.offset += access.etypes;
                Ok(access)
            }
            Position::Shared => {
                let offset = self.0.shared.advance(access.etypes)?;
                access.at(offset)
            }
        }
    }

    fn perform_alone(&self, access: &Access) -> Result<Status> {
        let locks = self.is_atomic() && !self.mode().has(AccessMode::READ_ONLY);
        access.finish(alone::perform(&self.0.descriptor, access, locks)?)
    }

    /// It takes its place in the order of calls at once, and moves the individual pointer.
    fn collective(
        &self,
        direction: Direction,
        position: Position,
        data: Result<Buffer<'_>>,
    ) -> impl Future<Output = Result<Status>> + Send + use<> {
        let (file, meeting) = (self.clone(), self.0.room.meet());
        let access = data.and_then(|data| match position {
            Position::Shared => self.prepare(direction, data),
            _ => self.place(direction, position, data),
        });
        async move {
            let access = match position {
                Position::Shared => file.place_in_order(&meeting, access).await?,
                _ => access,
            };
            file.perform_together(&meeting, direction, access).await
        }
    }

    /// The outer error is one that all ranks have, and the inner one this rank's own.
    async fn place_in_order(
        &self,
        meeting: &Meeting,
        access: Result<Access>,
    ) -> Result<Result<Access>> {
        let own = access.as_ref().map(|it| it.etypes).map_err(Clone::clone);
        let lens = meeting.share(own).await?;
        let sum = |lens: &[usize]| lens.iter().copied().fold(0, usize::saturating_add);
        let first = meeting.lead(|| self.0.shared.advance(sum(&lens))).await?;
        Ok(access?.at(first.saturating_add(sum(&lens[..meeting.port.rank()]))))
    }

    async fn perform_together(
        &self,
        meeting: &Meeting,
        direction: Direction,
        access: Result<Access>,
    ) -> Result<Status> {
        let mut hints = *self.0.hints.lock();
        // An aggregator would write a rank's data in pieces, between which a reader could come.
        hints.buffering &= !self.is_atomic();
        let card = access.as_ref().map(|access| Card::of(access, hints));
        let cards = meeting.share(card.map_err(Clone::clone)).await?;
        let access = access?;
        let status = match Plan::new(direction, cards) {
            None => self.perform_alone(&access),
            Some(plan) => {
                let moved = plan.perform(meeting, &self.0.descriptor, &access).await;
                moved.and_then(|moved| access.finish(moved))
            }
        };
        meeting.agree(status).await
    }
}
