//! Threads that share a communicator, and threads with streams of their own.

use std::sync::mpsc::channel;
use std::thread;

use mpir::ErrorClass::Other;
use mpir::Sum;

use crate::{assert_fails, everywhere};

everywhere!(threads_send_on_one_communicator_at_once, 2, |world| {
    let exchange = |tag: u32| {
        for round in 0..300 {
            let (other, mut heard) = (1 - world.rank(), (0, 0));
            world
                .send_recv(&(tag, round), other, &mut heard, other, tag)
                .unwrap();
            assert_eq!(heard, (tag, round));
        }
    };
    thread::scope(|threads| (0..3).for_each(|tag| drop(threads.spawn(move || exchange(tag)))));
});

everywhere!(a_collective_that_meets_another_is_refused, 2, |world| {
    if world.rank() == 1 {
        world.recv(&mut 0, 0, 0)?;
        return Ok(world.barrier()?);
    }
    let (report, reports) = channel();
    for report in [report.clone(), report] {
        thread::spawn(move || report.send(world.barrier()));
    }
    assert_fails(reports.recv()?, Other, "during another collective call");
    assert_fails(world.duplicate(), Other, "during another collective call");
    world.send(&0, 1, 0)?;
    reports.recv()??;
});

everywhere!(streams_run_collectives_side_by_side, 2, |world| {
    let mut threads = Vec::new();
    for number in 0..3 {
        let stream = world.stream()?;
        let rounds = move || (0..50).map(|_| stream.combine(number, Sum)).sum();
        threads.push(thread::spawn(rounds));
    }
    let totals = threads.into_iter().map(|thread| thread.join().unwrap());
    assert_eq!(totals.collect::<mpir::Result<Vec<i32>>>()?, [0, 100, 200]);
});
