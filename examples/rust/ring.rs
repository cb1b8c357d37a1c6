//! Each rank passes its number to the next one round a ring.

use mpir::{Result, Setup};
use shm_device::ShmDevice;

fn main() -> Result<()> {
    let world = Setup::new().device::<ShmDevice>().init()?;
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);

    // A send may wait for its receive, so a ring in which everyone sent first could wait for ever.
    let mut received = 0_usize;
    world.send_recv(&rank, next, &mut received, previous, 0)?;
    println!("Rank {rank} received {received}");
    Ok(())
}
