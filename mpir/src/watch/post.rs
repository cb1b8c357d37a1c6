//! How a rank and its judge reach each other: through our `mpiexec`, which is the judge, or else
//! by letters over the first lane, with the judge in rank 0. Those pass along a tree, so that no
//! rank needs a connection to all.

use std::collections::VecDeque;
use std::time::Instant;

use mpid_api::{Endpoint, Limits, Lpid};
use mpir_pmi::Client;
use mpir_watch::{Id, Judge, Notice, Question, decode, encode};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::engine::{Directory, Hub};
use crate::p2p::Aside;

/// Every process has this lane.
const FIRST_LANE: mpid_api::LaneId = 0;
/// The children of a rank in the tree.
const BRANCHES: Lpid = 8;

/// Where the channels leave the packets that are no part of any message.
#[derive(Default)]
pub struct Mailbox {
    /// The latest round, and how many of its markers have come.
    markers: Mutex<(u64, u64)>,
    pieces: Mutex<Vec<(Lpid, bool, Vec<u8>)>>,
}

/// A rank's way to its judge.
pub(super) enum Post {
    Launcher(&'static Client),
    Lanes(Box<Letters>),
}

#[derive(Default)]
pub(super) struct Letters {
    /// In rank 0, from the first notice on.
    judge: Option<Judge>,
    /// What is for this rank, or is to be passed on.
    inbox: VecDeque<Letter>,
    unsent: VecDeque<(Lpid, Aside, Vec<u8>)>,
    unfinished: FxHashMap<Lpid, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
enum Letter {
    Notice { from: Lpid, notice: Notice },
    Question { to: Lpid, question: Question },
}

impl Mailbox {
    pub fn take_in(&self, from: Lpid, aside: Aside, payload: &[u8]) {
        match aside {
            Aside::Marker { round } => {
                let mut markers = self.markers.lock();
                if round > markers.0 {
                    *markers = (round, 0);
                }
                markers.1 += u64::from(round == markers.0);
            }
            Aside::Letter { is_last } => self.pieces.lock().push((from, is_last, payload.into())),
        }
    }

    pub(super) fn markers_of(&self, round: u64) -> u64 {
        let markers = *self.markers.lock();
        if markers.0 == round { markers.1 } else { 0 }
    }
}

/// Our own `mpiexec`, if that has started this process.
pub(super) fn own_launcher() -> Option<&'static Client> {
    let launcher = crate::engine::launcher().ok().flatten();
    launcher.filter(|client| client.is_watched())
}

impl Post {
    pub fn new() -> Self {
        own_launcher().map_or_else(|| Self::Lanes(Box::default()), Self::Launcher)
    }

    pub fn tell(&mut self, directory: &Directory, notice: Notice) {
        match self {
            // A launcher that cannot be reached has ended the job already.
            Self::Launcher(client) => drop(client.tell_watcher(&encode(&notice))),
            Self::Lanes(letters) => {
                let from = directory.rank() as Lpid;
                letters.inbox.push_back(Letter::Notice { from, notice });
            }
        }
    }

    /// What the judge has asked since the last time.
    pub fn questions(&mut self, hub: &Hub, directory: &Directory) -> Vec<Question> {
        match self {
            Self::Launcher(client) => {
                let questions = client.take_from_watcher();
                questions.iter().filter_map(|it| decode(it)).collect()
            }
            Self::Lanes(letters) => letters.read(hub, directory),
        }
    }

    /// Sends what waits, as far as there is room.
    pub fn flush(&mut self, hub: &Hub) {
        let Self::Lanes(letters) = self else {
            return;
        };
        let (channels, mut full) = (hub.channels(), FxHashSet::default());
        let Some(channel) = channels.iter().find(|it| it.lane == FIRST_LANE) else {
            return;
        };
        letters.unsent.retain(|&(lpid, aside, ref piece)| {
            let to = Endpoint {
                lpid,
                lane: FIRST_LANE,
            };
            let send = || channel.change(|protocol| protocol.send_aside(to, aside, piece));
            let is_kept = full.contains(&lpid) || !send();
            full.extend(is_kept.then_some(lpid));
            is_kept
        });
    }
}

impl Letters {
    fn write(&mut self, to: Lpid, letter: Letter) {
        let bytes = encode(&letter);
        let pieces = bytes.chunks(Limits::MIN_PAYLOAD as usize);
        let last = pieces.len() - 1;
        for (index, piece) in pieces.enumerate() {
            let is_last = index == last;
            (self.unsent).push_back((to, Aside::Letter { is_last }, piece.into()));
        }
    }

    fn read(&mut self, hub: &Hub, directory: &Directory) -> Vec<Question> {
        for (from, is_last, piece) in std::mem::take(&mut *hub.watch.mailbox.pieces.lock()) {
            self.unfinished.entry(from).or_default().extend(piece);
            let whole = is_last.then(|| decode::<Letter>(&self.unfinished.remove(&from)?));
            self.inbox.extend(whole.flatten());
        }
        self.pass_judgement(directory);
        let (own, mut questions) = (directory.rank() as Lpid, Vec::new());
        while let Some(letter) = self.inbox.pop_front() {
            match letter {
                Letter::Notice { from, notice } if own == 0 => self.hear(directory, from, notice),
                Letter::Notice { .. } => self.write(parent(own), letter),
                Letter::Question { to, question } if to == own => questions.push(question),
                Letter::Question { to, .. } => self.write(child_toward(own, to), letter),
            }
        }
        questions
    }

    fn hear(&mut self, directory: &Directory, from: Lpid, notice: Notice) {
        let Some(from) = super::picture::id_of(directory, from) else {
            return;
        };
        let judge = self.judge.get_or_insert_with(|| {
            let (mut judge, size) = (Judge::default(), directory.size() as u32);
            judge.add_world(from.job, size);
            (0..size).for_each(|rank| judge.join(Id { rank, ..from }));
            judge
        });
        judge.hear(from, notice, Instant::now());
        self.pass_judgement(directory);
    }

    fn pass_judgement(&mut self, directory: &Directory) {
        let Some(judge) = &mut self.judge else {
            return;
        };
        if let Some(report) = judge.take_report(Instant::now()) {
            let headline = report.deadlock.unwrap_or_default();
            super::condemn(directory, &(headline + &report.picture));
        }
        for (Id { rank: to, .. }, question) in judge.questions.drain(..) {
            self.inbox.push_back(Letter::Question { to, question });
        }
    }
}

fn parent(rank: Lpid) -> Lpid {
    rank.saturating_sub(1) / BRANCHES
}

fn child_toward(own: Lpid, mut descendant: Lpid) -> Lpid {
    while parent(descendant) > own {
        descendant = parent(descendant);
    }
    descendant
}
