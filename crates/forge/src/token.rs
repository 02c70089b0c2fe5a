//! Finding the forge's token.

use std::path::Path;
use std::time::Duration;

use ralph_model::Env;
use ralph_model::forge::ForgeKind;
use ralph_model::notify::Secret;
use ralph_model::policy::Policy;
use ralph_model::secrets::FORGE_TOKEN;
use ralph_process::{Program, find_program};

use crate::error::{Error, ErrorKind, Result};
use crate::site::Site;

/// `gh` may wait for a locked keyring.
const GH_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 4096;

/// Returns the token in `env`, or else the one that `gh` has for a GitHub host.
pub fn find(site: &Site, env: &Env) -> Result<Secret> {
    let host = site.authority();
    let missing = |more: &str| {
        let message = format!(
            "there is no token for {host}. Set {FORGE_TOKEN}, in the environment or in keys.env{more}"
        );
        Error::new(ErrorKind::Login, message)
    };
    let given = env.get(FORGE_TOKEN).filter(|it| !it.trim().is_empty());
    let token = match (given, site.kind) {
        (Some(token), _) => token.to_owned(),
        (None, ForgeKind::Gitea) => return Err(missing("")),
        (None, ForgeKind::Github) => ask_gh(host, env).map_err(|why| {
            missing(&format!(
                ", or run `gh auth login --hostname {host}` ({why})"
            ))
        })?,
    };
    let token = token.trim();
    if token.len() > MAX_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let message = format!(
            "the token for {host} is not one word of at most {MAX_BYTES} ASCII characters. Set {FORGE_TOKEN} to the token alone"
        );
        return Err(Error::new(ErrorKind::Login, message));
    }
    Ok(Secret::new(token))
}

fn ask_gh(host: &str, env: &Env) -> Result<String, String> {
    // Not the project, where a relative folder on the `PATH` would find a program of the project's.
    let dir = Path::new("/");
    let gh = find_program("gh", env, dir).ok_or("gh is not installed")?;
    let program = Program::exec([gh], dir, Policy::tool(GH_TIMEOUT), env)
        .args(["auth", "token", "--hostname", host])
        .var("GH_NO_UPDATE_NOTIFIER", "1");
    let output = ralph_process::capture(&program, &[], MAX_BYTES + 2);
    let output = output.map_err(|error| format!("gh: {error}"))?;
    let token = String::from_utf8_lossy(&output.stdout).into_owned();
    match output.status.success() && !token.trim().is_empty() {
        true => Ok(token),
        false => Err("gh has no login there".to_owned()),
    }
}
