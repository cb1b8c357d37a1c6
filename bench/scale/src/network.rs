//! A network that works in rounds: packets wait until no rank can go on without one.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::LazyLock;

use mpid_api::{Endpoint, Header};
use parking_lot::{Mutex, MutexGuard};
use rustix::event::{EventfdFlags, eventfd};

/// A rank looks at what it waits for between polls, so after this many in vain it is stuck.
const EMPTY_POLLS: u32 = 2;

/// One job runs at a time.
static NETWORK: Mutex<Network> = Mutex::new(Network {
    ranks: Vec::new(),
    in_flight: Vec::new(),
    at_work: 0,
    rounds: 0,
});

pub struct Network {
    ranks: Vec<Rank>,
    /// Each with its destination.
    in_flight: Vec<(usize, Letter)>,
    at_work: usize,
    rounds: usize,
}

pub struct Letter {
    pub from: Endpoint,
    pub header: Header,
    pub payload: Vec<u8>,
}

struct Rank {
    inbox: VecDeque<Letter>,
    bell: OwnedFd,
    /// Zero while it is stuck or finished.
    polls_left: u32,
    is_finished: bool,
    /// Sent and received.
    packets: usize,
    bytes: usize,
}

impl Network {
    pub fn lock() -> MutexGuard<'static, Self> {
        NETWORK.lock()
    }

    /// Begins a job.
    pub fn reset(&mut self, ranks: usize) {
        let rank = |_| Rank {
            inbox: VecDeque::new(),
            bell: new_bell(),
            polls_left: EMPTY_POLLS,
            is_finished: false,
            packets: 0,
            bytes: 0,
        };
        self.ranks.clear();
        self.ranks.extend((0..ranks).map(rank));
        (self.at_work, self.rounds) = (ranks, 0);
    }

    /// The rounds, and the most packets and bytes that one rank has handled.
    pub fn totals(&self) -> [usize; 3] {
        let most = |of: fn(&Rank) -> usize| self.ranks.iter().map(of).max().unwrap_or(0);
        [self.rounds, most(|it| it.packets), most(|it| it.bytes)]
    }

    pub fn send(&mut self, to: usize, letter: Letter) {
        for rank in [letter.from.lpid as usize, to] {
            self.ranks[rank].packets += 1;
            self.ranks[rank].bytes += letter.payload.len();
        }
        self.set_to_work(letter.from.lpid as usize);
        self.in_flight.push((to, letter));
    }

    pub fn poll(&mut self, number: usize) -> Option<Letter> {
        let rank = &mut self.ranks[number];
        let letter = rank.inbox.pop_front();
        if letter.is_none() && rank.polls_left > 0 {
            rank.polls_left -= 1;
            if rank.polls_left == 0 {
                self.one_has_stopped();
            }
        }
        letter
    }

    /// What to sleep on, unless the rank should poll instead.
    pub fn bell(&self, number: usize) -> Option<RawFd> {
        let rank = &self.ranks[number];
        // This fails only if the bell has not rung.
        let _ = rustix::io::read(&rank.bell, &mut [0; 8]);
        (rank.polls_left == 0 && rank.inbox.is_empty()).then(|| rank.bell.as_raw_fd())
    }

    /// A descriptor that never turns readable.
    pub fn silence(&self) -> RawFd {
        static SILENCE: LazyLock<OwnedFd> = LazyLock::new(new_bell);
        SILENCE.as_raw_fd()
    }

    /// The rank's operation has returned.
    pub fn finish(&mut self, number: usize) {
        self.ranks[number].is_finished = true;
        if std::mem::take(&mut self.ranks[number].polls_left) > 0 {
            self.one_has_stopped();
        }
    }

    fn one_has_stopped(&mut self) {
        self.at_work -= 1;
        if self.at_work > 0 || self.in_flight.is_empty() {
            return;
        }
        self.rounds += 1;
        for (to, letter) in std::mem::take(&mut self.in_flight) {
            self.ranks[to].inbox.push_back(letter);
            self.set_to_work(to);
        }
    }

    fn set_to_work(&mut self, number: usize) {
        let rank = &mut self.ranks[number];
        if !rank.is_finished && std::mem::replace(&mut rank.polls_left, EMPTY_POLLS) == 0 {
            self.at_work += 1;
            rustix::io::write(&rank.bell, &1_u64.to_ne_bytes()).expect("room in the count");
        }
    }
}

fn new_bell() -> OwnedFd {
    eventfd(0, EventfdFlags::NONBLOCK).expect("a descriptor for each rank")
}
