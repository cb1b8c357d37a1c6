//! The board: memory that a host's ranks share, through which they trade pieces in steps.
//!
//! Every member counts the same steps. In a step a member may publish one piece, which any number
//! of others read in place. A small piece lies in the cell that announces it, and a larger one in
//! the member's ring. Both are reused once every member has finished that step.
//!
//! Two members announce pieces, and pass those of a word, in one line that both write, if it is free:
//! fetching that line to read the question also wins the right to write the answer. For the same
//! reason they pass longer pieces in [`Trays`].

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpid_api::{Trays, prefetch};

use super::cells::{Cells, Head, INLINE, RING, STEPS, TRAYS};
use super::span::Span;

/// Crowded members take turns in the same caches, so together they use only this much of their
/// rings, and each at least that much.
const CROWDED_RINGS: (usize, usize) = (16 << 20, 512 << 10);
const LINE: usize = 64;
const WORD: usize = size_of::<u64>();
/// A member says how far it has got after this many steps or a 32nd of its ring, and no more often: a waiting
/// writer polls that line, which makes each store to it slow.
const REPORT_STEPS: u64 = STEPS as u64 / 4;
/// Rings are mapped whole once this much has passed through them; others' only if they are small.
const POPULATE_AFTER: usize = 32 << 10;
const POPULATE_IN_ALL: usize = 32 << 20;
/// Enough to see a peer that is at the same step, without the way round through the engine.
const SPINS: u32 = 24;
const PREFETCH_STEPS: u64 = 4;

/// A cell's word holds the label above the line of the ring at which the piece starts.
const PLACE_BITS: u32 = 16;
const PLACE_INLINE: u64 = (1 << PLACE_BITS) - 1;
const PLACE_FIRST_TRAY: u64 = (RING / LINE) as u64;
/// A shared head's word may be the piece, so its stamp holds the label, in this many low bits.
const SHARED_LABEL_BITS: u32 = 16;

/// One member's view. Only the collective whose turn it is uses it.
pub(super) struct Board {
    cells: Cells,
    member: usize,
    /// Whether the members outnumber their CPUs. All hold the same value.
    pub crowded: bool,
    /// How much of each ring is in use: a power of two.
    ring: usize,
    /// The oldest step that we have not ended, and the next that we begin.
    step: Cell<u64>,
    begun: Cell<u64>,
    /// Every member is known to have finished the steps before this one.
    floor: Cell<u64>,
    /// Each of our shared heads is free once the floor has reached this.
    shared_until: [Cell<u64>; 2],
    /// The length of the pieces of the steps that we have finished but not reported.
    unreported: Cell<usize>,
    /// The length of all steps' pieces that needed a ring.
    traffic: Cell<usize>,
    /// Bytes of our ring used so far, and that figure as each recent step began.
    used: Cell<u64>,
    used_before: [Cell<u64>; STEPS],
    trays: RefCell<Trays>,
    /// Where the piece that we are reading in the oldest step starts, if it is in a tray.
    tray_read: Cell<Option<u32>>,
    /// Whether its length is other than we expected, so that we cannot tell what we gain.
    is_misread: Cell<bool>,
}

// SAFETY: turns (see `site`) order all uses of the `Cell`s.
unsafe impl Sync for Board {}

impl Board {
    pub fn new(cells: Cells, member: usize, crowded: bool) -> Self {
        let mut trays = Trays::default();
        if cells.members() == 2 {
            trays.gain((member * TRAYS) as u32, TRAYS);
        }
        let share = (CROWDED_RINGS.0 / cells.members()).next_power_of_two();
        Self {
            ring: if crowded {
                share.clamp(CROWDED_RINGS.1, RING)
            } else {
                RING
            },
            trays: RefCell::new(trays),
            tray_read: Cell::new(None),
            is_misread: Cell::new(false),
            cells,
            member,
            crowded,
            step: Cell::new(0),
            begun: Cell::new(0),
            floor: Cell::new(0),
            shared_until: [0; 2].map(Cell::new),
            unreported: Cell::new(0),
            traffic: Cell::new(0),
            used: Cell::new(0),
            used_before: [0; STEPS].map(Cell::new),
        }
    }

    #[inline]
    pub fn member(&self) -> usize {
        self.member
    }

    #[inline]
    pub fn members(&self) -> usize {
        self.cells.members()
    }

    /// The most that one step can publish.
    #[inline]
    pub fn max_piece(&self) -> usize {
        self.ring / 4
    }

    /// Whether a piece of `len` bytes can be published in the next step to begin.
    #[inline(always)]
    pub fn has_room(&self, len: usize) -> bool {
        self.fits(len) || self.raise_floor_for(len)
    }

    /// Begins a step in which no member publishes more than `len` bytes; the one before may still
    /// be open. If we `give`, we publish that many, for which there must be room. The label has up
    /// to 48 bits, and is at least `len` if there are two members.
    #[inline(always)]
    pub fn begin_step(&self, len: usize, label: usize, give: bool, fill: impl FnOnce(Span)) {
        // Each ring's pages come from its writer's NUMA node.
        if self.starts_heavy_use(len) {
            self.cells.populate(self.member..self.member + 1, self.ring);
        }
        let step = self.begun.get();
        if give {
            self.publish(step, len, label, fill);
        }
        self.begun.set(step + 1);
        self.used_before[(step + 1) as usize % STEPS].set(self.used.get());
    }

    /// Takes those who have published off the front of `awaited`, and answers whether none is left.
    /// A label other than the `expected` one is put in `odd`.
    #[inline(always)]
    pub fn strike_published(
        &self,
        awaited: &mut Range<usize>,
        expected: usize,
        odd: &mut Option<usize>,
    ) -> bool {
        while awaited.start < awaited.end {
            if awaited.start != self.member {
                match self.label(awaited.start) {
                    None => return false,
                    Some(label) if label != expected => {
                        *odd = Some(label);
                        self.is_misread.set(true);
                    }
                    Some(_) => {}
                }
            }
            awaited.start += 1;
        }
        true
    }

    /// The label that `member` has published in the oldest step, if it has.
    #[inline(always)]
    fn label(&self, member: usize) -> Option<usize> {
        if let Some((_, label)) = self.shared(member) {
            return Some(label);
        }
        let (step, head) = (self.step.get(), self.cells.head(member, self.step.get()));
        (head.stamp.load(Acquire) == step + 1).then(|| {
            // A reader who has fallen behind would otherwise miss at every step.
            prefetch::for_reading(self.head_line(member, step + PREFETCH_STEPS), 1);
            (head.word.load(Relaxed) >> PLACE_BITS) as usize
        })
    }

    /// The piece, of `len` bytes, that `member` has published. It is valid until the step ends.
    #[inline(always)]
    pub fn piece(&self, member: usize, len: usize) -> Span {
        let step = self.step.get();
        let at_place = |head: &Head| {
            let place = head.word.load(Relaxed) & PLACE_INLINE;
            if (PLACE_FIRST_TRAY..PLACE_INLINE).contains(&place) {
                self.tray_read.set(Some(tray_start(place) as u32));
            }
            self.at_place(member, step, place)
        };
        let room = match self.shared(member) {
            Some((head, ..=WORD)) => word_of(head),
            Some((head, _)) => at_place(head),
            None => at_place(self.cells.head(member, step)),
        };
        room.part(0..len)
    }

    /// Whether `holds` does now or, if CPUs are to spare, within a few hundred nanoseconds.
    #[inline(always)]
    pub fn spin(&self, mut holds: impl FnMut() -> bool) -> bool {
        let mut spins_left = if self.crowded { 0 } else { SPINS };
        while !holds() {
            if spins_left == 0 {
                return false;
            }
            spins_left -= 1;
            std::hint::spin_loop();
        }
        true
    }

    /// Ends the oldest step, begun with `len`. That many others were `seen` to publish in it after
    /// they had ended all earlier steps.
    #[inline(always)]
    pub fn end_step(&self, len: usize, seen: usize) {
        if len > INLINE {
            if self.starts_heavy_use(len) && self.members() * self.ring <= POPULATE_IN_ALL {
                self.cells.populate(0..self.members(), self.ring);
            }
            self.traffic.set(self.traffic.get().saturating_add(len));
        }
        let is_misread = self.is_misread.take();
        if let Some(start) = self.tray_read.take().filter(|_| !is_misread) {
            self.trays.borrow_mut().gain(start, len);
        }
        if seen + 1 == self.members() {
            self.floor.set(self.step.get());
        }
        let next = self.step.get() + 1;
        self.step.set(next);
        self.unreported.set(self.unreported.get() + len);
        if next.is_multiple_of(REPORT_STEPS) || self.unreported.get() >= self.ring / 32 {
            self.unreported.set(0);
            self.cells.finished(self.member).store(next, Release);
        }
    }

    #[inline(always)]
    fn publish(&self, step: u64, len: usize, label: usize, fill: impl FnOnce(Span)) {
        let until = &self.shared_until[step as usize % 2];
        // A piece that fills a cell's line comes quicker with its own head.
        let suits_sharing = label <= WORD || (len > INLINE && label < 1 << SHARED_LABEL_BITS);
        let shares = self.members() == 2 && suits_sharing && until.get() <= self.floor.get();
        let (head, stamp) = if shares {
            until.set(step + 1);
            (
                self.cells.shared_head(self.member, step),
                shared_stamp(step) | label as u64,
            )
        } else {
            prefetch::for_writing(self.head_line(self.member, step + 2 * PREFETCH_STEPS), 1);
            (self.cells.head(self.member, step), step + 1)
        };
        let place = (!shares || label > WORD).then(|| self.take_place(len));
        let room = place.map_or(word_of(head), |place| {
            self.at_place(self.member, step, place)
        });
        fill(room.part(0..len));
        // Together and last, so that a reader who polls the line takes it from us only once.
        if let Some(place) = place {
            head.word
                .store((label as u64) << PLACE_BITS | place, Relaxed);
        }
        head.stamp.store(stamp, Release);
    }

    #[inline(always)]
    fn head_line(&self, member: usize, step: u64) -> *const u8 {
        std::ptr::from_ref(self.cells.head(member, step)).cast()
    }

    #[inline]
    fn starts_heavy_use(&self, len: usize) -> bool {
        let traffic = self.traffic.get();
        len > INLINE && traffic < POPULATE_AFTER && traffic + len >= POPULATE_AFTER
    }

    /// `member`'s shared head and its label, if it has used that in the oldest step.
    #[inline(always)]
    fn shared(&self, member: usize) -> Option<(&Head, usize)> {
        if self.cells.members() != 2 {
            return None;
        }
        let head = self.cells.shared_head(member, self.step.get());
        let label = head.stamp.load(Acquire) ^ shared_stamp(self.step.get());
        (label < 1 << SHARED_LABEL_BITS).then_some((head, label as usize))
    }

    #[inline(always)]
    fn fits(&self, len: usize) -> bool {
        let floor = self.floor.get();
        let oldest = || self.used_before[floor as usize % STEPS].get();
        self.begun.get() - floor < STEPS as u64
            && (len <= INLINE || self.next_stretch(len).end - oldest() <= self.ring as u64)
    }

    #[inline(never)]
    fn raise_floor_for(&self, len: usize) -> bool {
        let finished =
            (0..self.cells.members()).map(|member| self.cells.finished(member).load(Acquire));
        self.floor.set(
            finished
                .fold(self.step.get(), u64::min)
                .max(self.floor.get()),
        );
        self.fits(len)
    }

    #[inline]
    fn take_place(&self, len: usize) -> u64 {
        if len <= INLINE {
            return PLACE_INLINE;
        }
        if let Some(start) = self.trays.borrow_mut().spend(len) {
            return PLACE_FIRST_TRAY + u64::from(start) / LINE as u64;
        }
        let taken = self.next_stretch(len);
        self.used.set(taken.end);
        (taken.start & (self.ring as u64 - 1)) / LINE as u64
    }

    /// Where the next piece would go, in bytes used. A piece never wraps.
    #[inline]
    fn next_stretch(&self, len: usize) -> Range<u64> {
        let (used, len, ring) = (
            self.used.get(),
            len.next_multiple_of(LINE) as u64,
            self.ring as u64,
        );
        let start = if (used & (ring - 1)) + len > ring {
            (used | (ring - 1)) + 1
        } else {
            used
        };
        start..start + len
    }

    #[inline]
    fn at_place(&self, member: usize, step: u64, place: u64) -> Span {
        match place {
            PLACE_INLINE => self.cells.inline(member, step),
            PLACE_FIRST_TRAY.. => self.cells.trays().part(tray_start(place)..usize::MAX),
            line => self.cells.ring(member).part(line as usize * LINE..RING),
        }
    }
}

#[inline]
fn tray_start(place: u64) -> usize {
    (place - PLACE_FIRST_TRAY) as usize * LINE
}

#[inline]
fn shared_stamp(step: u64) -> u64 {
    (step + 1) << SHARED_LABEL_BITS
}

#[inline]
fn word_of(head: &Head) -> Span {
    // SAFETY: the head lives as long as the board, and its stamp orders all access to the word.
    unsafe { Span::new(head.word.as_ptr().cast(), WORD) }
}
