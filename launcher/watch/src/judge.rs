//! Proves deadlocks, and gathers the ranks' pictures.
//!
//! A rank claims to be stalled once it has looked at everything and nothing has moved. When all
//! have, each sends a marker down every link, behind whatever is still on its way, and looks again.
//! If every marker arrives and nobody has moved, nobody ever will. For suppose that one did: the
//! first to move must have been set off by a packet or a store from before its author's claim. That
//! packet came before a marker, and that store before the question, so the rank would have moved
//! before it answered. No step relies on time.
//!
//! The same holds for two ranks alone, if one waits for the program of another that is finalizing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use crate::report::Scene;
use crate::{Claim, Id, Notice, Picture, Question};

/// How long ranks have to tell what they are doing.
const PATIENCE: Duration = Duration::from_secs(1);

/// The one party that hears from every rank of every world.
#[derive(Default)]
pub struct Judge {
    /// In the order of their start.
    worlds: Vec<World>,
    /// Each awaited rank, with one that waits for it alone.
    awaited: BTreeSet<(Id, Id)>,
    /// Those of them in which the first is finalizing.
    forsaken: BTreeSet<(Id, Id)>,
    rounds: u64,
    proof: Option<Proof>,
    proved: Option<Case>,
    survey: Option<Survey>,
    /// What must be sent to the ranks, oldest first.
    pub questions: VecDeque<(Id, Question)>,
}

/// What the ranks are doing.
pub struct Report {
    /// One line on the deadlock, if one has been proved.
    pub deadlock: Option<String>,
    /// The ranks' waits, in indented lines.
    pub picture: String,
}

pub(crate) struct World {
    pub job: u64,
    pub size: u32,
    /// The ranks that are between joining and finalizing.
    pub present: BTreeSet<u32>,
    claims: BTreeMap<u32, Claim>,
    finalizing: usize,
}

/// What a proof is of.
#[derive(Clone, Copy)]
pub(crate) enum Case {
    Everyone,
    Forsaken { waiter: Id, finalized: Id },
}

struct Proof {
    case: Case,
    parties: usize,
    /// The markers that each party has sent and received.
    answers: BTreeMap<Id, (u64, u64)>,
    under_way: i128,
}

struct Survey {
    deadline: Instant,
    asked: usize,
    pictures: BTreeMap<Id, Picture>,
}

impl Judge {
    /// Learns of a world, none of whose ranks has joined yet.
    pub fn add_world(&mut self, job: u64, size: u32) {
        self.worlds.push(World {
            job,
            size,
            present: BTreeSet::new(),
            claims: BTreeMap::new(),
            finalizing: 0,
        });
    }

    /// A rank can be asked from now on.
    pub fn join(&mut self, id: Id) {
        self.withdraw(id);
        if let Some(world) = self.world_mut(id.job) {
            world.present.insert(id.rank);
        }
    }

    /// A rank has finalized or ended. Either way, all of its world are about to.
    pub fn leave(&mut self, id: Id) {
        let Some(world) = self.world_mut(id.job) else {
            return;
        };
        if world.present.contains(&id.rank) {
            for rank in std::mem::take(&mut world.present) {
                self.withdraw(Id { rank, ..id });
            }
            self.begin_proof();
        }
    }

    /// Takes what a rank says of its waits.
    pub fn hear(&mut self, from: Id, notice: Notice, now: Instant) {
        let is_present = |world: &World| world.present.contains(&from.rank);
        if !self.world(from.job).is_some_and(is_present) {
            return;
        }
        match notice {
            Notice::Stalled(claim) => self.record(from, claim),
            Notice::Moved => self.withdraw(from),
            Notice::Still {
                round,
                sent,
                received,
            } if round == self.rounds => self.take_answer(from, (sent, received), now),
            Notice::Picture(picture) => {
                if let Some(survey) = &mut self.survey {
                    survey.pictures.insert(from, picture);
                }
            }
            _ => {}
        }
        self.begin_proof();
    }

    /// Asks every rank what it is doing. A report follows.
    pub fn survey(&mut self, now: Instant) {
        let before = self.questions.len();
        let everyone = self.worlds.iter().flat_map(World::ids);
        self.questions
            .extend(everyone.map(|id| (id, Question::Show)));
        self.survey = Some(Survey {
            deadline: now + PATIENCE,
            asked: self.questions.len() - before,
            pictures: BTreeMap::new(),
        });
    }

    /// When a report is due at the latest, if one is being made.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.survey.as_ref()?.deadline)
    }

    /// The report, once all ranks have answered or have had their time.
    pub fn take_report(&mut self, now: Instant) -> Option<Report> {
        let is_over = |it: &mut Survey| it.pictures.len() >= it.asked || now >= it.deadline;
        let scene = Scene {
            pictures: &self.survey.take_if(is_over)?.pictures,
            worlds: &self.worlds,
        };
        Some(Report {
            deadlock: self.proved.map(|case| scene.headline(case)),
            picture: scene.picture(),
        })
    }

    fn record(&mut self, id: Id, claim: Claim) {
        self.withdraw(id);
        if let Some(rank) = claim.awaits {
            let pair = (Id { rank, ..id }, id);
            self.awaited.insert(pair);
            if self.is_finalizing(pair.0) {
                self.forsaken.insert(pair);
            }
        }
        if claim.is_finalizing {
            let [first, last] = [0, u32::MAX].map(|rank| (id, Id { rank, ..id }));
            self.forsaken.extend(self.awaited.range(first..=last));
        }
        let world = self.world_mut(id.job).expect("the rank is present");
        world.finalizing += usize::from(claim.is_finalizing);
        world.claims.insert(id.rank, claim);
    }

    /// Forgets a rank's claim, and the proof that rests on it.
    fn withdraw(&mut self, id: Id) {
        self.proof.take_if(|proof| proof.case.involves(id));
        if let Some(world) = self.world_mut(id.job)
            && let Some(claim) = world.claims.remove(&id.rank)
        {
            world.finalizing -= usize::from(claim.is_finalizing);
            if let Some(rank) = claim.awaits {
                self.awaited.remove(&(Id { rank, ..id }, id));
            }
        }
    }

    fn begin_proof(&mut self) {
        if self.proof.is_some() || self.proved.is_some() {
            return;
        }
        let Some(case) = self.next_case() else {
            return;
        };
        let parties: Vec<_> = match case {
            Case::Everyone => (self.worlds.iter().flat_map(World::ids))
                .map(|id| (id, None))
                .collect(),
            Case::Forsaken { waiter, finalized } => {
                vec![
                    (waiter, Some(finalized.rank)),
                    (finalized, Some(waiter.rank)),
                ]
            }
        };
        self.rounds += 1;
        self.proof = Some(Proof {
            case,
            parties: parties.len(),
            answers: BTreeMap::new(),
            under_way: 0,
        });
        let round = self.rounds;
        let ask = |(id, partner)| (id, Question::Verify { round, partner });
        self.questions.extend(parties.into_iter().map(ask));
    }

    fn next_case(&mut self) -> Option<Case> {
        if self.are_all_stalled() {
            return Some(Case::Everyone);
        }
        while let Some(pair @ (finalized, waiter)) = self.forsaken.pop_first() {
            if self.awaited.contains(&pair) && self.is_finalizing(finalized) {
                return Some(Case::Forsaken { waiter, finalized });
            }
        }
        None
    }

    /// A process that is not ours to ask could still help, and a world that is all finalizing ends.
    fn are_all_stalled(&self) -> bool {
        let live = || self.worlds.iter().filter(|world| !world.present.is_empty());
        let is_stalled = |world: &World| {
            world.claims.len() == world.size as usize && world.finalizing < world.claims.len()
        };
        let claims = live().flat_map(|world| world.claims.values());
        live().next().is_some()
            && live().all(is_stalled)
            && (claims.flat_map(|claim| &claim.connected))
                .all(|&job| live().any(|world| world.job == job))
    }

    fn take_answer(&mut self, from: Id, markers: (u64, u64), now: Instant) {
        let Some(proof) = self.proof.as_mut().filter(|it| it.case.involves(from)) else {
            return;
        };
        let balance = |(sent, received)| i128::from(sent) - i128::from(received);
        let earlier = proof.answers.insert(from, markers);
        proof.under_way += balance(markers) - earlier.map_or(0, balance);
        if proof.answers.len() == proof.parties && proof.under_way == 0 {
            self.proved = self.proof.take().map(|proof| proof.case);
            self.survey(now);
        }
    }

    fn is_finalizing(&self, id: Id) -> bool {
        let claim = self.world(id.job).and_then(|it| it.claims.get(&id.rank));
        claim.is_some_and(|claim| claim.is_finalizing)
    }

    fn world(&self, job: u64) -> Option<&World> {
        self.worlds.iter().find(|world| world.job == job)
    }

    fn world_mut(&mut self, job: u64) -> Option<&mut World> {
        self.worlds.iter_mut().find(|world| world.job == job)
    }
}

impl World {
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        let job = self.job;
        self.present.iter().map(move |&rank| Id { job, rank })
    }
}

impl Case {
    fn involves(self, id: Id) -> bool {
        match self {
            Self::Everyone => true,
            Self::Forsaken { waiter, finalized } => [waiter, finalized].contains(&id),
        }
    }
}
