//! The insides of `mpiexec`.
//!
//! The process that the user starts runs the `job`: it serves PMI, prints the ranks' output and
//! decides how the job ends. Each node has an `agent`, which starts that node's ranks, relays their
//! bytes, and kills all that descends from it when its `channel` closes. An agent is a fork of
//! `mpiexec` on this machine, and `mpiexec --agent` under ssh or srun on another. Each is one thread
//! around one `poll`.

mod agent;
mod channel;
mod hosts;
mod job;
mod message;
mod options;
mod plan;
mod slurm;
mod sys;

use std::ffi::OsString;

use anyhow::Result;

use options::Request;
pub use slurm::allocation;

/// Does what `mpiexec` does with these arguments, and returns its exit status.
///
/// It forks, so the process must have one thread.
pub fn mpiexec(arguments: Vec<OsString>) -> Result<u8> {
    match options::parse(arguments)? {
        Request::Print(text) => println!("{text}"),
        Request::Agent => agent::serve_standard_streams()?,
        Request::Status(pid) => print!("{}", job::status::ask(pid)?),
        Request::Run(options) => {
            let plan = plan::Plan::new(&options)?;
            if !options.dry_run {
                return job::run(&options, plan);
            }
            print!("{plan}");
        }
    }
    Ok(0)
}
