//! `fleet`: the server and the exchange through which steps reach other machines.

use std::time::Duration;

use crate::error::{Placed, Result};
use crate::layer::fleet::FleetConfig;
use crate::reader::Field;

const MAX_EXCHANGE: usize = 2_000;

/// `false` turns off a fleet that a lower layer sets.
pub fn read(field: &Field) -> Result<Option<FleetConfig>> {
    if field.boolean().is_ok_and(|is_on| !is_on) {
        return Ok(None);
    }
    let incomplete = || {
        field.error("must have both `temporal` and `exchange`, as in `{temporal: \"build:7233\", exchange: \"ssh://build/srv/exchange.git\"}`, or be `false`")
    };
    if !field.is_table() {
        return Err(incomplete());
    }
    let mut table = field.table()?;
    let temporal = table.read("temporal", |it| {
        it.text()?.parse().map_err(|why: String| it.error(why))
    })?;
    let exchange = table.read("exchange", exchange)?;
    let lost_after = table.read("lost_after", lost_after)?;
    table.finish()?;
    Ok(Some(FleetConfig {
        temporal: temporal.ok_or_else(incomplete)?,
        exchange: exchange.ok_or_else(incomplete)?,
        lost_after,
    }))
}

/// No error repeats the address, which may hold a password.
fn exchange(field: &Field) -> Result<Placed<String>> {
    let text = field.text()?;
    let login = text.split_once("://").and_then(|(scheme, rest)| {
        let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
        Some((scheme, login))
    });
    if login.is_some_and(|(scheme, login)| scheme.starts_with("http") || login.contains(':')) {
        return Err(field.error(
            "holds a login, which the server would store; take it out, and give each machine an ssh key or a credential helper",
        ));
    }
    if text.len() > MAX_EXCHANGE || text.starts_with('-') || text.contains(char::is_control) {
        return Err(field.error(format!(
            "must be the path or the address of a bare git repository, in at most {MAX_EXCHANGE} bytes"
        )));
    }
    Ok(field.placed(text))
}

fn lost_after(field: &Field) -> Result<Duration> {
    let allowed = Duration::from_secs(2)..=Duration::from_hours(1);
    Some(field.duration()?)
        .filter(|time| allowed.contains(time))
        .ok_or_else(|| field.error("must be from 2s to 1h"))
}
