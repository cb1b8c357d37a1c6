//! The service thread: does what must not wait for the program to call a lane.
//!
//! It connects and accepts, writes packets that a lane has left behind, and looks now and then
//! for hosts that have gone silent. Between these it sleeps.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mpid_api::{Error, Result};
use socket2::Socket;

use crate::dial::{Dial, Routes};
use crate::link::{Ending, Link};
use crate::reception::Reception;
use crate::settings::TIMEOUT;
use crate::shared::{Order, Shared};
use crate::sys::{self, Ready};

/// How often, in each timeout, links are checked for silence.
const CHECKS_PER_TIMEOUT: u32 = 4;

/// The running thread, which ends when this is dropped.
pub struct Service {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Worker {
    shared: Arc<Shared>,
    reception: Reception,
    routes: Routes,
    dials: Vec<Dial>,
    /// Links with overdue packets, and the full sockets that they wait for.
    blocked: Vec<(Arc<Link>, Arc<Socket>)>,
    next_check: Instant,
}

impl Service {
    pub fn start(shared: Arc<Shared>) -> Result<Self> {
        let mut worker = Worker {
            shared: shared.clone(),
            reception: Reception::new()?,
            routes: Routes::default(),
            dials: Vec::new(),
            blocked: Vec::new(),
            next_check: Instant::now(),
        };
        let thread = sys::spawn_prompt_thread("mpir-tcp", move || worker.run())
            .map_err(|error| Error::failed(format_args!("cannot start a thread: {error}")))?;
        let thread = Some(thread);
        Ok(Self { shared, thread })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
        self.shared.service_bell.ring();
        // A panic has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Worker {
    fn run(&mut self) {
        while !self.shared.stopping.load(SeqCst) {
            match self.wait() {
                Ok(ready) => self.serve(&ready),
                // Only a lack of memory fails a poll, and that may pass.
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn wait(&self) -> io::Result<Ready> {
        let shared = &*self.shared;
        let sockets = (self.reception.sockets()).chain(self.dials.iter().flat_map(Dial::sockets));
        let readers = [shared.service_bell.as_fd(), shared.reminders.timer.as_fd()];
        let readers = readers.into_iter().chain(sockets.map(Socket::as_fd));
        let writers = self.blocked.iter().map(|(_, socket)| socket.as_fd());
        let alarm = (self.dials.iter().map(Dial::alarm))
            .chain(self.reception.alarm(shared.settings.timeout))
            .chain(
                shared
                    .has_distant_links
                    .load(SeqCst)
                    .then_some(self.next_check),
            )
            .min();
        Ready::wait(readers, writers, alarm)
    }

    fn serve(&mut self, ready: &Ready) {
        self.write_overdue(ready);
        if ready.includes(&self.shared.service_bell) {
            self.take_orders();
        }
        let (shared, reception) = (&*self.shared, &mut self.reception);
        reception.advance(shared, ready);
        self.dials.retain_mut(|dial| {
            dial.advance(shared, &mut self.routes, ready);
            let link = dial.call.link.clone();
            dial.give_up_if_hopeless(shared.settings.timeout, || reception.is_called_for(&link));
            !dial.is_over()
        });
        if shared.has_distant_links.load(SeqCst) && self.next_check <= Instant::now() {
            self.check_for_silence();
        }
    }

    fn take_orders(&mut self) {
        let timeout = self.shared.settings.timeout;
        for order in self.shared.take_orders() {
            match order {
                Order::Listen(listener) => self.reception.add_listener(listener),
                Order::Dial(call) => self.dials.push(Dial::new(call, &mut self.routes, timeout)),
            }
        }
    }

    fn write_overdue(&mut self, ready: &Ready) {
        let reminders = &self.shared.reminders;
        let mut due = match ready.includes(&reminders.timer) {
            true => reminders.take_due(),
            false => Vec::new(),
        };
        let unblocked = (self.blocked).extract_if(.., |(_, socket)| ready.includes(&**socket));
        due.extend(unblocked.map(|(link, _)| link));
        for link in due {
            let socket = link.write_overdue();
            self.blocked.extend(socket.map(|socket| (link, socket)));
        }
    }

    fn check_for_silence(&mut self) {
        let timeout = self.shared.settings.timeout;
        self.next_check = Instant::now() + timeout / CHECKS_PER_TIMEOUT;
        for link in self.shared.links() {
            let Some(socket) = link.socket() else {
                continue;
            };
            if sys::traffic(&socket).is_some_and(|tcp| tcp.unanswered_for >= timeout) {
                let host = sys::peer_ip(&socket).map_or_else(String::new, |ip| format!(" at {ip}"));
                link.fail(Ending::lost(format_args!(
                    "its host{host} has not answered for {timeout:?} ({TIMEOUT}): \
                     it is down, or the network is cut"
                )));
            }
        }
    }
}
