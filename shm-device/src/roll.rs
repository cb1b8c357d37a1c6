//! Getting past the slot of a sender that died between claiming and marking it.
//!
//! A claim does not say whose it is. So a receiver that finds itself held up calls the roll, and
//! each living sender answers between two pushes. Once all have, whatever was claimed before the
//! call and is still unmarked belongs to the dead.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, fence};

use crate::bell::BellName;
use crate::door::Visitor;
use crate::inbox::Inbox;
use crate::ring::{Claims, Reader};

const PRESENT: u8 = 1;
const CALLED: u8 = 2;
const LEFT: u8 = 3;

/// Where one sender stands with one inbox. It starts as zero, for a sender that has yet to come.
#[repr(transparent)]
pub struct Presence(AtomicU8);

/// The receiver's side: the claims that had been made at its last call.
#[derive(Default)]
pub struct Roll(Option<Claims>);

impl Presence {
    pub fn arrive(&self) {
        self.0.store(PRESENT, Relaxed);
        // Whoever sees one of this sender's claims sees this too.
        fence(Release);
    }

    pub fn answer(&self) {
        if self.0.load(Relaxed) == CALLED {
            let _ = self.0.compare_exchange(CALLED, PRESENT, AcqRel, Relaxed);
        }
    }

    /// The sender closes in an orderly way.
    pub fn leave(&self) {
        self.0.store(LEFT, Release);
    }

    pub fn has_left(&self) -> bool {
        self.0.load(Acquire) == LEFT
    }

    /// Always a write, so that an earlier answer cannot pass for one to this call.
    fn call(&self) {
        let call = |state| matches!(state, PRESENT | CALLED).then_some(CALLED);
        let _ = self.0.fetch_update(AcqRel, Acquire, call);
    }

    fn owes_an_answer(&self) -> bool {
        self.0.load(Acquire) == CALLED
    }
}

impl Roll {
    /// Takes the next step, if the reader is held up. `visitors` gives the inbox's senders.
    pub fn advance(
        &mut self,
        reader: &mut Reader,
        inbox: &Inbox,
        visitors: impl FnOnce() -> Vec<Visitor>,
    ) {
        let claims = reader.claims();
        if !reader.is_held_up_by(claims) {
            self.0 = None;
            return;
        }
        let mut senders = (0..).map(|number| inbox.presence(number)).zip(visitors());
        match self.0.filter(|&called| reader.is_held_up_by(called)) {
            None => {
                senders.for_each(|(presence, _)| presence.call());
                self.0 = Some(claims);
            }
            Some(called) => {
                let may_be_writing = |(presence, visitor): (&Presence, Visitor)| {
                    presence.owes_an_answer() && !BellName(visitor.token, visitor.lane).is_gone()
                };
                if !senders.any(may_be_writing) {
                    // SAFETY: every sender has died, or been between pushes, since those claims.
                    unsafe { reader.skip_abandoned(called) };
                }
            }
        }
    }
}
