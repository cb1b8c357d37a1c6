//! Communicators: a group or two, a context of their own, and what a program has attached to them.

mod agree;
mod create;
mod hardware;
mod hints;
mod inter;
mod placement;
mod shape;
mod stream;
#[cfg(test)]
mod tests;
mod world;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use mpir_devices::Table;
use parking_lot::Mutex;

use crate::attribute::Attributes;
use crate::collective::{Party, Venue};
use crate::dynamic::ties::Tie;
use crate::engine::Engine;
use crate::errhandler::{Errhandler, Slot};
use crate::group::{Group, Likeness};
use crate::info::Info;
use crate::p2p::{Context, Port, SendBuffer};
use crate::topology::{Neighborhood, Topology};
use crate::{Result, error};
pub use hardware::{RESOURCE_KEY, Resource, SplitType};
use hints::Hints;
pub use inter::Bridge;
use stream::Streams;
pub use stream::{MAX_STREAMS, Stream};
pub use world::{Process, ThreadLevel, World};

/// The longest name, in bytes. A longer one is cut.
pub const MAX_NAME: usize = 127;

/// A communicator. A clone is the same communicator.
#[derive(Clone)]
pub struct Comm(Arc<Inner>);

impl Comm {
    /// A number that only this communicator and its clones have, while one of them lives.
    #[inline]
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// The caller's rank in its own group.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The size of the caller's own group.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.group.size()
    }

    /// The size of the group that messages go to: the remote one, if there is one.
    #[inline]
    pub fn peers(&self) -> usize {
        self.0.peers().size()
    }

    /// Whether it joins two groups.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.remote.is_some()
    }

    /// The caller's own group.
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// The other group of an intercommunicator.
    pub fn remote_group(&self) -> Result<&Group> {
        Ok(&self.remote()?.group)
    }

    /// Where the program's own messages are sent and received.
    #[inline]
    pub fn port(&self) -> &Port {
        &self.wiring().port
    }

    /// The engine that it runs on.
    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        self.0.process.engine()
    }

    /// The process that it belongs to.
    pub fn process(&self) -> &Process {
        &self.0.process
    }

    /// Whether messages in `context` are this communicator's.
    pub fn owns(&self, context: Context) -> bool {
        let span = self.contexts() as u64 * u64::from(Context::VARIANTS);
        let first = self.0.wiring.get().map(|wiring| wiring.port.context());
        first.is_some_and(|first| context.0.wrapping_sub(first.0) < span)
    }

    /// How alike the two are.
    pub fn compare(&self, other: &Self) -> Likeness {
        if self.id() == other.id() {
            return Likeness::Identical;
        }
        let remote = match (&self.0.remote, &other.0.remote) {
            (None, None) => Likeness::Congruent,
            (Some(ours), Some(theirs)) => {
                ours.group.compare(&theirs.group).max(Likeness::Congruent)
            }
            _ => Likeness::Unequal,
        };
        self.group().compare(other.group()).max(remote)
    }

    /// Its error handler.
    pub fn errhandler(&self) -> &Slot<Self> {
        &self.0.errhandler
    }

    /// Its attributes.
    pub fn attributes(&self) -> &Attributes<Self> {
        &self.0.attributes
    }

    /// Its own buffer for buffered sends.
    pub fn send_buffer(&self) -> &SendBuffer {
        self.0.send_buffer.get_or_init(SendBuffer::default)
    }

    /// Its name, which is empty until one is set.
    pub fn name(&self) -> OsString {
        self.0.name.lock().clone()
    }

    /// Names it on this process. Spaces at the end do not count.
    pub fn set_name(&self, name: impl AsRef<OsStr>) {
        let name = object_name(name.as_ref());
        self.name_in_reports(&name.to_string_lossy());
        *self.0.name.lock() = name;
    }

    /// The hints in force.
    pub fn info(&self) -> Result<Info> {
        self.0.hints.to_info()
    }

    /// Takes the hints of `info` that the standard defines, and leaves the others as they are.
    pub fn set_info(&self, info: &Info) {
        self.0.hints.update(info);
    }

    /// Its topology, if it was made with one.
    pub fn topology(&self) -> Option<&Topology> {
        Some(&self.0.shape.as_ref()?.topology)
    }

    /// The caller's neighbours in its topology.
    pub fn neighborhood(&self) -> Result<&Neighborhood> {
        let shape = self.0.shape.as_ref();
        let shape = shape.ok_or_else(|| error!(Topology, "the communicator has no topology"))?;
        Ok(&shape.neighborhood)
    }

    /// The part of `MPI_Comm_free` that can fail or wait: deletes the attributes and empties the
    /// send buffer. The rest goes with the last clone; operations under way are not disturbed.
    pub fn release(&self) -> Result<()> {
        self.0.attributes.clear(self)?;
        self.0.tie.lock().take();
        // The predefined ones are released before the wait in `MPI_Finalize`.
        if self
            .0
            .wiring
            .get()
            .is_some_and(|it| it.port.context().0 >= Context::FIRST_COUNT)
            && !self.0.name.lock().is_empty()
        {
            self.name_in_reports("");
        }
        match self.0.send_buffer.get() {
            Some(buffer) => buffer.detach(self.port()).map(drop),
            None => Ok(()),
        }
    }

    fn name_in_reports(&self, name: &str) {
        if let Some(wiring) = self.0.wiring.get() {
            self.engine().watch().set_name(wiring.port.context(), name);
        }
    }

    #[inline]
    fn wiring(&self) -> &Wiring {
        self.0
            .wiring
            .get()
            .unwrap_or_else(|| self.wait_for_wiring())
    }

    /// The program uses a duplicate without having waited for its request.
    #[cold]
    fn wait_for_wiring(&self) -> &Wiring {
        let port = self
            .0
            .made_on
            .as_ref()
            .expect("only a duplicate is wired late");
        let waited = port.block_on(port.until(|| self.0.wiring.get().is_some()));
        waited.expect("the duplicate could not be made");
        self.0.wiring.wait()
    }

    fn remote(&self) -> Result<&Remote> {
        let remote = self.0.remote.as_deref();
        remote.ok_or_else(|| error!(Comm, "the communicator is not an intercommunicator"))
    }
}

/// What an object keeps of the name that it is given.
pub(crate) fn object_name(name: &OsStr) -> OsString {
    let kept = &name.as_bytes()[..name.len().min(MAX_NAME)];
    OsStr::from_bytes(kept.trim_ascii_end()).to_owned()
}

impl Party for Comm {
    #[inline]
    fn venue(&self) -> &Venue {
        &self.wiring().venue
    }

    fn neighborhood(&self) -> Result<&Neighborhood> {
        self.neighborhood()
    }
}

/// What each variant of a communicator's context carries.
mod variant {
    pub const COLLECTIVE: u32 = 1;
    pub const BETWEEN_GROUPS: u32 = 2;
    /// The making of communicators from an intercommunicator.
    pub const BOTH_GROUPS: u32 = 3;
    /// Two leaders who make an intercommunicator.
    pub const LEADERS: u32 = 4;
}

struct Inner {
    wiring: OnceLock<Wiring>,
    /// For a nonblocking duplicate, the port whose progress brings its context.
    made_on: Option<Box<Port>>,
    rank: usize,
    group: Group,
    remote: Option<Box<Remote>>,
    process: Process,
    shape: Option<Arc<Shape>>,
    streams: Option<Box<Streams>>,
    errhandler: Slot<Comm>,
    attributes: Attributes<Comm>,
    hints: Hints,
    name: Mutex<OsString>,
    send_buffer: OnceLock<SendBuffer>,
    tie: Mutex<Option<Box<Tie>>>,
}

/// The part of a communicator that needs its context.
struct Wiring {
    port: Port,
    venue: Venue,
}

/// The other side of an intercommunicator.
struct Remote {
    group: Group,
    /// Whether it comes after the caller's own, in an order that both sides agree on.
    is_second: bool,
    /// Both groups as one, in that order, once they have made a communicator together.
    both: OnceLock<Venue>,
}

struct Shape {
    topology: Topology,
    neighborhood: Neighborhood,
}

impl Inner {
    /// An intracommunicator of `group`, which holds the caller, with no context yet.
    fn new(process: &Process, group: Group, errhandler: Errhandler<Comm>) -> Result<Self> {
        Ok(Self {
            wiring: OnceLock::new(),
            made_on: None,
            rank: rank_in(&group)?,
            group,
            remote: None,
            process: process.clone(),
            shape: None,
            streams: None,
            errhandler: Slot::new(errhandler),
            attributes: Attributes::new(),
            hints: Hints::default(),
            name: Mutex::default(),
            send_buffer: OnceLock::new(),
            tie: Mutex::default(),
        })
    }

    /// Makes it an intercommunicator whose other group is `group`.
    fn facing(self, group: Group, is_second: bool) -> Self {
        let both = OnceLock::new();
        let remote = Some(Box::new(Remote {
            group,
            is_second,
            both,
        }));
        Self { remote, ..self }
    }

    fn finish(self, context: Context) -> Result<Comm> {
        let comm = Comm(Arc::new(self));
        comm.0.wire(context).map(|()| comm)
    }

    fn wire(&self, context: Context) -> Result<()> {
        let to =
            |group, context| Port::new(self.process.engine(), context, table_of(group)?, self.rank);
        let mut port = to(self.peers(), context)?.of_program();
        if let Some(streams) = &self.streams {
            port = streams.between(&port, 0, 0)?;
        }
        let within = context.variant(variant::COLLECTIVE);
        let venue = match self.remote {
            None => Venue::new(port.in_context(within), None),
            Some(_) => {
                let between = port.in_context(context.variant(variant::BETWEEN_GROUPS));
                Venue::new(to(&self.group, within)?, Some(between))
            }
        };
        if self.process.engine().directory().knows_other_jobs() {
            let remote = self.remote.iter().flat_map(|remote| remote.group.lpids());
            let members = self.group.lpids().chain(remote);
            *self.tie.lock() = Tie::new(&port, members)?.map(Box::new);
        }
        self.wiring.get_or_init(|| Wiring { port, venue });
        Ok(())
    }

    #[inline]
    fn peers(&self) -> &Group {
        self.remote
            .as_ref()
            .map_or(&self.group, |remote| &remote.group)
    }
}

fn rank_in(group: &Group) -> Result<usize> {
    group
        .rank()
        .ok_or_else(|| error!(Group, "the group does not hold this process"))
}

fn table_of(group: &Group) -> Result<Table> {
    group
        .table()
        .cloned()
        .ok_or_else(|| error!(Group, "the group is empty"))
}
