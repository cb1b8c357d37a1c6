//! Facts about this host and process.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use rustix::thread::{sched_getaffinity, sched_setaffinity};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Result, error, settings};

/// How many CPUs the job's ranks on this host share.
pub fn cpus() -> usize {
    static CPUS: OnceLock<usize> = OnceLock::new();
    *CPUS.get_or_init(|| {
        let within_quota = || std::thread::available_parallelism().map_or(1, usize::from);
        match [None, rustix::process::getppid()].map(sched_getaffinity) {
            // A rank that is bound has fewer than its launcher, which shares its own out among
            // them. The quota shows only where it is below the mask, so borrow the launcher's.
            [Ok(own), Ok(launchers)] if own.count() < launchers.count() => {
                let _ = sched_setaffinity(None, &launchers);
                let cpus = within_quota();
                let _ = sched_setaffinity(None, &own);
                cpus
            }
            _ => within_quota(),
        }
    })
}

/// The name that the launcher has for this host, or else its own.
pub fn host_name() -> String {
    let own = || {
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned()
    };
    std::env::var("MPIR_NODE").unwrap_or_else(|_| own())
}

/// The same for processes that have one host name, one running kernel and one network namespace.
pub fn host_identity() -> u64 {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    let network = std::fs::metadata("/proc/self/ns/net")
        .map(|namespace| namespace.ino())
        .ok();
    BuildHasherDefault::<rustc_hash::FxHasher>::default().hash_one((host_name(), boot, network))
}

pub fn start_logging() -> Result<()> {
    let Some(filter) = settings::LOG.text() else {
        return Ok(());
    };
    let parts: Vec<_> = filter.split(',').map(str::trim).collect();
    let targets: Targets = (parts.join(",").parse())
        .map_err(|cause| error!(Arg, "{} is {filter:?}: {cause}", settings::LOG.name))?;
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    // A Rust program that has a subscriber of its own keeps it.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .try_init();
    Ok(())
}
