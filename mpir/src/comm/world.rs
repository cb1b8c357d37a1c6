//! The life cycle: a process's part in its job, and the communicators that `MPI_Init` gives it.

use std::sync::Arc;

use mpid_api::Lpid;
use mpir_devices::Table;

use super::placement::Placement;
use super::{Comm, Inner};
use crate::engine::{Config, Engine};
use crate::errhandler::Errhandler;
use crate::group::Group;
use crate::p2p::{Context, Port};
use crate::topology::TopologyFile;
use crate::{Result, settings};

/// What [`World`] and every session share. A clone is the same process.
#[derive(Clone)]
pub struct Process(Arc<Shared>);

/// What lies between `MPI_Init` and `MPI_Finalize`.
pub struct World {
    comm: Comm,
    comm_self: Comm,
    parent: Option<Comm>,
    thread_level: ThreadLevel,
    /// Not its `ThreadId`: asking for that allocates what valgrind reports as possibly lost.
    main_thread: usize,
}

/// How a program's threads may call MPI. Every level is granted as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    /// There is one thread.
    Single,
    /// Only the main thread calls.
    Funneled,
    /// One thread calls at a time.
    Serialized,
    /// Any threads call at once.
    Multiple,
}

impl Process {
    /// Joins the job that this process was launched in, waiting for no other rank. A process does this once.
    pub fn open(config: &Config) -> Result<Self> {
        let path = settings::TOPOLOGY.value();
        let file = path
            .map(|path| TopologyFile::read(path.as_ref()))
            .transpose()?;
        Self::new(Engine::of_process(config)?, file)
    }

    /// The process that runs `engine`, on the machine that `file` describes if there is one.
    pub fn new(engine: Arc<Engine>, file: Option<TopologyFile>) -> Result<Self> {
        let placement = Placement::new(&engine, file)?;
        Ok(Self(Arc::new(Shared { engine, placement })))
    }

    /// Its engine, which the last user closes, and any user can abort.
    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    /// The job's ranks: the process set `mpi://WORLD`.
    pub fn world_group(&self) -> Group {
        Group::new(self.engine().world().clone(), self.lpid())
    }

    /// This process alone: the process set `mpi://SELF`.
    pub fn self_group(&self) -> Result<Group> {
        let table = Table::consecutive(self.engine().devices(), self.lpid(), 1)?;
        Ok(Group::new(table, self.lpid()))
    }

    /// A port for requests that belong to no communicator.
    pub fn port(&self) -> Result<Port> {
        let alone = Table::consecutive(self.engine().devices(), self.lpid(), 1)?;
        Port::new(self.engine(), Context::SELF, alone, 0)
    }

    pub(super) fn placement(&self) -> &Placement {
        &self.0.placement
    }

    pub(super) fn lpid(&self) -> Lpid {
        self.engine().directory().rank() as Lpid
    }
}

impl World {
    /// Waits for every rank of the job to have opened. A process does this once.
    pub fn new(process: &Process, thread_level: ThreadLevel) -> Result<Self> {
        process.engine().meet()?;
        if thread_level == ThreadLevel::Multiple {
            process.engine().expect_threads();
        }
        let predefined = |name: &str, context, group| -> Result<Comm> {
            let comm = Inner::new(process, group, Errhandler::Fatal)?.finish(context)?;
            comm.set_name(name);
            Ok(comm)
        };
        let comm = predefined("MPI_COMM_WORLD", Context::WORLD, process.world_group())?;
        Ok(Self {
            parent: comm.meet_parent()?,
            comm,
            comm_self: predefined("MPI_COMM_SELF", Context::SELF, process.self_group()?)?,
            thread_level,
            main_thread: crate::sync::thread_mark(),
        })
    }

    /// `MPI_COMM_WORLD`.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// `MPI_COMM_SELF`.
    pub fn comm_self(&self) -> &Comm {
        &self.comm_self
    }

    /// The intercommunicator to the group that spawned this job, if one did. It is given once.
    pub fn take_parent(&mut self) -> Option<Comm> {
        self.parent.take()
    }

    /// The level that was asked for.
    pub fn thread_level(&self) -> ThreadLevel {
        self.thread_level
    }

    /// Whether the calling thread made this value.
    pub fn is_main_thread(&self) -> bool {
        crate::sync::thread_mark() == self.main_thread
    }

    /// Releases `MPI_COMM_SELF` and then `MPI_COMM_WORLD`, while their attributes' callbacks can
    /// still use all of MPI. The engine stays open, since sessions may share it.
    pub fn finalize(&self) -> Result<()> {
        self.comm_self.release()?;
        self.comm.release()
    }
}

struct Shared {
    placement: Placement,
    engine: Arc<Engine>,
}
