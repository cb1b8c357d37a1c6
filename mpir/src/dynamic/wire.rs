//! A private conversation between two leaders over a stream socket.
//!
//! Each end sends a hello with a new X25519 key. The keys of the two directions come from that
//! exchange and from the port's secret, if there is one, and an empty sealed message each way
//! proves them. No call blocks, and the futures wake nobody: their owners poll them.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::{Socket, TcpKeepalive};
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};

use super::meeting::Line;
use super::seal::{self, Seal};
use crate::p2p::Port;
use crate::{Result, error};

/// Names the protocol and its version.
const MAGIC: &[u8; 8] = b"mpirPRT1";
/// Room for the cards of millions of processes.
const MAX_MESSAGE: usize = 1 << 30;
/// After this silence, the kernel starts to ask whether the other host is still there.
const KEEPALIVE: Duration = Duration::from_secs(5);

/// A socket whose other end has proved itself.
pub struct Wire {
    socket: Arc<Socket>,
    outgoing: Direction,
    incoming: Direction,
}

/// Who sends the first hello.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Forward,
    /// Says nothing to a service that is not ours.
    Wary,
}

/// A wire in use by a thread that keeps its messages moving meanwhile.
pub struct Attended {
    pub wire: Wire,
    pub port: Port,
}

impl Wire {
    /// Both ends call this with the same `secret`.
    pub async fn open(socket: Arc<Socket>, secret: &[u8], manner: Manner) -> io::Result<Self> {
        let private = seal::random().map_err(io::Error::other)?;
        let ours = x25519(private, X25519_BASEPOINT_BYTES);
        let theirs = trade_hellos(&socket, &ours, manner).await?;
        let shared = x25519(private, theirs);
        let direction = |from: &[u8], to| Direction {
            seal: Seal::new("mpir wire", &[secret, &shared, from, to]),
            count: 0,
        };
        let mut wire = Self {
            socket,
            outgoing: direction(&ours, &theirs),
            incoming: direction(&theirs, &ours),
        };
        wire.signal().await?;
        wire.await_signal().await.map(|()| wire)
    }

    /// Sends an empty message.
    pub async fn signal(&mut self) -> io::Result<()> {
        transfer(&self.socket, &self.outgoing.close(&[])?, &mut []).await
    }

    /// Receives one.
    pub async fn await_signal(&mut self) -> io::Result<()> {
        let mut sealed = [0; Seal::OVERHEAD];
        transfer(&self.socket, &[], &mut sealed).await?;
        self.incoming.open(&sealed).map(drop)
    }

    /// Whether the other end is still there, and has said nothing more.
    pub fn is_quiet(&self) -> bool {
        let peeked = recv(
            &self.socket,
            &mut [0],
            RecvFlags::PEEK | RecvFlags::DONTWAIT,
        );
        peeked == Err(rustix::io::Errno::AGAIN)
    }

    async fn swap(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        let (ours, mut len) = (self.outgoing.close(message)?, [0; 8]);
        transfer(&self.socket, &ours.len().to_le_bytes(), &mut len).await?;
        let len = usize::from_le_bytes(len);
        if len > MAX_MESSAGE {
            return Err(io::Error::other("its message is over the limit"));
        }
        let mut theirs = vec![0; len];
        transfer(&self.socket, &ours, &mut theirs).await?;
        self.incoming.open(&theirs)
    }
}

impl Line for Attended {
    fn swap(&mut self, ours: &[u8]) -> Result<Vec<u8>> {
        let theirs = attend(&self.port, None, self.wire.swap(ours))?;
        theirs.map_err(|cause| error!(Other, "the other leader is lost: {cause}"))
    }

    fn swap_secrets(&mut self, ours: &[u8]) -> Result<Vec<u8>> {
        self.swap(ours)
    }
}

/// Runs a future to its end or its deadline, making progress on `port` meanwhile.
pub fn attend<T>(
    port: &Port,
    deadline: Option<Instant>,
    future: impl Future<Output = io::Result<T>>,
) -> Result<io::Result<T>> {
    let (mut future, mut output) = (pin!(future), None);
    let _pending = port.engine().watch().pending();
    port.block_on(port.until(|| {
        output = advance(future.as_mut());
        output.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }))?;
    Ok(output.unwrap_or_else(|| Err(ErrorKind::TimedOut.into())))
}

/// Takes a future as far as it can go now.
pub fn advance<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Ends with the first answer that `ask` has.
pub fn answer_of<T>(mut ask: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |_| ask().map_or(Poll::Pending, Poll::Ready))
}

/// Makes a socket of ours send at once, and notice a host that has gone.
pub fn tune(socket: &Socket) -> io::Result<()> {
    if socket.domain()? == socket2::Domain::UNIX {
        return Ok(());
    }
    socket.set_tcp_nodelay(true)?;
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
    socket.set_tcp_keepalive(&keepalive.with_interval(KEEPALIVE))
}

/// Numbers its messages, so that none can be repeated or moved.
struct Direction {
    seal: Seal,
    count: u64,
}

impl Direction {
    fn close(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        self.count += 1;
        (self.seal.close(self.count, message)).map_err(io::Error::other)
    }

    fn open(&mut self, sealed: &[u8]) -> io::Result<Vec<u8>> {
        self.count += 1;
        self.seal.open(self.count, sealed).map_err(io::Error::other)
    }
}

async fn trade_hellos(socket: &Socket, ours: &[u8; 32], manner: Manner) -> io::Result<[u8; 32]> {
    let hello = [&MAGIC[..], ours].concat();
    let (first, later) = hello.split_at(if manner == Manner::Wary {
        0
    } else {
        hello.len()
    });
    let (mut magic, mut theirs) = ([0; MAGIC.len()], [0; 32]);
    transfer(socket, first, &mut magic).await?;
    if magic == *MAGIC {
        transfer(socket, later, &mut theirs).await?;
    }
    // An echo would pass our own proof off as the other end's.
    if magic != *MAGIC || theirs == *ours {
        return Err(io::Error::other("the other end is not this MPI library"));
    }
    Ok(theirs)
}

/// Sends and receives at once, since both ends may have more to send than a socket holds. It
/// leaves the socket's flags alone and reads nothing further, so the socket may be the program's.
async fn transfer(socket: &Socket, outgoing: &[u8], incoming: &mut [u8]) -> io::Result<()> {
    let (mut sent, mut received) = (0, 0);
    let mut step = || {
        if sent < outgoing.len() {
            let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
            sent += if_ready(send(socket, &outgoing[sent..], flags))?.unwrap_or(0);
        }
        if received < incoming.len() {
            match if_ready(recv(socket, &mut incoming[received..], RecvFlags::DONTWAIT))? {
                Some((0, _)) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it hung up")),
                some => received += some.map_or(0, |(len, _)| len),
            }
        }
        Ok((sent == outgoing.len() && received == incoming.len()).then_some(()))
    };
    answer_of(|| step().transpose()).await
}

fn if_ready<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(rustix::io::Errno::AGAIN) => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[cfg(test)]
mod tests {
    use socket2::{Domain, Type};

    use super::*;

    fn pair() -> [Arc<Socket>; 2] {
        <[_; 2]>::from(Socket::pair(Domain::UNIX, Type::STREAM, None).unwrap()).map(Arc::new)
    }

    fn both<F: Future>(futures: [F; 2]) -> [F::Output; 2] {
        let (mut futures, mut outputs) = (futures.map(Box::pin), [None, None]);
        for turn in (0..2).cycle().take(100_000) {
            if outputs[turn].is_none() {
                outputs[turn] = advance(futures[turn].as_mut());
            }
        }
        outputs.map(|output| output.expect("the future hangs"))
    }

    fn open(secrets: [&[u8]; 2]) -> [io::Result<Wire>; 2] {
        let [a, b] = pair();
        both([
            Wire::open(a, secrets[0], Manner::Forward),
            Wire::open(b, secrets[1], Manner::Wary),
        ])
    }

    #[test]
    fn large_messages_cross() {
        let [mut a, mut b] = open([b"same", b"same"]).map(Result::unwrap);
        let (first, second) = (vec![1; 700_000], vec![2; 500_000]);
        let got = both([a.swap(&first), b.swap(&second)]).map(Result::unwrap);
        assert!(got == [second, first] && a.is_quiet());
        drop(b);
        assert!(!a.is_quiet());
    }

    #[test]
    fn both_ends_must_hold_the_secret() {
        for end in open([b"one", b"another"]) {
            assert!(end.err().unwrap().to_string().contains("different secret"));
        }
    }

    #[test]
    fn a_wary_end_says_nothing_to_another_service() {
        let [caller, service] = pair();
        service.send(b"SSH-2.0-server\r\n").unwrap();
        let opening = Wire::open(caller.clone(), b"secret", Manner::Wary);
        assert!(advance(pin!(opening)).unwrap().is_err());
        let heard = if_ready(recv(&service, &mut [0], RecvFlags::DONTWAIT));
        assert_eq!(heard.unwrap(), None);
    }
}
