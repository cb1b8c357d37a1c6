//! The agent: runs one node's ranks for the job, and leaves no process behind however that ends.

mod cpus;
mod pmi;
mod rank;
mod start;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::{Pid, Rlimit, Signal, WaitOptions};

use crate::channel::Channel;
use crate::message::{Launch, OUTPUT_WINDOW, Order, ProcessId, Report};
use crate::sys::poll::Poller;
use crate::sys::process;
use crate::sys::signals::Signals;
use pmi::Door;
use rank::{Rank, Ready};
use start::{NotFound, Starter};

/// Serves a job on another host, which reaches us through ssh.
///
/// The agent is our child, so that one of us is left to clean up when the other is killed.
pub fn serve_standard_streams() -> Result<()> {
    process::adopt_orphans()?;
    let (signals, limit) = (Signals::take_over()?, process::raise_descriptor_limit());
    let keeper = rustix::process::getpid();
    let agent = process::fork(|| {
        // Our death does not close the channel. This signal wakes the agent and harms nothing.
        rustix::process::set_parent_process_death_signal(Some(Signal::CHILD))?;
        let (input, output) = (io::stdin(), io::stdout());
        let channel = Channel::new(
            input.as_fd().try_clone_to_owned()?,
            output.as_fd().try_clone_to_owned()?,
        )?;
        serve(channel, &signals, limit, Some(keeper))
    })?;
    rustix::process::waitpid(Some(agent), WaitOptions::empty())?;
    process::kill_strays();
    Ok(())
}

/// Obeys the job until it says to finish or is lost. Ranks get `descriptor_limit`.
///
/// On another host, `keeper` is the process that forked this one, and the job ends with it.
pub fn serve(
    channel: Channel,
    signals: &Signals,
    descriptor_limit: Rlimit,
    keeper: Option<Pid>,
) -> Result<()> {
    // With a group and a name of our own, we outlive whatever is aimed at those of mpiexec.
    rustix::process::setpgid(None, None)?;
    rustix::thread::set_name(c"mpir-agent")?;
    process::adopt_orphans()?;
    let door = Door::open().context("cannot open a Unix socket")?;
    let mut agent = Agent {
        starter: Starter::new(keeper.is_some(), descriptor_limit, door.name.clone())?,
        channel,
        door,
        ranks: BTreeMap::new(),
        unconfirmed_output: 0,
        kills_for_memory: process::kills_for_memory(),
        finish_by: None,
    };
    let result = agent.run(signals, keeper);
    agent
        .ranks
        .values()
        .for_each(|rank| rank.signal(Signal::KILL));
    process::kill_strays();
    if result? == Outcome::Finished {
        agent.say_goodbye()?;
    }
    Ok(())
}

struct Agent {
    channel: Channel,
    starter: Starter,
    door: Door,
    ranks: BTreeMap<ProcessId, Rank>,
    unconfirmed_output: usize,
    /// The count at the start.
    kills_for_memory: Option<u64>,
    finish_by: Option<Instant>,
}

#[derive(PartialEq)]
enum Outcome {
    Finished,
    JobLost,
}

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Channel,
    Door,
    Rank(ProcessId, Ready),
}

impl Agent {
    fn run(&mut self, signals: &Signals, keeper: Option<Pid>) -> Result<Outcome> {
        while !self.is_finished() {
            let is_orphan = keeper.is_some() && rustix::process::getppid() != keeper;
            if is_orphan || self.channel.keep_in_touch(&Report::Heartbeat).is_err() {
                return Ok(Outcome::JobLost);
            }

            self.channel.flush();
            for event in self.wait(signals)? {
                match event {
                    Event::Signal => self.take_signals(signals),
                    Event::Door => self.answer_door()?,
                    Event::Rank(id, ready) => self.relay(id, ready),
                    Event::Channel => {
                        let arrivals = self.channel.receive()?;
                        if arrivals.closed {
                            return Ok(Outcome::JobLost);
                        }
                        arrivals
                            .messages
                            .into_iter()
                            .for_each(|order| self.obey(order));
                    }
                }
            }
            self.ranks
                .retain(|_, rank| rank.pid.is_some() || rank.has_open_output());
        }
        Ok(Outcome::Finished)
    }

    fn is_finished(&self) -> bool {
        self.finish_by
            .is_some_and(|limit| self.ranks.is_empty() || Instant::now() >= limit)
    }

    fn wait(&self, signals: &Signals) -> io::Result<Vec<Event>> {
        let mut poller = Poller::new();
        // First, so that a crash is reported before the errors it causes in other ranks.
        poller.on_readable(signals.as_fd(), Event::Signal);
        self.channel.register(&mut poller, Event::Channel);
        let wants_output = self.unconfirmed_output < OUTPUT_WINDOW;
        for (&id, rank) in &self.ranks {
            rank.register(&mut poller, wants_output, |ready| Event::Rank(id, ready));
        }
        for descriptor in self.door.descriptors() {
            poller.on_readable(descriptor, Event::Door);
        }
        poller.wait(
            self.finish_by
                .into_iter()
                .chain(self.channel.deadline())
                .min(),
        )
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Start(launch) => self.start(&launch),
            Order::Pmi(id, bytes) => {
                if let Some(rank) = self.ranks.get_mut(&id) {
                    rank.pmi.send(&bytes);
                }
            }
            Order::Input(bytes) => self
                .ranks
                .values_mut()
                .for_each(|rank| rank.offer_input(&bytes)),
            Order::OutputTaken(size) => self.unconfirmed_output -= size,
            Order::Signal(signal) => self.signal_ranks(signal),
            Order::Kill(id) => {
                if let Some(rank) = self.ranks.get(&id) {
                    rank.signal(Signal::KILL);
                }
            }
            Order::Watch(limit) => self.channel.watch(limit),
            Order::Heartbeat => {}
            Order::Finish(patience) => self.finish_by = Some(Instant::now() + patience),
        }
    }

    fn start(&mut self, launch: &Launch) {
        let mut seats = cpus::seats(launch.binding, launch.ranks.len())
            .into_iter()
            .cycle();
        for (slot, spec) in launch.ranks.iter().enumerate() {
            match self.starter.start(launch, slot, seats.next()) {
                Ok(rank) => {
                    self.ranks.insert(spec.id, rank);
                    self.channel.send(&Report::Started(spec.id));
                }
                Err(error) => {
                    // The statuses that a shell gives.
                    let status = if error.is::<NotFound>() { 127 } else { 126 };
                    let name = launch.programs[spec.program].command[0].display();
                    let reason = format!("cannot run {name}: {error:#}");
                    for spec in &launch.ranks[slot..] {
                        self.channel
                            .send(&Report::NotStarted(spec.id, status, reason.clone()));
                    }
                    return;
                }
            }
            // Starting many ranks is slow, and must not pass for a lost host.
            self.channel.forgive_silence();
            if self.channel.deadline().is_some() {
                self.channel.flush();
            }
        }
    }

    fn signal_ranks(&self, signal: i32) {
        if let Some(signal) = Signal::from_named_raw(signal) {
            self.ranks.values().for_each(|rank| rank.signal(signal));
        }
    }

    fn take_signals(&mut self, signals: &Signals) {
        // Only SIGCHLD matters: whoever signals every process reaches the ranks without us.
        while signals.next().is_some() {}
        while let Some((pid, exit)) = process::reap() {
            if let Some(rank) = self.ranks.values_mut().find(|rank| rank.pid == Some(pid)) {
                self.unconfirmed_output += rank.drain_output(&mut self.channel);
                if exit.may_be_a_kill() && process::kills_for_memory() > self.kills_for_memory {
                    self.channel.send(&Report::OutOfMemory);
                }
                rank.report_exit(exit, &mut self.channel);
            }
        }
    }

    fn answer_door(&mut self) -> Result<()> {
        for (inode, caller) in self.door.answer().context("cannot let a rank join")? {
            if let Some(rank) = self
                .ranks
                .values_mut()
                .find(|rank| rank.pmi.inode() == inode)
            {
                rank.relay_pmi(&mut self.channel);
                rank.pmi.admit(caller);
                rank.relay_pmi(&mut self.channel);
            }
        }
        Ok(())
    }

    fn relay(&mut self, id: ProcessId, ready: Ready) {
        let Some(rank) = self.ranks.get_mut(&id) else {
            return;
        };
        match ready {
            Ready::Pmi => rank.relay_pmi(&mut self.channel),
            Ready::Input => rank.write_input(&mut self.channel),
            Ready::Output(stream) => {
                self.unconfirmed_output += rank.relay_output(stream, &mut self.channel);
            }
        }
    }

    /// Sends the last output, and waits until it has left.
    fn say_goodbye(&mut self) -> Result<()> {
        for rank in self.ranks.values_mut() {
            rank.drain_output(&mut self.channel);
        }
        self.channel.send(&Report::Finished);
        while !self.channel.flush() {
            let mut poller = Poller::new();
            self.channel.register(&mut poller, ());
            poller.wait(self.channel.deadline())?;
            if self.channel.receive::<Order>()?.closed {
                break;
            }
            self.channel.keep_in_touch(&Report::Heartbeat)?;
        }
        Ok(())
    }
}
