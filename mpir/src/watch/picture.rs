//! Draws what this process is doing, for a report.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use mpid_api::Lpid;
use mpir_devices::Table;
use mpir_watch::{Goal, Id, Picture, Place, Role, Transfer, Wait};

use super::stall::{Aim, Stall};
use super::witness::State;
use crate::engine::{Directory, Hub};
use crate::p2p::{Context, Operation};

/// The most waits, unfinished messages and runs of members that a picture holds.
const MOST_WAITS: usize = 16;
const MOST_TRANSFERS: usize = 6;
const MOST_RUNS: usize = 64;

pub fn draw(hub: &Hub, directory: &Directory, is_polling: bool) -> Picture {
    let mut operations = Vec::new();
    for channel in hub.channels().iter() {
        operations.extend(channel.lock().unfinished());
    }
    let (artist, stalls) = (Artist { hub, directory }, hub.watch.stalls());
    let waits = stalls.iter().take(MOST_WAITS);
    let mut picture = Picture {
        host: Directory::host_name(),
        pid: std::process::id(),
        waits: waits.map(|it| artist.wait(it, &operations)).collect(),
        is_polling,
        is_checked: super::is_checking(),
        hope: State::of(hub).err().map(String::from),
        ..Picture::default()
    };
    if hub.watch.is_meeting.load(Relaxed) {
        picture.hope = None;
        picture.waits.push(Wait {
            call: "MPI_Init".into(),
            site: None,
            goal: Goal::Other,
        });
    }
    let of_program = operations.iter().filter(|it| it.is_of_program());
    let mut transfers: Vec<_> = of_program.filter_map(|it| artist.transfer(it)).collect();
    transfers.retain(|it| picture.awaited().all(|awaited| awaited != it));
    let receives = transfers.iter().filter(|it| it.role == Role::Receive);
    let receives = picture.awaited().chain(receives.take(MOST_TRANSFERS / 2));
    let receives: Vec<_> = receives.cloned().collect();
    let mut near_misses = 0;
    transfers.sort_by_cached_key(|it| match it.role {
        Role::Unmatched
            if receives
                .iter()
                .any(|receive| receive.near_miss(it).is_some()) =>
        {
            near_misses += 1;
            2 * u8::from(near_misses > MOST_TRANSFERS / 2)
        }
        Role::Unmatched => 3,
        Role::Send | Role::Receive => 1,
    });
    picture.omitted = transfers.len().saturating_sub(MOST_TRANSFERS) as u64;
    transfers.truncate(MOST_TRANSFERS);
    Picture {
        transfers,
        ..picture
    }
}

pub fn id_of(directory: &Directory, lpid: Lpid) -> Option<Id> {
    let id = directory.global_id(lpid).ok()?;
    Some(Id {
        job: id.job,
        rank: id.rank,
    })
}

struct Artist<'a> {
    hub: &'a Hub,
    directory: &'a Directory,
}

impl Artist<'_> {
    fn wait(&self, stall: &Stall, operations: &[Operation]) -> Wait {
        let goal = match &stall.aim {
            Aim::Operation(it) if it.is_of_program() => {
                (self.transfer(it)).map_or(Goal::Other, Goal::Transfer)
            }
            Aim::Operation(it) if it.context.base() != Context::SELF => {
                self.group(it.context, None, operations)
            }
            Aim::Operation(_) | Aim::Any => Goal::Other,
            Aim::Group(context, members) => self.group(*context, Some(members), operations),
            Aim::Finalize => Goal::Finalize,
        };
        let (call, site) = stall.stack.describe();
        let unnamed = if stall.is_final() {
            "finalizing"
        } else {
            "waiting"
        };
        let call = call.unwrap_or(unnamed.into());
        Wait { call, site, goal }
    }

    fn group(&self, context: Context, members: Option<&Table>, operations: &[Operation]) -> Goal {
        let there = operations.iter().filter(|it| it.context == context);
        let mut there = there.filter(|it| it.role != Some(Role::Unmatched));
        let partner = there.find_map(|it| it.peer);
        Goal::Group {
            place: self.place(context),
            members: members.map(|it| self.runs(it)).unwrap_or_default(),
            partner: partner.and_then(|lpid| id_of(self.directory, lpid)),
        }
    }

    fn runs(&self, members: &Table) -> Vec<Range<u32>> {
        let lpids = (0..members.len()).map(|rank| members.lpid(rank));
        let mut runs: Vec<Range<u32>> = Vec::new();
        for lpid in lpids.filter(|&lpid| self.directory.is_in_job(lpid)) {
            match runs.last_mut() {
                Some(run) if run.end == lpid => run.end += 1,
                _ => runs.push(lpid..lpid + 1),
            }
        }
        runs.truncate(MOST_RUNS);
        runs
    }

    fn transfer(&self, operation: &Operation) -> Option<Transfer> {
        Some(Transfer {
            role: operation.role?,
            peer: operation.peer.and_then(|lpid| id_of(self.directory, lpid)),
            tag: operation.tag,
            place: self.place(operation.context),
            bytes: operation.bytes as u64,
        })
    }

    fn place(&self, context: Context) -> Place {
        Place {
            context: context.base().0,
            name: self.hub.watch.name(context),
        }
    }
}
