//! Collectives that move data. Each declaration is the blocking, nonblocking and persistent forms.

use mpir::collective::{self, Blocks, Root};
use mpir::datatype::Buffer;

use crate::prelude::*;

#[doc(alias("MPI_Ibarrier", "MPI_Barrier_init"))]
pub fn MPI_Barrier(comm: &Comm, form: Collective) -> Result {
    form.perform(comm, collective::barrier())
}

#[doc(alias("MPI_Ibcast", "MPI_Bcast_init"))]
pub fn MPI_Bcast(buffer: Later<RecvData>, root: Root, comm: &Comm, form: Collective) -> Result {
    let buffer = match root {
        Root::Elsewhere => Buffer::empty(),
        _ => buffer.get()?,
    };
    form.perform(comm, collective::bcast(buffer, root))
}

#[doc(alias("MPI_Igather", "MPI_Gather_init"))]
pub fn MPI_Gather(
    sendbuf: Later<SendData>,
    recvbuf: Later<RecvData>,
    root: Root,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (send, recv) = rooted(&sendbuf, || recvbuf.get().map(even), root, comm)?;
    form.perform(comm, collective::gather(send, recv, root))
}

#[doc(alias("MPI_Igatherv", "MPI_Gatherv_init"))]
pub fn MPI_Gatherv(
    sendbuf: Later<SendData>,
    recvbuf: Output,
    recvcounts: Array<Count>,
    displs: Array<Displacement>,
    recvtype: Later<&Datatype>,
    root: Root,
    comm: &Comm,
    form: Collective,
) -> Result {
    let blocks = || recvbuf.varying(comm.peers(), &recvcounts, &displs, recvtype.get()?);
    let (send, recv) = rooted(&sendbuf, blocks, root, comm)?;
    form.perform(comm, collective::gatherv(send, recv, root))
}

#[doc(alias("MPI_Iscatter", "MPI_Scatter_init"))]
pub fn MPI_Scatter(
    sendbuf: Later<SendData>,
    recvbuf: Later<RecvData>,
    root: Root,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (recv, send) = rooted(&recvbuf, || sendbuf.get().map(even), root, comm)?;
    form.perform(comm, collective::scatter(send, recv, root))
}

#[doc(alias("MPI_Iscatterv", "MPI_Scatterv_init"))]
pub fn MPI_Scatterv(
    sendbuf: Input,
    sendcounts: Array<Count>,
    displs: Array<Displacement>,
    sendtype: Later<&Datatype>,
    recvbuf: Later<RecvData>,
    root: Root,
    comm: &Comm,
    form: Collective,
) -> Result {
    let blocks = || sendbuf.varying(comm.peers(), &sendcounts, &displs, sendtype.get()?);
    let (recv, send) = rooted(&recvbuf, blocks, root, comm)?;
    form.perform(comm, collective::scatterv(send, recv, root))
}

#[doc(alias("MPI_Iallgather", "MPI_Allgather_init"))]
pub fn MPI_Allgather(
    sendbuf: Later<SendData>,
    recvbuf: RecvData,
    comm: &Comm,
    form: Collective,
) -> Result {
    allgather(sendbuf.or_in_place()?, even(recvbuf), comm, form)
}

#[doc(alias("MPI_Iallgatherv", "MPI_Allgatherv_init"))]
pub fn MPI_Allgatherv(
    sendbuf: Later<SendData>,
    recvbuf: Output,
    recvcounts: Array<Count>,
    displs: Array<Displacement>,
    recvtype: &Datatype,
    comm: &Comm,
    form: Collective,
) -> Result {
    let recv = recvbuf.varying(comm.peers(), &recvcounts, &displs, recvtype)?;
    allgather(sendbuf.or_in_place()?, recv, comm, form)
}

#[doc(alias("MPI_Ialltoall", "MPI_Alltoall_init"))]
pub fn MPI_Alltoall(
    sendbuf: Later<SendData>,
    recvbuf: RecvData,
    comm: &Comm,
    form: Collective,
) -> Result {
    alltoall(sendbuf.or_in_place()?.map(even), even(recvbuf), comm, form)
}

#[doc(alias("MPI_Ialltoallv", "MPI_Alltoallv_init"))]
pub fn MPI_Alltoallv(
    sendbuf: Input,
    sendcounts: Array<Count>,
    sdispls: Array<Displacement>,
    sendtype: Later<&Datatype>,
    recvbuf: Output,
    recvcounts: Array<Count>,
    rdispls: Array<Displacement>,
    recvtype: &Datatype,
    comm: &Comm,
    form: Collective,
) -> Result {
    let send = || sendbuf.varying(comm.peers(), &sendcounts, &sdispls, sendtype.get()?);
    let send = (!sendbuf.is_in_place()).then(send).transpose()?;
    let recv = recvbuf.varying(comm.peers(), &recvcounts, &rdispls, recvtype)?;
    alltoall(send, recv, comm, form)
}

#[doc(alias("MPI_Ialltoallw", "MPI_Alltoallw_init"))]
pub fn MPI_Alltoallw(
    sendbuf: Input,
    sendcounts: Array<Count>,
    sdispls: Array<Displacement>,
    sendtypes: Array<&Datatype>,
    recvbuf: Output,
    recvcounts: Array<Count>,
    rdispls: Array<Displacement>,
    recvtypes: Array<&Datatype>,
    comm: &Comm,
    form: Collective,
) -> Result {
    let send = || sendbuf.typed(comm.peers(), &sendcounts, &sdispls, &sendtypes);
    let send = (!sendbuf.is_in_place()).then(send).transpose()?;
    let recv = recvbuf.typed(comm.peers(), &recvcounts, &rdispls, &recvtypes)?;
    alltoall(send, recv, comm, form)
}

#[doc(alias("MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"))]
pub fn MPI_Neighbor_allgather(
    sendbuf: SendData,
    recvbuf: RecvData,
    comm: &Comm,
    form: Collective,
) -> Result {
    form.perform(comm, collective::neighbor_allgather(sendbuf, even(recvbuf)))
}

#[doc(alias("MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"))]
pub fn MPI_Neighbor_allgatherv(
    sendbuf: SendData,
    recvbuf: Output,
    recvcounts: Array<Count>,
    displs: Array<Displacement>,
    recvtype: &Datatype,
    comm: &Comm,
    form: Collective,
) -> Result {
    let recv = recvbuf.varying(degrees(comm)?.0, &recvcounts, &displs, recvtype)?;
    form.perform(comm, collective::neighbor_allgather(sendbuf, recv))
}

#[doc(alias("MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"))]
pub fn MPI_Neighbor_alltoall(
    sendbuf: SendData,
    recvbuf: RecvData,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (send, recv) = (even(sendbuf), even(recvbuf));
    form.perform(comm, collective::neighbor_alltoall(send, recv))
}

#[doc(alias("MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"))]
pub fn MPI_Neighbor_alltoallv(
    sendbuf: Input,
    sendcounts: Array<Count>,
    sdispls: Array<Displacement>,
    sendtype: &Datatype,
    recvbuf: Output,
    recvcounts: Array<Count>,
    rdispls: Array<Displacement>,
    recvtype: &Datatype,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (sources, destinations) = degrees(comm)?;
    let send = sendbuf.varying(destinations, &sendcounts, &sdispls, sendtype)?;
    let recv = recvbuf.varying(sources, &recvcounts, &rdispls, recvtype)?;
    form.perform(comm, collective::neighbor_alltoall(send, recv))
}

#[doc(alias("MPI_Ineighbor_alltoallw", "MPI_Neighbor_alltoallw_init"))]
pub fn MPI_Neighbor_alltoallw(
    sendbuf: Input,
    sendcounts: Array<Count>,
    sdispls: Array<isize>,
    sendtypes: Array<&Datatype>,
    recvbuf: Output,
    recvcounts: Array<Count>,
    rdispls: Array<isize>,
    recvtypes: Array<&Datatype>,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (sources, destinations) = degrees(comm)?;
    let send = sendbuf.typed(destinations, &sendcounts, &sdispls, &sendtypes)?;
    let recv = recvbuf.typed(sources, &recvcounts, &rdispls, &recvtypes)?;
    form.perform(comm, collective::neighbor_alltoall(send, recv))
}

/// Whether the caller is the root, which has the arguments that other ranks may leave invalid.
#[inline(always)]
pub fn is_root(root: Root, comm: &Comm) -> bool {
    match root {
        Root::Rank(rank) => rank == comm.rank() && !comm.is_inter(),
        Root::Here => true,
        Root::Elsewhere => false,
    }
}

/// Fails if one buffer is given to be both read and written.
#[inline(always)]
pub fn check_distinct(send: Buffer<'_>, recv: Buffer<'_>) -> Result {
    let is_same = send.base() == recv.base() && send.datatype() == recv.datatype();
    ensure!(
        !is_same || send.packed_len() == 0 || recv.packed_len() == 0,
        Buffer,
        "the data to send and the room to receive are both at {:p}",
        send.base()
    );
    Ok(())
}

/// The rank's own block and the root's blocks, as far as each matters here.
#[inline(always)]
fn rooted(
    own: &Later<Buffer<'static>>,
    blocks: impl FnOnce() -> Result<Blocks>,
    root: Root,
    comm: &Comm,
) -> Result<(Option<Buffer<'static>>, Option<Blocks>)> {
    let blocks = is_root(root, comm).then(blocks).transpose()?;
    let own = match (root, &blocks) {
        (Root::Rank(_), None) => Some(own.get()?),
        (Root::Rank(_), Some(blocks)) => {
            let own = own.or_in_place()?;
            check_own_block(own, blocks, comm)?;
            own
        }
        _ => None,
    };
    Ok((own, blocks))
}

#[inline(always)]
fn allgather(send: Option<Buffer<'_>>, recv: Blocks, comm: &Comm, form: Collective) -> Result {
    check_own_block(send, &recv, comm)?;
    form.perform(comm, collective::allgather(send, recv))
}

#[inline(always)]
fn alltoall(send: Option<Blocks>, recv: Blocks, comm: &Comm, form: Collective) -> Result {
    if let Some(send) = send.as_ref().filter(|_| !comm.is_inter()) {
        check_own_block(Some(send.get(comm.rank())), &recv, comm)?;
    }
    form.perform(comm, collective::alltoall(send, recv))
}

#[inline(always)]
fn check_own_block(own: Option<Buffer<'_>>, blocks: &Blocks, comm: &Comm) -> Result {
    match own {
        Some(own) if !comm.is_inter() => check_distinct(own, blocks.get(comm.rank())),
        _ => Ok(()),
    }
}

#[inline(always)]
fn even(first: Buffer<'static>) -> Blocks {
    // SAFETY: the program promises a block for each peer.
    unsafe { Blocks::even(first) }
}

/// How many neighbours the caller receives from, and sends to.
#[inline(always)]
fn degrees(comm: &Comm) -> Result<(usize, usize)> {
    let neighbors = comm.neighborhood()?;
    Ok((neighbors.sources.len(), neighbors.destinations.len()))
}
