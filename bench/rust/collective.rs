//! Collectives on doubles with a root that moves on at each call, making communicators, and files.

use mpir::{Comm, File, Layout, Result, Sum};

use crate::Case;
use crate::harness::*;

/// A case from its buffers' shape, which ranks have which result, and its call. `scoped` marks
/// the nonblocking form.
macro_rules! case {
    ($name:literal, $shape:ident, $result:ident, |$on:ident, $a:pat_param| $call:expr) => {
        ($name, |$on| run($on, $shape, Outcome::$result, |$a| $call))
    };
    ($name:literal, $shape:ident, $result:ident, scoped |$on:ident, $a:pat_param| $call:expr) => {
        ($name, |world| {
            run(world, $shape, Outcome::$result, |$a| {
                world.scope(|$on| $call.map(drop))
            })
        })
    };
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    ("barrier", |world| measure(1, |_| world.barrier())),
    ("ibarrier", |world| measure(1, |_| world.start().barrier()?.wait())),
    case!("bcast", ONE, OfRoot, |on, a| on.broadcast(if a.is_root { a.out } else { a.into }, a.root)),
    case!("gather", FROM_EACH, BlocksAtRoot, |on, a| on.gather(a.out, a.into, a.root)),
    case!("gatherv", FROM_EACH, BlocksAtRoot, |on, a| on.gather_varying(a.out, a.into, a.counts, a.root)),
    case!("scatter", TO_EACH, OfRoot, |on, a| on.scatter(a.out, a.into, a.root)),
    case!("scatterv", TO_EACH, OfRoot, |on, a| on.scatter_varying(a.out, a.into, a.counts, a.root)),
    case!("allgather", FROM_EACH, Blocks, |on, a| on.all_gather(a.out, a.into)),
    case!("allgatherv", FROM_EACH, Blocks, |on, a| on.all_gather_varying(a.out, a.into, a.counts)),
    case!("alltoall", BOTH, Blocks, |on, a| on.all_to_all(a.out, a.into)),
    case!("alltoallv", BOTH, Blocks, |on, a| on.all_to_all_varying(a.out, a.into, a.counts, a.counts)),
    case!("reduce", ONE, SumAtRoot, |on, a| on.reduce(a.out, a.into, Sum, a.root)),
    case!("allreduce", ONE, Sum, |on, a| on.all_reduce(a.out, a.into, Sum)),
    case!("reduce-scatter", TO_EACH, Sum, |on, a| on.reduce_scatter_varying(a.out, a.into, a.counts, Sum)),
    case!("reduce-scatter-block", TO_EACH, Sum, |on, a| on.reduce_scatter(a.out, a.into, Sum)),
    case!("scan", ONE, SumUpTo, |on, a| on.scan(a.out, a.into, Sum)),
    case!("exscan", ONE, SumBefore, |on, a| on.exclusive_scan(a.out, a.into, Sum)),
    case!("ibcast", ONE, OfRoot, scoped |on, a| on.broadcast(if a.is_root { a.out } else { a.into }, a.root)),
    case!("igather", FROM_EACH, BlocksAtRoot, scoped |on, a| on.gather(a.out, a.into, a.root)),
    case!("iscatter", TO_EACH, OfRoot, scoped |on, a| on.scatter(a.out, a.into, a.root)),
    case!("iallgather", FROM_EACH, Blocks, scoped |on, a| on.all_gather(a.out, a.into)),
    case!("ialltoall", BOTH, Blocks, scoped |on, a| on.all_to_all(a.out, a.into)),
    case!("ireduce", ONE, SumAtRoot, scoped |on, a| on.reduce(a.out, a.into, Sum, a.root)),
    case!("iallreduce", ONE, Sum, scoped |on, a| on.all_reduce(a.out, a.into, Sum)),
    ("neighbor-allgather", |world| {
        ring(world, |ring, out, into| ring.neighbor_all_gather(&out[..out.len() / 2], into))
    }),
    ("neighbor-alltoall", |world| ring(world, |ring, out, into| ring.neighbor_all_to_all(out, into))),
    ("neighbor-alltoallw", |world| {
        let block = Layout::strided(1, sample().size, sample().size)?;
        ring(world, |ring, out, into| {
            let (out, into) = (out.split_at(block.len()), into.split_at_mut(block.len()));
            let into = [block.view_mut(into.0)?, block.view_mut(into.1)?];
            ring.neighbor_all_to_all_views([block.view(out.0)?, block.view(out.1)?], into)
        })
    }),
    ("comm-dup", |world| make(world.size(), || world.duplicate())),
    ("comm-split", |world| {
        let (rank, halves) = (world.rank(), [world.size().div_ceil(2), world.size() / 2]);
        make(halves[rank % 2], || world.split(rank as u32 % 2, -(rank as i32)))
    }),
    ("comm-create", |world| {
        let everyone = world.group();
        make(world.size(), || world.subset(&everyone).map(Option::unwrap))
    }),
    ("file-write-all", |world| cube(world, false, |file, out, _| file.write_collective(out, 0))),
    ("file-read-all", |world| cube(world, true, |file, _, into| file.read_collective(into, 0).map(drop))),
    ("file-write", |world| cube(world, false, |file, out, _| file.write(out, 0))),
    ("file-read", |world| cube(world, true, |file, _, into| file.read(into, 0).map(drop))),
];

/// Whether the buffers for sending and for receiving have a block for each rank.
type Shape = [bool; 2];
const ONE: Shape = [false, false];
const TO_EACH: Shape = [true, false];
const FROM_EACH: Shape = [false, true];
const BOTH: Shape = [true, true];

#[derive(Clone, Copy)]
enum Outcome {
    OfRoot,
    Blocks,
    BlocksAtRoot,
    Sum,
    SumAtRoot,
    SumUpTo,
    SumBefore,
}

struct Arguments<'a> {
    out: &'a mut [f64],
    into: &'a mut [f64],
    counts: &'a [usize],
    root: usize,
    is_root: bool,
}

/// Whole numbers, so that a sum is the same in any order.
fn element(sender: usize, index: usize) -> f64 {
    (sample().seed as usize % 4096 + 1024 * sender + index % 1021) as f64
}

fn run(
    world: &Comm,
    shape: Shape,
    outcome: Outcome,
    call: impl Fn(Arguments<'_>) -> Result<()>,
) -> Result<()> {
    let (rank, size, count) = (world.rank(), world.size(), sample().size / 8);
    let (counts, mut root) = (vec![count; size], 0);
    let lens = shape.map(|for_each| if for_each { size * count } else { count });
    with_buffers(lens, |out, into| {
        (0..)
            .zip(&mut *out)
            .for_each(|(index, item)| *item = element(rank, index));
        measure(1, |_| {
            root = if root + 1 < size { root + 1 } else { 0 };
            call(Arguments {
                out,
                into,
                counts: &counts,
                root,
                is_root: rank == root,
            })
        })?;
        for (place, &item) in into.iter().enumerate() {
            let senders = match outcome {
                Outcome::OfRoot if shape == ONE && rank == root => continue,
                Outcome::BlocksAtRoot | Outcome::SumAtRoot if rank != root => continue,
                Outcome::SumBefore if rank == 0 => continue,
                Outcome::OfRoot => root..root + 1,
                Outcome::Blocks | Outcome::BlocksAtRoot => place / count..place / count + 1,
                Outcome::Sum | Outcome::SumAtRoot => 0..size,
                Outcome::SumUpTo => 0..rank + 1,
                Outcome::SumBefore => 0..rank,
            };
            let index = place % count + if shape[0] { rank * count } else { 0 };
            assert_eq!(
                item,
                senders.map(|sender| element(sender, index)).sum::<f64>()
            );
        }
        Ok(())
    })
}

fn ring(world: &Comm, call: impl Fn(&Comm, &[u8], &mut [u8]) -> Result<()>) -> Result<()> {
    let (ring, size) = (world.grid([0], [true])?, sample().size);
    with_buffers([2 * size; 2], |out, into| {
        (out.chunks_mut(size)).for_each(|block| fill_pattern(block, ring.rank()));
        measure(1, |_| call(&ring, out, into))?;
        let senders = ring.sources()?.iter().flatten();
        (into.chunks(size).zip(senders)).for_each(|(block, &from)| assert_pattern(block, from));
        Ok(())
    })
}

/// `make` gives a communicator of `size` ranks.
fn make(size: usize, make: impl Fn() -> Result<Comm>) -> Result<()> {
    measure(1, |_| make().map(drop))?;
    assert_eq!(make()?.combine(1, Sum)?, size);
    Ok(())
}

fn cube(
    world: &Comm,
    reads: bool,
    access: impl Fn(&File, &[f64], &mut [f64]) -> Result<()>,
) -> Result<()> {
    let (n, rank, path) = (sample().size, world.rank(), scratch_folder().join("cube"));
    let columns = rank * n / world.size()..(rank + 1) * n / world.size();
    let part = Layout::<f64>::subarray([n; 3], [0..n, 0..n, columns])?;
    with_buffers([part.len(); 2], |out, into| {
        fill_pattern(out, rank);
        let file = File::create(world, &path)?;
        file.set_view(0, &part)?;
        if reads {
            file.write_collective(out, 0)?;
        }
        measure(1, |_| access(&file, out, into))?;
        if !reads {
            file.read_collective(into, 0)?;
        }
        assert_pattern(into, rank);
        file.close()
    })
}
