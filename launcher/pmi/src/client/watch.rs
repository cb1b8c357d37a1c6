//! What a rank and our `mpiexec` tell each other about waits and profiles, unasked and unanswered.

use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use rustix::stdio;

use super::{Client, Link};
use crate::wire::Line;
use crate::{Result, WATCH_COMMAND};

impl Client {
    /// Whether the launcher is ours, which alone takes and sends these lines.
    pub fn is_watched(&self) -> bool {
        matches!(self.link, Link::Own(_))
    }

    /// Sends up to half of [`MAX_LINE`](crate::wire::MAX_LINE) bytes.
    pub fn tell_watcher(&self, bytes: &[u8]) -> Result<()> {
        let line = Line::new(WATCH_COMMAND).with("data", hex::encode(bytes));
        match &self.link {
            Link::Own(connection) => connection.interject(line.as_bytes()),
            Link::Foreign(_) | Link::Pmix(_) => Ok(()),
        }
    }

    /// What has come since the last time. It never waits.
    pub fn take_from_watcher(&self) -> Vec<Vec<u8>> {
        let Link::Own(connection) = &self.link else {
            return Vec::new();
        };
        let lines = connection.take_unasked();
        let data = lines.iter().filter_map(|line| line.get("data"));
        data.filter_map(|text| hex::decode(text).ok()).collect()
    }
}

/// Gives a foreign launcher a moment to read a last report, which an abort would have it discard.
pub(super) fn await_reader_of_output() {
    let is_unread = |stream| {
        fstat(stream).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo)
            && rustix::io::ioctl_fionread(stream).is_ok_and(|bytes| bytes > 0)
    };
    let deadline = Instant::now() + Duration::from_secs(1);
    while (is_unread(stdio::stdout()) || is_unread(stdio::stderr())) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
