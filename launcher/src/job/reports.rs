//! What the job does about each thing that an agent reports or a rank asks.

use super::Job;
use super::ending::{Cause, Verdict};
use super::server::{Action, Stage};
use crate::message::{ProcessId, Report, expand};
use crate::sys::process::Exit;

impl Job<'_> {
    /// Reads what the agent of `node` has sent.
    pub(super) fn listen_to(&mut self, node: usize) {
        let Some(channel) = &mut self.links[node].channel else {
            return;
        };
        let arrivals = match channel.receive() {
            Ok(arrivals) => arrivals,
            Err(error) => return self.lose(node, &format!("{error:#}")),
        };
        let was_reached = channel.is_greeted();
        for line in String::from_utf8_lossy(&arrivals.noise).lines() {
            self.console.announce(line);
        }
        for report in arrivals.messages {
            self.take_report(node, report);
            self.take_actions();
        }
        if arrivals.closed && self.links[node].channel.is_some() {
            let ssh = match self.links[node].node.uses_srun {
                true => "srun",
                false => &self.options.ssh_command[0],
            };
            match was_reached || !self.links[node].node.is_remote {
                true => self.lose(node, "its agent died, or the connection was closed"),
                false => self.lose(node, &format!("{ssh} could not start mpiexec there")),
            }
        }
    }

    /// Gives up a node and its ranks.
    pub(super) fn lose(&mut self, node: usize, reason: &str) {
        let link = &mut self.links[node];
        link.cut();
        self.ending.fail(Verdict {
            status: 1,
            report: Some(format!("lost host {}: {reason}", link.node.name)),
            cause: Cause::Other,
        });
        self.running.retain(|&id| self.nodes_of[id] != node);
    }

    fn take_report(&mut self, node: usize, report: Report) {
        match report {
            Report::Pmi(id, bytes) => self.take_requests(id, &bytes),
            Report::Output(id, stream, bytes) => {
                let link = &mut self.links[node];
                link.unconfirmed_output += bytes.len();
                let label = self.options.label.as_ref();
                let label =
                    label.map(|label| expand(label, self.server.rank_of(id), &link.node.name));
                self.console
                    .push((id, stream), label.unwrap_or_default(), &bytes);
            }
            Report::InputTaken => {
                if let Some(keyboard) = &mut self.keyboard {
                    keyboard.is_wanted = true;
                }
            }
            Report::NotStarted(id, status, reason) => {
                self.running.remove(&id);
                if !self.settle_spawn(id, Some(&reason)) {
                    self.blame(id, Cause::Other, status, &reason);
                }
            }
            Report::Started(id) => drop(self.settle_spawn(id, None)),
            Report::ProgramEnded(id)
                if self.server.stage(id) == Stage::Joined && self.has_peers() =>
            {
                self.blame(
                    id,
                    Cause::Vanished(id),
                    1,
                    "ended without calling MPI_Finalize",
                );
            }
            Report::OutOfMemory => self.links[node].ran_out_of_memory = true,
            Report::Exited(id, exit) => self.take_exit(id, exit),
            Report::Finished => self.links[node].channel = None,
            Report::ProgramEnded(_) | Report::Heartbeat => {}
        }
    }

    pub(super) fn take_requests(&mut self, id: ProcessId, bytes: &[u8]) {
        if let Err(error) = self.server.receive(id, bytes) {
            self.take_actions();
            self.server.disown(id);
            self.blame(id, Cause::Other, 1, &format!("misused PMI: {error:#}"));
        }
    }

    pub(super) fn take_actions(&mut self) {
        while let Some(action) = self.server.actions.pop_front() {
            self.act(action);
        }
    }

    pub(super) fn take_exit(&mut self, id: ProcessId, exit: Exit) {
        self.running.remove(&id);
        self.watcher.judge.leave(self.server.global_id(id));
        self.successes += usize::from(exit == Exit::Status(0));
        let cause = Cause::Exit(id, exit);
        match (exit, self.server.stage(id)) {
            (_, Stage::Aborted) => {}
            (Exit::Status(0), Stage::Joined) if self.has_peers() => {
                self.blame(id, cause, 1, "exited without calling MPI_Finalize");
            }
            // Its parent waits for it in `MPI_Comm_spawn`.
            (Exit::Status(0), Stage::Started) if self.server.is_spawned(id) => {
                self.blame(
                    id,
                    cause,
                    1,
                    "was spawned, but exited without calling MPI_Init",
                );
            }
            (Exit::Status(0), _) => self.server.note_exit(id),
            // No rank can be waiting for this one, and they may have results to write.
            (Exit::Status(status), Stage::Finalized) => {
                self.ending
                    .note(self.verdict(id, cause, status, &exit.to_string()));
                self.server.note_exit(id);
            }
            _ if exit.may_be_a_kill() && self.links[self.nodes_of[id]].ran_out_of_memory => {
                let deed = format!("{exit} after the host, or a cgroup there, ran out of memory");
                self.blame(id, cause, exit.status(), &deed);
            }
            _ => self.blame(id, cause, exit.status(), &exit.to_string()),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Reply(id, line) => self.reply(id, &line),
            Action::Spawn(id, request) => self.spawn(id, request),
            Action::Joined(id) => self.watcher.judge.join(self.server.global_id(id)),
            Action::Left(id) => self.watcher.judge.leave(self.server.global_id(id)),
            Action::Notice(id, notice) => self.take_notice(id, *notice),
            Action::Abort(id, code) => {
                // A status has eight bits, and a failure must not pass for success.
                let status = (code as u8).max((code != 0).into());
                self.blame(
                    id,
                    Cause::Abort(id),
                    status,
                    &format!("aborted the job with code {code}"),
                );
            }
            Action::Deserted(id) => {
                self.blame(
                    id,
                    Cause::Other,
                    1,
                    "exited without calling MPI_Init, as other ranks did",
                );
            }
        }
    }

    fn has_peers(&self) -> bool {
        self.nodes_of.len() > 1
    }

    /// Ends the job, but for worlds that are disconnected from it, because of what a process did.
    fn blame(&mut self, id: ProcessId, cause: Cause, status: u8, deed: &str) {
        let (verdict, doomed) = (
            self.verdict(id, cause, status, deed),
            self.server.dependents(id),
        );
        if self.ending.has_begun() || self.running.is_subset(&doomed) {
            self.ending.fail(verdict);
        } else {
            self.end_some(&doomed, verdict);
        }
    }

    fn verdict(&self, id: ProcessId, cause: Cause, status: u8, deed: &str) -> Verdict {
        let host = &self.links[self.nodes_of[id]].node.name;
        Verdict {
            status,
            report: Some(format!("rank {} on {host} {deed}", self.server.rank_of(id))),
            cause,
        }
    }
}
