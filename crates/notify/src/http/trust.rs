//! Which certificates a request trusts, by the operator's variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Env;
use rustls_native_certs::load_certs_from_paths;
use ureq::tls::{Certificate, TlsConfig};

const FILE: &str = "SSL_CERT_FILE";
const FOLDERS: &str = "SSL_CERT_DIR";

/// As in OpenSSL, one variable replaces the system's bundle, and the other the system's folders.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the other provider is a far larger build"
)]
pub fn tls(env: &Env) -> TlsConfig {
    let system = openssl_probe::probe();
    let from_file = load_certs_from_paths(file(env).or(system.cert_file).as_deref(), None).certs;
    let folders = folders(env).unwrap_or(system.cert_dir);
    let from_folders = folders
        .iter()
        .flat_map(|folder| load_certs_from_paths(None, Some(folder)).certs);
    let roots = from_file.into_iter().chain(from_folders);
    TlsConfig::builder()
        .root_certs(
            roots
                .map(|root| Certificate::from_der(&root).to_owned())
                .into(),
        )
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build()
}

/// What to do about a server that is not trusted.
pub fn remedy(env: &Env) -> String {
    let is_empty = |file, folder| load_certs_from_paths(file, folder).certs.is_empty();
    let file = file(env);
    let folders = folders(env).unwrap_or_default();
    let (variable, path) =
        if let Some(file) = file.as_ref().filter(|file| is_empty(Some(file), None)) {
            (FILE, file)
        } else if let Some(folder) = folders.iter().find(|folder| is_empty(None, Some(folder))) {
            (FOLDERS, folder)
        } else {
            return format!("check its certificate, or set {FILE}");
        };
    format!(
        "{variable} names {}, where no PEM certificate can be read",
        path.display()
    )
}

fn file(env: &Env) -> Option<PathBuf> {
    env.get(FILE)
        .filter(|file| !file.is_empty())
        .map(|file| anchored(file, env))
}

fn folders(env: &Env) -> Option<Vec<PathBuf>> {
    let named = env.get(FOLDERS).filter(|list| !list.is_empty())?.split(':');
    Some(
        named
            .filter(|folder| !folder.is_empty())
            .map(|folder| anchored(folder, env))
            .collect(),
    )
}

/// A relative path starts where the operator was, which is not where a daemon is.
fn anchored(path: &str, env: &Env) -> PathBuf {
    Path::new(env.get("PWD").unwrap_or_default()).join(path)
}
