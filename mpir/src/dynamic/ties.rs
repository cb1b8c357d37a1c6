//! Which processes of other jobs this one is connected to, and the two ways of parting from them.
//!
//! A communicator connects its members. They stay so when it is freed, until they disconnect the
//! last one that they share. Both ends of a pair decide that from the same facts, so they agree on
//! whom to wait for when they finalize.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use mpid_api::{Device, Lpid};
use mpir_devices::Table;
use rustc_hash::FxHashMap;

use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::engine::Engine;
use crate::p2p::{Context, Port};
use crate::{ErrorClass, Result};

/// This process's connections to other jobs.
#[derive(Default)]
pub(super) struct Ties {
    peers: FxHashMap<Lpid, Shared>,
    /// Jobs that it has asked for and not yet met.
    expected: usize,
    /// What the launcher has been told.
    was_connected: bool,
}

/// The communicators that this process shares with another.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Shared {
    live: usize,
    /// Tells whether another thread has made one meanwhile.
    ever_made: u64,
}

/// A live communicator's hold on its members from other jobs.
pub struct Tie {
    engine: Arc<Engine>,
    guests: Arc<[Lpid]>,
}

impl Tie {
    /// Connects this process to the `members` of a port. `None` if they are all of its own job.
    pub fn new(port: &Port, members: impl Iterator<Item = Lpid>) -> Result<Option<Self>> {
        let (engine, directory) = (Arc::clone(port.engine()), port.engine().directory());
        let guests: Arc<[_]> = members.filter(|&lpid| !directory.is_in_job(lpid)).collect();
        if guests.is_empty() {
            return Ok(None);
        }
        port.watch(&guests);
        change(&engine, |ties| {
            for &guest in guests.iter() {
                if !ties.peers.contains_key(&guest) {
                    engine.devices().add_peer(guest)?;
                }
                let shared = ties.peers.entry(guest).or_default();
                shared.live += 1;
                shared.ever_made += 1;
            }
            Ok(())
        })?;
        Ok(Some(Self { engine, guests }))
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        let peers = &mut self.engine.relations().ties.lock().peers;
        for &guest in self.guests.iter() {
            peers.entry(guest).and_modify(|shared| shared.live -= 1);
        }
    }
}

impl Comm {
    /// As [`Comm::release`], but it waits for the communicator's messages and for all its members.
    /// Those that share no other communicator are then free to end without harm to each other.
    pub fn disconnect(&self) -> Result<()> {
        self.release()?;
        self.port().drain(|context| self.owns(context));
        let (engine, everyone) = (self.engine(), self.everyone()?);
        let (ties, table) = (&engine.relations().ties, everyone.port().peers());
        let members = (0..table.len()).map(|rank| table.lpid(rank));
        let unused = |lpid| (ties.lock().peers.get(&lpid).copied()).filter(|it| it.live == 0);
        let ours: Vec<_> = members.clone().map(unused).collect();
        let mut agreed: Vec<u8> = ours.iter().map(|unused| unused.is_some().into()).collect();
        everyone.trade(&mut agreed)?;
        // From here on it waits for processes that no longer count as connected.
        let _pending = engine.watch().pending();
        change(engine, |ties| {
            for ((lpid, ours), agreed) in members.clone().zip(ours).zip(agreed) {
                if agreed != 0 && ties.peers.get(&lpid) == ours.as_ref() {
                    ties.peers.remove(&lpid);
                }
            }
            Ok(())
        })?;

        // No job may end before the launcher has heard from all the members of the others.
        everyone.port().push_out();
        let guests: Vec<_> =
            (members.filter(|&lpid| !engine.directory().is_in_job(lpid))).collect();
        let parted = take_leave(engine, &guests, self.port().context());
        let peers = &ties.lock().peers;
        (guests
            .into_iter()
            .filter(|guest| !peers.contains_key(guest)))
        .for_each(|guest| engine.devices().remove_peer(guest));
        parted
    }
}

/// Counts this process as connected while it spawns, so that a child's early failure ends it too.
pub(super) fn expecting<T>(engine: &Engine, spawn: impl FnOnce() -> Result<T>) -> Result<T> {
    let count = |step| {
        change(engine, |ties| {
            ties.expected = ties.expected.wrapping_add_signed(step);
            Ok(())
        })
    };
    count(1)?;
    let spawned = spawn();
    count(-1).and(spawned)
}

/// Makes a change, and keeps the launcher informed of whose fate this process shares.
fn change(engine: &Engine, change: impl FnOnce(&mut Ties) -> Result<()>) -> Result<()> {
    let mut ties = engine.relations().ties.lock();
    change(&mut ties)?;
    engine.watch().set_guests(ties.peers.keys().copied());
    let is_connected = !ties.peers.is_empty() || ties.expected > 0;
    if std::mem::replace(&mut ties.was_connected, is_connected) != is_connected
        && let Some(launcher) = engine.relations().launcher.existing()?
    {
        launcher.set_connected(is_connected)?;
    }
    Ok(())
}

/// Waits until every connected process of another job finalizes too, or is lost.
pub(super) fn part(engine: &Arc<Engine>) -> Result<()> {
    let ties = &engine.relations().ties;
    let peers: Vec<_> = ties.lock().peers.keys().copied().collect();
    take_leave(engine, &peers, Context::WORLD)
}

/// Waits until each of `peers` does this too, or is lost. In a collective, one that has left and
/// died could strand the others; here each pair talks, so a death is noticed and harms nobody else.
fn take_leave(engine: &Arc<Engine>, peers: &[Lpid], occasion: Context) -> Result<()> {
    let ports = peers.iter().map(|&peer| port_to(engine, peer, occasion));
    let ports: Vec<_> = ports.collect::<Result<_>>()?;
    let nothing = Buffer::empty();
    let begin = |port: &Port| [port.isend(nothing, 0, 0), port.irecv(nothing, 0, 0)];
    let requests: Vec<_> = ports.iter().flat_map(begin).collect();
    let ends = (requests.into_iter()).map(|begun| begun?.wait().result());
    let failures: Vec<_> = ends.filter_map(Result::err).collect();
    // They are all on one lane.
    ports.iter().take(1).for_each(Port::push_out);
    let mut failures = failures.into_iter();
    (failures.find(|error| error.class() != ErrorClass::ProcAborted)).map_or(Ok(()), Err)
}

/// A port in a context that only this pair has, on this occasion.
fn port_to(engine: &Arc<Engine>, peer: Lpid, occasion: Context) -> Result<Port> {
    let directory = engine.directory();
    let own = directory.rank() as Lpid;
    let mut pair = [directory.global_id(own)?, directory.global_id(peer)?];
    pair.sort_unstable();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(("parting", pair, occasion));
    let table = Table::consecutive(engine.devices(), peer, 1)?;
    Port::new(engine, Context::between_jobs(0, hash), table, 0)
}
