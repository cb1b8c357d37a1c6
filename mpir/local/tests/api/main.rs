//! The safe interface, in real jobs. The TCP device comes from the staged tree.

mod collectives;
mod endings;
mod files;
mod layouts;
mod messages;
mod requests;
mod threads;
mod windows;

use std::fmt::Debug;

use mpir::{Comm, ErrorClass};
use mpir_local::{Job, Outcome};
use xtask::tree::Tree;

/// A struct with padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, mpir::Plain)]
#[repr(C)]
struct Padded {
    kind: u8,
    weight: f64,
    cell: [u16; 3],
}

impl Padded {
    fn of(number: usize) -> Self {
        Self {
            kind: number as u8,
            weight: number as f64,
            cell: [number as u16; 3],
        }
    }
}

/// Makes a test that runs its body over shared memory, over TCP, and over both on two hosts.
#[macro_export]
macro_rules! everywhere {
    ($name:ident, $ranks:expr, |$world:ident| $body:block) => {
        #[test]
        fn $name() {
            $crate::run_everywhere($ranks, |$world| {
                $body;
                Ok(())
            });
        }
    };
}

fn job(ranks: usize) -> Job {
    Job::new(ranks).env("MPIEXEC_TIMEOUT", "60")
}

fn run_everywhere(ranks: usize, body: fn(&'static Comm) -> Outcome) {
    let plugins = Tree::staged().unwrap().path("lib/mpir/devices");
    assert!(plugins.exists(), "run `cargo xtask stage` first");
    let job = job(ranks).env("MPIR_DEVICE_PATH", plugins);
    job.clone().env("MPIR_DEVICE", "shm").run(body);
    job.clone().env("MPIR_DEVICE", "tcp").run(body);
    let hosts = ["-launcher", "fork", "-hosts", "127.0.0.1,127.0.0.2"];
    job.env("MPIR_DEVICE", "auto").options(hosts).run(body);
}

#[track_caller]
fn assert_fails<T: Debug>(result: mpir::Result<T>, class: ErrorClass, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.class(), class, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
