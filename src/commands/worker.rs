//! `ralph worker`

use anyhow::Result;
use ralph_ipc::daemon::RestartedBy;
use ralph_model::fleet::ServerAddress;
use ralph_worker::Options;

use super::daemon::{host, start_logging};
use crate::client::Client;

/// Run the turns, gates and reviews of a fleet on this machine
#[derive(clap::Args)]
pub struct WorkerCommand {
    /// The Temporal server, as `[https://]HOST[:PORT][/NAMESPACE]`
    #[arg(long, value_name = "ADDRESS")]
    temporal: ServerAddress,
    /// How many steps to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    slots: u32,
    /// An exchange to take steps from; repeat it for more. By default, the first that this worker has used
    #[arg(long = "exchange", value_name = "URL")]
    exchanges: Vec<String>,
}

impl WorkerCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        ralph_fleet::require_built()?;
        let notify_socket = client.env.get("NOTIFY_SOCKET");
        let restarted_by = notify_socket.map_or(RestartedBy::Foreground, |_| RestartedBy::Systemd);
        start_logging("worker", restarted_by, None);
        let host = host(&client.home, restarted_by, notify_socket)?;
        let options = Options {
            temporal: self.temporal,
            slots: self.slots,
            exchanges: self.exchanges,
        };
        ralph_worker::serve(options, client.home.clone(), client.env.clone(), host).await
    }
}
