//! The engine: a process's devices, the channels over their lanes, and what it knows of its peers.

mod bootstrap;
mod channel;
mod directory;
mod helper;
mod local_job;
mod machine;
mod sleep;
mod task;
pub mod testing;
mod wait;
mod yielding;

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use mpid_api::extension::{CoordinatesBox, Extension, Offer, SharedMemoryBox};
use mpid_api::{Audience, Device, Host, Job, LaneId, PluginRef};
use mpir_devices::{Devices, Table};
use parking_lot::Mutex;

pub use bootstrap::{Bootstrap, launcher};
pub(crate) use channel::{Channel, Hub};
pub(crate) use directory::Card;
pub use directory::Directory;
pub use helper::ProgressThread;
pub(crate) use task::{Reporting, Runner, is_polled_in_a_loop};
pub(crate) use yielding::yield_if_cheap;

use crate::dynamic::Relations;
use crate::memory::Heap;
use crate::p2p::Context;
use crate::watch::{self, Watch};
use crate::{Result, ensure, settings};

/// The most lanes that a process opens.
const LANE_LIMIT: LaneId = 64;

/// Where an engine finds its devices.
#[derive(Clone, Default)]
pub struct Config {
    /// The folder of the plugins that were installed with the library.
    pub installed_devices: Option<PathBuf>,
    /// Devices that the program has linked in.
    pub linked_devices: Vec<PluginRef>,
}

/// One process's share of a job. Init, sessions and OpenSHMEM all use the same one.
pub struct Engine {
    directory: Arc<Directory>,
    devices: Arc<Devices>,
    world: Table,
    hub: Arc<Hub>,
    helper: Mutex<Option<ProgressThread>>,
    max_lanes: LaneId,
    /// How many streams each lane has.
    streams: Mutex<Vec<usize>>,
    context_counter: AtomicU64,
    /// How many lanes new communicators take turns on.
    spread: AtomicU32,
    contexts_made: AtomicU32,
    closed: AtomicBool,
    relations: Relations,
    shared_memory: OnceLock<Option<SharedMemoryBox>>,
    coordinates: OnceLock<Option<CoordinatesBox>>,
    heap: Arc<Heap>,
}

/// A stream's claim to a lane, which is its alone while the device has enough of them.
pub struct LaneClaim {
    engine: Arc<Engine>,
    channel: Arc<Channel>,
    lane: LaneId,
}

impl Engine {
    /// Joins the job that this process was launched in, or makes it a job of one, with the devices
    /// that the environment names. This waits for no other rank. A process does it once.
    pub fn of_process(config: &Config) -> Result<Arc<Self>> {
        machine::start_logging()?;
        let (wanted, search_path) = (settings::DEVICE.text(), settings::DEVICE_PATH.value());
        let installed = config.installed_devices.as_deref();
        let bootstrap = bootstrap::of_process()?;
        let selection = mpir_devices::select(
            wanted.as_deref(),
            search_path.as_deref(),
            installed,
            &config.linked_devices,
        )?;
        watch::read_settings(bootstrap.size())?;
        let engine = Self::open(bootstrap, selection)?;
        engine.watch().begin(&engine.directory)?;
        // The folder is `lib/mpir/devices` of an installed tree.
        if let Some(tree) = installed.and_then(|devices| devices.ancestors().nth(3)) {
            engine.relations.use_mpiexec(tree.join("bin/mpiexec"));
        }
        Ok(engine)
    }

    /// Joins a job. This waits for no other rank.
    pub fn open(
        bootstrap: Arc<dyn Bootstrap>,
        selection: mpir_devices::Selection,
    ) -> Result<Arc<Self>> {
        crate::sync::prepare_biased_locks();
        let directory = Arc::new(Directory::new(bootstrap));
        let (rank, size) = (directory.rank() as u32, directory.size() as u32);
        let job = Job {
            rank,
            size,
            spans_hosts: directory.may_span_hosts(),
        };
        let devices =
            Arc::new(selection.open(job, Host::new(directory::Services(Arc::clone(&directory))))?);
        let (ranks_on_host, cpus) = (directory.ranks_on_host(), machine::cpus());
        tracing::info!(
            ranks_on_host,
            cpus,
            "waits spin unless ranks outnumber CPUs"
        );
        yielding::expect_rivals(ranks_on_host / cpus);
        let engine = Arc::new(Self {
            world: Table::consecutive(&devices, 0, size)?,
            hub: Arc::new(Hub::new(ranks_on_host > cpus)),
            helper: Mutex::new(None),
            max_lanes: devices.max_lanes().clamp(1, LANE_LIMIT),
            streams: Mutex::new(Vec::new()),
            context_counter: AtomicU64::new(Context::FIRST_COUNT),
            spread: AtomicU32::new(1),
            contexts_made: AtomicU32::new(0),
            closed: AtomicBool::new(false),
            relations: Relations::default(),
            shared_memory: OnceLock::new(),
            coordinates: OnceLock::new(),
            heap: Heap::new(&devices),
            directory,
            devices,
        });
        // Before the address is out, so that no peer finds the first lane missing.
        engine.channel(0)?;
        engine
            .directory
            .publish(&engine.devices.address(Audience::Job)?)?;
        *engine.helper.lock() = Some(ProgressThread::helper(&engine.hub)?);
        Ok(engine)
    }

    /// Waits until every rank has opened its engine, and checks that they can reach each other.
    pub fn meet(&self) -> Result<()> {
        self.watch().is_meeting.store(true, Relaxed);
        let met = self.directory.meet();
        self.watch().is_meeting.store(false, Relaxed);
        met?;
        Ok(self.devices.check_reach()?)
    }

    /// Waits until every rank and every connected process closes too, serving them meanwhile, and
    /// leaves the job. What is unfinished then fails.
    pub fn close(self: &Arc<Self>) -> Result<()> {
        let parted = Relations::end(self);
        ensure!(
            !self.closed.swap(true, Relaxed),
            Other,
            "MPI has been finalized already"
        );
        // Peers may be waiting for what a failed device never sent, and so never come to the barrier.
        (self.hub.channels().iter()).try_for_each(|channel| channel.lock().check_device())?;
        let bootstrap = self.directory.bootstrap();
        let helper = self.helper.lock().take();
        let stalled = self.watch().finalize(&self.hub, &self.directory);
        helper.iter().for_each(ProgressThread::take_over);
        let met = bootstrap.last_barrier();
        drop((stalled, helper));
        self.hub.close();
        met.and_then(|()| bootstrap.finalize()).and(parted)
    }

    /// Ends the whole job with this status. The caller has flushed what it printed.
    pub fn abort(&self, status: i32) -> ! {
        self.directory.bootstrap().abort(status)
    }

    /// Who is who, and where.
    #[inline]
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// The devices, for making tables.
    #[inline]
    pub fn devices(&self) -> &Arc<Devices> {
        &self.devices
    }

    /// The job's ranks.
    #[inline]
    pub fn world(&self) -> &Table {
        &self.world
    }

    /// Whether this host has more ranks than CPUs. Ranks may differ on that.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.hub.crowded
    }

    /// Memory that peers on a host can map, if the device has it.
    pub fn shared_memory(&self) -> Option<&SharedMemoryBox> {
        self.shared_memory
            .get_or_init(|| accept_extension(|name| self.devices.extension(name)))
            .as_ref()
    }

    /// Where this process allocates memory that its peers on the host can map.
    #[inline]
    pub fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    /// The processes' places in the network, if the device knows them.
    pub fn coordinates(&self) -> Option<&CoordinatesBox> {
        self.coordinates
            .get_or_init(|| accept_extension(|name| self.devices.extension(name)))
            .as_ref()
    }

    /// Threads will call at once: spread new communicators over lanes, so that they need not meet.
    pub fn expect_threads(&self) {
        let useful = machine::cpus().min(Context::LANES as usize) as u32;
        self.spread.store(useful.min(self.max_lanes), Relaxed);
    }

    /// A context that no communicator has had, with [`Context::VARIANTS`] variants. Where the
    /// members are of several jobs, its maker must have learnt of that first.
    pub fn new_context(&self) -> Result<Context> {
        self.new_contexts(1)
    }

    /// The first of `count` such contexts, which follow each other as if they were its variants.
    pub fn new_contexts(&self, count: usize) -> Result<Context> {
        let span = count as u64 * u64::from(Context::VARIANTS);
        let number = self.context_counter.fetch_add(span, Relaxed);
        ensure!(
            number + span < 1 << Context::COUNT_BITS,
            Other,
            "this process has made all the contexts that it can"
        );
        let lane = match self.spread.load(Relaxed) {
            1 => 0,
            spread => self.contexts_made.fetch_add(1, Relaxed).wrapping_add(1) % spread,
        };
        Ok(match self.directory.knows_other_jobs() {
            true => Context::between_jobs(lane, RandomState::new().hash_one(number)),
            false => Context::of_job(lane, self.directory.rank() as u32, number),
        })
    }

    /// A lane for a stream: the least used of those that communicators are not spread over.
    pub fn claim_lane(self: &Arc<Self>) -> Result<LaneClaim> {
        let mut streams = self.streams.lock();
        streams.resize(self.max_lanes as usize, 0);
        let first = if self.max_lanes > 2 * Context::LANES {
            Context::LANES
        } else {
            1
        };
        let lane = (first..self.max_lanes)
            .min_by_key(|&lane| streams[lane as usize])
            .unwrap_or(0);
        let channel = self.channel(lane)?;
        streams[lane as usize] += 1;
        Ok(LaneClaim {
            engine: Arc::clone(self),
            channel,
            lane,
        })
    }

    pub(crate) fn relations(&self) -> &Relations {
        &self.relations
    }

    pub(crate) fn watch(&self) -> &Arc<Watch> {
        &self.hub.watch
    }

    pub(crate) fn shared_directory(&self) -> Arc<Directory> {
        Arc::clone(&self.directory)
    }

    pub(crate) fn max_lanes(&self) -> LaneId {
        self.max_lanes
    }

    pub(crate) fn channel(&self, lane: LaneId) -> Result<Arc<Channel>> {
        ensure!(!self.closed.load(Relaxed), Other, "MPI has been finalized");
        self.hub.channel(lane, self)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.helper.get_mut().take();
        self.hub.close();
    }
}

impl LaneClaim {
    /// Its number, for [`Port::on_lanes`](crate::p2p::Port::on_lanes) here and at the peers.
    pub fn lane(&self) -> LaneId {
        self.lane
    }

    /// Makes some progress on the lane.
    pub fn progress(&self) {
        self.channel.test(|| false);
    }
}

impl Drop for LaneClaim {
    fn drop(&mut self) {
        self.engine.streams.lock()[self.lane as usize] -= 1;
    }
}

/// Asks for an extension. One with another layout counts as missing: there is a fallback.
pub(crate) fn accept_extension<E: Extension>(ask: impl FnOnce(&str) -> Option<Offer>) -> Option<E> {
    let accepted = ask(E::NAME)?.accept();
    accepted
        .inspect_err(|error| tracing::warn!(%error, "an extension is left unused"))
        .ok()
}
