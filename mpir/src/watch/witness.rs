//! The process's part in a proof: it claims that nothing can move here, and stands by that or not.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use mpid_api::{Endpoint, Lpid};
use mpir_watch::{Claim, Notice, Question};
use rustc_hash::{FxHashMap, FxHashSet};

use super::post::Post;
use super::stall::{Aim, Stall};
use super::{picture, threads};
use crate::engine::{Channel, Directory, Hub};
use crate::p2p::Aside;
use crate::{Result, settings};

/// The helper may wake far more often than the post is worth checking.
const TENDING_PERIOD: Duration = Duration::from_millis(40);
/// Between two samples of a process that waits. It takes two equal ones to make a claim.
const SAMPLING_PERIOD: Duration = Duration::from_millis(400);
/// The first look may have begun too early, and the second may only find a channel unattended.
const LOOKS_FOR_A_FRESH_ONE: u64 = 3;

pub struct Witness {
    directory: Arc<Directory>,
    post: Post,
    /// Whether the user wants deadlocks to end the job.
    may_claim: bool,
    next_tending: Instant,
    next_sample: Instant,
    vigil: Option<Vigil>,
    failed_tests: u32,
    /// The lanes that have sent to each guest.
    greeted: FxHashSet<(mpid_api::LaneId, Lpid)>,
}

/// A time in which nothing has been seen to move.
struct Vigil {
    state: State,
    /// Each wait, with its looks as the current step began.
    looks: Vec<(Arc<Stall>, u64)>,
    step: Step,
}

enum Step {
    Watching,
    Claimed,
    Verifying(Round),
}

struct Round {
    number: u64,
    unsent: Vec<(Arc<Channel>, Endpoint)>,
    sent: u64,
    /// The markers that had come when the judge was last told.
    told: Option<u64>,
}

/// Changes with whatever happens in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct State {
    events: u64,
    moves: u64,
    parked_threads: u64,
}

impl Witness {
    pub fn new(directory: &Arc<Directory>) -> Result<Self> {
        Ok(Self {
            directory: Arc::clone(directory),
            post: Post::new(),
            may_claim: settings::DEADLOCK.choice(&["end", "wait"])? == "end",
            next_tending: Instant::now() + TENDING_PERIOD,
            next_sample: Instant::now(),
            vigil: None,
            failed_tests: 0,
            greeted: FxHashSet::default(),
        })
    }

    pub fn tend(&mut self, hub: &Hub) {
        let now = Instant::now();
        if now < self.next_tending {
            return;
        }
        self.next_tending = now + TENDING_PERIOD;
        let stalls = hub.watch.stalls();
        // The helper does all the looking for a thread that finalizes.
        (stalls.iter().filter(|it| it.is_final())).for_each(|it| _ = it.looks.fetch_add(1, SeqCst));
        let failed_tests = hub.failed_tests();
        let is_polling = std::mem::replace(&mut self.failed_tests, failed_tests) != failed_tests;
        for question in self.post.questions(hub, &self.directory) {
            match question {
                Question::Verify { round, partner } => self.verify(hub, round, partner),
                Question::Show => {
                    let picture = picture::draw(hub, &self.directory, is_polling);
                    self.tell(Notice::Picture(picture));
                    // The proof has most likely ended, and so will the job.
                    if matches!(&self.vigil, Some(vigil) if matches!(vigil.step, Step::Verifying(_)))
                    {
                        super::flush_output();
                    }
                }
            }
        }
        if stalls.is_empty() {
            self.end_vigil();
        } else if now >= self.next_sample || self.has_news(hub) {
            self.next_sample = now + SAMPLING_PERIOD;
            self.greet_guests(hub);
            self.sample(hub);
        }
        self.post.flush(hub);
    }

    fn sample(&mut self, hub: &Hub) {
        // In this order, since the state must vouch for the looks and the markers before it.
        let has_looked = self.vigil.as_ref().is_some_and(Vigil::has_looked);
        let received = self.vigil.as_mut().and_then(|it| it.exchange_markers(hub));
        let Ok((state, stalls)) = State::of(hub) else {
            return self.end_vigil();
        };
        let Some(vigil) = self.vigil.as_mut().filter(|vigil| vigil.state == state) else {
            self.end_vigil();
            self.vigil = self.may_claim.then(|| Vigil::new(state, stalls));
            return;
        };
        match (&mut vigil.step, received) {
            (Step::Watching, _) if has_looked => {
                vigil.step = Step::Claimed;
                self.tell(Notice::Stalled(self.claim(hub, &stalls)));
            }
            (Step::Verifying(round), Some(received))
                if has_looked && round.told != Some(received) =>
            {
                round.told = Some(received);
                let (round, sent) = (round.number, round.sent);
                self.tell(Notice::Still {
                    round,
                    sent,
                    received,
                });
            }
            _ => {}
        }
    }

    /// Whether a proof is waiting for this process.
    fn has_news(&self, hub: &Hub) -> bool {
        matches!(&self.vigil, Some(Vigil { step: Step::Verifying(round), .. })
            if round.told != Some(hub.watch.mailbox.markers_of(round.number)))
    }

    fn claim(&self, hub: &Hub, stalls: &[Arc<Stall>]) -> Claim {
        let guests = hub.watch.guests.lock().clone();
        let connected: BTreeSet<_> = guests.into_iter().map(|it| self.job_of(it)).collect();
        let awaits = match stalls {
            [only] => match &only.aim {
                Aim::Operation(it) if it.is_of_program() => it.peer,
                _ => None,
            },
            _ => None,
        };
        Claim {
            is_finalizing: stalls.iter().any(|it| it.is_final()),
            awaits: awaits.filter(|&peer| self.directory.is_in_job(peer)),
            connected: connected.into_iter().collect(),
        }
    }

    /// With no claim, the judge is about to hear that this process has moved.
    fn verify(&mut self, hub: &Hub, number: u64, partner: Option<Lpid>) {
        let has_claimed = |vigil: &&mut Vigil| !matches!(vigil.step, Step::Watching);
        let Some(vigil) = self.vigil.as_mut().filter(has_claimed) else {
            return;
        };
        let guests = hub.watch.guests.lock().clone();
        let is_party = |peer: &Endpoint| match partner {
            Some(partner) => peer.lpid == partner,
            None => self.directory.is_in_job(peer.lpid) || guests.contains(&peer.lpid),
        };
        let mut unsent = Vec::new();
        for channel in hub.channels().iter() {
            let peers = channel.lock().linked_peers().into_iter().filter(is_party);
            unsent.extend(peers.map(|peer| (Arc::clone(channel), peer)));
        }
        vigil.begin_looks();
        vigil.step = Step::Verifying(Round {
            number,
            sent: unsent.len() as u64,
            unsent,
            told: None,
        });
    }

    /// A device reports the loss of a peer only to a lane that has talked to it, and the launcher
    /// of another job does not end this one. So a wait that lasts talks to one process of each such
    /// job, which shares the fate of the rest, and after a loss to all.
    fn greet_guests(&mut self, hub: &Hub) {
        // Held to the end, so that the devices do not forget one meanwhile.
        let guests = hub.watch.guests.lock();
        let mut by_job: FxHashMap<_, Vec<Lpid>> = FxHashMap::default();
        for &guest in guests.iter() {
            by_job.entry(self.job_of(guest)).or_default().push(guest);
        }
        for channel in hub.channels().iter() {
            let (has_losses, own) = (channel.lock().has_losses(), self.directory.rank());
            let chosen = by_job.values().flat_map(|all| match has_losses {
                true => &all[..],
                false => &all[own % all.len()..][..1],
            });
            for &lpid in chosen {
                let (to, greeting) = (Endpoint { lpid, lane: 0 }, Aside::Marker { round: 0 });
                if !self.greeted.contains(&(channel.lane, lpid))
                    && channel.change(|protocol| protocol.send_aside(to, greeting, &[]))
                {
                    self.greeted.insert((channel.lane, lpid));
                }
            }
        }
    }

    /// No job has the id 0, so a guest that cannot be named prevents a proof.
    fn job_of(&self, guest: Lpid) -> u64 {
        picture::id_of(&self.directory, guest).map_or(0, |id| id.job)
    }

    fn end_vigil(&mut self) {
        if (self.vigil.take()).is_some_and(|vigil| !matches!(vigil.step, Step::Watching)) {
            self.tell(Notice::Moved);
        }
    }

    fn tell(&mut self, notice: Notice) {
        self.post.tell(&self.directory, notice);
    }
}

impl Vigil {
    fn new(state: State, stalls: Vec<Arc<Stall>>) -> Self {
        let mut vigil = Self {
            state,
            looks: stalls.into_iter().map(|stall| (stall, 0)).collect(),
            step: Step::Watching,
        };
        vigil.begin_looks();
        vigil
    }

    fn begin_looks(&mut self) {
        (self.looks.iter_mut()).for_each(|(stall, looks)| *looks = stall.looks.load(SeqCst));
    }

    /// Whether every waiting thread has looked at everything since the current step began.
    fn has_looked(&self) -> bool {
        (self.looks.iter())
            .all(|(stall, before)| stall.looks.load(SeqCst) >= before + LOOKS_FOR_A_FRESH_ONE)
    }

    /// Sends the markers that there is room for. Once all have left, gives how many have come.
    fn exchange_markers(&mut self, hub: &Hub) -> Option<u64> {
        let Step::Verifying(round) = &mut self.step else {
            return None;
        };
        let marker = Aside::Marker {
            round: round.number,
        };
        (round.unsent)
            .retain(|(channel, to)| !channel.change(|it| it.send_aside(*to, marker, &[])));
        (round.unsent.is_empty()).then(|| hub.watch.mailbox.markers_of(round.number))
    }
}

impl State {
    /// The state and the waits, or why those might end with no further help.
    pub fn of(hub: &Hub) -> Result<(Self, Vec<Arc<Stall>>), &'static str> {
        let watch = &hub.watch;
        // Before the events, which work that ends counts first.
        if watch.pending.load(SeqCst) > 0 {
            return Err("a file, a port or a progress thread may yet end it");
        }
        let (events, stalls) = (watch.events.load(SeqCst), watch.stalls());
        let waiting: Vec<_> = stalls.iter().filter_map(|stall| stall.thread).collect();
        let parked_threads = match stalls.iter().any(|stall| stall.is_final()) {
            true => 0,
            false => threads::census(&waiting).ok_or("another thread may yet call MPI")?,
        };
        let guests = watch.guests.lock().clone();
        let is_tied =
            |channel: &Arc<Channel>| channel.lock().has_only_guests(|it| guests.contains(it));
        if !hub.channels().iter().all(is_tied) {
            return Err("it still shares a window or a file with a job that has disconnected");
        }
        let moves = hub.moves().ok_or("a message is on its way")?;
        if stalls.is_empty() || events != watch.events.load(SeqCst) {
            return Err("it is about to end");
        }
        let state = Self {
            events,
            moves,
            parked_threads,
        };
        Ok((state, stalls))
    }
}
