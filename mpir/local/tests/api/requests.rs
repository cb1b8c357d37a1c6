//! Nonblocking operations: waited for, awaited, dropped and forgotten.

use std::future::poll_fn;
use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mpir::{Any, Pending, Sum, wait_all, wait_any};
use pollster::block_on;
use rustix::time::{ClockId, clock_gettime};

use crate::{everywhere, job};

/// Too long to be sent before it is matched.
const LONG: usize = 1 << 20;

everywhere!(requests_end_in_any_order, 2, |world| {
    if world.rank() == 0 {
        for tag in (0..200).rev() {
            world.send(&tag, 1, tag)?;
            world.recv(&mut [0_u8; 0], 1, 0)?;
        }
        return Ok(());
    }
    let mut numbers = [0_u32; 200];
    world.scope(|start| {
        let receive = |(tag, number)| start.recv(number, 0, tag);
        let mut requests: Vec<_> = (0..)
            .zip(&mut numbers)
            .map(receive)
            .collect::<Result<_, _>>()?;
        while let Some(index) = wait_any(&requests) {
            assert_eq!(index, requests.len() - 1);
            let (number, status) = requests.remove(index).wait()?;
            assert_eq!(*number, status.tag());
            start.send(&[0_u8; 0], 0, 0)?;
        }
        Ok(())
    })?;
    assert!(numbers.into_iter().eq(0..200));
});

everywhere!(requests_of_several_kinds_are_kept_together, 2, |world| {
    let (start, other) = (world.start(), 1 - world.rank());
    let unsent = start.recv_vec::<u8>(other, 9)?;
    let barrier = start.barrier()?;
    assert_eq!(wait_any([&unsent as &dyn Pending, &barrier]), Some(1));
    assert!(unsent.cancel()?.is_none());
    let requests = vec![
        start
            .recv_vec::<u8>(other, 0)?
            .map(|(bytes, _)| bytes.len()),
        start
            .send(Arc::<[u8]>::from(vec![0; LONG]), other, 0)?
            .map(|_| 0),
        start.all_reduce_in_place(Box::new(2), Sum)?.map(|sum| *sum),
    ];
    assert_eq!(wait_all(requests)?, [LONG, 0, 4]);
});

everywhere!(a_scope_waits_for_what_is_forgotten, 2, |world| {
    let (other, mut incoming) = (1 - world.rank(), vec![0_u8; LONG]);
    let second = world.duplicate()?;
    world.scope(|start| {
        forget(start.on(&second).recv(&mut incoming, other, 0)?);
        // Its vector is the scope's to keep now.
        drop(start.on(&second).send(vec![7_u8; LONG], other, 0)?);
        std::hint::black_box(vec![8_u8; LONG]);
        Ok(())
    })?;
    assert!(incoming.iter().all(|&byte| byte == 7));
});

everywhere!(a_dropped_send_still_arrives_and_is_freed, 2, |world| {
    let data = Arc::new(vec![7_u8; LONG]);
    if world.rank() == 0 {
        drop(world.start().send_synchronous(Arc::clone(&data), 1, 0)?);
        drop(world.start().recv(vec![0], 1, 0)?);
        assert_eq!(Arc::strong_count(&data), 2);
        world.barrier()?;
        assert_eq!(world.recv_vec::<i32>(1, 0)?.0, [5]);
        drop(world.start().barrier()?);
        mpir::finalize()?;
        assert_eq!(Arc::strong_count(&data), 1);
    } else {
        world.barrier()?;
        assert_eq!(world.recv_vec::<u8>(0, 0)?.0, *data);
        world.send(&5, 0, 0)?;
        world.start().barrier()?.wait()?;
    }
});

everywhere!(a_scope_that_fails_cancels_its_receives, 1, |world| {
    let mut room = 0;
    let failed = world.scope(|start| {
        start.recv(&mut room, 0, 0)?;
        start.recv_value::<String>(0, 0)?;
        start.send(&0, 5, 0).map(drop)
    });
    assert!(failed.is_err());
    world.send(&1, 0, 0)?;
    assert_eq!((world.recv_vec::<i32>(0, 0)?.0, room), (vec![1], 0));
});

#[test]
fn a_panic_that_is_caught_leaves_no_buffer_in_flight() {
    job(1).run(|world| {
        drop(std::panic::take_hook());
        let mut room = 0;
        let scope = || {
            world.scope(|start| -> mpir::Result<()> {
                forget(start.recv(&mut room, 0, 0)?);
                panic!("on purpose")
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(scope)).is_err());
        world.send(&1, 0, 0)?;
        assert_eq!((world.recv_vec::<i32>(0, 0)?.0, room), (vec![1], 0));
        Ok(())
    });
}

everywhere!(futures_move_between_threads, 3, |world| {
    let (next, previous) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
    let stream = world.stream()?;
    let on_stream = stream.start().recv(vec![0; LONG / 8], previous, 0)?;
    let task = async move {
        for round in 0..40 {
            let sending = world.start().send_value(&round, next, 0)?;
            assert_eq!(world.start().recv_value::<u32>(Any, 0)?.await?.0, round);
            sending.await?;
            let total = world.start().all_reduce_in_place(vec![round], Sum)?.await?;
            assert_eq!(total, [3 * round]);
        }
        on_stream.await
    };
    let thread = std::thread::spawn(|| block_on(task));
    stream.send(&vec![next; LONG / 8], next, 0)?;
    assert_eq!(thread.join().unwrap()?.0, vec![world.rank(); LONG / 8]);
});

everywhere!(awaiting_does_not_spin, 2, |world| {
    const WAIT: Duration = Duration::from_millis(300);
    world.barrier()?;
    if world.rank() == 0 {
        std::thread::sleep(WAIT);
        world.send(&1, 1, 0)?;
        return Ok(world.start().barrier()?.wait()?);
    }
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let (before, mut polls) = (cpu_time(), 0);
    let mut receiving = world.start().recv_vec::<i32>(0, 0)?;
    let barrier = world.start().barrier()?;
    block_on(poll_fn(|context| -> Poll<_> {
        polls += 1;
        Pin::new(&mut receiving).poll(context)
    }))?;
    block_on(barrier)?;
    assert!(polls <= 3, "{polls} polls");
    assert!(cpu_time() - before < WAIT / 4, "{:?}", cpu_time() - before);
});
