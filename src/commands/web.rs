//! `ralph web`

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::client::Client;
use crate::exit::{Exit, until_ctrl_c};
use crate::output;
use crate::web::{self, Auth};

const DEFAULT_PORT: u16 = 7257;

/// Serve a page that shows and steers every run
#[derive(clap::Args)]
pub struct WebCommand {
    /// The port; 0 takes any free one [default: 7257, or any if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// Also answer to this host name, such as a reverse proxy's. May be repeated
    #[arg(long, value_name = "NAME", value_parser = web::host_name)]
    allow_host: Vec<String>,
}

impl WebCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let listener = self.listen().await?;
        let address = listener.local_addr()?;
        let auth = Auth::new(address, self.allow_host);
        if !address.ip().is_loopback() {
            output::warning(
                "the page is plain HTTP: anyone who can read this network's traffic can take the token, \
                 and with it direct your agents. Prefer an SSH tunnel, a VPN or a proxy with TLS",
            );
        }
        output::say(auth.address());
        output::say(
            "Anyone with this address can steer your runs. Ctrl-C ends the page, and no run.",
        );
        let serving = web::serve(listener, auth, client.clone());
        until_ctrl_c(serving).await
    }

    async fn listen(&self) -> Result<TcpListener> {
        let address = SocketAddr::new(self.bind, self.port.unwrap_or(DEFAULT_PORT));
        let listener = match TcpListener::bind(address).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse && self.port.is_none() => {
                TcpListener::bind((self.bind, 0)).await
            }
            bound => bound,
        };
        listener.with_context(|| {
            format!("cannot listen on {address} (--port and --bind choose another)")
        })
    }
}
