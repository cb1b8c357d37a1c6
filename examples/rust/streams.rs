//! Threads that each have a stream, so that they communicate without waiting for one another.
//!
//! Thread `t` of every rank works on the mean of `x` to the power `t + 1` between 0 and 1.

use std::thread;

use mpir::{Result, Setup, Stream, Sum};
use shm_device::ShmDevice;

const THREADS: i32 = 3;
const POINTS: usize = 100_000;

fn main() -> Result<()> {
    let world = Setup::new().device::<ShmDevice>().init()?;
    let mut threads = Vec::new();
    for power in 1..=THREADS {
        // Making a stream is collective, so one thread makes them all, in the same order everywhere.
        let stream = world.stream()?;
        threads.push(thread::spawn(move || mean(&stream, power)));
    }
    for (power, thread) in (1..).zip(threads) {
        let mean = thread.join().expect("the thread does not panic")?;
        if world.rank() == 0 {
            println!("The mean of x^{power} is {mean:.4}");
        }
    }
    Ok(())
}

fn mean(stream: &Stream, power: i32) -> Result<f64> {
    let points = (stream.rank()..POINTS).step_by(stream.size());
    let values = points.map(|point| ((point as f64 + 0.5) / POINTS as f64).powi(power));
    Ok(stream.combine(values.sum::<f64>(), Sum)? / POINTS as f64)
}
