//! What `mpiexec` knows of Slurm: the hosts of the allocation that it runs in, and how to reach one.

mod lists;

use std::env;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::hosts::Host;

const NODES: &str = "SLURM_JOB_NODELIST";
const TASKS: &str = "SLURM_TASKS_PER_NODE";

/// Lists of nodes and of their slots. The first pair whose lengths agree counts.
const SOURCES: [(&str, &str); 3] = [
    (NODES, TASKS),
    // Within a step the tasks are the step's, which may have fewer nodes than the job.
    ("SLURM_STEP_NODELIST", TASKS),
    // A job that has been resized has no tasks.
    (NODES, "SLURM_JOB_CPUS_PER_NODE"),
];

/// Of Slurm's variables, those by which srun finds its cluster and its job. Most of the others
/// stand for options, and describe the user's tasks rather than our agent.
const FOR_SRUN: [&str; 5] = [
    "SLURM_JOB_ID",
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_CLUSTER_NAME",
    "SLURM_WORKING_CLUSTER",
];

/// What Slurm may set differently on each node of a job.
const OF_ONE_NODE: [&str; 9] = [
    "SLURMD_NODENAME",
    "SLURM_NODEID",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_TOPOLOGY_ADDR",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
];

/// The allocation's hosts, with a slot for each task. Outside one there are none.
pub fn allocation() -> Result<Vec<Host>> {
    if variable("SLURM_JOB_ID").is_none() || variable(NODES).is_none() {
        return Ok(Vec::new());
    }
    for (nodes, counts) in SOURCES {
        let (Some(names), Some(slots)) = (variable(nodes), variable(counts)) else {
            continue;
        };
        let names = lists::parse_names(&names).context(nodes)?;
        let slots = lists::parse_counts(&slots).context(counts)?;
        if names.len() == slots.len() {
            let host = |(name, slots)| Host {
                name,
                user: None,
                slots,
            };
            return Ok(names.into_iter().zip(slots).map(host).collect());
        }
    }
    bail!("{TASKS} does not fit the nodes in {NODES}; unset SLURM_JOB_ID to run without Slurm")
}

/// An srun that gives one program all that the job has on `node`. The caller adds the program.
pub fn srun(node: &str) -> Command {
    let mut srun = Command::new("srun");
    for (name, _) in env::vars_os() {
        let is_slurms = [b"SLURM_".as_slice(), b"SRUN_"]
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix));
        if is_slurms && !FOR_SRUN.iter().any(|kept| name == *kept) {
            srun.env_remove(name);
        }
    }
    srun.arg(format!("--nodelist={node}"))
        .args(["--nodes=1", "--ntasks=1", "--overlap"])
        // A site's default could confine the agent, and so all of its ranks, to one core.
        .arg("--cpu-bind=none")
        .args(["--mpi=none", "--quiet", "--job-name=mpir-agent"])
        // As much as a login has. The job sends the ranks' variables itself.
        .arg("--export=PATH,HOME,USER,LOGNAME")
        // Without this, Slurm holds the agent's messages back until one has a newline.
        .arg("--unbuffered");
    // It would answer a Ctrl-C by itself, even one that it was started ignoring.
    srun.process_group(0);
    srun
}

/// For an agent: whether Slurm started it, and gave it a value of this node's own for `name`.
pub fn is_set_for_this_node(name: &OsStr) -> bool {
    OF_ONE_NODE.iter().any(|own| name == *own)
        && env::var_os("SLURM_STEP_ID").is_some()
        && env::var_os(name).is_some()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.trim().is_empty())
}
