//! The job's event loop: starts the ranks through agents, and runs until they and their output end.

mod agents;
mod console;
mod ending;
mod lines;
mod profile;
mod reports;
mod server;
mod spawns;
pub mod status;
mod watch;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::ops::Range;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Rlimit, Signal};

use crate::message::{Destination, Input, Launch, OUTPUT_WINDOW, Order, ProcessId, RankSpec};
use crate::options::Options;
use crate::plan::{Placer, Plan, World};
use crate::sys::poll::Poller;
use crate::sys::process::{self, Exit};
use crate::sys::signals::{self, Signals};
use agents::Link;
use console::{Console, Keyboard};
use ending::{Cause, Ending, Step, Verdict};
use profile::Profiler;
use server::Server;
use spawns::{PARENT, Parent, Spawn};
use watch::Watcher;

/// Runs the job, and returns its exit status.
pub fn run(options: &Options, plan: Plan) -> Result<u8> {
    let signals = Signals::take_over()?;
    // If an agent on this machine is killed, its ranks' children are ours to kill.
    process::adopt_orphans()?;
    let mut job = Job {
        options,
        placer: plan.placer,
        descriptor_limit: process::raise_descriptor_limit(),
        links: Vec::new(),
        parent: options.serves_parent.then(Parent::new).transpose()?,
        spawns: Vec::new(),
        signals,
        server: Server::new(plan.universe_size),
        watcher: Watcher::new(),
        profiler: Profiler::new(options.timeline.as_deref())?,
        console: Console::new(),
        keyboard: None,
        ending: Ending::default(),
        nodes_of: Vec::new(),
        running: BTreeSet::new(),
        successes: 0,
        partial_failure: None,
        time_limit: options.timeout.map(|limit| Instant::now() + limit),
        has_given_up: false,
    };
    job.launch(&plan.world, Vec::new())?;
    job.run_to_end()
}

struct Job<'o> {
    options: &'o Options,
    signals: Signals,
    placer: Placer,
    /// What we started with, and ranks get.
    descriptor_limit: Rlimit,
    /// One for each node.
    links: Vec<Link>,
    parent: Option<Parent>,
    spawns: Vec<Spawn>,
    server: Server,
    watcher: Watcher,
    profiler: Profiler,
    console: Console,
    keyboard: Option<Keyboard>,
    ending: Ending,
    /// The node of each process.
    nodes_of: Vec<usize>,
    running: BTreeSet<ProcessId>,
    /// How many processes exited with status 0.
    successes: usize,
    /// The status of the first failure that left some worlds running.
    partial_failure: Option<u8>,
    time_limit: Option<Instant>,
    has_given_up: bool,
}

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Agent(usize),
    Parent,
    Input,
    Enquiry,
    RoomForOutput,
}

impl Job<'_> {
    /// Starts a world, and returns its processes.
    fn launch(
        &mut self,
        world: &World,
        presets: Vec<(String, String)>,
    ) -> Result<Range<ProcessId>> {
        for node in &self.placer.nodes()[self.links.len()..] {
            agents::start(
                &mut self.links,
                node,
                self.options,
                &self.signals,
                self.descriptor_limit,
            )
            .with_context(|| format!("cannot start an agent for {}", node.name))?;
        }
        self.server.add_world(&world.ranks, presets)?;
        let first = self.nodes_of.len();
        let job = self.server.global_id(first).job;
        self.watcher.judge.add_world(job, world.ranks.len() as u32);
        let mut shares: Vec<Vec<RankSpec>> = self.links.iter().map(|_| Vec::new()).collect();
        for (rank, place) in world.ranks.iter().enumerate() {
            let id = self.nodes_of.len();
            self.nodes_of.push(place.node);
            self.running.insert(id);
            if id == PARENT && self.options.serves_parent {
                continue;
            }
            shares[place.node].push(RankSpec {
                id,
                rank,
                program: place.program,
                input: self.connect_input(id),
            });
        }
        let mut outputs = self
            .options
            .files
            .clone()
            .map(|file| file.map_or(Destination::Pipe, Destination::File));
        if outputs[0] == Destination::Pipe && io::stdout().is_terminal() {
            outputs[0] = Destination::Terminal;
        }
        for (link, ranks) in self
            .links
            .iter_mut()
            .zip(shares)
            .filter(|(_, ranks)| !ranks.is_empty())
        {
            link.send(&Order::Start(Launch {
                node_name: link.node.name.clone(),
                world_size: world.ranks.len(),
                is_spawned: first > 0,
                programs: world.programs.clone(),
                ranks,
                binding: self.options.binding,
                outputs: outputs.clone(),
            }));
        }
        Ok(first..self.nodes_of.len())
    }

    fn connect_input(&mut self, id: ProcessId) -> Input {
        let node = self.nodes_of[id];
        if self.options.input_rank != Some(id) {
            Input::Nothing
        } else if self.links[node].node.is_remote || io::stdin().is_terminal() {
            // Only the terminal's foreground group may read it, and ranks have their own groups.
            self.keyboard = Some(Keyboard::new(node));
            Input::Relayed
        } else {
            Input::Inherited
        }
    }

    fn run_to_end(&mut self) -> Result<u8> {
        self.run_until(|job| job.running.is_empty())?;
        self.keyboard = None;
        // What a rank left running, such as a `tee`, may still have output to finish.
        let patience = if self.ending.has_begun() {
            Duration::ZERO
        } else {
            self.options.grace
        };
        self.broadcast(&Order::Finish(patience));
        self.run_until(|job| job.links.iter().all(|link| link.channel.is_none()))?;
        self.links.iter_mut().for_each(Link::release);
        self.run_until(|job| job.links.iter().all(|link| link.child.is_none()))?;
        process::kill_strays();
        self.console.close();
        self.report_profile();
        self.run_until(|job| job.console.is_written())?;
        let is_complete = self.successes == self.nodes_of.len() && self.console.is_written();
        let verdict = self.ending.conclude(is_complete);
        if let Some(report) = verdict.as_ref().and_then(|verdict| verdict.report.as_ref()) {
            self.console.announce(&format!("mpiexec: {report}"));
            self.run_until(|job| job.console.is_written())?;
        }
        self.end_parent();
        let status = verdict.map(|verdict| verdict.status);
        Ok(status.or(self.partial_failure).unwrap_or(0))
    }

    fn run_until(&mut self, is_done: fn(&Self) -> bool) -> Result<()> {
        loop {
            let deadline = self.do_what_is_due();
            if is_done(self) || self.has_given_up {
                return Ok(());
            }
            for event in self.wait(deadline)? {
                match event {
                    Event::Signal => self.take_signals(),
                    Event::Agent(node) => self.listen_to(node),
                    Event::Input => self.relay_input(),
                    Event::Parent => self.listen_to_parent(),
                    Event::Enquiry => self.take_enquiries(),
                    Event::RoomForOutput => {}
                }
            }
        }
    }

    fn wait(&self, deadline: Option<Instant>) -> io::Result<Vec<Event>> {
        let mut poller = Poller::new();
        poller.on_readable(self.signals.as_fd(), Event::Signal);
        for (node, link) in self.links.iter().enumerate() {
            if let Some(channel) = &link.channel {
                channel.register(&mut poller, Event::Agent(node));
            }
        }
        if let Some(parent) = &self.parent {
            poller.on_readable(parent.socket.as_fd(), Event::Parent);
        }
        if let Some(keyboard) = &self.keyboard {
            keyboard.register(&mut poller, Event::Input);
        }
        self.watcher.register(&mut poller, Event::Enquiry);
        self.console.register(&mut poller, Event::RoomForOutput);
        poller.wait(deadline)
    }

    /// Acts on the timers and writes what waits to be written. Returns when to come back.
    fn do_what_is_due(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if self.time_limit.take_if(|limit| *limit <= now).is_some() {
            self.time_out();
        }
        let report_due = self.tend_watch();
        let lines_due = self.console.advance();
        if let Err(error) = self.console.write() {
            self.lose_output(&error);
        }
        while let Some(step) = self.ending.next_step() {
            self.take_step(step);
        }
        let beats_due = (0..self.links.len())
            .filter_map(|node| self.tend(node))
            .min();
        let input_due = self.keyboard.as_mut().and_then(|keyboard| {
            keyboard.paused_until.take_if(|until| *until <= now);
            keyboard.paused_until
        });
        let deadlines = [
            report_due,
            lines_due,
            beats_due,
            input_due,
            self.time_limit,
            self.ending.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Sends an agent what it is owed. Returns when its next heartbeat is due.
    fn tend(&mut self, node: usize) -> Option<Instant> {
        let link = &mut self.links[node];
        let channel = link.channel.as_mut()?;
        if link.unconfirmed_output >= OUTPUT_WINDOW / 2 && self.console.has_room() {
            channel.send(&Order::OutputTaken(std::mem::take(
                &mut link.unconfirmed_output,
            )));
        }
        if let Err(error) = channel.keep_in_touch(&Order::Heartbeat) {
            self.lose(node, &format!("{error} (see -host-timeout)"));
            return None;
        }
        channel.flush();
        channel.deadline()
    }

    fn take_step(&mut self, step: Step) {
        match step {
            Step::Signal(signal) => {
                self.broadcast(&Order::Signal(signal));
                // A parent is ended last, so that the report is out when its shell goes on.
                self.running
                    .retain(|&id| id != PARENT || !self.options.serves_parent);
            }
            Step::Kill => {
                self.broadcast(&Order::Finish(Duration::ZERO));
                self.running.clear();
                let is_unreached =
                    |link: &&mut Link| link.channel.as_ref().is_some_and(|c| !c.is_greeted());
                self.links
                    .iter_mut()
                    .filter(is_unreached)
                    .for_each(Link::cut);
            }
            Step::GiveUp => {
                self.links.iter_mut().for_each(Link::cut);
                self.has_given_up = self.ending.is_requested;
            }
        }
    }

    fn take_signals(&mut self) {
        while let Some(signal) = self.signals.next() {
            match signal {
                libc::SIGCHLD => self.reap(),
                libc::SIGTSTP => self.suspend(),
                // The agents' answers may not have been read for a long time.
                libc::SIGCONT => self.watch_hosts(self.options.host_timeout),
                _ if signals::USER.contains(&signal) => self.broadcast(&Order::Signal(signal)),
                _ if signals::ENDING.contains(&signal) => {
                    let verdict = Verdict {
                        status: Exit::Signal(signal).status(),
                        report: Some(format!("ended the job on {}", signals::describe(signal))),
                        cause: Cause::Interrupt,
                    };
                    self.ending.request(verdict, signal, self.options.grace);
                }
                _ => {}
            }
        }
    }

    fn reap(&mut self) {
        while let Some((pid, _)) = process::reap() {
            if let Some(link) = self.links.iter_mut().find(|link| link.child == Some(pid)) {
                link.child = None;
            }
        }
    }

    /// Stops the ranks and ourselves, as Ctrl-Z asks, until we are continued.
    fn suspend(&mut self) {
        self.watch_hosts(None);
        self.broadcast(&Order::Signal(libc::SIGSTOP));
        self.do_what_is_due();
        let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::STOP);
        self.broadcast(&Order::Signal(libc::SIGCONT));
    }

    fn watch_hosts(&mut self, limit: Option<Duration>) {
        self.links.iter_mut().for_each(|link| link.watch(limit));
    }

    /// A reader that has seen enough, as `head` does, ends the job as it would any program.
    fn lose_output(&mut self, error: &io::Error) {
        let (status, report) = match error.kind() {
            io::ErrorKind::BrokenPipe => (Exit::Signal(libc::SIGPIPE).status(), None),
            _ => (1, Some(format!("cannot write the job's output: {error}"))),
        };
        let cause = Cause::Other;
        self.ending.fail(Verdict {
            status,
            report,
            cause,
        });
    }

    fn relay_input(&mut self) {
        if let Some(keyboard) = &mut self.keyboard
            && let Some(bytes) = keyboard.read()
        {
            self.links[keyboard.node].send(&Order::Input(bytes.into()));
        }
    }

    fn broadcast(&mut self, order: &Order) {
        self.links.iter_mut().for_each(|link| link.send(order));
    }
}
