//! Whether the host has what a guest's process reached for in vain.

use super::wire::{Protocol, Reach};

const DNS_PORT: u16 = 53;

/// A name for the thing, unless the host lacks it too.
pub fn on_the_host(reach: Reach) -> Option<String> {
    match reach {
        Reach::Program(path) => Some(path),
        Reach::Address(address) => Some(format!("the network ({address})")),
        // A container's name server is often a firewall's rule, and so in no list of sockets.
        Reach::LocalPort(Protocol::Udp, DNS_PORT) => Some("the network (a name server)".to_owned()),
        Reach::LocalPort(protocol, port) => {
            is_served(protocol, port).then(|| format!("the host's server on port {port}"))
        }
    }
}

/// Reads the kernel's lists, since a server would notice a trial connection.
fn is_served(protocol: Protocol, port: u16) -> bool {
    // The state of a TCP socket that listens, and of a UDP socket with no peer.
    let (lists, waiting) = match protocol {
        Protocol::Tcp => (["tcp", "tcp6"], "0A"),
        Protocol::Udp => (["udp", "udp6"], "07"),
    };
    let port = format!(":{port:04X}");
    let serves = |row: &str| {
        let columns: Vec<_> = row.split_whitespace().take(4).collect();
        matches!(columns[..], [_, local, _, state] if local.ends_with(&port) && state == waiting)
    };
    let read = |list| std::fs::read_to_string(format!("/proc/net/{list}")).ok();
    lists.into_iter().filter_map(read).any(|list| list.lines().any(serves))
}
