//! What dynamic processes ask of the launcher: new jobs, and names for ports.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use super::{Client, Link};
use crate::connection::succeeded;
use crate::discovery::Launcher;
use crate::pmix::Pmix;
use crate::wire::{Line, MAX_LINE};
use crate::{Error, PARENT_ARGUMENT, Result, SpawnCommand, SpawnRequest};

const PARENT_KEY: &str = "mpir-parent";

impl Client {
    /// Gives a job of one a launcher, so that it can spawn and publish names.
    ///
    /// That `mpiexec` lives until this client and all it spawned have ended. If either side fails
    /// before [`finalize`](Self::finalize), it ends the other.
    pub fn start_launcher(mpiexec: &Path) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // In a group of its own, so that a Ctrl-C which this program handles ends nothing.
        let child = Command::new(mpiexec)
            .arg(PARENT_ARGUMENT)
            .stdin(OwnedFd::from(theirs))
            .process_group(0)
            .spawn();
        child.map_err(|error| io::Error::other(format!("{}: {error}", mpiexec.display())))?;
        let launcher = Launcher {
            socket,
            inode: Some("0".into()),
            rank: 0,
            size: 1,
        };
        Self::greet(launcher)?.ok_or(Error::Closed)
    }

    /// Starts a job whose ranks find `greeting` as their [`parent_greeting`](Self::parent_greeting).
    ///
    /// It runs in this process's working directory, to which `wdir` is relative too. Our launcher
    /// answers once every rank has started; if one cannot, none is left and this job goes on.
    pub fn spawn(&self, commands: &[SpawnCommand], greeting: &[u8]) -> Result<()> {
        let mut request = SpawnRequest {
            commands: commands.to_vec(),
            presets: self.encode(PARENT_KEY, greeting)?,
        };
        for command in &mut request.commands {
            let mut folder = env::current_dir()?;
            folder.extend(
                command
                    .info
                    .extract_if(.., |(key, _)| key == "wdir")
                    .map(|(_, given)| given),
            );
            command.info.push(("wdir".into(), folder.into()));
        }
        let (connection, is_own) = match &self.link {
            Link::Own(connection) => (connection, true),
            Link::Foreign(connection) => (connection, false),
            Link::Pmix(pmix) => return pmix.spawn(&request.commands, greeting),
        };
        let blocks = request.encode(is_own)?;
        if blocks.is_empty() {
            return Ok(());
        }
        if blocks.iter().any(|block| block.len() > MAX_LINE) {
            return Err(Error::LineTooLong);
        }
        let reply = connection.exchange(blocks.concat().as_bytes(), "spawn_result")?;
        succeeded("spawn", reply).map(drop)
    }

    /// What the job that spawned this one gave to [`spawn`](Self::spawn), if one did.
    pub fn parent_greeting(&self) -> Result<Option<Vec<u8>>> {
        if let Link::Pmix(_) = self.link {
            return Pmix::parent_greeting();
        }
        match env::var_os("PMI_SPAWNED").filter(|flag| flag != "0") {
            Some(_) => self.fetch(self.rank, PARENT_KEY),
            None => Ok(None),
        }
    }

    /// Says whether this process is connected to another job. Our launcher lets a job of which
    /// none is fail alone, and outlive the failures of others. Spawning connects both sides.
    pub fn set_connected(&self, is_connected: bool) -> Result<()> {
        let Link::Own(connection) = &self.link else {
            return Ok(());
        };
        let request = Line::new("connected").with("is", is_connected);
        connection.ask(&request, "connected_result").map(drop)
    }

    /// Gives `port` a name for all jobs of this launcher. Refused if the name is in use.
    pub fn publish_name(&self, service: &[u8], port: &[u8]) -> Result<()> {
        let (name, port) = (name_of(service), hex::encode(port));
        let connection = match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => connection,
            Link::Pmix(pmix) => return pmix.publish(&name, &port),
        };
        let request = self.within_limit(named("publish_name", &name).with("port", port))?;
        connection.ask(&request, "publish_result").map(drop)
    }

    /// The port that has this name.
    pub fn lookup_name(&self, service: &[u8]) -> Result<Option<Vec<u8>>> {
        let name = name_of(service);
        let port = match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => {
                let request = self.within_limit(named("lookup_name", &name))?;
                let reply = connection.exchange(request.as_bytes(), "lookup_result")?;
                let port = reply.get("port").filter(|_| reply.failure().is_none());
                port.map(String::from)
            }
            Link::Pmix(pmix) => pmix.lookup(&name)?,
        };
        let port = port.map(hex::decode).transpose();
        port.map_err(|_| Error::BadValue(String::from_utf8_lossy(service).into()))
    }

    /// Withdraws a name. Refused if it is not in use.
    pub fn unpublish_name(&self, service: &[u8]) -> Result<()> {
        let name = name_of(service);
        let connection = match &self.link {
            Link::Own(connection) | Link::Foreign(connection) => connection,
            Link::Pmix(pmix) => return pmix.unpublish(&name),
        };
        let request = self.within_limit(named("unpublish_name", &name))?;
        connection.ask(&request, "unpublish_result").map(drop)
    }

    /// A launcher ends the whole job over a line that is too long for it.
    fn within_limit(&self, request: Line) -> Result<Line> {
        let limit = match self.link {
            Link::Own(_) => MAX_LINE,
            _ => 1024,
        };
        match request.as_bytes().len() < limit {
            true => Ok(request),
            false => Err(Error::NameTooLong),
        }
    }
}

fn name_of(service: &[u8]) -> String {
    format!("mpir-{}", hex::encode(service))
}

fn named(command: &str, name: &str) -> Line {
    Line::new(command).with("service", name)
}
