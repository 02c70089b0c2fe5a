//! Claude Code. With `-p`, any key outranks a login, and nothing asks first.

use std::path::{Path, PathBuf};

use ralph_model::Env;
use serde_json::Value;

use super::{AgentSetup, Credentials, is_given, parse, read_json, variable};

const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const KEYS: [&str; 2] = [TOKEN, "ANTHROPIC_API_KEY"];
const LOGIN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const CLOUDS: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

pub fn folder(env: &Env) -> Option<PathBuf> {
    super::folder(env, "CLAUDE_CONFIG_DIR", ".claude")
}

pub(super) fn credentials(cx: &AgentSetup<'_>) -> Credentials {
    let settings = settings(cx);
    // Settings can set variables, over those that the CLI was started with.
    let value = |name: &str| {
        let set = settings
            .iter()
            .find_map(|(_, settings)| settings["env"][name].as_str());
        set.or(cx.env.get(name)).filter(|value| !value.is_empty())
    };
    let is_on =
        |value: &str| ["1", "true", "yes", "on"].contains(&value.to_ascii_lowercase().as_str());
    if let Some(cloud) = CLOUDS
        .into_iter()
        .find(|name| value(name).is_some_and(is_on))
    {
        return Credentials::provider(cloud);
    }
    for (place, settings) in &settings {
        let key = KEYS
            .into_iter()
            .find(|name| is_given(&settings["env"][name]));
        if let Some(key) = key.or(is_given(&settings["apiKeyHelper"]).then_some("apiKeyHelper")) {
            return Credentials::api_key(format!("{key} in {place}"));
        }
    }
    let keys = cx.set(&KEYS);
    if let (Some(url), Some(key)) = (value("ANTHROPIC_BASE_URL"), keys.first())
        && is_gateway(url, key)
    {
        return Credentials::api_key(format!("{key}, for the gateway in ANTHROPIC_BASE_URL"));
    }
    let saved = folder(cx.env).map(|folder| folder.join(".credentials.json"));
    let saved = saved.filter(|file| is_given(&read_json(file)["claudeAiOauth"]["accessToken"]));
    let login = value(LOGIN)
        .map(|_| LOGIN.to_owned())
        .or(saved.map(|file| cx.shown(&file)));
    // `--bare` reads no login.
    let login = login.filter(|_| cx.words().all(|word| word != "--bare"));
    if login.is_none()
        && keys.is_empty()
        && let Some(file) = console_login(cx.env)
    {
        return Credentials::api_key(format!("the Console login in {}", cx.shown(&file)));
    }
    Credentials::open(login, keys)
}

/// Returns each source of settings with its name, the strongest first.
pub(super) fn settings(cx: &AgentSetup<'_>) -> Vec<(String, Value)> {
    let given = cx.values_of(&["--settings"]).into_iter().map(|given| {
        let settings = if given.starts_with('{') {
            parse(given)
        } else {
            read_json(&cx.dir.join(given))
        };
        ("--settings".to_owned(), settings)
    });
    let project =
        ["settings.local.json", "settings.json"].map(|name| cx.dir.join(".claude").join(name));
    let files = project
        .into_iter()
        .chain(folder(cx.env).map(|folder| folder.join("settings.json")));
    given
        .chain(files.map(|file| (cx.shown(&file), read_json(&file))))
        .collect()
}

/// Whether `key` is meant for the server at `url`. Without the key, the login would be sent there.
///
/// A server on this machine that gets only an Anthropic key is taken for a proxy, which passes either on.
fn is_gateway(url: &str, key: &str) -> bool {
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    let is_at = |host| {
        let rest = address.strip_prefix(host);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    };
    let is_local = ["localhost", "127.0.0.1", "[::1]"].into_iter().any(is_at);
    !is_at("api.anthropic.com") && (key == TOKEN || !is_local)
}

/// Returns the file with the key that logging in to a Console account has saved.
fn console_login(env: &Env) -> Option<PathBuf> {
    let folder = variable(env, "CLAUDE_CONFIG_DIR").or(variable(env, "HOME"))?;
    Some(Path::new(folder).join(".claude.json"))
        .filter(|file| is_given(&read_json(file)["primaryApiKey"]))
}
