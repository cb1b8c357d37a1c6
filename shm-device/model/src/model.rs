//! Runs the device's own `ring.rs` under loom: two senders, and a receiver that goes to sleep.
//!
//! Nothing here orders the threads but the ring. In every schedule no slot or line is used by two
//! at once, packets come whole, once and in order, and no packet waits for an unwoken receiver.

mod parts;
#[allow(dead_code, reason = "the lane uses the rest")]
#[path = "../../src/prefetch.rs"]
mod prefetch;
#[allow(dead_code, reason = "the lane uses the rest")]
#[path = "../../src/ring.rs"]
mod ring;

use std::cell::Cell;
use std::rc::Rc;

use mpid_api::{Header, Payload};

use parts::{SLOTS, UnsafeCell};
use prefetch::NextPacket;
use ring::{Counters, INLINE, LINE, Push, Reader, Rest, Ring, Slot};

const LINES: usize = 4;
const SMALL: usize = 8;
const ONE_LINE: usize = INLINE + 1;
const TWO_LINES: usize = LINE + 1;

#[test]
fn small_packets_wake_a_sleeper() {
    check(&[], [&[SMALL, SMALL], &[SMALL]]);
}

#[test]
fn large_packets_wake_a_sleeper() {
    check(&[], [&[ONE_LINE, SMALL], &[TWO_LINES]]);
}

#[test]
fn slots_are_used_again_only_once_read() {
    check(&[SMALL, SMALL], [&[SMALL], &[SMALL]]);
}

#[test]
fn lines_are_used_again_only_once_read() {
    check(&[ONE_LINE, TWO_LINES], [&[TWO_LINES], &[ONE_LINE]]);
}

/// The lengths of the packets that are there at the start, and of those that each sender tries.
fn check(waiting: &'static [usize], plans: [&'static [usize]; 2]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.check(move || {
        let inbox = Rc::new(Inbox::new());
        let mut sent = vec![inbox.send(0, waiting)];
        assert_eq!(sent[0], waiting);
        let start = |number, plan| {
            let inbox = Rc::clone(&inbox);
            loom::thread::spawn(move || inbox.send(number, plan))
        };
        let senders = [start(1, plans[0]), start(2, plans[1])];
        let mut receiver = Receiver::new(&inbox);
        let sleeps_for_good = receiver.work();
        sent.extend(senders.map(|sender| sender.join().unwrap()));

        if sleeps_for_good && !inbox.bell.get() {
            assert_eq!(receiver.received[..], sent, "a wake-up was lost");
        }
        while receiver.poll() {}
        assert_eq!(receiver.received[..], sent);
        assert!(matches!(receiver.reader.rest(), Rest::Armed));
        assert!(inbox.ring().has_room(TWO_LINES));
    });
}

struct Inbox {
    counters: Counters,
    slots: [Slot; SLOTS],
    bytes: std::cell::UnsafeCell<[u8; LINES * LINE]>,
    /// The ring reaches its lines by pointer, so these tell loom of each use.
    lines: [UnsafeCell<()>; LINES],
    /// Stands for the socket. loom does not see it, so it orders nothing.
    bell: Cell<bool>,
}

impl Inbox {
    fn new() -> Self {
        Self {
            counters: Counters::default(),
            slots: Default::default(),
            bytes: [0; _].into(),
            lines: [(); _].map(UnsafeCell::new),
            bell: Cell::new(false),
        }
    }

    fn ring(&self) -> Ring {
        let (slots, lines) = (self.slots.as_ptr(), self.bytes.get().cast());
        // SAFETY: the parts are new, and every user of the ring keeps the inbox.
        unsafe { Ring::new(&self.counters, slots, lines, LINES as u32) }
    }

    fn touch(&self, payload: &[u8]) {
        if payload.len() > INLINE {
            let first = (payload.as_ptr().addr() - self.bytes.get().addr()) / LINE;
            for line in &self.lines[first..][..payload.len().div_ceil(LINE)] {
                line.get();
            }
        }
    }

    /// Sends as a lane does, until the ring is full. Gives the lengths of what went.
    fn send(&self, sender: u32, plan: &[usize]) -> Vec<usize> {
        let (ring, mut next) = (self.ring(), NextPacket::UNKNOWN);
        let mut went = |&(index, &len): &(usize, &usize)| {
            let (header, bytes) = packet(sender as usize, index, len);
            let pack = |into: &mut [u8]| {
                self.touch(into);
                into.copy_from_slice(&bytes);
            };
            if len <= INLINE && ring.push_plain(sender, header, &bytes, &mut next) {
                return true;
            }
            let push = ring.push(sender, header, Payload::packed(len, &pack), &mut next);
            self.bell.update(|rung| rung || push == Push::Wake);
            push != Push::Full
        };
        let gone = plan.iter().enumerate().take_while(&mut went);
        gone.map(|(_, &len)| len).collect()
    }
}

struct Receiver<'a> {
    inbox: &'a Inbox,
    reader: Reader,
    /// The lengths of each sender's packets.
    received: [Vec<usize>; 3],
}

impl<'a> Receiver<'a> {
    fn new(inbox: &'a Inbox) -> Self {
        Self {
            inbox,
            // SAFETY: it is the only one.
            reader: unsafe { Reader::new(inbox.ring()) },
            received: Default::default(),
        }
    }

    /// Polls and prepares to sleep as a lane does. Answers whether it sleeps with no time limit.
    fn work(&mut self) -> bool {
        loop {
            while self.poll() {}
            self.inbox.bell.set(false);
            match self.reader.rest() {
                Rest::No => {}
                Rest::Briefly => return false,
                Rest::Armed => {
                    loom::thread::yield_now();
                    if !self.inbox.bell.get() {
                        return true;
                    }
                }
            }
        }
    }

    fn poll(&mut self) -> bool {
        let Some(mark) = self.reader.ready() else {
            return false;
        };
        let (sender, len) = (mark.sender(), mark.len());
        let (header, payload) = self.reader.take(mark);
        self.inbox.touch(payload);
        let expected = packet(sender, self.received[sender].len(), len);
        assert_eq!((header, payload.to_vec()), expected);
        self.received[sender].push(len);
        true
    }
}

fn packet(sender: usize, index: usize, len: usize) -> (Header, Vec<u8>) {
    let bytes = vec![(1 + 16 * sender + index) as u8; len];
    (Header(sender as u64, index as u64), bytes)
}
