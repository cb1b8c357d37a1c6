//! How a rank and its judge reach each other: through our `mpiexec`, which is the judge, or else
//! by letters over the first lane, with the judge in rank 0.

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
    own: VecDeque<Letter>,
    unsent: VecDeque<(Lpid, Aside, Vec<u8>)>,
    unfinished: FxHashMap<Lpid, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
enum Letter {
    Notice(Notice),
    Question(Question),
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
            Self::Lanes(letters) => letters.write(directory, 0, Letter::Notice(notice)),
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
    fn write(&mut self, directory: &Directory, to: Lpid, letter: Letter) {
        if to as usize == directory.rank() {
            return self.own.push_back(letter);
        }
        let bytes = encode(&letter);
        let pieces = bytes.chunks(Limits::MIN_PAYLOAD as usize);
        let last = pieces.len() - 1;
        for (index, piece) in pieces.enumerate() {
            let is_last = index == last;
            (self.unsent).push_back((to, Aside::Letter { is_last }, piece.into()));
        }
    }

    fn read(&mut self, hub: &Hub, directory: &Directory) -> Vec<Question> {
        let own = directory.rank() as Lpid;
        let mut letters: Vec<_> = self.own.drain(..).map(|it| (own, it)).collect();
        for (from, is_last, piece) in std::mem::take(&mut *hub.watch.mailbox.pieces.lock()) {
            self.unfinished.entry(from).or_default().extend(piece);
            let whole = is_last.then(|| decode(&self.unfinished.remove(&from)?));
            letters.extend(whole.flatten().map(|letter| (from, letter)));
        }
        let mut questions = Vec::new();
        for (from, letter) in letters {
            match letter {
                Letter::Question(question) => questions.push(question),
                Letter::Notice(notice) => self.hear(directory, from, notice),
            }
        }
        self.pass_judgement(directory);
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
    }

    fn pass_judgement(&mut self, directory: &Directory) {
        let Some(judge) = &mut self.judge else {
            return;
        };
        if let Some(report) = judge.take_report(Instant::now()) {
            let headline = report.deadlock.unwrap_or_default();
            super::condemn(directory, &(headline + &report.picture));
        }
        for (to, question) in std::mem::take(&mut judge.questions) {
            self.write(directory, to.rank, Letter::Question(question));
        }
    }
}
