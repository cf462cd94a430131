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

fn is_served(protocol: Protocol, port: u16) -> bool {
    match protocol {
        Protocol::Tcp => crate::process::ports::has_tcp_server(port),
        Protocol::Udp => crate::process::ports::has_udp_server(port),
    }
}
