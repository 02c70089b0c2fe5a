//! `forge`: where issues and pull requests are, and how often to ask for news.

use std::time::Duration;

use http::Uri;
use ralph_model::forge::ForgeKind;

use crate::error::Result;
use crate::layer::ForgeConfig;
use crate::reader::{Field, Table};

const KINDS: [(&str, ForgeKind); 3] = [
    ("github", ForgeKind::Github),
    ("gitea", ForgeKind::Gitea),
    ("forgejo", ForgeKind::Gitea),
];
const MAX_URL: usize = 2_000;

pub fn read(table: &mut Table) -> Result<ForgeConfig> {
    Ok(ForgeConfig {
        kind: table.read("kind", |field| field.choice(&KINDS))?,
        url: table.read("url", url)?,
        every: table.read("every", every)?,
    })
}

/// No error repeats the address, which may hold a token.
fn url(field: &Field) -> Result<String> {
    let text = field.text()?;
    if text.contains('@') {
        return Err(
            field.error("holds a login; take it out, and put the token in RALPH_FORGE_TOKEN")
        );
    }
    let plain = |uri: Uri| {
        let scheme = uri
            .scheme_str()
            .filter(|it| ["http", "https"].contains(it))?;
        let host = uri.host().filter(|host| !host.is_empty())?;
        let authority = uri.authority()?.as_str();
        let has_bad_port = authority != host && uri.port_u16().is_none();
        let path = uri.path().trim_end_matches('/');
        (!has_bad_port).then(|| format!("{scheme}://{authority}{path}"))
    };
    let is_plain = text.len() <= MAX_URL && !text.contains(['?', '#']);
    let uri = text.parse().ok().filter(|_| is_plain);
    uri.and_then(plain).ok_or_else(|| {
        field.error(format!(
            "must be the address of the forge's web pages, such as `https://git.example.com`, in at most {MAX_URL} \
             bytes and with no `?` or `#`"
        ))
    })
}

fn every(field: &Field) -> Result<Duration> {
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24);
    Some(field.duration()?)
        .filter(|every| allowed.contains(every))
        .ok_or_else(|| field.error("must be from 1s to 1 day"))
}
