//! One run of a collective: its checks, and the teams that it may use.

use super::board::Board;
use super::compare::Outline;
use super::hosts::{Hosts, Spread};
use super::short::Short;
use super::site::{Site, Ticket};
use super::team::{Batch, Failure, Team};
use super::{Party, Root};
use crate::topology::Neighborhood;
use crate::{Result, ensure, error};

/// What a collective has to supply in order to get its three forms.
pub(super) trait Algorithm: Send + Sync + 'static {
    fn root(&self) -> Option<Root> {
        None
    }

    /// Checks the arguments that are significant on this rank. The root is known to be valid.
    fn check(&self, _shape: &Shape<'_>) -> Result<()> {
        Ok(())
    }

    /// Its arguments, once they have been checked, for `--check` and `--profile`.
    fn outline(&self, _shape: &Shape<'_>) -> Outline<'_> {
        Outline::default()
    }

    /// Whether it can use shared memory. All ranks must give the same answer.
    fn uses_board(&self) -> bool {
        true
    }

    /// Its one trade on the board of an intracommunicator, if this rank's buffers are contiguous.
    fn short(&self, _rank: usize, _size: usize) -> Option<Short<'_>> {
        None
    }

    /// Starts all its messages, if it is one round on this intracommunicator and uses no board.
    /// All ranks must give the same answer.
    fn round(&self, _comm: &impl Party, _batch: &mut Batch<'_>) -> bool {
        false
    }

    /// On an intracommunicator, unless it is a round.
    fn within(&self, call: &Call<'_>) -> impl Future<Output = Result<()>> + Send;

    /// On an intercommunicator: `call` is for this group, and `remote` is the other.
    fn between(
        &self,
        _call: &Call<'_>,
        _remote: Team<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        async {
            Err(error!(
                Comm,
                "this collective is not defined on an intercommunicator"
            ))
        }
    }
}

/// Does nothing but take its turn, which for a site's first is when the board is made.
pub(super) struct SetUp;

impl Algorithm for SetUp {
    async fn within(&self, _: &Call<'_>) -> Result<()> {
        Ok(())
    }

    async fn between(&self, _: &Call<'_>, _: Team<'_>) -> Result<()> {
        Ok(())
    }
}

/// The part of a [`Party`] that algorithms need, for any kind of party.
pub(super) trait Topology: Sync {
    fn neighbors(&self) -> Result<&Neighborhood>;
}

impl<P: Party> Topology for P {
    fn neighbors(&self) -> Result<&Neighborhood> {
        self.neighborhood()
    }
}

/// What checking needs to know of a communicator.
pub(super) struct Shape<'a> {
    pub topology: &'a dyn Topology,
    pub rank: usize,
    pub size: usize,
    /// The size of the group that data comes from and goes to.
    pub peers: usize,
    pub is_inter: bool,
}

/// A collective under way in one group.
pub(super) struct Call<'a> {
    pub all: Team<'a>,
    spread: &'a Spread,
    /// Of this host's ranks.
    board: Option<&'a Board>,
}

/// The teams of a group that has several hosts, and several ranks on some.
pub(super) struct Tiers<'a> {
    pub hosts: &'a Hosts,
    /// This host's number, which is its leader's rank among the leaders.
    pub number: usize,
    pub host: Team<'a>,
    /// For a leader only.
    pub leaders: Option<Team<'a>>,
}

#[inline]
pub(super) async fn perform(
    algorithm: &impl Algorithm,
    comm: &impl Party,
    tag: i32,
    site: &Site,
    ticket: Option<Ticket>,
) -> Result<()> {
    let failure = Failure::default();
    let all = Team::new(comm.venue().local(), tag, &failure);
    let mut call = Call {
        all,
        spread: comm.venue().spread()?,
        board: None,
    };
    let ticket = ticket.filter(|ticket| {
        ticket.counts() && !matches!(call.spread, Spread::HostEach) && all.size > 1
    });
    if let Some(ticket) = ticket {
        call.board = match site.ready(ticket) {
            Some(board) => board,
            None => {
                Box::pin(site.enter(ticket, call.tiers().map_or(all, |tiers| tiers.host))).await
            }
        };
        call.all.board = call.board.filter(|_| call.is_on_one_host());
    }
    let result = match comm.venue().remote() {
        None => algorithm.within(&call).await,
        Some(remote) => Box::pin(algorithm.between(&call, all.across(remote))).await,
    };
    if let Some(ticket) = ticket {
        site.leave(ticket);
    }
    result.and(failure.into_result())
}

impl<'a> Shape<'a> {
    #[inline]
    pub fn of(comm: &'a impl Party) -> Self {
        let (local, remote) = (comm.venue().local(), comm.venue().remote());
        let peers = remote.unwrap_or(local).size();
        Self {
            topology: comm,
            rank: local.rank(),
            size: local.size(),
            peers,
            is_inter: remote.is_some(),
        }
    }

    #[inline(always)]
    pub fn admit(&self, algorithm: &impl Algorithm) -> Result<()> {
        let peers = self.peers;
        match algorithm.root() {
            Some(Root::Rank(root)) => ensure!(
                root < peers,
                Root,
                "root is {root}, but there are {peers} ranks"
            ),
            Some(_) => ensure!(
                self.is_inter,
                Root,
                "root is MPI_ROOT or MPI_PROC_NULL, but this is no intercommunicator"
            ),
            None => {}
        }
        algorithm.check(self)
    }

    #[inline]
    pub fn is_root(&self, root: Root) -> bool {
        root == if self.is_inter {
            Root::Here
        } else {
            Root::Rank(self.rank)
        }
    }

    #[inline]
    pub fn allow_in_place(&self, in_place: bool) -> Result<()> {
        ensure!(
            !(in_place && self.is_inter),
            Buffer,
            "MPI_IN_PLACE is not allowed on an intercommunicator"
        );
        Ok(())
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub fn is_on_one_host(&self) -> bool {
        matches!(self.spread, Spread::OneHost)
    }

    #[inline]
    pub fn tiers(&self) -> Option<Tiers<'a>> {
        let Spread::Grouped(hosts) = self.spread else {
            return None;
        };
        let (number, member) = hosts.locate(self.all.rank);
        let host = self.all.among(hosts.members(number), member, self.board);
        let leaders = (member == 0).then(|| self.all.among(&hosts.leaders, number, None));
        Some(Tiers {
            hosts,
            number,
            host,
            leaders,
        })
    }
}
