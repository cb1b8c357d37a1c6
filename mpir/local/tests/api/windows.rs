//! Windows: each kind of epoch, and what keeps a rank's own items from the others.

use mpir::ErrorClass::{Count, NoMem, RmaRange, RmaSync};
use mpir::{Layout, Max, Replace, Sum, Window};

use crate::{Padded, assert_fails, everywhere};

everywhere!(puts_and_gets_move_items, 3, |world| {
    let (rank, next, previous) = (world.rank(), (world.rank() + 1) % 3, (world.rank() + 2) % 3);
    for len in [1, 20_000] {
        let mut window = Window::new(world, 2 * len, Padded::of(9))?;
        let (own, mut fetched) = (vec![Padded::of(rank); len], vec![Padded::of(8); len]);
        let odd = Layout::strided(len, 1, 2)?.offset(1)?;
        window.fence(|access| {
            // The temporary is gone as soon as the call returns.
            access.put(&own.clone(), next, &odd)?;
            access.fence()?;
            access.start_get(&mut fetched, previous, &odd)
        })?;
        assert_eq!(fetched, vec![Padded::of(next); len]);
        let pair = [Padded::of(9), Padded::of(previous)];
        assert_eq!(*window.local()?, pair.repeat(len));

        world.barrier()?;
        window.lock_all(|access| {
            access.start_put(&own, next, len)?;
            access.flush_all()?;
            access.get(&mut fetched, next, len)?;
            assert_eq!(fetched, own);
            Ok(())
        })?;
    }
});

everywhere!(updates_are_atomic, 3, |world| {
    let mut window = Window::new(world, 4, 0_i64)?;
    let winners = window.lock_shared(0, |access| {
        for _ in 0..50 {
            access.accumulate(&[1, 2], 0, 0, Sum)?;
        }
        access.fetch_and(world.rank() as i64, 0, 2, Max)?;
        Ok(u8::from(access.compare_and_swap(0, 7, 0, 3)? == 0))
    })?;
    assert_eq!(world.combine(winners, Sum)?, 1);
    if world.rank() == 0 {
        assert_eq!(*window.local()?, [150, 300, 2, 7]);
        assert_eq!(
            window.lock(0, |access| access.fetch_and(1, 0, 3, Replace))?,
            7
        );
    }
});

everywhere!(no_write_comes_while_the_items_are_borrowed, 2, |world| {
    let mut window = Window::new(world, 1000, 0_u32)?;
    if world.rank() == 1 {
        world.barrier()?;
        for round in 1..=200 {
            window.lock(0, |access| access.put(&[round; 1000], 0, 0))?;
        }
        return Ok(());
    }
    let first = window.local()?;
    world.barrier()?;
    for _ in 0..2000 {
        world.try_probe(1, 0)?;
        assert_eq!(std::hint::black_box(&*first)[0], 0);
    }
    drop(first);
    loop {
        let items = window.local()?;
        assert!(items.iter().all(|&item| item == items[0]));
        if items[0] == 200 {
            break;
        }
        drop(items);
        world.try_probe(1, 0)?;
    }
});

everywhere!(memory_outlasts_a_drop_while_others_use_it, 2, |world| {
    let window = Window::new(world, 100, 1_u8)?;
    let kept = (world.rank() == 1).then_some(window);
    let mut next = Window::new(world, 100, 2_u8)?;
    if let Some(window) = kept {
        window.lock(0, |access| access.put(&[3; 100], 0, 0))?;
    }
    world.barrier()?;
    assert_eq!(*next.local()?, [2; 100]);
});

everywhere!(dropped_windows_give_their_memory_back, 2, |world| {
    let mut starts = std::collections::BTreeSet::new();
    for _ in 0..40 {
        starts.insert(Window::new(world, 1000, 0_u64)?.local()?.as_ptr());
    }
    assert!(starts.len() < 20, "{} places", starts.len());
});

everywhere!(misuse_is_an_error, 2, |world| {
    let mut window = Window::new(world, 4 * world.rank(), 0_u32)?;
    let three = Layout::strided(3, 1, 1)?;
    window.lock_shared(1, |access| {
        assert_fails(access.put(&[0; 2], 1, 3), RmaRange, "16 bytes of rank 1");
        assert_fails(access.get(&mut 0, 1, usize::MAX), RmaRange, "rank 1");
        assert_fails(access.put(&[0; 2], 1, &three), Count, "picks 3");
        // The end of the inner epoch would not wait for this.
        let crossed = window.lock_shared(0, |inner| inner.start_put(&0, 1, 0));
        assert_fails(crossed, RmaSync, "the lock is on rank 0");
        assert_fails(access.fence(), RmaSync, "not a fence's");
        assert_fails(window.lock(1, |_| Ok(())), RmaSync, "locked already");
        Ok(())
    })?;
    world.barrier()?;
    std::mem::forget(window.local()?);
    assert_fails(window.local(), RmaSync, "locked already");
    assert_fails(
        Window::new(world, usize::MAX, 0_u32),
        NoMem,
        "cannot allocate",
    );
});
