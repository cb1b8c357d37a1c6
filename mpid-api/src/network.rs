//! For whatever listens on IP: which of our addresses to listen on, and which of a peer's to try.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::{Error, Result};

/// The setting that names the interfaces or subnets to use between hosts.
pub const INTERFACE: &str = "MPIR_INTERFACE";

/// Bounds the listening sockets of a process, and the paths tried to it.
const MAX_ADDRESSES: usize = 32;

/// One address of this host.
pub struct Own {
    interface: String,
    net: IpNet,
}

impl Own {
    /// The name of the address's interface.
    pub fn interface(&self) -> &str {
        &self.interface
    }

    /// The address, with its subnet.
    pub fn net(&self) -> IpNet {
        self.net
    }
}

/// The interfaces and subnets that the user has named.
pub struct Interface(String);

impl Interface {
    /// The choice that a value of [`INTERFACE`] makes, unless it is `all`.
    pub fn named(value: String) -> Option<Self> {
        (!value.eq_ignore_ascii_case("all")).then_some(Self(value))
    }

    /// Whether the user's choice includes the address `ip` of the interface `name`.
    fn includes(&self, name: &str, ip: IpAddr) -> bool {
        self.0.split(',').map(str::trim).any(|choice| {
            choice.eq_ignore_ascii_case(name)
                || choice.parse() == Ok(ip)
                || choice.parse().is_ok_and(|net: IpNet| net.contains(&ip))
        })
    }
}

/// This host's addresses, those of running interfaces first. Link-local ones are left out: they
/// mean nothing without an interface, which another host cannot name.
pub fn own_addresses() -> Result<Vec<Own>> {
    let mut interfaces = if_addrs::get_if_addrs()
        .map_err(|error| Error::failed(format_args!("cannot list network interfaces: {error}")))?;
    interfaces.sort_by_key(|interface| !interface.is_oper_up());
    let own = interfaces.into_iter().filter_map(|interface| {
        let prefix = match &interface.addr {
            if_addrs::IfAddr::V4(address) => address.prefixlen,
            if_addrs::IfAddr::V6(address) => address.prefixlen,
        };
        Some(Own {
            net: IpNet::new(interface.ip(), prefix).ok()?,
            interface: interface.name,
        })
    });
    Ok(own.collect())
}

/// The addresses at which peers should reach this process.
pub fn to_listen_on(across_hosts: bool, choice: Option<&Interface>) -> Result<Vec<IpAddr>> {
    let own = own_addresses()?;
    let ips = own.iter().map(|own| own.net.addr());
    let loopback = ips.clone().find(IpAddr::is_loopback);
    if !across_hosts {
        return Ok(Vec::from_iter(loopback));
    }
    let mut ips: Vec<_> = match choice {
        Some(choice) => chosen(&own, choice)?,
        None => (loopback.into_iter())
            .chain(ips.filter(|ip| !ip.is_loopback()))
            .collect(),
    };
    ips.truncate(MAX_ADDRESSES);
    Ok(ips)
}

/// Splits a peer's addresses into those to try, best first, and those that would lead back here.
///
/// An address that both hosts have, such as a container bridge's, is this host's own from here.
/// Only a peer that has no others can be on this host.
pub fn paths(mut peer: Vec<SocketAddr>, own: &[Own]) -> (Vec<SocketAddr>, Vec<SocketAddr>) {
    let is_own = |ip: IpAddr| ip.is_loopback() || own.iter().any(|own| own.net.addr() == ip);
    let mut foreign: Vec<_> = peer.extract_if(.., |path| !is_own(path.ip())).collect();
    if foreign.is_empty() {
        return (peer, foreign);
    }
    foreign.sort_by_key(|path| !own.iter().any(|own| own.net.contains(&path.ip())));
    (foreign, peer)
}

/// Addresses as text, separated by commas.
pub fn encode(addresses: &[SocketAddr]) -> Vec<u8> {
    let addresses: Vec<_> = addresses.iter().map(SocketAddr::to_string).collect();
    addresses.join(",").into_bytes()
}

/// The reverse of [`encode`].
pub fn decode(bytes: &[u8]) -> Option<Vec<SocketAddr>> {
    let addresses = str::from_utf8(bytes).ok()?.split_terminator(',');
    let addresses = addresses.take(MAX_ADDRESSES);
    addresses.map(|address| address.parse().ok()).collect()
}

fn chosen(own: &[Own], choice: &Interface) -> Result<Vec<IpAddr>> {
    let chosen: Vec<_> = (own.iter())
        .filter(|own| choice.includes(&own.interface, own.net.addr()))
        .map(|own| own.net.addr())
        .collect();
    if chosen.is_empty() {
        let describe = |own: &Own| format!("{} {}", own.interface, own.net);
        return Err(Error::failed(format_args!(
            "{INTERFACE} is {:?}, which matches no address of this host; it has: {}",
            choice.0,
            own.iter().map(describe).collect::<Vec<_>>().join(", ")
        )));
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths_to(peer: &str) -> (String, String) {
        let own = ["127.0.0.1/8", "172.17.0.1/16", "10.0.0.1/24"].map(|net| Own {
            interface: String::new(),
            net: net.parse().unwrap(),
        });
        let (tried, skipped) = paths(decode(peer.as_bytes()).unwrap(), &own);
        let text = |paths: &[SocketAddr]| String::from_utf8(encode(paths)).unwrap();
        (text(&tried), text(&skipped))
    }

    #[test]
    fn another_host_is_tried_on_our_subnets_first_and_never_at_our_own_addresses() {
        let (tried, skipped) = paths_to("127.0.0.1:1,172.17.0.1:2,[fd00::2]:3,10.0.0.2:4");
        assert_eq!(tried, "10.0.0.2:4,[fd00::2]:3");
        assert_eq!(skipped, "127.0.0.1:1,172.17.0.1:2");
    }

    #[test]
    fn a_peer_with_only_our_addresses_is_tried_at_them() {
        let peer = "127.0.0.1:1,10.0.0.1:2";
        assert_eq!(paths_to(peer), (peer.into(), String::new()));
    }

    #[test]
    fn an_interface_is_chosen_by_name_address_or_subnet() {
        let includes =
            |choice: &str, ip: &str| Interface(choice.into()).includes("eth0", ip.parse().unwrap());
        for choice in ["eth0", "ETH0", "ib0, eth0", "10.1.2.3", "10.1.9.9/16"] {
            assert!(includes(choice, "10.1.2.3"), "{choice}");
        }
        for choice in ["eth", "eth01", "10.1.2.4", "10.2.0.0/16", "fd00::/8"] {
            assert!(!includes(choice, "10.1.2.3"), "{choice}");
        }
        assert!(includes("FD00::/8", "fd00::2"));
    }

    #[test]
    fn an_address_of_another_device_is_refused() {
        assert_eq!(decode(b"\0socket"), None);
        assert_eq!(decode(b""), Some(Vec::new()));
    }
}
