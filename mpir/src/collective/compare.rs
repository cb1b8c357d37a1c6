//! Under `--check`, ranks compare their arguments before each collective. Under `--profile`, its
//! bytes are counted.

use std::pin::Pin;
use std::task::Poll;

use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::call::{Algorithm, Shape};
use super::{Party, Root, Venue};
use crate::Result;
use crate::datatype::Buffer;
use crate::dynamic::meeting::{decode, encode};
use crate::op::Builtin;
use crate::p2p::Port;
use crate::request::Request;
use crate::watch;
use crate::watch::check::{self, Signature};

/// Comparisons have this variant of a venue's context.
const VARIANT: u32 = 8;
/// More than an encoded [`Heading`] takes.
const ROOM: usize = 160;

/// A collective's arguments, as far as the ranks must agree on them.
#[derive(Default)]
pub(super) struct Outline<'a> {
    /// Such as `bcast`.
    pub name: &'static str,
    pub op: Option<Builtin>,
    /// Data that has the same types on every rank.
    pub common: Option<Buffer<'a>>,
    /// Numbers that are the same on every rank.
    pub counts: &'a [usize],
    pub sent: Side<'a>,
    pub received: Side<'a>,
}

/// What a rank sends, or what it receives, in the order in which messages would match.
pub(super) type Side<'a> = Vec<(usize, Buffer<'a>)>;

/// A comparison that has yet to be run. It ends the job if it finds a difference.
pub(super) type Comparison = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

impl Blocks {
    /// The block of each of `peers`.
    pub(super) fn side(&self, peers: usize) -> Side<'_> {
        (0..peers).map(|peer| (peer, self.get(peer))).collect()
    }
}

/// Observes a collective that has been admitted and is about to take `tag`.
#[inline(always)]
pub(super) fn observe(
    algorithm: &impl Algorithm,
    comm: &impl Party,
    tag: i32,
) -> Option<Comparison> {
    #[cold]
    #[inline(never)]
    fn observed(algorithm: &impl Algorithm, comm: &impl Party, tag: i32) -> Option<Comparison> {
        let outline = algorithm.outline(&Shape::of(comm));
        outline.observe(algorithm.root(), comm.venue(), tag)
    }
    watch::is_observed().then(|| observed(algorithm, comm, tag))?
}

impl Outline<'_> {
    fn observe(self, root: Option<Root>, venue: &Venue, tag: i32) -> Option<Comparison> {
        let is_persistent = tag & super::PERSISTENT != 0;
        if watch::is_profiling() && !is_persistent {
            watch::count_bytes(self.bytes());
        }
        if !watch::is_checking() {
            return None;
        }
        // The two groups of an intercommunicator give different roots and buffers.
        let is_intra = venue.remote.is_none();
        let signatures = |side: Side<'_>| {
            let side = side.into_iter().filter(|_| is_intra);
            side.map(|(peer, it)| (peer, Signature::of(it))).collect()
        };
        let apart = |port: &Port| port.in_context(port.context().variant(VARIANT));
        let check = Check {
            local: apart(&venue.local),
            remote: venue.remote.as_ref().map(apart),
            tag: tag & !super::PERSISTENT,
            heading: Heading {
                name: format!(
                    "{}{}",
                    if is_persistent { "persistent " } else { "" },
                    self.name
                ),
                root: root.filter(|_| is_intra).map(Root::rank),
                op: self.op.filter(|_| is_intra).map(|op| op.name().into()),
                common: self.common.filter(|_| is_intra).map(Signature::of),
                counts: std::hash::BuildHasher::hash_one(
                    &rustc_hash::FxBuildHasher,
                    if is_intra { self.counts } else { &[] },
                ),
            },
            sent: signatures(self.sent),
            received: signatures(self.received),
        };
        Some(Box::pin(check.run()))
    }

    /// A buffer that goes to several ranks counts once.
    fn bytes(&self) -> usize {
        let total = |side: &Side<'_>| {
            let blocks =
                side.chunk_by(|a, b| a.1.base() == b.1.base() && a.1.count() == b.1.count());
            blocks.map(|same| same[0].1.packed_len()).sum::<usize>()
        };
        self.common.map_or(0, Buffer::packed_len) + total(&self.sent) + total(&self.received)
    }
}

/// What every rank must give alike.
#[derive(Serialize, Deserialize)]
struct Heading {
    name: String,
    root: Option<usize>,
    op: Option<String>,
    common: Option<Signature>,
    counts: u64,
}

struct Check {
    local: Port,
    remote: Option<Port>,
    tag: i32,
    heading: Heading,
    sent: Vec<(usize, Signature)>,
    received: Vec<(usize, Signature)>,
}

impl Check {
    /// No rank goes on before all have agreed, or a collective could fail in a way that says less.
    async fn run(self) -> Result<()> {
        // A nonblocking collective then has a request that can be found leaked.
        yield_once().await;
        let (rank, size) = (self.local.rank(), self.local.size());
        self.compare(&self.local, (rank + 1) % size, (rank + size - 1) % size)
            .await?;
        if let Some(remote) = self.remote.as_ref().filter(|_| rank == 0) {
            self.compare(remote, 0, 0).await?;
        }
        self.meet().await?;
        let sent: Vec<_> = self.sent.iter().map(|(to, it)| (*to, encode(it))).collect();
        let sending = sent
            .iter()
            .map(|(to, bytes)| self.send(&self.local, *to, bytes));
        let sending: Vec<_> = sending.collect::<Result<_>>()?;
        for &(from, expected) in &self.received {
            let given: Signature = decode(&self.receive(&self.local, from).await?)?;
            if !given.fits(expected) {
                let what = format!("it sends {given}, but this rank receives {expected}");
                self.fail(&self.local, from, &what);
            }
        }
        for send in sending {
            send.await?;
        }
        self.meet().await
    }

    async fn compare(&self, port: &Port, to: usize, from: usize) -> Result<()> {
        let theirs: Heading = decode(&self.swap(port, to, &encode(&self.heading), from).await?)?;
        match theirs.difference(&self.heading) {
            Some(difference) => self.fail(port, from, &difference),
            None => Ok(()),
        }
    }

    /// A barrier.
    async fn meet(&self) -> Result<()> {
        let (rank, size, mut distance) = (self.local.rank(), self.local.size(), 1);
        while distance < size {
            let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
            self.swap(&self.local, to, &[], from).await?;
            distance *= 2;
        }
        Ok(())
    }

    async fn swap(&self, port: &Port, to: usize, ours: &[u8], from: usize) -> Result<Vec<u8>> {
        let sending = self.send(port, to, ours)?;
        let theirs = self.receive(port, from).await;
        sending.await.and(theirs)
    }

    /// The caller keeps `bytes` until the request has ended or been dropped.
    fn send(&self, port: &Port, to: usize, bytes: &[u8]) -> Result<Request> {
        // SAFETY: the caller's promise.
        port.isend(
            unsafe { Buffer::from_bytes(bytes.as_ptr(), bytes.len()) },
            to,
            self.tag,
        )
    }

    async fn receive(&self, port: &Port, from: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; ROOM];
        // SAFETY: the bytes outlive the request, and are read only afterwards.
        let room = unsafe { Buffer::from_bytes(bytes.as_mut_ptr(), ROOM) };
        let len = port.irecv(room, from, self.tag)?.await?.bytes;
        bytes.truncate(len);
        Ok(bytes)
    }

    fn fail(&self, port: &Port, other: usize, what: &str) -> ! {
        let engine = port.engine();
        let other = check::rank_name(engine.directory(), port.peers().lpid(other as u32));
        let (name, place) = (&self.heading.name, engine.watch().name(port.context()));
        let mistake = format!("the {name} on {place} does not match {other}: {what}");
        check::fail(engine.directory(), &mistake)
    }
}

impl Heading {
    /// How another rank's differs from `ours`.
    fn difference(&self, ours: &Self) -> Option<String> {
        fn unlike<T: PartialEq + std::fmt::Display>(
            what: &str,
            both: [Option<T>; 2],
        ) -> Option<String> {
            let [Some(theirs), Some(ours)] = both else {
                return None;
            };
            (theirs != ours).then(|| format!("its {what} is {theirs}, but this rank's is {ours}"))
        }
        let both = [self, ours];
        let fits = self.common.zip(ours.common).is_none_or(|(a, b)| a.fits(b));
        unlike("collective", both.map(|it| Some(&it.name)))
            .or_else(|| unlike("root", both.map(|it| it.root)))
            .or_else(|| unlike("operator", both.map(|it| it.op.as_ref())))
            .or_else(|| unlike("data", both.map(|it| it.common.filter(|_| !fits))))
            .or_else(|| (self.counts != ours.counts).then(|| "its counts differ".into()))
    }
}

async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
