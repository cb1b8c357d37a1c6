//! Has the MPIs of one mode take turns at a case, until their samples can be compared.

use std::time::{Duration, Instant};

use crate::cases::Case;
use crate::comparison::{Basis, Sample, median};
use crate::job::{Failure, Job};
use crate::mode::Mode;
use crate::mpi::{Mpi, Vendor};

/// A case settles for fewer samples once it has taken this many time boxes for each one wanted.
const BOXES_PER_SAMPLE: u32 = 40;

/// The rounds after which a case gives up looking for like readings, for each sample wanted.
const ROUNDS_PER_SAMPLE: usize = 4;

/// A peer is timed no further when it is this many times slower than the best peer and costs
/// `SLOW_TURN` a turn: it will not be the best, and would take most of the run.
const HOPELESS_LAG: f64 = 3.0;
const SLOW_TURN: Duration = Duration::from_millis(30);

/// A peer that is also this many times slower is not timed at the case's further sizes. One that
/// spins when crowded needs seconds for a call there.
const SKIPPING_LAG: f64 = 100.0;

/// How samples are taken.
#[derive(Clone, Copy)]
pub struct Effort {
    pub samples: usize,
    pub time_box: Duration,
    pub cpus: [usize; 2],
}

/// The jobs of one mode.
pub struct Contest<'a> {
    mode: Mode,
    effort: Effort,
    /// One for each MPI, then perhaps one that is the reference of every case.
    jobs: Vec<Job<'a>>,
    mpis: usize,
    reference_name: Option<&'static str>,
    /// Jobs, each with the name of a case that it sits out.
    skipped: Vec<(usize, String)>,
}

/// The outcome of one case.
pub struct Standings {
    /// In the order of the MPIs.
    pub times: Vec<Time>,
    pub reference: Option<(&'static str, Time)>,
    /// The cache-line reading that the times share, if they do.
    pub reading: Option<f64>,
}

/// Nanoseconds for one operation.
pub type Time = Result<f64, Failure>;

struct Contender {
    job: usize,
    as_reference: bool,
    samples: Vec<Sample>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Active { last_turn: Duration },
    Hopeless,
    Out(Failure),
}

impl<'a> Contest<'a> {
    pub fn new(mode: Mode, mpis: &'a [Mpi], against: Option<&'a Mpi>, mut effort: Effort) -> Self {
        effort.time_box *= mode.slowness();
        let mut jobs: Vec<Job> = mpis.iter().map(|mpi| Job::new(mpi, mode, effort)).collect();
        let reference = match (against, mode.plain()) {
            (Some(other), _) => Some(("other", Job::new(other, mode, effort))),
            (None, Some(plain)) => Some(("shm", Job::new(&mpis[0], plain, effort))),
            (None, None) => None,
        };
        let (reference_name, reference_job) = reference.unzip();
        jobs.extend(reference_job);
        Self {
            mode,
            effort,
            jobs,
            mpis: mpis.len(),
            reference_name,
            skipped: Vec::new(),
        }
    }

    pub fn run(&mut self, case: &Case) -> Standings {
        let mut contenders: Vec<_> = (0..self.jobs.len())
            .map(|job| Contender::new(job, false))
            .collect();
        for (job, _) in self.skipped.iter().filter(|(_, name)| *name == case.name) {
            contenders[*job].state = State::Out(Failure::Skipped);
        }
        let reference_name = self.reference_name.or(case.reference(self.mode.ranks()));
        if self.reference_name.is_none() && reference_name.is_some() {
            contenders.push(Contender::new(0, true));
        }
        let basis = self.take_turns(case, &mut contenders);
        let basis = basis.filter(|basis| basis.fewest > 0);
        let mut times = contenders.iter().map(|c| c.time(basis));
        Standings {
            times: times.by_ref().take(self.mpis).collect(),
            reference: reference_name.zip(times.next()),
            reading: basis.map(|basis| basis.reading),
        }
    }

    fn take_turns(&mut self, case: &Case, contenders: &mut [Contender]) -> Option<Basis> {
        let wanted = self.effort.samples;
        let allowance = self.effort.time_box * BOXES_PER_SAMPLE * wanted as u32;
        let (mut basis, mut spent) = (None, Duration::ZERO);
        for round in 0..wanted * ROUNDS_PER_SAMPLE {
            for contender in contenders.iter_mut().filter(|c| c.is_active()) {
                let turn = contender.take_turn(&mut self.jobs[contender.job], case);
                // The first round may include starting the jobs.
                spent += if round > 0 { turn } else { Duration::ZERO };
            }
            self.retire_hopeless(case, &mut contenders[..self.mpis]);
            let active = contenders.iter().filter(|c| c.is_active());
            basis = Basis::choose(&active.map(|c| &c.samples[..]).collect::<Vec<_>>());
            let enough = if spent > allowance {
                wanted.min(2)
            } else {
                wanted
            };
            if basis.is_none_or(|basis| basis.fewest >= enough) || spent > 4 * allowance {
                break;
            }
        }
        basis
    }

    fn retire_hopeless(&mut self, case: &Case, contenders: &mut [Contender]) {
        let is_peer = |c: &&mut Contender| self.jobs[c.job].mpi.vendor != Vendor::Mpir;
        let peers: Vec<_> = contenders.iter_mut().filter(is_peer).collect();
        let times = peers.iter().filter_map(|peer| peer.time(None).ok());
        let best = times.fold(f64::MAX, f64::min);
        for peer in peers.into_iter().filter(|peer| peer.is_costly()) {
            let lag = peer.samples.iter().map(|sample| sample.time / best);
            let lag = lag.fold(f64::MAX, f64::min);
            // A lone sample may have met a bad placement, which costs several times.
            let doubt = if peer.samples.len() < 2 { 3.0 } else { 1.0 };
            if lag > HOPELESS_LAG * doubt {
                peer.state = State::Hopeless;
            }
            if lag > SKIPPING_LAG {
                self.skipped.push((peer.job, case.name.clone()));
            }
        }
    }
}

impl Contender {
    fn new(job: usize, as_reference: bool) -> Self {
        Self {
            job,
            as_reference,
            samples: Vec::new(),
            state: State::Active {
                last_turn: Duration::ZERO,
            },
        }
    }

    fn is_active(&self) -> bool {
        matches!(self.state, State::Active { .. })
    }

    fn is_costly(&self) -> bool {
        matches!(self.state, State::Active { last_turn } if last_turn > SLOW_TURN)
    }

    /// Returns how long the turn took.
    fn take_turn(&mut self, job: &mut Job, case: &Case) -> Duration {
        let start = Instant::now();
        let sample = job.sample(case, self.as_reference);
        let last_turn = start.elapsed();
        self.samples.extend(sample);
        self.state = sample.map_or_else(State::Out, |_| State::Active { last_turn });
        last_turn
    }

    /// The median of the samples at `basis`, or of all if none is.
    fn time(&self, basis: Option<Basis>) -> Time {
        if let State::Out(failure) = self.state {
            return Err(failure);
        }
        let like = basis.and_then(|basis| median(basis.like(&self.samples)));
        like.or_else(|| median(&self.samples))
            .ok_or(Failure::Failed)
    }
}
