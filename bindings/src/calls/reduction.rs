//! Collectives that combine data. Each declaration is the blocking, nonblocking and persistent forms.

use mpir::collective::{self, Root};
use mpir::datatype::Buffer;
use smallvec::SmallVec;

use super::collective::{check_distinct, is_root};
use crate::prelude::*;

#[doc(alias("MPI_Ireduce", "MPI_Reduce_init"))]
pub fn MPI_Reduce(
    sendbuf: Input,
    recvbuf: Output,
    count: Later<Count>,
    datatype: Later<&Datatype>,
    op: Later<&Op>,
    root: Root,
    comm: &Comm,
    form: Collective,
) -> Result {
    if root == Root::Elsewhere {
        let any = Op::builtin(mpir::op::Builtin::Bor);
        return form.perform(comm, collective::reduce(None, None, any, root)?);
    }
    let (count, datatype) = (count.get()?, datatype.get()?);
    let recv = is_root(root, comm).then(|| recvbuf.items(count, datatype));
    let send = match (root, &recv) {
        (Root::Here, _) => None,
        (_, Some(_)) => sendbuf.items_or_in_place(count, datatype)?,
        (_, None) => Some(sendbuf.items(count, datatype)?),
    };
    let recv = recv.transpose()?;
    recv.map_or(Ok(()), |recv| check_apart(send, recv))?;
    form.perform(comm, collective::reduce(send, recv, op.get()?, root)?)
}

#[doc(alias("MPI_Iallreduce", "MPI_Allreduce_init"))]
pub fn MPI_Allreduce(
    sendbuf: Input,
    recvbuf: Output,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    comm: &Comm,
    form: Collective,
) -> Result {
    let send = sendbuf.items_or_in_place(count, datatype)?;
    let recv = recvbuf.items(count, datatype)?;
    check_apart(send, recv)?;
    form.perform(comm, collective::allreduce(send, recv, op)?)
}

#[doc(alias("MPI_Iscan", "MPI_Scan_init"))]
pub fn MPI_Scan(
    sendbuf: Input,
    recvbuf: Output,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    comm: &Comm,
    form: Collective,
) -> Result {
    let recv = recvbuf.items(count, datatype)?;
    let send = sendbuf.items_or_in_place(count, datatype)?;
    check_apart(send, recv)?;
    form.perform(comm, collective::scan(send, recv, op)?)
}

#[doc(alias("MPI_Iexscan", "MPI_Exscan_init"))]
pub fn MPI_Exscan(
    sendbuf: Input,
    recvbuf: Output,
    count: Count,
    datatype: &Datatype,
    op: &Op,
    comm: &Comm,
    form: Collective,
) -> Result {
    let (send, recv) = match sendbuf.items_or_in_place(count, datatype)? {
        // Rank 0 gets no result, so it needs no buffer for one.
        Some(send) if comm.rank() == 0 && recvbuf.pointer().is_null() => (None, send),
        send => (send, recvbuf.items(count, datatype)?),
    };
    check_apart(send, recv)?;
    form.perform(comm, collective::exscan(send, recv, op)?)
}

#[doc(alias("MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"))]
pub fn MPI_Reduce_scatter_block(
    sendbuf: Input,
    recvbuf: Output,
    recvcount: Count,
    datatype: &Datatype,
    op: &Op,
    comm: &Comm,
    form: Collective,
) -> Result {
    let total = recvcount.checked_mul(comm.size());
    let (send, recv) = scattered(sendbuf, total, recvbuf, recvcount, datatype)?;
    form.perform(comm, collective::reduce_scatter_block(send, recv, op)?)
}

#[doc(alias("MPI_Ireduce_scatter", "MPI_Reduce_scatter_init"))]
pub fn MPI_Reduce_scatter(
    sendbuf: Input,
    recvbuf: Output,
    recvcounts: Array<Count>,
    datatype: &Datatype,
    op: &Op,
    comm: &Comm,
    form: Collective,
) -> Result {
    let counts: SmallVec<[_; 8]> = recvcounts.read(comm.size())?;
    let total = counts.iter().copied().try_fold(0, usize::checked_add);
    let (send, recv) = scattered(sendbuf, total, recvbuf, counts[comm.rank()], datatype)?;
    form.perform(comm, collective::reduce_scatter(send, recv, &counts, op)?)
}

/// The buffers of a reduction whose result is scattered. In place, `recvbuf` holds the whole operand.
#[inline(always)]
fn scattered(
    sendbuf: Input,
    total: Option<usize>,
    recvbuf: Output,
    own: usize,
    datatype: &Datatype,
) -> Result<(Option<Buffer<'_>>, Buffer<'_>)> {
    let total = total.filter(|&total| isize::try_from(total).is_ok());
    let total = total.ok_or_else(|| error!(Count, "the counts add up to more than 2^63"))?;
    let send = sendbuf.items_or_in_place(total, datatype)?;
    let recv = recvbuf.items(send.map_or(total, |_| own), datatype)?;
    check_apart(send, recv)?;
    Ok((send, recv))
}

#[inline(always)]
fn check_apart(send: Option<Buffer<'_>>, recv: Buffer<'_>) -> Result {
    send.map_or(Ok(()), |send| check_distinct(send, recv))
}
