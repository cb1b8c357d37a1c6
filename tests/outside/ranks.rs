//! The tests of a crate that has nothing of mpir but its git dependencies.

use mpir::{Comm, Result, Sum};

#[mpir_local::test(ranks = 4)]
fn four_ranks_add_up(world: &Comm) -> Result<()> {
    assert_eq!((world.size(), world.combine(world.rank(), Sum)?), (4, 6));
    Ok(())
}

#[mpir_local::test(ranks = 4)]
#[should_panic(expected = "rank 3 gives up")]
fn one_rank_fails_the_test(world: &Comm) -> Result<()> {
    assert!(world.rank() < 3, "rank {} gives up", world.rank());
    world.barrier()
}
