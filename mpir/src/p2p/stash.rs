//! Memory for messages that come before their receives.
//!
//! Large blocks are kept for the next message: `malloc` would hand their pages back to the kernel,
//! and each would then cost a fault again.

use mpid_api::copy_bytes;
use smallvec::SmallVec;

const SMALL: usize = 32;
/// Smaller blocks are left to `malloc`.
const LEAST_KEPT: usize = 4 << 10;
const MOST_KEPT_IN_ALL: usize = 4 << 20;

/// The bytes of one message.
pub type Block = SmallVec<[u8; SMALL]>;

#[derive(Default)]
pub struct Stash {
    /// By the logarithm of their size, which is a power of two.
    blocks: [Vec<Block>; MOST_KEPT_IN_ALL.ilog2() as usize + 1],
    kept: usize,
}

impl Stash {
    /// A block that holds `first`, with room for `len` bytes in all.
    #[inline(always)]
    pub fn keep(&mut self, first: &[u8], len: usize) -> Block {
        let mut small = [0; SMALL];
        if let Some(room) = small.get_mut(..first.len()).filter(|_| len <= SMALL) {
            copy_bytes(first, room);
            return Block::from_buf_and_len(small, first.len());
        }
        let mut block = self.take(len);
        block.extend_from_slice(first);
        block
    }

    fn take(&mut self, len: usize) -> Block {
        if !(LEAST_KEPT..=MOST_KEPT_IN_ALL).contains(&len) {
            return Block::with_capacity(len);
        }
        let size = len.next_power_of_two();
        let block = self.blocks[size.ilog2() as usize]
            .pop()
            .inspect(|_| self.kept -= size);
        block.unwrap_or_else(|| Block::with_capacity(size))
    }

    #[inline]
    pub fn give_back(&mut self, mut block: Block) {
        let size = block.capacity();
        if size >= LEAST_KEPT && self.kept + size <= MOST_KEPT_IN_ALL && size.is_power_of_two() {
            block.clear();
            self.kept += size;
            self.blocks[size.ilog2() as usize].push(block);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_used_again_but_only_so_many_are_kept() {
        let mut stash = Stash::default();
        let blocks: Vec<_> = (0..200).map(|_| stash.take(48_000)).collect();
        let first = blocks[0].as_ptr();
        blocks.into_iter().for_each(|block| stash.give_back(block));
        assert_eq!(stash.kept, MOST_KEPT_IN_ALL);
        let again: Vec<_> = (0..64).map(|_| stash.take(40_000)).collect();
        assert_eq!((again[63].as_ptr(), stash.kept), (first, 0));
    }
}
