//! What a rank asks of its launcher: its place in the job, and a store that all ranks share.

mod dynamic;
mod watch;

use std::sync::OnceLock;

use crate::connection::Connection;
use crate::discovery::{self, Launcher};
use crate::pmix::Pmix;
use crate::wire::{Line, MAX_LINE, is_word};
use crate::{Error, HostLayout, JobSecret, LAYOUT_KEY, Result};

const SECRET_KEY: &str = "mpir-job-secret";
/// Foreign launchers read lines of 1,024 bytes, which must hold the job's name and the key too.
const FOREIGN_LINE: usize = 1024 - "cmd=put kvsname= key= value=\n\0".len();
/// The room that a key keeps for the number of a piece, and a value for the count of pieces.
const COUNT_DIGITS: usize = 8;

/// A rank's connection to its launcher. Threads may share it.
///
/// Only [`barrier_out`](Self::barrier_out) and the calls that say they imply it wait for other
/// ranks. Make one for the life of the process: a launcher takes each rank's greeting once.
pub struct Client {
    link: Link,
    rank: usize,
    size: usize,
    job: Job,
    secret: OnceLock<JobSecret>,
    /// Set once all that will ever be put can be got.
    is_store_final: OnceLock<()>,
}

/// How the launcher is reached.
enum Link {
    /// PMI-1 with our additions.
    Own(Connection),
    /// Plain PMI-1.
    Foreign(Connection),
    Pmix(Box<Pmix>),
}

/// What the opening exchange tells.
struct Job {
    name: String,
    appnum: usize,
    universe_size: Option<usize>,
    layout: Option<HostLayout>,
    max_key: usize,
    max_value: usize,
}

impl Client {
    /// Greets the launcher that started this process. `None` means a job of one.
    pub fn from_env() -> Result<Option<Self>> {
        if discovery::is_pmix_rank() {
            return Self::greet_pmix().map(Some);
        }
        discovery::find()?.map_or(Ok(None), Self::greet)
    }

    /// This process's rank in the job.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Which of the command line's programs this rank runs.
    pub fn appnum(&self) -> usize {
        self.job.appnum
    }

    /// How many processes could usefully run, if the launcher knows.
    pub fn universe_size(&self) -> Option<usize> {
        self.job.universe_size
    }

    /// The launcher's name for the job, the same on every rank.
    pub fn job_name(&self) -> &str {
        &self.job.name
    }

    /// Which ranks share a node, if the launcher says.
    pub fn host_layout(&self) -> Option<HostLayout> {
        self.job.layout.clone()
    }

    /// The job's random id and key.
    ///
    /// Our launcher gives them at once. Under another, rank 0 has put them: on other ranks this
    /// is a [`get`](Self::get), so it must follow the first [`barrier_in`](Self::barrier_in).
    pub fn job_secret(&self) -> Result<JobSecret> {
        if let Some(secret) = self.secret.get() {
            return Ok(*secret);
        }
        self.await_store()?;
        let secret = self.get_word(0, SECRET_KEY)?;
        let secret = secret.and_then(|hex| hex.parse().ok());
        let secret = secret.ok_or_else(|| Error::BadValue(SECRET_KEY.into()))?;
        Ok(*self.secret.get_or_init(|| secret))
    }

    /// Stores any bytes under `key`, which no rank has used, for all to see after the next barrier.
    ///
    /// Keys of up to 48 printable ASCII characters other than `=` suit every launcher.
    pub fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        let words = self.encode(key, value)?;
        words
            .iter()
            .try_for_each(|(key, word)| self.put_word(key, word))
    }

    /// What rank `owner` put under `key`. Implies [`barrier_out`](Self::barrier_out).
    ///
    /// A PMIx launcher may wait for ever for a key that was not put.
    pub fn get(&self, owner: usize, key: &str) -> Result<Option<Vec<u8>>> {
        self.check_key(key)?;
        self.await_store()?;
        self.fetch(owner, key)
    }

    /// Enters a barrier of all ranks without waiting for it, having left the one before.
    pub fn barrier_in(&self) -> Result<()> {
        match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => connection.enter_barrier(),
            Link::Pmix(pmix) => pmix.enter_barrier(),
        }
    }

    /// Waits until every rank has entered the barrier that this one is in, if it is in one.
    pub fn barrier_out(&self) -> Result<()> {
        match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => connection.leave_barrier(),
            Link::Pmix(pmix) => pmix.leave_barrier(),
        }
    }

    /// Waits for all ranks in a barrier that publishes nothing. So other threads can get meanwhile,
    /// as they must in order to answer peers.
    pub fn last_barrier(&self) -> Result<()> {
        self.barrier_out()?;
        self.is_store_final.get_or_init(|| ());
        self.barrier_in().and_then(|()| self.barrier_out())
    }

    /// Asks the launcher to end the job with this status. The caller flushes its output first,
    /// and exits afterwards.
    pub fn abort(&self, code: i32) {
        let request = Line::new("abort").with("exitcode", code);
        if !self.is_watched() {
            watch::await_reader_of_output();
        }
        match &self.link {
            // A launcher that cannot be reached has ended the job already.
            Link::Own(connection) | Link::Foreign(connection) => {
                drop(connection.interject(request.as_bytes()))
            }
            Link::Pmix(pmix) => pmix.abort(code),
        }
    }

    /// Tells the launcher that this rank may now exit without harm to the others.
    ///
    /// Under a foreign launcher, implies [`barrier_out`](Self::barrier_out).
    pub fn finalize(&self) -> Result<()> {
        match &self.link {
            Link::Own(connection) => connection.tell(&Line::new("leave")),
            Link::Foreign(connection) => {
                connection.leave_barrier()?;
                let request = Line::new("finalize");
                connection.ask(&request, "finalize_ack").map(drop)
            }
            Link::Pmix(pmix) => pmix.leave_barrier().and_then(|()| pmix.finalize()),
        }
    }

    fn await_store(&self) -> Result<()> {
        match self.is_store_final.get() {
            Some(()) => Ok(()),
            None => self.barrier_out(),
        }
    }

    fn greet(launcher: Launcher) -> Result<Option<Self>> {
        let (rank, size) = (launcher.rank, launcher.size);
        let connection = Connection::new(launcher.socket);
        let Some(inode) = launcher.inode else {
            let job = Job::enquire(&connection, size)?;
            return Self::under_foreign(Link::Foreign(connection), rank, size, job).map(Some);
        };
        let joined = Job::join(&connection, &inode, size)?;
        Ok(joined.map(|(job, secret)| Self {
            link: Link::Own(connection),
            rank,
            size,
            job,
            secret: secret.into(),
            is_store_final: OnceLock::new(),
        }))
    }

    fn greet_pmix() -> Result<Self> {
        let pmix = Pmix::join()?;
        let (rank, size) = (pmix.rank(), pmix.size()?);
        let job = Job {
            name: pmix.job_name(),
            appnum: pmix.appnum(),
            universe_size: pmix.universe_size().filter(|&size| size > 0),
            layout: pmix.host_layout(size),
            max_key: 256,
            max_value: MAX_LINE / 16,
        };
        Self::under_foreign(Link::Pmix(Box::new(pmix)), rank, size, job)
    }

    /// Such a launcher makes no secret for the job, so rank 0 does.
    fn under_foreign(link: Link, rank: usize, size: usize, job: Job) -> Result<Self> {
        let client = Self {
            link,
            rank,
            size,
            job,
            secret: OnceLock::new(),
            is_store_final: OnceLock::new(),
        };
        if rank == 0 {
            let secret = JobSecret::random()?;
            client.put_word(SECRET_KEY, &client.secret.get_or_init(|| secret).to_hex())?;
        }
        Ok(client)
    }

    /// The keys and words that stand for a value. The first word tells how many more there are.
    fn encode(&self, key: &str, value: &[u8]) -> Result<Vec<(String, String)>> {
        self.check_key(key)?;
        let mut pieces = value
            .chunks((self.job.max_value - COUNT_DIGITS) / 2)
            .map(hex::encode);
        let first = pieces.next().unwrap_or_default();
        let words = [format!("{}:{first}", pieces.len())]
            .into_iter()
            .chain(pieces);
        Ok((0..)
            .map(|index| format!("{key}.{index}"))
            .zip(words)
            .collect())
    }

    fn fetch(&self, owner: usize, key: &str) -> Result<Option<Vec<u8>>> {
        let Some(first) = self.get_word(owner, &format!("{key}.0"))? else {
            return Ok(None);
        };
        let damaged = || Error::BadValue(key.into());
        let (more, text) = first.split_once(':').ok_or_else(damaged)?;
        let mut text = text.to_owned();
        for index in 1..=more.parse::<usize>().map_err(|_| damaged())? {
            let piece = self.get_word(owner, &format!("{key}.{index}"))?;
            text += &piece.ok_or_else(damaged)?;
        }
        hex::decode(text).map(Some).map_err(|_| damaged())
    }

    fn check_key(&self, key: &str) -> Result<()> {
        let limit = self.job.max_key - COUNT_DIGITS;
        if key.len() > limit || !is_word(key) {
            let key = key.into();
            return Err(Error::BadKey { key, limit });
        }
        Ok(())
    }

    fn put_word(&self, key: &str, value: &str) -> Result<()> {
        let request = |command| keyed(command, &self.job.name, key).with("value", value);
        match &self.link {
            Link::Own(connection) => connection.tell(&request("store")),
            Link::Foreign(connection) => connection.ask(&request("put"), "put_result").map(drop),
            Link::Pmix(pmix) => pmix.put(key, value),
        }
    }

    fn get_word(&self, owner: usize, key: &str) -> Result<Option<String>> {
        match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => {
                get_word(connection, &self.job.name, key)
            }
            Link::Pmix(pmix) => pmix.get(owner, key),
        }
    }
}

impl Job {
    /// Greets our launcher. `None` if another process is this rank already, and so started this one.
    fn join(
        connection: &Connection,
        inode: &str,
        size: usize,
    ) -> Result<Option<(Self, JobSecret)>> {
        let reply = connection.ask(&Line::new("join").with("socket", inode), "join_result")?;
        if reply.get("taken").is_some() {
            return Ok(None);
        }
        discovery::take_seat();
        let job = Self {
            name: reply.parsed("kvsname")?,
            appnum: reply.parsed("appnum")?,
            universe_size: Some(reply.parsed("universe")?),
            layout: HostLayout::parse(reply.require("layout")?, size),
            max_key: 256,
            max_value: MAX_LINE / 16,
        };
        Ok(Some((job, reply.parsed("secret")?)))
    }

    /// Greets a foreign launcher, one request at a time: Slurm takes no more from one read.
    fn enquire(connection: &Connection, size: usize) -> Result<Self> {
        let init = Line::new("init").with("pmi_version", 1);
        connection.ask(&init.with("pmi_subversion", 1), "response_to_init")?;
        let ask = |request, reply| connection.ask(&Line::new(request), reply);
        let maxes = ask("get_maxes", "maxes")?;
        let name: String = ask("get_my_kvsname", "my_kvsname")?.parsed("kvsname")?;
        // The maxima count a closing NUL.
        let max_key = maxes.parsed::<usize>("keylen_max")?.min(64);
        let room = FOREIGN_LINE.saturating_sub(name.len() + max_key);
        let max_value = maxes.parsed::<usize>("vallen_max")?.min(room);
        if max_key < 32 || max_value < 128 {
            return Err(maxes.malformed("keys or values are too short to use"));
        }
        let universe_size = ask("get_universe_size", "universe_size")?.parsed("size");
        let layout = get_word(connection, &name, LAYOUT_KEY)?;
        Ok(Self {
            // Both are -1 where the launcher does not know.
            appnum: ask("get_appnum", "appnum")?.parsed("appnum").unwrap_or(0),
            universe_size: universe_size.ok().filter(|&size| size > 0),
            layout: layout.and_then(|text| HostLayout::parse(&text, size)),
            name,
            max_key: max_key - 1,
            max_value: max_value - 1,
        })
    }
}

fn keyed(command: &str, job: &str, key: &str) -> Line {
    Line::new(command).with("kvsname", job).with("key", key)
}

fn get_word(connection: &Connection, job: &str, key: &str) -> Result<Option<String>> {
    let reply = connection.exchange(keyed("get", job, key).as_bytes(), "get_result")?;
    let value = reply.get("value").filter(|_| reply.failure().is_none());
    Ok(value.map(str::to_owned))
}
