//! Connecting to a server, with TLS and a key if it wants them.

use std::path::PathBuf;
use std::time::Duration;

use ralph_model::fleet::ServerAddress;
use ralph_model::{Env, text};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    ClientKeepAliveOptions, ClientTlsOptions, Connection, ConnectionOptions, GrpcCompression,
    TlsOptions, Url,
};

use super::{Error, Result, TLS_FILES, tls_files};

const API_KEY: &str = "RALPH_FLEET_API_KEY";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn open(address: &ServerAddress, env: &Env) -> Result<Connection> {
    let api_key = env.get(API_KEY).filter(|it| !it.is_empty());
    let files = tls_files(env);
    if !address.uses_tls && (api_key.is_some() || files.iter().any(Option::is_some)) {
        return Err(Error::Credentials(format!(
            "a RALPH_FLEET_ variable is set, and {address} has no TLS; write it as https://{address}, or unset the variable"
        )));
    }
    let tls = match address.uses_tls {
        true => Some(tls_options(files).await?),
        false => None,
    };
    let url = Url::parse(&address.url()).map_err(|error| unreachable(address, &error))?;
    let options = ConnectionOptions::new(url)
        .maybe_tls_options(tls)
        .maybe_api_key(api_key)
        .connect_timeout(CONNECT_TIMEOUT)
        .keep_alive(Some(ClientKeepAliveOptions::default()))
        .dns_load_balancing(None)
        .grpc_compression(GrpcCompression::None);
    let connected =
        tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options.build())).await;
    connected
        .map_err(|error| unreachable(address, &error))?
        .map_err(|error| match error {
            ClientConnectError::SystemInfoCallError(status) => explain(address, &status),
            error => unreachable(address, &error),
        })
}

async fn tls_options([authority, certificate, key]: [Option<PathBuf>; 3]) -> Result<TlsOptions> {
    let read = async |file: Option<PathBuf>, name: &str| match file {
        None => Ok(None),
        Some(file) => tokio::fs::read(&file).await.map(Some).map_err(|error| {
            Error::Credentials(format!(
                "{name} names {}, which cannot be read: {error}",
                file.display()
            ))
        }),
    };
    let [of_authority, of_certificate, of_key] = TLS_FILES;
    let own = match (
        read(certificate, of_certificate).await?,
        read(key, of_key).await?,
    ) {
        (Some(certificate), Some(key)) => Some(
            ClientTlsOptions::builder()
                .client_cert(certificate)
                .client_private_key(key)
                .build(),
        ),
        (None, None) => None,
        _ => {
            return Err(Error::Credentials(format!(
                "set both {of_certificate} and {of_key}, or neither"
            )));
        }
    };
    let options =
        TlsOptions::builder().maybe_server_root_ca_cert(read(authority, of_authority).await?);
    Ok(options.maybe_client_tls_options(own).build())
}

/// Puts a failed call in words.
pub fn explain(address: &ServerAddress, status: &Status) -> Error {
    let remedy = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => {
            "check RALPH_FLEET_API_KEY, or this machine's certificate"
        }
        Code::Unimplemented => {
            "it needs Temporal 1.31 or later, with standalone activities turned on"
        }
        Code::NotFound => "create that namespace, or name another at the end of the address",
        Code::ResourceExhausted => "raise its limits, or lower `parallel`",
        Code::InvalidArgument | Code::FailedPrecondition => "see its log",
        _ => return unreachable(address, status),
    };
    Error::Refused {
        address: address.to_string(),
        cause: text::line(status.message(), 300),
        remedy,
    }
}

fn unreachable(address: &ServerAddress, error: &(dyn std::error::Error + 'static)) -> Error {
    let root = std::iter::successors(Some(error), |it| it.source())
        .last()
        .unwrap_or(error);
    let cause = match root.downcast_ref::<Status>() {
        Some(status) => status.message().to_owned(),
        None => root.to_string(),
    };
    Error::Unreachable {
        address: address.to_string(),
        cause: text::line(&cause, 300),
    }
}
