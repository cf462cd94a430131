//! Which ports have a server on the host. The kernel's lists tell, where a trial connection would be
//! noticed.

pub fn has_tcp_server(port: u16) -> bool {
    const LISTENING: &str = "0A";
    is_listed(["tcp", "tcp6"], LISTENING, port)
}

pub fn has_udp_server(port: u16) -> bool {
    const WITHOUT_PEER: &str = "07";
    is_listed(["udp", "udp6"], WITHOUT_PEER, port)
}

fn is_listed(lists: [&str; 2], wanted_state: &str, port: u16) -> bool {
    let port = format!(":{port:04X}");
    let serves = |row: &str| {
        let columns: Vec<_> = row.split_whitespace().take(4).collect();
        matches!(columns[..], [_, local, _, state] if local.ends_with(&port) && state == wanted_state)
    };
    let read = |list| std::fs::read_to_string(format!("/proc/net/{list}")).ok();
    lists.into_iter().filter_map(read).any(|list| list.lines().any(serves))
}
