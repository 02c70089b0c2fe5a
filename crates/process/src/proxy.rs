//! The only way out of a sandbox that has a list of hosts.
//!
//! Such a sandbox has a network of its own, with nothing but loopback. Its shim opens the [`Network`]'s ports there
//! and hands the sockets to the daemon, which serves them: one as an HTTP proxy, and one for each forwarded port.

mod request;

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ralph_model::Env;
use ralph_model::hosts::HostPattern;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::request::{Request, Upstream};

/// The proxy takes the first port from here that is not forwarded.
const PROXY_PORT: u16 = 31_280;
const MAX_HEAD_BYTES: usize = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// For each port. Further connections wait, so that one step cannot use up the daemon's descriptors.
const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSED: usize = 50;

/// The hosts that a program has asked for in vain. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct RefusedHosts(Arc<Mutex<BTreeSet<String>>>);

impl RefusedHosts {
    pub fn list(&self) -> Vec<String> {
        let hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        hosts.iter().cloned().collect()
    }

    fn add(&self, host: String) {
        let mut hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if hosts.len() < MAX_REFUSED {
            hosts.insert(host);
        }
    }
}

pub struct Network {
    allowed: Vec<HostPattern>,
    /// Each address inside, and the host that it leads to outside. The proxy's has none.
    ports: Vec<(SocketAddr, Option<String>)>,
    /// The operator's environment, which may name a proxy of its own.
    env: Env,
    refused: RefusedHosts,
}

impl Network {
    pub fn new(allowed: &[HostPattern], env: &Env, refused: RefusedHosts) -> Self {
        let localhost = IpAddr::from(Ipv4Addr::LOCALHOST);
        let mut ports: Vec<(SocketAddr, _)> = Vec::new();
        for (host, port) in allowed.iter().filter_map(HostPattern::loopback) {
            let address = SocketAddr::new(host.parse().unwrap_or(localhost), port);
            if port >= 1024 && ports.iter().all(|(other, _)| *other != address) {
                ports.push((address, Some(host.to_owned())));
            }
        }
        let is_free = |port: &u16| ports.iter().all(|(other, _)| other.port() != *port);
        let port = (PROXY_PORT..).find(is_free).unwrap_or(PROXY_PORT);
        ports.insert(0, (SocketAddr::new(localhost, port), None));
        Self {
            allowed: allowed.to_vec(),
            ports,
            env: env.clone(),
            refused,
        }
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.ports.iter().map(|(address, _)| *address).collect()
    }

    /// Returns the variables that lead programs to the proxy.
    pub fn variables(&self) -> Vec<(String, String)> {
        let proxy = format!("http://{}", self.ports[0].0);
        let values = [
            ("HTTP_PROXY", &*proxy),
            ("HTTPS_PROXY", &proxy),
            ("ALL_PROXY", &proxy),
            ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ];
        let both_cases = |(name, value): (&str, &str)| {
            [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned()))
        };
        let node = ("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned());
        let values = values.into_iter().flat_map(both_cases);
        values.chain([node]).collect()
    }

    /// Serves the `sockets` that listen on [`Self::addresses`], until the result is dropped.
    pub fn serve(self, sockets: Vec<OwnedFd>) -> io::Result<JoinSet<()>> {
        let network = Arc::new(self);
        let mut servers = JoinSet::new();
        for (socket, port) in sockets.into_iter().zip(network.ports.clone()) {
            let socket = std::net::TcpListener::from(socket);
            socket.set_nonblocking(true)?;
            servers.spawn(network.clone().accept(TcpListener::from_std(socket)?, port));
        }
        Ok(servers)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, port: (SocketAddr, Option<String>)) {
        let mut clients = JoinSet::new();
        loop {
            tokio::select! {
                // A connection's failure is for its client to report.
                Some(_) = clients.join_next() => {}
                accepted = listener.accept(), if clients.len() < MAX_CONNECTIONS => match (accepted, port.clone()) {
                    (Ok((client, _)), (at, Some(host))) => drop(clients.spawn(forward(client, host, at.port()))),
                    (Ok((client, _)), (_, None)) => drop(clients.spawn(self.clone().proxy(client))),
                    // Most likely there are no descriptors left for now.
                    (Err(_), _) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }

    async fn proxy(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let (request, early) = timeout(HEAD_TIMEOUT, read_request(&mut client)).await??;
        let (host, port) = (&request.host, request.port);
        if !self.allowed.iter().any(|it| it.matches(host, port)) {
            let name = match port {
                80 | 443 => host.clone(),
                _ => format!("{host}:{port}"),
            };
            let why = format!("403 Ralph's sandbox refused {name}");
            self.refused.add(name);
            return refuse(client, &why).await;
        }
        let upstream = Upstream::for_request(&request, &self.env);
        let (to, port) = upstream
            .as_ref()
            .map_or((host, port), |it| (&it.host, it.port));
        let mut server = match TcpStream::connect((to.trim_matches(['[', ']']), port)).await {
            Ok(server) => server,
            Err(error) => return refuse(client, &format!("502 {to}: {error}")).await,
        };
        match request.head_for(upstream.as_ref()) {
            Some(head) => server.write_all(&head).await?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        }
        server.write_all(&early).await?;
        relay(client, server).await
    }
}

/// Returns the request, and what has come after its head.
async fn read_request(client: &mut TcpStream) -> io::Result<(Request, Vec<u8>)> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
        if let Some((request, length)) = Request::parse(&bytes)? {
            return Ok((request, bytes.split_off(length)));
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

/// The status is the body too, since some clients show only one of them.
async fn refuse(mut client: TcpStream, status: &str) -> io::Result<()> {
    let length = status.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{status}\n"
    );
    client.write_all(response.as_bytes()).await
}

async fn forward(client: TcpStream, host: String, port: u16) -> io::Result<()> {
    relay(client, TcpStream::connect((host, port)).await?).await
}

async fn relay(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
