//! What surrounds a job here: its launcher, the network and the limits.

use std::{env, thread};

use mpid_api::network::{self, INTERFACE, Interface};
use rustix::process::{Resource, getrlimit};
use rustix::thread::sched_getaffinity;

use super::{Finding, fact, on_path, problem};

pub(super) fn launcher() -> Vec<Finding> {
    let protocol = mpir_pmi::discovery::protocol();
    let needs_pmix = matches!(protocol, Ok(Some("PMIx")));
    let started = match protocol {
        Ok(Some(protocol)) => fact("started by", format_args!("a launcher, with {protocol}")),
        Ok(None) => fact("started by", "none: a program run here is a job of one"),
        Err(reason) => problem("started by", reason),
    };
    let pmix = match mpir_pmi::pmix_version() {
        Ok((file, version)) => fact("PMIx", format_args!("{}: {version}", file.display())),
        Err(reason) if needs_pmix => problem("PMIx", reason),
        Err(_) => fact("PMIx", "no library, which only PMIx launchers need"),
    };
    let hosts = match mpir_launcher::allocation() {
        Ok(hosts) if hosts.is_empty() => fact("hosts", "this one, unless mpiexec is told others"),
        Ok(hosts) => {
            let slots: usize = hosts.iter().map(|host| host.slots).sum();
            let text = format!("{} from Slurm, with {slots} slots", hosts.len());
            fact("hosts", text)
        }
        Err(reason) => problem("hosts", format_args!("{reason:#}")),
    };
    let tool = |name| match on_path(name) {
        Some(file) => fact(name, file.display()),
        None => fact(name, "not on PATH"),
    };
    vec![started, pmix, hosts, tool("ssh"), tool("srun")]
}

/// This host's addresses, and which of them a job on several hosts would listen on.
pub(super) fn interfaces() -> Vec<Finding> {
    let choice = env::var(INTERFACE).unwrap_or_default().trim().to_owned();
    let choice = Some(choice).filter(|text| !text.is_empty());
    let used = network::to_listen_on(true, choice.and_then(Interface::named).as_ref());
    let (own, used) = match network::own_addresses().and_then(|own| Ok((own, used?))) {
        Ok(found) => found,
        Err(reason) => return vec![problem("choice", reason)],
    };
    let describe = |own: network::Own| match used.contains(&own.net().addr()) {
        true => fact(own.interface(), format_args!("{}, chosen", own.net())),
        false => fact(own.interface(), own.net()),
    };
    own.into_iter().map(describe).collect()
}

pub(super) fn limits() -> Vec<Finding> {
    let allowed = sched_getaffinity(None).map_or(1, |cpus| cpus.count());
    let usable = thread::available_parallelism().map_or(1, usize::from);
    let cpus = format!("{allowed} allowed, {usable} within the quota; more ranks do not spin");
    let limit = |(subject, resource, unit)| {
        let limit = getrlimit(resource);
        let [now, most] = [limit.current, limit.maximum]
            .map(|count| count.map_or("unlimited".into(), |count| format!("{count}{unit}")));
        match now == most {
            true => fact(subject, now),
            false => fact(subject, format_args!("{now}, and can be raised to {most}")),
        }
    };
    let resources = [
        ("descriptors", Resource::Nofile, ""),
        ("processes", Resource::Nproc, ""),
        ("address space", Resource::As, " bytes"),
        ("file size", Resource::Fsize, " bytes"),
    ];
    let limits = resources.into_iter().map(limit);
    [fact("CPUs", cpus)].into_iter().chain(limits).collect()
}
