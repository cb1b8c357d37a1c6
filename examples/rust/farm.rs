//! A task farm: rank 0 hands out tasks, each to whichever worker asks next.

use mpir::{Any, Comm, Result, Setup};
use serde::{Deserialize, Serialize};
use shm_device::ShmDevice;

const FARMER: usize = 0;
const TAG: u32 = 0;

#[derive(Serialize, Deserialize)]
struct Task {
    name: String,
    numbers: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
enum Report {
    Ready,
    Done { name: String, primes: usize },
}

fn main() -> Result<()> {
    let world = Setup::new().device::<ShmDevice>().init()?;
    if world.rank() != FARMER {
        return work(world);
    }
    let tasks = (0..5).map(|n| Task {
        name: format!("{n}000 to {n}999"),
        numbers: (1000 * n..1000 * (n + 1)).collect(),
    });
    if world.size() == 1 {
        tasks.map(perform).for_each(show);
        return Ok(());
    }
    farm(world, tasks)
}

/// Answers each report with a task, or with `None` to send the worker home.
fn farm(world: &Comm, mut tasks: impl Iterator<Item = Task>) -> Result<()> {
    let mut workers = world.size() - 1;
    while workers > 0 {
        let (report, status) = world.recv_value(Any, TAG)?;
        show(report);
        let task = tasks.next();
        world.send_value(&task, status.source(), TAG)?;
        workers -= usize::from(task.is_none());
    }
    Ok(())
}

fn work(world: &Comm) -> Result<()> {
    world.send_value(&Report::Ready, FARMER, TAG)?;
    while let (Some(task), _) = world.recv_value(FARMER, TAG)? {
        world.send_value(&perform(task), FARMER, TAG)?;
    }
    Ok(())
}

fn perform(Task { name, numbers }: Task) -> Report {
    let is_prime = |&n: &u64| n > 1 && (2..=n.isqrt()).all(|divisor| n % divisor != 0);
    let primes = numbers.into_iter().filter(is_prime).count();
    Report::Done { name, primes }
}

fn show(report: Report) {
    if let Report::Done { name, primes } = report {
        println!("{primes} primes from {name}");
    }
}
