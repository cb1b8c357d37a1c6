//! Making TCP sockets, setting their options, and asking the kernel how they fare.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::Duration;

use socket2::{Domain, Socket, TcpKeepalive, Type};

/// `TCP_CLOSE` in the kernel's `tcp_states.h`.
const CLOSED: u8 = 7;

/// From `linux/tcp.h`, since Linux 6.15.
const TCP_RTO_MAX_MS: libc::c_int = 44;

/// The most that Linux takes. Whether a host is lost is judged by time, not by this count.
const KEEPALIVE_PROBES: u32 = 127;

/// What the kernel says of a connection.
pub struct Traffic {
    /// Whether it awaits an acknowledgement.
    pub in_flight: bool,
    has_unsent: bool,
    /// How long the other host has been silent, if it was asked again and again; otherwise zero.
    /// A kernel answers even for a program that reads nothing.
    pub unanswered_for: Duration,
}

pub fn listen(ip: IpAddr) -> io::Result<(Socket, SocketAddr)> {
    let address = SocketAddr::new(ip, 0);
    let socket = new_socket(address)?;
    if ip.is_ipv6() {
        // An address that has just been assigned cannot be bound otherwise.
        socket.set_freebind_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(libc::c_int::MAX)?;
    let address = socket.local_addr()?.as_socket();
    Ok((socket, address.ok_or(io::ErrorKind::AddrNotAvailable)?))
}

/// The next connection that waits, if any does.
pub fn accept(listener: &Socket) -> io::Result<Option<Socket>> {
    use io::ErrorKind::{ConnectionAborted, WouldBlock};
    match listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) {
        Ok((socket, _)) => Ok(Some(socket)),
        Err(error) if matches!(error.kind(), WouldBlock | ConnectionAborted) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Starts to connect.
pub fn connect(address: SocketAddr) -> io::Result<Socket> {
    let socket = new_socket(address)?;
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}

/// Sets the options of a connected socket whose host is lost after `timeout`.
pub fn tune(socket: &Socket, timeout: Duration) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    if stays_on_host(socket) {
        // Nothing is congested here, and a default such as BBR would pace the sender all the same.
        // Reno is always built in, but an administrator can forbid it.
        let _ = socket.set_tcp_congestion(b"reno");
        return Ok(());
    }
    // `TCP_USER_TIMEOUT` would also end a healthy connection whose receiver is slow to read.
    let interval = (timeout / 4).max(Duration::from_secs(1));
    let probes = TcpKeepalive::new().with_retries(KEEPALIVE_PROBES);
    socket.set_tcp_keepalive(&probes.with_time(interval).with_interval(interval))?;
    limit_backoff(socket, interval);
    Ok(())
}

pub fn peer_ip(socket: &Socket) -> Option<IpAddr> {
    Some(socket.peer_addr().ok()?.as_socket()?.ip())
}

pub fn stays_on_host(socket: &Socket) -> bool {
    let own = socket.local_addr().ok().and_then(|own| own.as_socket());
    peer_ip(socket).is_some_and(|ip| ip.is_loopback() || own.is_some_and(|own| own.ip() == ip))
}

/// Whether the kernel has bytes that it is still to send.
pub fn has_unsent(socket: &Socket) -> bool {
    traffic(socket).is_some_and(|traffic| traffic.has_unsent)
}

/// None if the connection has ended.
pub fn traffic(socket: &Socket) -> Option<Traffic> {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: zeroes are a `tcp_info`, and the call writes no more than `len` bytes.
    let info = unsafe {
        let (fd, mut info) = (socket.as_raw_fd(), std::mem::zeroed::<libc::tcp_info>());
        let into = (&raw mut info).cast();
        let status = libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, into, &raw mut len);
        (status == 0).then_some(info)?
    };
    let asked_again = info.tcpi_probes.max(info.tcpi_retransmits) >= 2;
    let silence = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
    (info.tcpi_state != CLOSED).then(|| Traffic {
        in_flight: info.tcpi_unacked > 0,
        has_unsent: info.tcpi_notsent_bytes > 0,
        unanswered_for: Duration::from_millis(if asked_again { silence.into() } else { 0 }),
    })
}

fn new_socket(address: SocketAddr) -> io::Result<Socket> {
    let kind = Type::STREAM.nonblocking();
    Socket::new(Domain::for_address(address), kind, None)
}

/// Keeps a full connection probing its peer. Older kernels refuse, and back off to two minutes.
fn limit_backoff(socket: &Socket, interval: Duration) {
    let millis = interval.as_millis().min(120_000) as libc::c_int;
    let (value, len) = ((&raw const millis).cast(), size_of_val(&millis) as _);
    // SAFETY: the option reads the one `int` that it is given.
    unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            TCP_RTO_MAX_MS,
            value,
            len,
        )
    };
}
