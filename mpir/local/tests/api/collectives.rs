//! Every collective, on items of several shapes, before and after its communicator has warmed up.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpir::ErrorClass::{Count, Root as BadRoot};
use mpir::{BitXor, Comm, Commutative, Layout, Max, Min, Plain, Product, Result, Root, Sum};

use crate::{Padded, assert_fails, everywhere};

/// Rank `r` has `r + 1` items in the varying forms.
fn move_data<T: Plain + PartialEq + Debug>(
    comm: &Comm,
    len: usize,
    of: fn(usize) -> T,
) -> Result<()> {
    let (rank, size, root) = (comm.rank(), comm.size(), comm.size() - 1);
    let (blank, is_root) = (|len| vec![of(99); len], comm.rank() == root);
    let block = |from: usize, to: usize, len| vec![of(7 * from + to); len];
    let counts: Vec<_> = (1..=size).collect();
    let each = |block: &dyn Fn(usize) -> Vec<T>| (0..size).flat_map(block).collect::<Vec<_>>();
    let (even, uneven) = (each(&|r| block(r, 0, len)), each(&|r| block(r, 0, r + 1)));
    let (own, own_uneven) = (block(rank, 0, len), block(rank, 0, rank + 1));

    let mut data = own.clone();
    comm.broadcast(&mut data, root)?;
    assert_eq!(data, block(root, 0, len));
    let mut all = blank(if is_root { size * len } else { 0 });
    comm.gather(&own, &mut all, root)?;
    assert!(!is_root || all == even);
    comm.scatter(&all, &mut data, root)?;
    assert_eq!(data, own);
    let (mut all, mut data) = (blank(uneven.len()), blank(rank + 1));
    comm.gather_varying(&own_uneven, &mut all, &counts, root)?;
    comm.scatter_varying(&all, &mut data, &counts, root)?;
    assert_eq!(data, own_uneven);
    comm.all_gather_varying(&data, &mut all, &counts)?;
    assert_eq!(all, uneven);

    let gathering = comm.start().all_gather(own, blank(size * len))?;
    assert_eq!(gathering.wait()?.1, even);
    let mut all = each(&|r| {
        if r == rank {
            block(r, 0, len)
        } else {
            blank(len)
        }
    });
    comm.all_gather_in_place(&mut all)?;
    assert_eq!(all, even);

    let mut send = each(&|to| block(rank, to, len));
    comm.all_to_all(&send, &mut all)?;
    assert_eq!(all, each(&|from| block(from, rank, len)));
    comm.scope(|start| start.all_to_all_in_place(&mut send).map(drop))?;
    assert_eq!(send, all);
    let (send, mut recv) = (
        each(&|to| block(rank, to, to + 1)),
        blank(size * (rank + 1)),
    );
    comm.all_to_all_varying(&send, &mut recv, &counts, &vec![rank + 1; size])?;
    assert_eq!(recv, each(&|from| block(from, rank, rank + 1)));
    Ok(())
}

/// `op` must be such that `of(a)` and `of(b)` combine to `fold`'s.
fn reduce<T: Plain + PartialEq + Debug>(
    comm: &Comm,
    len: usize,
    of: fn(usize) -> T,
    (op, fold): (impl mpir::Operator<T> + Copy + 'static, fn(T, T) -> T),
) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let over = |ranks: usize, len| vec![(0..ranks).map(of).reduce(fold).unwrap_or(of(99)); len];
    let (own, mut result) = (vec![of(rank); len], vec![of(99); len]);
    comm.exclusive_scan(&own, &mut result, op)?;
    assert_eq!(result, over(rank, len));
    comm.scan(&own, &mut result, op)?;
    assert_eq!(result, over(rank + 1, len));
    comm.reduce(&own, &mut result[..if rank == 1 { len } else { 0 }], op, 1)?;
    assert!(rank != 1 || result == over(size, len));
    let reducing = comm.start().all_reduce(own.clone(), result, op)?;
    let (mut own, mut result) = reducing.wait()?;
    assert_eq!(result, over(size, len));
    result.fill(of(99));
    comm.reduce_scatter(&own.repeat(size), &mut result, op)?;
    assert_eq!(result, over(size, len));
    comm.all_reduce_in_place(&mut own, op)?;
    assert_eq!(own, result);
    let (counts, mut part): (Vec<_>, _) = ((0..size).collect(), vec![of(99); rank]);
    let own = vec![of(rank); counts.iter().sum()];
    comm.reduce_scatter_varying(&own, &mut part, &counts, op)?;
    assert_eq!(part, over(size, rank));
    Ok(())
}

everywhere!(data_moves, 3, |world| {
    for len in [1, 0, 3000, 1, 2] {
        move_data(world, len, |number| [number as u32; 3])?;
        move_data(world, len, Padded::of)?;
    }
});

everywhere!(reductions_keep_the_order_of_ranks, 3, |world| {
    // Maps `x -> ax + b`, whose composition does not commute.
    let compose = |[a, b]: [u32; 2], [c, d]: [u32; 2]| [a * c, b * c + d];
    let ends = |left: Padded, right: Padded| Padded {
        kind: left.kind,
        ..right
    };
    let add = |a: [u32; 2], b: [u32; 2]| [a[0] + b[0], a[1] + b[1]];
    for len in [1, 5000, 1, 3] {
        reduce(world, len, |n| [n as u32, 1], (Sum, add))?;
        reduce(world, len, |n| [n as u32 + 2, 1], (compose, compose))?;
        reduce(world, len, Padded::of, (ends, ends))?;
    }
});

everywhere!(every_operator_combines, 3, |world| {
    let own = world.rank() as i16 + 2;
    assert_eq!(world.combine(own, Product)?, 24);
    assert_eq!(world.combine(-own, Min)?, -4);
    assert_eq!(world.combine(f32::from(own), Max)?, 4.0);
    assert_eq!(world.combine(own, BitXor)?, 2 ^ 3 ^ 4);
    assert_eq!(world.combine(200_u8, Sum)?, 88);

    let (modulus, calls) = (String::from("seven!!"), AtomicUsize::new(0));
    let borrowing = Commutative(|a: i16, b: i16| {
        calls.fetch_add(1, Relaxed);
        (a + b) % modulus.len() as i16
    });
    let mut result = 0;
    world.scope(|start| {
        start
            .all_reduce(&own, &mut result, borrowing)
            .map(std::mem::forget)
    })?;
    assert_eq!(result, 2);
    assert!(world.combine(calls.into_inner(), Sum)? >= 2);
});

everywhere!(views_take_part, 2, |world| {
    let (rank, own) = (world.rank(), [1, 2, 3, 4].map(|n| n + 10 * world.rank()));
    let columns = [
        Layout::strided(2, 1, 2)?,
        Layout::strided(2, 1, 2)?.offset(1)?,
    ];
    let mut all = [0; 4];
    world.all_gather(&columns[rank].view(&own)?, &mut all)?;
    assert_eq!(all, [1, 3, 12, 14]);
    let send = [columns[0].view(&own)?, columns[1].view(&own)?];
    let split = mpir::Split::new([], columns.clone())?;
    world.all_to_all_views(send, split.views(&mut all)?.1)?;
    assert_eq!(all, [[1, 11, 3, 13], [2, 12, 4, 14]][rank]);
});

everywhere!(lengths_that_do_not_fit_are_refused, 2, |world| {
    assert_fails(world.all_gather(&1, &mut [0; 3]), Count, "2 equal blocks");
    assert_fails(
        world.all_reduce(&[1; 3], &mut [0; 2], Sum),
        Count,
        "room for 2",
    );
    let wrapping = world.all_gather_varying(&1, &mut [0; 2], &[usize::MAX, 3]);
    assert_fails(wrapping, Count, "the buffer has 2");
    let short = world.reduce_scatter_varying(&[1; 4], &mut [0], &[2, 2], Sum);
    assert_fails(short, Count, "room for 1");
    assert_fails(
        world.reduce_scatter(&[1; 3], &mut [0], Sum),
        Count,
        "3 items",
    );
    assert_fails(world.broadcast(&mut 0, 2), BadRoot, "root is 2");
    assert_fails(
        world.broadcast(&mut 0, Root::Here),
        BadRoot,
        "intercommunicator",
    );
});

everywhere!(ranks_that_disagree_overrun_nothing, 2, |world| {
    const FENCE: u64 = 0xfe7ce;
    (0..20).try_for_each(|_| world.barrier())?;
    for (short, long) in [(1, 2), (2, 40), (300, 400)] {
        let len = [short, long][world.rank()];
        let (send, mut room) = (vec![1_u64; 2 * len], vec![FENCE; 4 * long]);
        let outcomes = [
            world.broadcast(&mut room[..len], 1),
            world.all_gather(&send[..len], &mut room[..2 * len]),
            world.gather(&send[..len], &mut room[..2 * len], 0),
            world.scatter(&send, &mut room[..len], 1),
            world.all_to_all(&send, &mut room[..2 * len]),
            world.all_reduce(&send, &mut room[..2 * len], Sum),
            world.all_reduce(&send, &mut room[..2 * len], |a: u64, b: u64| a | b),
        ];
        assert!(room[2 * len..].iter().all(|&it| it == FENCE));
        assert!(
            world.rank() == 1 || outcomes.iter().all(Result::is_err),
            "{outcomes:?}"
        );
    }
});

everywhere!(an_intercommunicator_has_roots, 4, |world| {
    let side = world.rank() / 2;
    let half = world.group().include(&[2 * side, 2 * side + 1])?;
    let half = world.subset_among(&half, 0)?.unwrap();
    let across = half.join(world, 2 - 2 * side, 0)?;
    assert_eq!(across.remote_group().map(|it| it.size()), Some(2));
    let root = [Root::Here, Root::Elsewhere, Root::Rank(0), Root::Rank(0)][world.rank()];
    let (mut all, mut total) = ([0; 2], 0);
    across.gather(&world.rank(), &mut all, root)?;
    across.reduce(&world.rank(), &mut total, Sum, root)?;
    assert!(world.rank() != 0 || (all, total) == ([2, 3], 5));
    assert!(world.split_by_host()?.size() >= 2);
    assert_eq!(Comm::alone()?.size(), 1);
});
