//! Segments: ranges of addresses that every PE has a copy of, and the way to each copy.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use bytemuck::{Pod, Zeroable};
use mpid_api::Lpid;
use mpid_api::extension::{SharedMemory, SharedMemoryBox};

use super::globals;
use crate::comm::Comm;
use crate::memory::Place;
use crate::memory::chunk::Chunk;
use crate::p2p::Port;
use crate::rma::Space;
use crate::{Result, error};

/// The heap's segments double, so this many outgrow any address space.
const MAX_SEGMENTS: usize = 40;

/// All symmetric memory. Segments are only added, so finding one takes no lock.
pub struct Segments {
    /// First, so that its server stops before the memory goes.
    pub space: Space,
    list: [OnceLock<Segment>; MAX_SEGMENTS],
    /// On the server's lane.
    pub port: Port,
    pub world: Comm,
    /// For each PE, whether its memory can be mapped.
    is_near: Box<[bool]>,
}

pub struct Segment {
    start: usize,
    len: usize,
    copies: Box<[Replica]>,
    _memory: Option<Chunk>,
}

/// How some symmetric memory of one PE is reached.
#[derive(Clone, Copy)]
pub enum Reach {
    Direct(*mut u8),
    /// By messages to a PE of the world, at an address of its own.
    Far {
        pe: usize,
        address: usize,
    },
}

/// One PE's copy of a segment.
struct Replica {
    /// Its address here, or 0 until it is mapped.
    mapped: AtomicUsize,
    card: Card,
}

/// What a PE tells the others of its copy. All zeros say that it could not make one.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Card {
    start: usize,
    len: usize,
    place: Place,
}

impl Segments {
    pub fn new(world: &Comm) -> Result<Self> {
        let (engine, context) = (world.engine(), world.everyone()?.new_contexts(1)?);
        let port = Port::new(engine, context, engine.world().clone(), world.rank())?;
        let is_near = |pe| pe == world.rank() || engine.heap().reaches(pe as Lpid);
        let is_near: Box<[bool]> = (0..world.size()).map(is_near).collect();
        let space = Space::new(&port)?;
        if is_near.contains(&false) {
            space.serve()?;
        }
        Ok(Self {
            space,
            list: [const { OnceLock::new() }; MAX_SEGMENTS],
            port,
            world: world.clone(),
            is_near,
        })
    }

    /// The PEs whose memory can be mapped, this one among them.
    pub fn neighbors(&self) -> Vec<usize> {
        let pes = 0..self.is_near.len();
        pes.filter(|&pe| self.is_near[pe]).collect()
    }

    /// Makes whole pages of the executable symmetric. All PEs call.
    ///
    /// # Safety
    /// As for [`globals::share`].
    pub unsafe fn add_globals(&self, range: Range<usize>) -> Result<()> {
        let shared = self.shared_memory();
        let memory = shared
            .map(|_| Chunk::new(shared, range.len()))
            .transpose()?;
        let place = memory.as_ref().and_then(|it| it.locate(it.start(), 1));
        if let Some((shared, place)) = shared.zip(place) {
            // `mremap` could make this second mapping too, but not under valgrind.
            let spare = shared.map(self.world.rank() as Lpid, place.region)?;
            // SAFETY: the caller's promise, and the chunk is new.
            unsafe { globals::share(range.clone(), spare) }?;
        }
        self.add(Some((range, place)), memory).map(drop)
    }

    /// Adds `len` zeroed bytes at a multiple of `alignment`, and gives their address: on all PEs,
    /// which all call, or on none.
    pub fn add_heap(&self, len: usize, alignment: usize) -> Result<Option<usize>> {
        let memory = Chunk::new(self.shared_memory(), len.saturating_add(alignment)).ok();
        let own = memory.as_ref().map(|memory| {
            let start = memory.start().next_multiple_of(alignment);
            (start..start + len, memory.locate(start, len))
        });
        self.add(own, memory)
    }

    /// The segment that holds all `len` bytes at `address`, and how far into it they are.
    #[inline(always)]
    pub fn find(&self, address: usize, len: usize) -> Option<(&Segment, usize)> {
        for segment in &self.list {
            let segment = segment.get()?;
            let offset = address.wrapping_sub(segment.start);
            if offset < segment.len {
                return (len <= segment.len - offset).then_some((segment, offset));
            }
        }
        None
    }

    /// As [`Segments::find`], with an error for memory that is not symmetric.
    pub fn require(&self, address: usize, len: usize) -> Result<(&Segment, usize)> {
        self.find(address, len).ok_or_else(|| {
            error!(
                Buffer,
                "the {len} bytes at {address:#x} are not symmetric: they are neither in the \
                 symmetric heap nor a writable global or static variable of the executable"
            )
        })
    }

    /// The address here of the copy at `pe`, if there is such a PE and it has been mapped.
    #[inline(always)]
    pub fn mapped(&self, address: usize, len: usize, pe: usize) -> Option<*mut u8> {
        let (segment, offset) = self.find(address, len)?;
        let base = segment.copies.get(pe)?.mapped.load(Acquire);
        (base != 0).then_some((base + offset) as *mut u8)
    }

    /// The way to the copy at `pe`, a PE of the world. A neighbour's is mapped on first use.
    pub fn reach(&self, address: usize, len: usize, pe: usize) -> Result<Reach> {
        let (segment, offset) = self.require(address, len)?;
        let Replica { mapped, card } = &segment.copies[pe];
        if !self.is_near[pe] {
            let address = card.start + offset;
            return Ok(Reach::Far { pe, address });
        }
        if mapped.load(Acquire) == 0 {
            let heap = self.world.engine().heap();
            let base = heap.map(pe as Lpid, card.place, segment.len)?;
            mapped.store(base as usize, Release);
        }
        Ok(Reach::Direct((mapped.load(Acquire) + offset) as *mut u8))
    }

    /// Memory that no other PE maps stays private.
    fn shared_memory(&self) -> Option<&SharedMemoryBox> {
        let has_neighbors = self.neighbors().len() > 1;
        (self.world.engine().shared_memory()).filter(|_| has_neighbors)
    }

    fn add(
        &self,
        own: Option<(Range<usize>, Option<Place>)>,
        memory: Option<Chunk>,
    ) -> Result<Option<usize>> {
        let Some(slot) = self.list.iter().find(|slot| slot.get().is_none()) else {
            return Ok(None);
        };
        let own = own.map_or(Card::zeroed(), |(range, place)| Card {
            start: range.start,
            len: range.len(),
            place: place.unwrap_or(Place::zeroed()),
        });
        let base = own.start as *mut u8;
        // SAFETY: the memory lasts as long as the space. Peers may use it once they have the card.
        unsafe { self.space.attach(base, own.len) }?;
        let cards = self.world.everyone()?.gather(&[own])?;
        let len = cards.iter().map(|card| card.len).min().unwrap_or(0);
        if len == 0 {
            return self.space.detach(base).map(|()| None);
        }
        let replica = |card| Replica {
            mapped: AtomicUsize::new(0),
            card,
        };
        let copies: Box<[_]> = cards.into_iter().map(replica).collect();
        copies[self.world.rank()].mapped.store(own.start, Release);
        slot.get_or_init(|| Segment {
            start: own.start,
            len,
            copies,
            _memory: memory,
        });
        Ok(Some(own.start))
    }
}

impl Reach {
    pub fn direct(self) -> Option<*mut u8> {
        match self {
            Self::Direct(address) => Some(address),
            Self::Far { .. } => None,
        }
    }
}
