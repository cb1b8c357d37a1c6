//! The operations that are counted, and how the cost of each may grow with the ranks.

use mpir::Result;
use mpir::collective::{self, Blocks, Collective, Root};
use mpir::comm::{Comm, Resource, SplitType};
use mpir::datatype::{Buffer, Datatype, Predefined};
use mpir::op::{Builtin, Op};
use mpir::topology::{Axis, Cartesian, Edge};

use crate::heap::uncounted;

/// The bytes of a short and of a long operand.
const WORD: usize = 8;
const LONG: usize = 256 << 10;
const ROOT: Root = Root::Rank(0);

pub struct Operation {
    pub name: &'static str,
    /// `None` for start-up itself.
    pub run: Option<fn(&Comm) -> Result<()>>,
    /// Whether some rank must handle a datum for every other.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the bounds need it"))]
    pub is_linear: bool,
}

#[rustfmt::skip]
pub static OPERATIONS: &[Operation] = &[
    Operation { name: "start-up", run: None, is_linear: false },
    logarithmic("barrier", |comm| collective::barrier().run(comm)),
    logarithmic("bcast", |comm| collective::bcast(Data::new(WORD).all(), ROOT).run(comm)),
    logarithmic("bcast, 256 KB", |comm| collective::bcast(Data::new(LONG).all(), ROOT).run(comm)),
    logarithmic("reduce", |comm| reduce(comm, WORD)),
    logarithmic("reduce, 256 KB", |comm| reduce(comm, LONG)),
    logarithmic("allreduce", |comm| collective::allreduce(None, Data::new(WORD).all(), or())?.run(comm)),
    logarithmic("allreduce, 256 KB", |comm| collective::allreduce(None, Data::new(LONG).all(), or())?.run(comm)),
    logarithmic("scan", |comm| collective::scan(None, Data::new(WORD).all(), or())?.run(comm)),
    logarithmic("exscan", |comm| collective::exscan(None, Data::new(WORD).all(), or())?.run(comm)),
    linear("gather", |comm| rooted(comm, Data::even, |own, all| collective::gather(own, all, ROOT).run(comm))),
    linear("gatherv", |comm| rooted(comm, Data::varying, |own, all| collective::gatherv(own, all, ROOT).run(comm))),
    linear("scatter", |comm| rooted(comm, Data::even, |own, all| collective::scatter(all, own, ROOT).run(comm))),
    linear("scatterv", |comm| rooted(comm, Data::varying, |own, all| collective::scatterv(all, own, ROOT).run(comm))),
    linear("allgather", |comm| collective::allgather(None, Data::for_each(comm).even()).run(comm)),
    linear("allgatherv", |comm| collective::allgather(None, Data::for_each(comm).varying()).run(comm)),
    linear("alltoall", |comm| collective::alltoall(None, Data::for_each(comm).even()).run(comm)),
    logarithmic("alltoallv, 2 neighbours", sparse_alltoall),
    linear("reduce-scatter", |comm| collective::reduce_scatter_block(None, Data::for_each(comm).all(), or())?.run(comm)),
    logarithmic("neighbour allgather", neighbor_allgather),
    logarithmic("dup", |comm| comm.duplicate().map(drop)),
    logarithmic("create", |comm| comm.create(comm.group()).map(drop)),
    logarithmic("create from a group", |comm| comm.create_group(comm.group(), 0).map(drop)),
    logarithmic("Cartesian grid", |comm| ring(comm).map(drop)),
    linear("split", |comm| comm.split(Some(comm.rank() as u32 % 2), 0).map(drop)),
    linear("split by host", |comm| comm.split_type(Some(SplitType::Sharing(Resource::Host)), 0).map(drop)),
    linear("distributed graph", distributed_graph),
];

const fn logarithmic(name: &'static str, run: fn(&Comm) -> Result<()>) -> Operation {
    Operation {
        name,
        run: Some(run),
        is_linear: false,
    }
}

const fn linear(name: &'static str, run: fn(&Comm) -> Result<()>) -> Operation {
    Operation {
        is_linear: true,
        ..logarithmic(name, run)
    }
}

/// The program's own memory, which is not counted. It must outlive the call that is given it.
struct Data(Vec<u8>);

impl Data {
    fn new(len: usize) -> Self {
        uncounted(|| Self(vec![1; len]))
    }

    fn for_each(comm: &Comm) -> Self {
        Self::new(comm.size() * WORD)
    }

    fn all(&mut self) -> Buffer<'static> {
        // SAFETY: the type's rule.
        unsafe { Buffer::from_bytes(self.0.as_mut_ptr(), self.0.len()) }
    }

    fn even(&mut self) -> Blocks {
        // SAFETY: it was made with a word for each rank.
        unsafe { Blocks::even(self.all().slice(0, WORD)) }
    }

    fn varying(&mut self) -> Blocks {
        self.only(|_| true)
    }

    /// A word for each rank that is `wanted`.
    fn only(&mut self, wanted: impl Fn(usize) -> bool) -> Blocks {
        let block = |rank| (WORD * usize::from(wanted(rank)), (rank * WORD) as isize);
        let (blocks, byte) = (0..self.0.len() / WORD, Predefined::Byte);
        // SAFETY: as above.
        unsafe {
            Blocks::varying(
                self.0.as_mut_ptr(),
                Datatype::predefined(byte),
                blocks.map(block),
            )
        }
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        uncounted(|| self.0 = Vec::new());
    }
}

fn or() -> &'static Op {
    Op::builtin(Builtin::Bor)
}

fn reduce(comm: &Comm, len: usize) -> Result<()> {
    let (mut data, is_root) = (Data::new(len), comm.rank() == 0);
    let (send, recv) = ((!is_root).then(|| data.all()), is_root.then(|| data.all()));
    collective::reduce(send, recv, or(), ROOT)?.run(comm)
}

fn rooted(
    comm: &Comm,
    blocks: fn(&mut Data) -> Blocks,
    call: impl Fn(Option<Buffer<'_>>, Option<Blocks>) -> Result<()>,
) -> Result<()> {
    let mut all = (comm.rank() == 0).then(|| Data::for_each(comm));
    call(Some(Data::new(WORD).all()), all.as_mut().map(blocks))
}

fn sparse_alltoall(comm: &Comm) -> Result<()> {
    let (mut send, mut recv) = (Data::for_each(comm), Data::for_each(comm));
    let is_near = |rank: usize| rank.abs_diff(comm.rank()) == 1;
    collective::alltoall(Some(send.only(is_near)), recv.only(is_near)).run(comm)
}

fn ring(comm: &Comm) -> Result<Comm> {
    let (len, periodic) = (comm.size(), true);
    let made = comm.with_grid(Cartesian::new([Axis { len, periodic }])?, false)?;
    Ok(made.expect("the grid has a cell for each rank"))
}

fn neighbor_allgather(comm: &Comm) -> Result<()> {
    let (mut own, mut theirs) = (Data::new(WORD), Data::new(2 * WORD));
    collective::neighbor_allgather(own.all(), theirs.even()).run(&ring(comm)?)
}

fn distributed_graph(comm: &Comm) -> Result<()> {
    let edge = Edge {
        source: comm.rank(),
        destination: (comm.rank() + 1) % comm.size(),
        weight: 1,
    };
    comm.with_edges(&[edge], false).map(drop)
}
