//! Puts the ranks' pictures into words: their waits, a cycle, and messages that nearly match.

use std::collections::{BTreeMap, HashMap};

use crate::judge::{Case, World};
use crate::{Goal, Id, Picture, Place, Role, Transfer, Wait};

/// The most lines on waits, and the most on messages. Ranks that do the same share a line.
const MOST_LINES: usize = 24;
/// The most ranks or runs of ranks that a line names.
const MOST_NAMED: usize = 12;

/// All that a report is made from.
pub struct Scene<'a> {
    pub worlds: &'a [World],
    pub pictures: &'a BTreeMap<Id, Picture>,
}

impl Scene<'_> {
    pub fn headline(&self, case: Case) -> String {
        let pair = match case {
            Case::Forsaken { waiter, finalized } => Some((waiter, finalized)),
            Case::Everyone => self.pictures.keys().find_map(|&waiter| {
                Some((
                    waiter,
                    self.awaited_by(waiter)
                        .filter(|&it| self.is_finalizing(it))?,
                ))
            }),
        };
        let Some((waiter, finalized)) = pair else {
            return "deadlock: every rank is blocked, and no message is in flight".into();
        };
        let (waiter, finalized) = (self.rank(waiter), self.rank(finalized));
        format!("deadlock: rank {waiter} waits for rank {finalized}, which has finalized")
    }

    pub fn picture(&self) -> String {
        let cycle = self.cycle();
        let mut lines = cut(self.wait_lines(&cycle));
        if let Some(&first) = cycle.first() {
            let names = cycle.iter().map(|&id| self.rank(id));
            let names = abridge(names.collect(), " -> ");
            let first = self.rank(first);
            lines.push(format!("cycle of waiting ranks: {names} -> {first}"));
        }
        lines.extend(cut(self.message_lines()));
        let is_unbuffered = |picture: &Picture| {
            picture.is_checked && picture.awaited().any(|it| it.role == Role::Send)
        };
        if self.pictures.values().any(is_unbuffered) {
            lines.push(
                "--check buffers no message: a program that runs without it relies on buffering"
                    .into(),
            );
        }
        lines.iter().map(|line| format!("\n  {line}")).collect()
    }

    /// Those of the cycle come first.
    fn wait_lines(&self, cycle: &[Id]) -> Vec<String> {
        let mut groups: HashMap<String, Vec<Id>> = HashMap::new();
        for World { job, size, .. } in self.worlds {
            for id in (0..*size).map(|rank| Id { job: *job, rank }) {
                for doing in self.doings(id) {
                    let ids = groups.entry(doing).or_default();
                    ids.extend((ids.last() != Some(&id)).then_some(id));
                }
            }
        }
        let mut cycle = cycle.to_vec();
        cycle.sort_unstable();
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_cached_key(|(doing, ids)| {
            let is_outside = !ids.iter().any(|id| cycle.binary_search(id).is_ok());
            (is_outside, self.number(ids[0]), ids[0], doing.clone())
        });
        let line = |(doing, ids): (String, Vec<Id>)| {
            let running = self.pictures.get(&ids[0]).filter(|it| it.waits.is_empty());
            let place = running.map(|Picture { pid, host, .. }| {
                format!("; rank {} is process {pid} on {host}", self.rank(ids[0]))
            });
            format!("{}: {doing}{}", self.ranks(&ids), place.unwrap_or_default())
        };
        groups.into_iter().map(line).collect()
    }

    fn doings(&self, id: Id) -> Vec<String> {
        let Some(picture) = self.pictures.get(&id) else {
            let is_present = |it: &World| it.job == id.job && it.present.contains(&id.rank);
            return vec![match self.worlds.iter().any(is_present) {
                true => "no answer: stopped, or starved of CPU".into(),
                false => "before MPI_Init, or after MPI_Finalize".into(),
            }];
        };
        if picture.waits.is_empty() {
            return vec![match picture.is_polling {
                true => "polling, with tests that fail".into(),
                false => "not waiting in MPI".into(),
            }];
        }
        let hope = picture.hope.as_ref().map(|hope| format!("; {hope}"));
        let doing = |wait| self.wait(wait) + hope.as_deref().unwrap_or_default();
        picture.waits.iter().map(doing).collect()
    }

    fn wait(&self, Wait { call, site, goal }: &Wait) -> String {
        let goal = match goal {
            Goal::Transfer(transfer) => format!(" {}", self.transfer(transfer, call)),
            // OpenSHMEM's teams and contexts have no names.
            Goal::Group { place, .. } if !call.starts_with("shmem_") => {
                format!(" on {}", name(place, call))
            }
            _ => String::new(),
        };
        let site = site.as_ref().map(|site| format!(", called at {site}"));
        format!("{call}{goal}{}", site.unwrap_or_default())
    }

    fn transfer(&self, transfer: &Transfer, call: &str) -> String {
        let peer = transfer
            .peer
            .map(|peer| format!("rank {}", self.rank(peer)));
        let peer = peer.unwrap_or("any rank".into());
        let tag = transfer
            .tag
            .map_or("any tag".into(), |tag| format!("tag {tag}"));
        let (place, bytes) = (name(&transfer.place, call), transfer.bytes);
        match transfer.role {
            Role::Send => format!("to {peer} with {tag} on {place} ({bytes} bytes)"),
            Role::Receive => format!("from {peer} with {tag} on {place}"),
            Role::Unmatched => format!("from {peer} with {tag} on {place} ({bytes} bytes)"),
        }
    }

    /// Near matches come first, then unfinished operations, then other unmatched messages.
    fn message_lines(&self) -> Vec<String> {
        let mut by_source: BTreeMap<Id, Vec<_>> = BTreeMap::new();
        for (&id, picture) in self.pictures {
            for receive in picture.awaited().filter(|it| it.role == Role::Receive) {
                let waiters = receive.peer.map(|peer| by_source.entry(peer).or_default());
                waiters.into_iter().for_each(|it| it.push((id, receive)));
            }
        }
        let mut lines = Vec::new();
        for (&id, picture) in self.pictures {
            let rank = self.rank(id);
            let others = picture.transfers.iter();
            for it in others.filter(|&it| picture.awaited().all(|awaited| awaited != it)) {
                let text = self.transfer(it, "");
                lines.push(match (it.role, self.near_match(id, it, &by_source)) {
                    (_, Some(how)) => (
                        0,
                        format!("near match: rank {rank} holds a message {text}; {how}"),
                    ),
                    (Role::Send, _) => (1, format!("rank {rank} has begun a send {text}")),
                    (Role::Receive, _) => (1, format!("rank {rank} has begun a receive {text}")),
                    (Role::Unmatched, _) => {
                        (2, format!("rank {rank} holds an unmatched message {text}"))
                    }
                });
            }
            if let more @ 1.. = picture.omitted {
                lines.push((
                    2,
                    format!("rank {rank} has {more} more unfinished messages"),
                ));
            }
        }
        lines.sort_by_key(|line| line.0);
        lines.into_iter().map(|line| line.1).collect()
    }

    fn near_match(
        &self,
        holder: Id,
        message: &Transfer,
        by_source: &BTreeMap<Id, Vec<(Id, &Transfer)>>,
    ) -> Option<String> {
        let picture = &self.pictures[&holder];
        let mut own = picture.awaited().chain(&picture.transfers);
        if let Some(difference) = own.find_map(|receive| receive.near_miss(message)) {
            return Some(format!("only the {difference} differs from its receive"));
        }
        let takes = |receive: &Transfer| receive.differences(message) == Some(Vec::new());
        let mut waiters = by_source.get(&message.peer?)?.iter();
        let (waiter, _) = waiters.find(|(id, receive)| *id != holder && takes(receive))?;
        Some(format!("rank {} waits for one like it", self.rank(*waiter)))
    }

    /// The first cycle in which each rank waits for the next.
    fn cycle(&self) -> Vec<Id> {
        let mut seen: BTreeMap<Id, (Id, usize)> = BTreeMap::new();
        for start in self.worlds.iter().flat_map(World::ids) {
            let (mut path, mut next) = (Vec::new(), Some(start));
            while let Some(id) = next {
                match seen.get(&id) {
                    Some(&(walk, at)) if walk == start && at < path.len() => {
                        return path.split_off(at);
                    }
                    Some(_) => break,
                    None => seen.insert(id, (start, path.len())),
                };
                path.push(id);
                next = self.awaited_by(id);
            }
        }
        Vec::new()
    }

    /// A process without which the rank cannot go on, as far as the pictures show.
    fn awaited_by(&self, id: Id) -> Option<Id> {
        let picture = self.pictures.get(&id)?;
        picture.waits.iter().find_map(|wait| match &wait.goal {
            Goal::Transfer(transfer) => transfer.peer,
            Goal::Group {
                members, partner, ..
            } => {
                let members = members.iter().cloned().flatten();
                let mut members = members.map(|rank| Id { rank, ..id });
                partner.or_else(|| members.find(|&member| !self.takes_part(member, wait)))
            }
            Goal::Other => {
                let begun = picture.transfers.iter();
                let mut peers = begun
                    .filter(|it| it.role != Role::Unmatched)
                    .map(|it| it.peer);
                let first = peers.next()?;
                first.filter(|_| peers.all(|peer| peer == first))
            }
            Goal::Finalize => None,
        })
    }

    fn takes_part(&self, member: Id, wait: &Wait) -> bool {
        let context = |wait: &Wait| match &wait.goal {
            Goal::Group { place, .. } => Some(place.context),
            _ => None,
        };
        let is_same = |other: &Wait| other.call == wait.call && context(other) == context(wait);
        (self.pictures.get(&member)).is_some_and(|picture| picture.waits.iter().any(is_same))
    }

    fn is_finalizing(&self, id: Id) -> bool {
        let is_final = |wait: &Wait| wait.goal == Goal::Finalize;
        (self.pictures.get(&id)).is_some_and(|picture| picture.waits.iter().any(is_final))
    }

    fn number(&self, id: Id) -> Option<usize> {
        self.worlds.iter().position(|world| world.job == id.job)
    }

    /// `3`, or `2:3` in the second world that was spawned.
    fn rank(&self, id: Id) -> String {
        match self.number(id) {
            Some(0) => id.rank.to_string(),
            Some(world) => format!("{world}:{}", id.rank),
            None => format!("{} of another job", id.rank),
        }
    }

    /// Such as `ranks 0-2, 5`.
    fn ranks(&self, ids: &[Id]) -> String {
        let runs = ids.chunk_by(|a, b| a.job == b.job && a.rank + 1 == b.rank);
        let runs = runs.map(|run| match run {
            [first, .., last] => format!("{}-{}", self.rank(*first), last.rank),
            _ => self.rank(run[0]),
        });
        let noun = if ids.len() == 1 { "rank" } else { "ranks" };
        format!("{noun} {}", abridge(runs.collect(), ", "))
    }
}

/// A place with no name has a number, and the call shows what it is.
fn name(place: &Place, call: &str) -> String {
    let kind = match call {
        _ if !place.name.starts_with('#') => return place.name.clone(),
        _ if call.contains("Win")
            && !call.contains("Win_create")
            && !call.contains("Win_alloc") =>
        {
            "window"
        }
        _ if call.contains("File") && !call.contains("open") => "file",
        _ => "communicator",
    };
    format!("{kind} {}", place.name)
}

fn abridge(mut names: Vec<String>, separator: &str) -> String {
    if names.len() > MOST_NAMED {
        names.splice(MOST_NAMED - 2..names.len() - 1, ["...".into()]);
    }
    names.join(separator)
}

fn cut(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES {
        let more = lines.split_off(MOST_LINES - 1).len();
        lines.push(format!("and {more} more lines like these"));
    }
    lines
}
