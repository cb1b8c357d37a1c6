//! How jobs end: in good order, by a panic, by an error, and what is left afterwards.

use mpir::ErrorClass::Other;
use mpir::{Comm, Window};

use crate::{assert_fails, everywhere, job};

#[mpir_local::test(ranks = [1, 4])]
fn the_attribute_launches_ranks(world: &Comm) -> mpir::Result<()> {
    assert!([1, 4].contains(&world.size()));
    assert_eq!(world.combine(1, mpir::Sum)?, world.size());
    Ok(())
}

#[mpir_local::test(ranks = 3)]
#[should_panic(expected = "rank 2: panicked: the reason")]
fn a_panic_on_any_thread_ends_the_job(world: &Comm) {
    if world.rank() == 2 {
        std::thread::spawn(|| panic!("the {}", "reason"));
    }
    loop {
        std::thread::park_timeout(std::time::Duration::from_secs(1));
    }
}

#[mpir_local::test(ranks = 2)]
#[should_panic(expected = "Error: dest is 7")]
fn an_error_on_one_rank_ends_the_job(world: &Comm) -> mpir::Result<()> {
    let _window = Window::new(world, 1, 0)?;
    world.send(&0, [None, Some(7)][world.rank()], 0)?;
    world.barrier()
}

#[mpir_local::test(ranks = 2)]
#[should_panic(expected = "a reduction's operator panicked")]
fn an_operator_cannot_unwind(world: &Comm) {
    drop(std::panic::take_hook());
    let _ = std::panic::catch_unwind(|| world.combine(1, |_: i32, _: i32| panic!("on purpose")));
}

#[mpir_local::test(ranks = 2)]
#[should_panic(expected = "panicked with operations under way")]
fn unwinding_cannot_free_a_collectives_buffer(world: &Comm) -> mpir::Result<()> {
    drop(std::panic::take_hook());
    let mut number = 0;
    world.scope(|start| match world.rank() {
        0 => world.barrier(),
        _ => start
            .broadcast(&mut number, 0)
            .map(|_| panic!("on purpose")),
    })
}

#[mpir_local::test(ranks = 2)]
#[should_panic(expected = "Comm::recv_value")]
fn a_deadlock_is_reported_with_its_calls(world: &Comm) -> mpir::Result<()> {
    match world.rank() {
        0 => world.recv_value(1, 0).map(|(value, _)| value),
        _ => pollster::block_on(world.start().barrier()?),
    }
}

#[test]
#[should_panic(expected = "exit status: 3")]
fn an_abort_gives_the_job_its_status() {
    job(2).run(|world| match world.rank() {
        0 => Ok(world.barrier()?),
        _ => mpir::abort(3),
    });
}

everywhere!(nothing_works_after_finalize, 2, |world| {
    assert_fails(mpir::init(), Other, "only once");
    let (other, mut window) = (world.duplicate()?, Window::new(world, 1, 0)?);
    let unfinished = other.start().recv(vec![0], mpir::Any, 0)?;
    let unfound = other.start().recv_vec::<u8>(mpir::Any, 1)?;
    mpir::finalize()?;
    assert_fails(world.send(&0, 0, 0), Other, "finalized");
    assert_fails(other.barrier(), Other, "finalized");
    assert_fails(other.start().recv(vec![0], 0, 0), Other, "finalized");
    assert_fails(window.local(), Other, "finalized");
    assert_fails(pollster::block_on(unfinished), Other, "finalized");
    assert_fails(unfound.wait(), Other, "finalized");
    assert_fails(mpir::finalize(), Other, "finalized");
});
