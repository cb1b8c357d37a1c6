//! The PMI-1 server: answers the requests of all ranks. It does no I/O.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use mpir_pmi::wire::{Decoder, Line, Message};
use mpir_pmi::{HostLayout, JobSecret, LAYOUT_KEY, SpawnRequest, WATCH_COMMAND};
use mpir_watch::{Id, Notice};

use crate::message::ProcessId;
use crate::plan::Place;

/// What other libraries' clients are told, and can take. Ours knows better.
const FOREIGN_MAX_VALUE: usize = 1024;
/// The most that the ranks of one world may put, in bytes.
const MAX_STORED: usize = 1 << 30;

pub struct Server {
    worlds: Vec<World>,
    clients: Vec<Client>,
    universe_size: usize,
    /// The ports that have been given names.
    names: HashMap<String, String>,
    /// What the job must do for us, oldest first.
    pub actions: VecDeque<Action>,
}

pub enum Action {
    Reply(ProcessId, Line),
    Abort(ProcessId, i32),
    Spawn(ProcessId, SpawnRequest),
    /// This process has exited, and others wait for it in a barrier.
    Deserted(ProcessId),
    /// This process uses our library, and has joined its world.
    Joined(ProcessId),
    Left(ProcessId),
    Notice(ProcessId, Box<Notice>),
}

/// How far a process has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Started,
    Joined,
    Finalized,
    /// It has aborted or been killed by us, so its end is no news.
    Aborted,
}

struct World {
    members: Range<ProcessId>,
    secret: JobSecret,
    layout: String,
    store: HashMap<String, String>,
    stored_bytes: usize,
    barriers_passed: usize,
    /// How many have entered each barrier not yet passed. A rank may leave one early and go on.
    arrivals: VecDeque<usize>,
    /// Of the members that have exited, the one that entered the fewest barriers, and how many.
    laggard: Option<(usize, ProcessId)>,
}

struct Client {
    world: usize,
    appnum: usize,
    stage: Stage,
    decoder: Decoder,
    barriers_entered: usize,
    /// Whether it depends on a process of another world.
    is_connected: bool,
    /// The part of a request that has arrived.
    spawn: SpawnRequest,
}

impl Server {
    pub fn new(universe_size: usize) -> Self {
        Self {
            worlds: Vec::new(),
            clients: Vec::new(),
            universe_size,
            names: HashMap::new(),
            actions: VecDeque::new(),
        }
    }

    /// Adds a world, whose ranks take the next process ids.
    pub fn add_world(&mut self, ranks: &[Place], presets: Vec<(String, String)>) -> Result<()> {
        let mut numbers = HashMap::new();
        let number = |place: &Place| {
            let next = numbers.len();
            *numbers.entry(place.node).or_insert(next)
        };
        let nodes: Vec<usize> = ranks.iter().map(number).collect();
        let layout = HostLayout::from_nodes(&nodes).map(|layout| layout.to_string());
        let first = self.clients.len();
        self.clients.extend(ranks.iter().map(|place| Client {
            world: self.worlds.len(),
            appnum: place.program,
            stage: Stage::Started,
            decoder: Decoder::default(),
            barriers_entered: 0,
            is_connected: first > 0,
            spawn: SpawnRequest::default(),
        }));
        self.worlds.push(World {
            members: first..self.clients.len(),
            secret: JobSecret::random()?,
            layout: layout.unwrap_or_default(),
            store: presets.into_iter().collect(),
            stored_bytes: 0,
            barriers_passed: 0,
            arrivals: VecDeque::new(),
            laggard: None,
        });
        Ok(())
    }

    pub fn stage(&self, id: ProcessId) -> Stage {
        self.clients[id].stage
    }

    /// Ignores a process from now on.
    pub fn disown(&mut self, id: ProcessId) {
        self.clients[id].stage = Stage::Aborted;
    }

    /// Whether a process is of a world that was spawned.
    pub fn is_spawned(&self, id: ProcessId) -> bool {
        self.clients[id].world > 0
    }

    /// Who cannot go on without a process: its world, and if that is connected, all that are.
    pub fn dependents(&self, id: ProcessId) -> BTreeSet<ProcessId> {
        let is_connected = |world: &&World| {
            let members = &self.clients[world.members.clone()];
            let is_active =
                |client: &&Client| matches!(client.stage, Stage::Started | Stage::Joined);
            let is_connected = |client: &Client| client.is_connected;
            members.iter().filter(is_active).any(is_connected)
                || world.members.contains(&id) && self.clients[id].is_connected
        };
        let own = &self.worlds[self.clients[id].world];
        if !is_connected(&own) {
            return own.members.clone().collect();
        }
        let connected = self.worlds.iter().filter(is_connected);
        connected.flat_map(|world| world.members.clone()).collect()
    }

    /// The rank of a process: `3`, or `2:3` in the second world that was spawned.
    pub fn rank_of(&self, id: ProcessId) -> String {
        match self.clients[id].world {
            0 => id.to_string(),
            world => format!("{world}:{}", id - self.worlds[world].members.start),
        }
    }

    /// A process as ranks name it.
    pub fn global_id(&self, id: ProcessId) -> Id {
        let world = &self.worlds[self.clients[id].world];
        Id {
            job: world.secret.id,
            rank: (id - world.members.start) as u32,
        }
    }

    /// The process that ranks name so.
    pub fn process(&self, id: Id) -> Option<ProcessId> {
        let world = self.worlds.iter().find(|world| world.secret.id == id.job)?;
        world.members.clone().nth(id.rank as usize)
    }

    /// Takes bytes from a process. Fails if they break the protocol.
    pub fn receive(&mut self, id: ProcessId, bytes: &[u8]) -> Result<()> {
        self.clients[id].decoder.push(bytes);
        while let Some(request) = self.clients[id].decoder.next_message()? {
            if let Some(reply) = self.answer(id, &request)? {
                self.actions.push_back(Action::Reply(id, reply));
            }
        }
        Ok(())
    }

    pub fn note_exit(&mut self, id: ProcessId) {
        let client = &self.clients[id];
        let world = &mut self.worlds[client.world];
        let this = (client.barriers_entered, id);
        world.laggard = Some(world.laggard.map_or(this, |other| other.min(this)));
        self.actions.extend(world.deserter().map(Action::Deserted));
    }

    /// Does what a request asks, and returns its reply if it has one now.
    fn answer(&mut self, id: ProcessId, request: &Message) -> Result<Option<Line>> {
        let client = &mut self.clients[id];
        let world = &mut self.worlds[client.world];
        match request.command() {
            _ if client.stage == Stage::Aborted => return Ok(None),
            "join" | "init" => {
                let is_first = client.stage != Stage::Joined;
                ensure!(
                    is_first,
                    "a second MPI program began before the first had finalized"
                );
                client.stage = Stage::Joined;
                let is_ours = request.command() == "join";
                self.actions.extend(is_ours.then_some(Action::Joined(id)));
            }
            "leave" | "finalize" => {
                client.stage = Stage::Finalized;
                self.actions.push_back(Action::Left(id));
            }
            WATCH_COMMAND => {
                let bytes = hex::decode(request.require("data")?).unwrap_or_default();
                let notice = mpir_watch::decode(&bytes);
                let notice = notice.ok_or_else(|| request.malformed("its data is not valid"))?;
                self.actions.push_back(Action::Notice(id, Box::new(notice)));
                return Ok(None);
            }
            "store" | "put" => world.put(request.require("key")?, request.require("value")?)?,
            "barrier_in" => self.enter_barrier(id)?,
            "abort" => {
                client.stage = Stage::Aborted;
                let code = request.parsed("exitcode").unwrap_or(1);
                self.actions.push_back(Action::Abort(id, code));
            }
            "connected" => client.is_connected = request.parsed("is")?,
            "spawn" if client.spawn.add_block(request)? => {
                client.is_connected = true;
                self.actions
                    .push_back(Action::Spawn(id, std::mem::take(&mut client.spawn)));
            }
            "publish_name" | "lookup_name" | "unpublish_name" => {
                return self.serve_name(request).map(Some);
            }
            _ => {}
        }
        self.reply(id, request)
    }

    fn reply(&self, id: ProcessId, request: &Message) -> Result<Option<Line>> {
        let client = &self.clients[id];
        let world = &self.worlds[client.world];
        Ok(Some(match request.command() {
            "join" => success("join_result")
                .with("kvsname", world.name())
                .with("appnum", client.appnum)
                .with("universe", self.universe_size)
                .with("secret", world.secret.to_hex())
                .with("layout", &world.layout),
            "init" => {
                ensure!(
                    request.get("pmi_version") == Some("1"),
                    "only PMI version 1 is served"
                );
                Line::new("response_to_init")
                    .with("pmi_version", 1)
                    .with("pmi_subversion", 1)
                    .with("rc", 0)
            }
            "get_maxes" => success("maxes")
                .with("kvsname_max", 256)
                .with("keylen_max", 64)
                .with("vallen_max", FOREIGN_MAX_VALUE),
            "get_appnum" => success("appnum").with("appnum", client.appnum),
            "get_my_kvsname" => success("my_kvsname").with("kvsname", world.name()),
            "get_universe_size" => success("universe_size").with("size", self.universe_size),
            "put" => success("put_result"),
            "connected" => success("connected_result"),
            "get" => match world.get(request.require("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => Line::refusal("get_result", "no such key"),
            },
            "finalize" => success("finalize_ack"),
            "store" | "leave" | "barrier_in" | "abort" | "spawn" => return Ok(None),
            _ => bail!(request.malformed("no such request")),
        }))
    }

    fn serve_name(&mut self, request: &Message) -> Result<Line> {
        let reply = request.command().replace("_name", "_result");
        let entry = self.names.entry(request.require("service")?.into());
        Ok(match (request.command(), entry) {
            ("publish_name", Entry::Vacant(entry)) => {
                entry.insert(request.require("port")?.into());
                success(&reply)
            }
            ("publish_name", Entry::Occupied(_)) => Line::refusal(&reply, "the name is in use"),
            (_, Entry::Vacant(_)) => Line::refusal(&reply, "the name is not published"),
            ("lookup_name", Entry::Occupied(entry)) => success(&reply).with("port", entry.get()),
            (_, Entry::Occupied(entry)) => {
                entry.remove();
                success(&reply)
            }
        })
    }

    fn enter_barrier(&mut self, id: ProcessId) -> Result<()> {
        let client = &mut self.clients[id];
        let world = &mut self.worlds[client.world];
        ensure!(
            client.stage == Stage::Joined,
            "it entered a barrier before its greeting"
        );
        match world
            .arrivals
            .get_mut(client.barriers_entered - world.barriers_passed)
        {
            Some(count) => *count += 1,
            None => world.arrivals.push_back(1),
        }
        client.barriers_entered += 1;
        if world
            .arrivals
            .pop_front_if(|count| *count == world.members.len())
            .is_some()
        {
            world.barriers_passed += 1;
            let is_waiting = |&member: &ProcessId| {
                let client = &self.clients[member];
                client.stage == Stage::Joined && client.barriers_entered == world.barriers_passed
            };
            let release = |member| Action::Reply(member, success("barrier_out"));
            self.actions
                .extend(world.members.clone().filter(is_waiting).map(release));
        }
        self.actions.extend(world.deserter().map(Action::Deserted));
        Ok(())
    }
}

impl World {
    fn name(&self) -> String {
        format!("mpir_{:016x}", self.secret.id)
    }

    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        self.stored_bytes += key.len() + value.len();
        ensure!(
            self.stored_bytes <= MAX_STORED,
            "the job has put over {} MB",
            MAX_STORED >> 20
        );
        self.store.insert(key.into(), value.into());
        Ok(())
    }

    fn get(&self, key: &str) -> Option<&String> {
        match key {
            LAYOUT_KEY => Some(&self.layout).filter(|layout| layout.len() < FOREIGN_MAX_VALUE),
            _ => self.store.get(key),
        }
    }

    fn deserter(&self) -> Option<ProcessId> {
        let (entered, id) = self.laggard?;
        (entered < self.barriers_passed + self.arrivals.len()).then_some(id)
    }
}

fn success(reply: &str) -> Line {
    Line::new(reply).with("rc", 0)
}
