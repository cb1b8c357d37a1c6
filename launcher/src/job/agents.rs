//! Starts an agent for each node, by fork or through ssh or srun, and keeps the channel to it.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Rlimit, Signal};

use crate::agent;
use crate::channel::Channel;
use crate::message::Order;
use crate::options::{AGENT_ARGUMENT, Options};
use crate::plan::Node;
use crate::slurm;
use crate::sys::process;
use crate::sys::signals::{self, Signals};

/// The job's side of one agent.
pub struct Link {
    pub node: Node,
    /// Until the agent has finished or is lost.
    pub channel: Option<Channel>,
    /// The agent or its ssh or srun, until it is reaped.
    pub child: Option<Pid>,
    /// Output that we have received and not yet confirmed.
    pub unconfirmed_output: usize,
    pub ran_out_of_memory: bool,
}

impl Link {
    pub fn send(&mut self, order: &Order) {
        if let Some(channel) = &mut self.channel {
            channel.send(order);
        }
    }

    /// Starts or stops heartbeats on both sides, if there is a network between them.
    pub fn watch(&mut self, limit: Option<Duration>) {
        if let Some(channel) = self.channel.as_mut().filter(|_| self.node.is_remote) {
            channel.watch(limit);
            channel.send(&Order::Watch(limit));
        }
    }

    /// Lets go of an agent that has finished. An ssh may linger for a forwarded connection, but a
    /// killed srun would go down in Slurm's records as a cancelled step.
    pub fn release(&mut self) {
        if !self.node.uses_srun {
            self.cut();
        }
    }

    /// Stops listening to the agent. A remote one ends its ranks when it notices.
    pub fn cut(&mut self) {
        self.channel = None;
        if let Some(child) = self.child {
            let _ = rustix::process::kill_process(child, Signal::KILL);
        }
    }
}

/// Starts the agent of `node` and adds it to `links`. Its ranks get the descriptor limit `limit`.
pub fn start(
    links: &mut Vec<Link>,
    node: &Node,
    options: &Options,
    signals: &Signals,
    limit: Rlimit,
) -> Result<()> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut channel = Some(Channel::over_socket(ours)?);
    let child = if node.is_remote {
        start_remote(remote_command(node, options)?, theirs.into(), limit)?
    } else {
        process::fork(|| {
            // An agent learns of our death when the last copy of our end closes.
            channel = None;
            links.clear();
            agent::serve(Channel::over_socket(theirs)?, signals, limit, None)
        })?
    };
    let mut link = Link {
        node: node.clone(),
        channel,
        child: Some(child),
        unconfirmed_output: 0,
        ran_out_of_memory: false,
    };
    link.watch(options.host_timeout);
    links.push(link);
    Ok(())
}

/// Runs this same program on `node`. All else that it needs, it reads from its channel.
fn remote_command(node: &Node, options: &Options) -> Result<Command> {
    let program = std::env::current_exe().context("cannot find my own path")?;
    if node.uses_srun {
        let mut command = slurm::srun(&node.name);
        command.arg(program).arg(AGENT_ARGUMENT);
        return Ok(command);
    }
    let program = program.to_str().context("my own path is not UTF-8")?;
    let destination = match &node.user {
        Some(user) => format!("{user}@{}", node.name),
        None => node.name.clone(),
    };
    let mut command = Command::new(&options.ssh_command[0]);
    command.args(&options.ssh_command[1..]).arg(destination);
    command
        .arg(&*shlex::try_quote(program)?)
        .arg(AGENT_ARGUMENT);
    Ok(command)
}

fn start_remote(mut command: Command, channel: OwnedFd, limit: Rlimit) -> Result<Pid> {
    command.stdin(channel.try_clone()?).stdout(channel);
    let parent = rustix::process::getpid();
    let prepare = move || {
        // An ssh shares our terminal to ask for passwords, but must outlive a Ctrl-C to pass that on.
        for signal in signals::ENDING.into_iter().chain(signals::USER) {
            signals::set_ignored(signal, true);
        }
        signals::set_ignored(libc::SIGTSTP, true);
        signals::unblock_all();
        rustix::process::setrlimit(rustix::process::Resource::Nofile, limit)?;
        process::die_with(parent)
    };
    // SAFETY: the closure makes only system calls.
    let child = unsafe { command.pre_exec(prepare) }.spawn();
    let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(Pid::from_child(&child))
}
