//! Who is who: lpids, global ids, hosts, and the cards that say how to reach a process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use mpid_api::{GlobalId, HostServices, Key, Level, Lpid, Peer};
use mpir_pmi::{HostLayout, JobSecret};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::bootstrap::Bootstrap;
use super::machine;
use crate::dynamic::meeting::{decode, encode};
use crate::{Result, error};

const LAYOUT_KEY: &str = "mpir-layout";

/// What a process knows of others. It asks the launcher only when it must.
pub struct Directory {
    bootstrap: Arc<dyn Bootstrap>,
    rank: usize,
    size: usize,
    secret: OnceLock<JobSecret>,
    layout: OnceLock<HostLayout>,
    /// The launcher gave no layout, and the ranks have not yet met to share one.
    must_share_layout: AtomicBool,
    cards: DashMap<Lpid, Arc<Card>, FxBuildHasher>,
    /// Processes of other jobs, whose lpids follow the job's own.
    strangers: RwLock<indexmap::IndexSet<GlobalId>>,
    /// The keys of the other jobs that this process has been introduced to.
    keys: RwLock<FxHashMap<u64, Key>>,
    knows_other_jobs: AtomicBool,
}

/// What a process publishes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Card {
    pub host: u64,
    host_name: String,
    address: Vec<u8>,
    /// Whether the address is for other jobs on any host.
    is_wide: bool,
}

impl Directory {
    pub(super) fn new(bootstrap: Arc<dyn Bootstrap>) -> Self {
        let layout = bootstrap.host_layout();
        Self {
            rank: bootstrap.rank(),
            size: bootstrap.size(),
            secret: OnceLock::new(),
            must_share_layout: AtomicBool::new(layout.is_none()),
            layout: layout.map_or_else(OnceLock::new, OnceLock::from),
            cards: DashMap::with_hasher_and_shard_amount(FxBuildHasher, 4),
            strangers: RwLock::default(),
            keys: RwLock::default(),
            knows_other_jobs: AtomicBool::new(false),
            bootstrap,
        }
    }

    /// This process's rank in its job, which is its own lpid.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks the job has. They have the first lpids.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The name of this process's host.
    pub fn host_name() -> String {
        machine::host_name()
    }

    /// The name of another process's host.
    pub fn host_name_of(&self, lpid: Lpid) -> Result<String> {
        Ok(self.card(lpid)?.host_name.clone())
    }

    /// Which of the job's ranks share a host. This asks for every card if the launcher did not
    /// say, and the ranks have not met: in a program that uses sessions alone.
    pub fn host_layout(&self) -> Result<&HostLayout> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let hosts = (0..self.size as Lpid).map(|rank| Ok(self.card(rank)?.host));
        let layout = HostLayout::from_labels(hosts.collect::<Result<_>>()?);
        Ok(self.layout.get_or_init(|| layout.expect("a job has ranks")))
    }

    /// A number that is the same for two processes if they share a host. For the job's own hosts
    /// it is the node of [`Directory::host_layout`].
    pub fn host_of(&self, lpid: Lpid) -> Result<u64> {
        let layout = self.host_layout()?;
        if self.is_in_job(lpid) {
            return Ok(layout.node_of(lpid as usize) as u64);
        }
        let host = self.card(lpid)?.host;
        for node in 0..layout.node_count() {
            if let Some(rank) = layout.ranks_on(node).next()
                && self.card(rank as Lpid)?.host == host
            {
                return Ok(node as u64);
            }
        }
        Ok(host | 1 << 63)
    }

    /// The name by which other processes know this one.
    pub fn global_id(&self, lpid: Lpid) -> Result<GlobalId> {
        if self.is_in_job(lpid) {
            return Ok(GlobalId {
                job: self.secret()?.id,
                rank: lpid,
            });
        }
        let known = self
            .strangers
            .read()
            .get_index(lpid as usize - self.size)
            .copied();
        known.ok_or_else(|| error!(Intern, "no process has the lpid {lpid}"))
    }

    /// The lpid of a process; a new one if it was unknown.
    pub fn lpid_of(&self, id: GlobalId) -> Result<Lpid> {
        if id.job == self.secret()?.id {
            let rank = Some(id.rank).filter(|&rank| self.is_in_job(rank));
            return rank.ok_or_else(|| error!(Intern, "there is no {id}"));
        }
        self.knows_other_jobs.store(true, Relaxed);
        Ok((self.size + self.strangers.write().insert_full(id).0) as Lpid)
    }

    /// Whether the process is a rank of this job.
    #[inline]
    pub fn is_in_job(&self, lpid: Lpid) -> bool {
        (lpid as usize) < self.size
    }

    pub(crate) fn bootstrap(&self) -> &dyn Bootstrap {
        self.bootstrap.as_ref()
    }

    pub(crate) fn knows_other_jobs(&self) -> bool {
        self.knows_other_jobs.load(Relaxed)
    }

    pub(crate) fn own_card(&self) -> Result<Arc<Card>> {
        self.card(self.rank as Lpid)
    }

    /// Gives this process's card the address at which other jobs reach it from any host.
    pub(crate) fn widen(&self, address: Vec<u8>) -> Result<()> {
        let card = Card {
            address,
            is_wide: true,
            ..Card::clone(&*self.own_card()?)
        };
        self.cards.insert(self.rank as Lpid, Arc::new(card));
        Ok(())
    }

    /// Learns how to reach a process of another job.
    pub(crate) fn admit(&self, lpid: Lpid, card: Card, job: u64, key: Key) {
        self.keys.write().insert(job, key);
        let card = Arc::new(card);
        let mut known = self.cards.entry(lpid).or_insert_with(|| Arc::clone(&card));
        if card.is_wide {
            *known = card;
        }
    }

    /// The key of a process's job.
    pub(crate) fn key_of(&self, lpid: Lpid) -> Result<Key> {
        if self.is_in_job(lpid) {
            return Ok(self.secret()?.key);
        }
        let id = self.global_id(lpid)?;
        let key = self.keys.read().get(&id.job).copied();
        key.ok_or_else(|| error!(Other, "{id} has not been introduced"))
    }

    pub(super) fn may_span_hosts(&self) -> bool {
        self.ranks_on_host() < self.size
    }

    /// As far as the launcher says.
    pub(super) fn ranks_on_host(&self) -> usize {
        self.layout
            .get()
            .map_or(1, |layout| layout.count_on(layout.node_of(self.rank)))
    }

    /// Puts out this process's card, for others to read once all have done so.
    pub(super) fn publish(&self, address: &[u8]) -> Result<()> {
        let card = Card {
            host: machine::host_identity(),
            host_name: machine::host_name(),
            address: address.to_owned(),
            is_wide: false,
        };
        let bytes = encode(&card);
        self.cards.insert(self.rank as Lpid, Arc::new(card));
        self.bootstrap.put(&card_key(self.rank as Lpid), &bytes)?;
        self.bootstrap.enter_barrier()
    }

    /// Waits until every rank has published. If the launcher gave no layout, rank 0 reads every card
    /// and tells the others, so that they need not.
    pub(super) fn meet(&self) -> Result<()> {
        self.bootstrap.leave_barrier()?;
        if !self.must_share_layout.swap(false, Relaxed) {
            return Ok(());
        }
        if self.rank == 0 {
            let layout = self.host_layout()?.to_string();
            self.bootstrap.put(LAYOUT_KEY, layout.as_bytes())?;
        }
        self.bootstrap.enter_barrier()?;
        let text = self.bootstrap.get(0, LAYOUT_KEY)?.unwrap_or_default();
        let layout = HostLayout::parse(&String::from_utf8_lossy(&text), self.size);
        let layout = layout.ok_or_else(|| error!(Other, "rank 0 has published no host layout"))?;
        self.layout.get_or_init(|| layout);
        Ok(())
    }

    fn secret(&self) -> Result<&JobSecret> {
        match self.secret.get() {
            Some(secret) => Ok(secret),
            None => self
                .bootstrap
                .secret()
                .map(|secret| self.secret.get_or_init(|| secret)),
        }
    }

    fn card(&self, lpid: Lpid) -> Result<Arc<Card>> {
        if let Some(card) = self.cards.get(&lpid) {
            return Ok(Arc::clone(&card));
        }
        let bytes = if self.is_in_job(lpid) {
            tracing::debug!(rank = self.rank, "fetching the address of rank {lpid}");
            self.bootstrap.get(lpid as usize, &card_key(lpid))?
        } else {
            None
        };
        let Some(bytes) = bytes else {
            return Err(error!(
                Other,
                "{} has published no address",
                self.global_id(lpid)?
            ));
        };
        let card = Arc::new(decode::<Card>(&bytes)?);
        self.cards.insert(lpid, Arc::clone(&card));
        Ok(card)
    }

    fn peer(&self, lpid: Lpid) -> Result<Peer> {
        Ok(Peer::new(
            self.global_id(lpid)?,
            self.key_of(lpid)?,
            self.card(lpid)?.address.clone(),
        ))
    }

    fn is_local(&self, lpid: Lpid) -> Result<bool> {
        match self.layout.get() {
            Some(layout) if self.is_in_job(lpid) => {
                Ok(layout.node_of(lpid as usize) == layout.node_of(self.rank))
            }
            _ => Ok(self.card(lpid)?.host == self.card(self.rank as Lpid)?.host),
        }
    }
}

fn card_key(rank: Lpid) -> String {
    format!("mpir-card-{rank}")
}

/// The directory as devices see it.
pub struct Services(pub Arc<Directory>);

impl HostServices for Services {
    fn log(&self, level: Level, message: &str) {
        let rank = self.0.rank;
        match level {
            Level::Warn => tracing::warn!(target: "mpir::device", rank, "{message}"),
            Level::Info => tracing::info!(target: "mpir::device", rank, "{message}"),
            Level::Debug => tracing::debug!(target: "mpir::device", rank, "{message}"),
        }
    }

    fn setting(&self, name: &str) -> Option<String> {
        crate::settings::text_of(name)
    }

    fn peer(&self, lpid: Lpid) -> mpid_api::Result<Peer> {
        self.0.peer(lpid).map_err(mpid_api::Error::failed)
    }

    fn lpid_of(&self, id: GlobalId) -> mpid_api::Result<Lpid> {
        self.0.lpid_of(id).map_err(mpid_api::Error::failed)
    }

    fn is_local(&self, lpid: Lpid) -> mpid_api::Result<bool> {
        self.0.is_local(lpid).map_err(mpid_api::Error::failed)
    }
}
