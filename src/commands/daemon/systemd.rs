//! What a daemon that is a unit reports to systemd.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use ralph_ipc::daemon::Health;
use sd_notify::NotifyState;

/// `socket` is `$NOTIFY_SOCKET`: a path, or `@` and an abstract name, which `sd_notify::notify` cannot reach.
pub fn report(socket: &str, health: Health) -> io::Result<()> {
    let state = match health {
        Health::Ready => NotifyState::Ready,
        Health::Alive => NotifyState::Watchdog,
        Health::Stopping => NotifyState::Stopping,
    };
    let address = match socket.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(socket)?,
    };
    UnixDatagram::unbound()?
        .send_to_addr(format!("{state}\n").as_bytes(), &address)
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_socket_is_a_path_or_an_abstract_name() {
        let dir = tempfile::tempdir().unwrap();
        let name = dir.path().join("notify").to_str().unwrap().to_owned();
        for (socket, address) in [
            (name.clone(), SocketAddr::from_pathname(&name)),
            (format!("@{name}"), SocketAddr::from_abstract_name(&name)),
        ] {
            let manager = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
            let mut buffer = [0; 32];
            report(&socket, Health::Ready).unwrap();
            let length = manager.recv(&mut buffer).unwrap();
            assert_eq!(&buffer[..length], b"READY=1\n");
        }
    }
}
