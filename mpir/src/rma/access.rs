//! Puts, gets, accumulates and atomics: checking them, and choosing the way to the target.

use std::hint::cold_path;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use mpid_api::copy_bytes;

use super::epoch::access::CLOSED;
use super::remote::{Remote, footprint};
use super::update::{Site, Update};
use super::{Flavor, Inner, Peer, Segment, Window, word};
use crate::datatype::{Buffer, Datatype};
use crate::op::{Builtin, Op};
use crate::p2p::Rank;
use crate::request::Request;
use crate::{Error, Result, ensure, error};

/// Items in a window.
#[derive(Clone, Copy, Debug)]
pub struct Target<'t> {
    /// Whose memory they are in.
    pub rank: Rank,
    /// In the target's units from its base; in a dynamic window, an address.
    pub displacement: isize,
    /// The number of items.
    pub count: usize,
    /// The type of each.
    pub datatype: &'t Datatype,
}

/// The way to a target's items.
enum Way<'a> {
    /// There are no items, or no target.
    Nowhere,
    Mapped(Site<'a>),
    Messages(Remote<'a>),
}

impl Window {
    /// Copies `origin` to the start of `target`.
    #[inline(always)]
    pub fn put(&self, origin: Buffer<'_>, target: Target<'_>) -> Result<()> {
        let inner = &*self.0;
        let Some((_, there)) = inner.mapped_twin(origin, target) else {
            cold_path();
            return self.put_any(origin, target);
        };
        inner.pace.note_stores();
        // SAFETY: both are runs of that length.
        unsafe { copy_run(origin.base(), there, origin.packed_len()) };
        Ok(())
    }

    /// Copies `target` to the start of `origin`.
    #[inline(always)]
    pub fn get(&self, origin: Buffer<'_>, target: Target<'_>) -> Result<()> {
        let Some((_, there)) = self.0.mapped_twin(origin, target) else {
            cold_path();
            return self.get_any(origin, target);
        };
        // SAFETY: both are runs of that length.
        unsafe { copy_run(there, origin.base(), origin.packed_len()) };
        Ok(())
    }

    /// Combines `origin` into `target`, having copied that to `result` unless it is empty.
    #[inline(always)]
    pub fn accumulate(
        &self,
        origin: Buffer<'_>,
        result: Buffer<'_>,
        target: Target<'_>,
        op: &Op,
    ) -> Result<()> {
        let is_one = |it: Buffer<'_>| it.count() == 1 && it.datatype() == target.datatype;
        let given = if op.as_builtin() == Some(Builtin::NoOp) {
            result
        } else {
            origin
        };
        if let Some(op) = op.as_builtin()
            && is_one(given)
            && (result.count() == 0 || is_one(result))
            && let Some((peer, there)) = self.0.mapped_twin(given, target)
            && let Some(control) = &peer.control
            && let Some(element) = target.datatype.element()
            && let Some(update) = Update::new(Some(op), element)
            && update.unit() == given.packed_len()
            && word::is_word(there, update.unit())
        {
            let old = if result.count() == 0 {
                ptr::null_mut()
            } else {
                result.base()
            };
            // SAFETY: the target is a word, and so are the operand and the result, if any.
            let update = || unsafe { word::update(update, there, origin.base(), old) };
            (self.0.space.exposure.updater).on_word(target.rank.0, control, update);
            return Ok(());
        }
        cold_path();
        self.accumulate_any(origin, result, target, op)
    }

    /// Copies `target`, one item, to `result`, and replaces it by `origin` if it equals `compare`.
    #[inline]
    pub fn compare_and_swap(
        &self,
        origin: Buffer<'_>,
        compare: Buffer<'_>,
        result: Buffer<'_>,
        target: Target<'_>,
    ) -> Result<()> {
        let update = Update::compare_and_swap(target.datatype)?;
        let (unit, mut values) = (update.unit(), [0; 32]);
        let is_one = |buffer: Buffer<'_>| buffer.packed_len() == unit;
        let are_single = target.count == 1 && is_one(origin) && is_one(compare);
        ensure!(are_single, Count, "a compare-and-swap works on one item");
        origin.pack(0, &mut values[..unit]);
        compare.pack(0, &mut values[unit..2 * unit]);
        // SAFETY: so short an operand is copied before the call returns.
        let operand = unsafe { Buffer::from_bytes(values.as_ptr(), 2 * unit) };
        self.update(update, (operand, unit), self.way_to(target)?, result)
    }

    /// A request that ends when the buffers of the operations so far on `rank` are free.
    #[inline]
    pub fn request(&self, rank: Rank) -> Result<Request> {
        match self.peer(rank)? {
            Some(peer) if !peer.is_mapped => self.conduit().request(rank.0 as usize),
            _ => Ok(Request::succeeded()),
        }
    }

    /// Waits for that, and hurries nothing else.
    #[inline(always)]
    pub(crate) fn free_buffers(&self, rank: Rank) -> Result<()> {
        (self.0.conduit.as_ref()).map_or(Ok(()), |conduit| conduit.free_buffers(rank.0 as usize))
    }

    #[inline(never)]
    fn put_any(&self, origin: Buffer<'_>, target: Target<'_>) -> Result<()> {
        match self.way_to(target)? {
            Way::Nowhere => Ok(()),
            Way::Mapped(site) => {
                self.0.pace.note_stores();
                copy(origin, site.memory)
            }
            Way::Messages(remote) => self.conduit().put(origin, remote),
        }
    }

    #[inline(never)]
    fn get_any(&self, origin: Buffer<'_>, target: Target<'_>) -> Result<()> {
        match self.way_to(target)? {
            Way::Nowhere => Ok(()),
            Way::Mapped(site) => copy(site.memory, origin),
            Way::Messages(remote) => self.conduit().get(origin, remote),
        }
    }

    #[inline(never)]
    fn accumulate_any(
        &self,
        origin: Buffer<'_>,
        result: Buffer<'_>,
        target: Target<'_>,
        op: &Op,
    ) -> Result<()> {
        let not_ours = || error!(Op, "op is the program's own, but must be a predefined one");
        let op = op.as_builtin().ok_or_else(not_ours)?;
        let origin = if op == Builtin::NoOp {
            Buffer::empty()
        } else {
            origin
        };
        let way = self.way_to(target)?;
        if matches!(way, Way::Nowhere) {
            return Ok(());
        }
        for buffer in [origin, result] {
            if buffer.count() > 0 && buffer.datatype() != target.datatype {
                check_element(buffer.datatype(), target.datatype)?;
            }
        }
        let update = Update::combine(op, target.datatype)?;
        self.update(update, (origin, origin.packed_len()), way, result)
    }

    /// The operand comes with the number of the target's bytes that it is for.
    #[inline(always)]
    fn update(
        &self,
        update: Update,
        (operand, given): (Buffer<'_>, usize),
        way: Way<'_>,
        result: Buffer<'_>,
    ) -> Result<()> {
        match way {
            Way::Nowhere => Ok(()),
            Way::Mapped(site) => {
                check_lengths(given, site.memory.packed_len(), result.packed_len())?;
                if !self
                    .0
                    .space
                    .exposure
                    .updater
                    .apply(update, operand, site, result)
                {
                    self.0.pace.note_stores();
                }
                Ok(())
            }
            Way::Messages(remote) => self.conduit().update(update, operand, remote, result),
        }
    }

    #[inline(always)]
    fn way_to<'a>(&'a self, target: Target<'a>) -> Result<Way<'a>> {
        let Target {
            rank,
            displacement,
            count,
            datatype,
        } = target;
        let Some(peer) = self.peer(rank)? else {
            return Ok(Way::Nowhere);
        };
        let is_open = self.0.access.load(Relaxed) | peer.access.load(Relaxed) != CLOSED;
        let len = (count as isize).checked_mul(datatype.size() as isize);
        let offset = displacement.checked_mul(peer.segment.unit as isize);
        let within = |at: isize| at as usize <= peer.segment.size;
        let fits = match (offset, footprint(count, datatype)) {
            (Some(offset @ 0..), Some(data)) => {
                within(offset.wrapping_add(data.start)) && within(offset.wrapping_add(data.end))
            }
            _ => false,
        };
        if !(is_open && datatype.is_committed() && len > Some(0) && fits) {
            return self.unusual_way_to(peer, target, is_open);
        }
        let address = peer.segment.base.wrapping_add_signed(offset.unwrap_or(0));
        // SAFETY: the items lie within the peer's segment.
        Ok(unsafe { peer.way_to(target, address, peer.is_mapped) })
    }

    /// For errors, empty targets and dynamic windows.
    #[inline(never)]
    fn unusual_way_to<'a>(
        &self,
        peer: &'a Peer,
        target: Target<'a>,
        is_open: bool,
    ) -> Result<Way<'a>> {
        let Target {
            rank,
            displacement,
            count,
            datatype,
        } = target;
        ensure!(
            datatype.is_committed(),
            Type,
            "target_datatype is not committed"
        );
        ensure!(
            is_open,
            RmaSync,
            "no epoch is open for access to rank {rank:?}"
        );
        let len = (count as isize).checked_mul(datatype.size() as isize);
        let len =
            len.ok_or_else(|| error!(Count, "target_count is {count}, which is too large"))?;
        let is_dynamic = self.flavor() == Flavor::Dynamic;
        ensure!(
            displacement >= 0 || is_dynamic,
            Disp,
            "target_disp is {displacement}, which is negative"
        );
        if len == 0 {
            return Ok(Way::Nowhere);
        }
        let Segment { size, unit, .. } = peer.segment;
        ensure!(
            is_dynamic,
            RmaRange,
            "{len} bytes at target_disp {displacement}, in units of {unit}, are not all within the {size} bytes of rank {rank:?}"
        );
        let (rank, address) = (rank.0 as usize, displacement as usize);
        let is_own = rank == self.0.port.rank();
        if is_own {
            let items = Remote {
                rank,
                address,
                count,
                datatype,
            };
            self.0.space.exposure.ranges.lock().check(items)?;
        }
        // SAFETY: this process's own items lie in attached memory.
        Ok(unsafe { peer.way_to(target, address, is_own) })
    }
}

impl Inner {
    /// The usual case, in a straight line: the address of the target's data, if that is open to
    /// access, mapped, and a run of bytes just like the one that starts at the base of `local`.
    #[inline(always)]
    fn mapped_twin(&self, local: Buffer<'_>, target: Target<'_>) -> Option<(&Peer, *mut u8)> {
        let peer = self.peers.get(target.rank.0 as usize)?;
        let Segment { base, size, unit } = peer.segment;
        let offset = (target.displacement as usize).checked_mul(unit)?;
        let is_usual = peer.is_mapped
            && self.access.load(Relaxed) | peer.access.load(Relaxed) != CLOSED
            && local.datatype() == target.datatype
            && local.count() == target.count
            && local.contiguous() == Some(local.base())
            && local.packed_len().wrapping_sub(1) < size.checked_sub(offset)?;
        is_usual.then_some((peer, base.wrapping_add(offset) as *mut u8))
    }
}

impl Peer {
    /// # Safety
    /// If `is_here`, the items at `address` are the window's memory.
    #[inline(always)]
    unsafe fn way_to<'a>(&'a self, target: Target<'a>, address: usize, is_here: bool) -> Way<'a> {
        let Target {
            rank: Rank(rank),
            count,
            datatype,
            ..
        } = target;
        let items = Remote {
            rank: rank as usize,
            address,
            count,
            datatype,
        };
        match &self.control {
            Some(control) if is_here => Way::Mapped(Site {
                rank,
                control,
                // SAFETY: the caller's promise.
                memory: unsafe { items.buffer() },
            }),
            _ => Way::Messages(items),
        }
    }
}

/// An error unless an operand of `given` bytes fits a target of `len`, and that fits the `room`
/// for a result, if there is any.
#[inline(always)]
pub(super) fn check_lengths(given: usize, len: usize, room: usize) -> Result<()> {
    match (given <= len, room == 0 || len <= room) {
        (true, true) => Ok(()),
        (false, _) => Err(too_long(given, len)),
        (_, false) => Err(too_long(len, room)),
    }
}

fn copy(from: Buffer<'_>, to: Buffer<'_>) -> Result<()> {
    let (len, room) = (from.packed_len(), to.packed_len());
    if len > room && room > 0 {
        return Err(too_long(len, room));
    }
    to.copy_from(from);
    Ok(())
}

/// # Safety
/// Both hold `len` bytes. MPI forbids them to overlap.
#[inline(always)]
unsafe fn copy_run(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        copy_bytes(
            slice::from_raw_parts(from, len),
            slice::from_raw_parts_mut(to, len),
        )
    }
}

/// Types that differ must still be made of elements of one size.
fn check_element(ours: &Datatype, theirs: &Datatype) -> Result<()> {
    if let Some((ours, theirs)) = ours.element().zip(theirs.element()) {
        let (our_name, their_name) = (ours.value.name(), theirs.value.name());
        ensure!(
            ours.size() == theirs.size(),
            Type,
            "a buffer is made of {our_name}, but the target of {their_name}"
        );
    }
    Ok(())
}

#[cold]
fn too_long(len: usize, room: usize) -> Error {
    error!(Truncate, "{len} bytes do not fit a buffer of {room}")
}
