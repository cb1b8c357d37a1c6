//! Gather and scatter of blocks whose lengths only the root knows, in a large team.
//!
//! Every rank has a slot of one size, so slots can travel along a tree. A short block lies in its
//! slot, after a byte with its length. Only the others cost the root a message each.

use super::blocks::Table;
use super::gather::Flow;
use super::span::{Packed, Span};
use super::team::Team;
use crate::Result;
use crate::datatype::Buffer;

/// A message costs its receiver more than copying this much does.
const SLOT: usize = 128;
/// In place of the length of a block that does not fit.
const APART: u8 = u8::MAX;

impl Team<'_> {
    pub(super) async fn rooted_by_slots(
        &self,
        flow: Flow,
        own: Option<Buffer<'_>>,
        blocks: Table<'_>,
        root: usize,
    ) -> Result<()> {
        if self.rank != root {
            return self
                .pass_slot(flow, own.unwrap_or(Buffer::empty()), root)
                .await;
        }
        let room = Packed::temporary(self.size * SLOT)?;
        let slot = |rank| room.span.piece(rank, SLOT);
        let others = || (0..self.size).filter(|&rank| rank != root);
        for rank in others() {
            let given = (flow == Flow::Scatter).then(|| blocks(rank));
            fill(slot(rank), given.unwrap_or(Buffer::empty()));
        }
        (self.rooted_by_tree(flow, None, &|rank| slot(rank).buffer(), root, SLOT)).await?;
        for rank in others().filter(|_| flow == Flow::Gather) {
            (contents(slot(rank)).into_iter()).for_each(|it| self.copy(it, blocks(rank)));
        }
        let apart = |rank| match rank == root || contents(slot(rank)).is_none() {
            true => blocks(rank),
            false => Buffer::empty(),
        };
        self.serve(flow, &apart, own).await;
        Ok(())
    }

    async fn pass_slot(&self, flow: Flow, own: Buffer<'_>, root: usize) -> Result<()> {
        let room = Packed::temporary(SLOT)?;
        let given = (flow == Flow::Gather).then_some(own);
        fill(room.span, given.unwrap_or(Buffer::empty()));
        let slot = Some(room.span.buffer());
        (self.rooted_by_tree(flow, slot, &|_| Buffer::empty(), root, SLOT)).await?;
        match contents(room.span) {
            None => self.visit(flow, own, root).await,
            Some(block) if flow == Flow::Scatter => self.copy(block, own),
            Some(_) => {}
        }
        Ok(())
    }
}

fn fill(slot: Span, block: Buffer<'_>) {
    let (mut bytes, len) = ([0; SLOT], block.packed_len());
    bytes[0] = match bytes.get_mut(1..=len) {
        Some(room) => {
            block.pack(0, room);
            len as u8
        }
        None => APART,
    };
    slot.buffer().unpack(0, &bytes);
}

/// The block in a slot, unless it travels apart.
fn contents(slot: Span) -> Option<Buffer<'static>> {
    let mut len = [0];
    slot.buffer().pack(0, &mut len);
    (len != [APART]).then(|| slot.part(1..1 + usize::from(len[0])).buffer())
}
