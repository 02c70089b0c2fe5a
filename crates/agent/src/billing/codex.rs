//! Codex. In `codex exec`, `CODEX_API_KEY` outranks a login, and `OPENAI_API_KEY` is not read.

use ralph_model::text;
use serde_json::Value;

use super::{AgentSetup, Credentials, folder, is_given, read, read_json};

pub(super) fn credentials(cx: &AgentSetup<'_>) -> Credentials {
    let home = folder(cx.env, "CODEX_HOME", ".codex");
    let configs = configs(cx);
    let setting = |pointer: &str| configs.iter().find_map(|config| config.pointer(pointer));
    let text = |pointer: &str| setting(pointer).and_then(Value::as_str);

    if cx.words().any(|word| word == "--oss") {
        return Credentials::provider("--oss");
    }
    if let Some(provider) = text("/model_provider").filter(|&provider| provider != "openai") {
        let name = text::line(provider, 60);
        if let Some(key) = text(&format!("/model_providers/{provider}/env_key")) {
            // Some people put the key itself here.
            let key = if cx.env.get(key).is_some() {
                key
            } else {
                "an `env_key` that is not set"
            };
            return Credentials::api_key(format!("{key}, for Codex's provider `{name}`"));
        } else if setting(&format!("/model_providers/{provider}/requires_openai_auth"))
            != Some(&true.into())
        {
            return Credentials::provider(format!("Codex's provider `{name}`"));
        }
    }

    let keys = cx.set(&["CODEX_API_KEY"]);
    let file = home.map(|home| home.join("auth.json"));
    let (saved, place) = file
        .map(|file| (read_json(&file), cx.shown(&file)))
        .unwrap_or_default();
    let has_key = saved["auth_mode"]
        .as_str()
        .map_or(is_given(&saved["OPENAI_API_KEY"]), |mode| mode == "apikey");
    let login = match text("/cli_auth_credentials_store") {
        _ if has_key && keys.is_empty() => return Credentials::api_key(place),
        _ if has_key => None,
        _ if saved["tokens"].is_object() => Some(place),
        Some("keyring" | "auto") => Some("the system's keyring, presumably".to_owned()),
        _ => None,
    };
    Credentials::open(cx.set(&["CODEX_ACCESS_TOKEN"]).pop().or(login), keys)
}

/// Returns the layers of Codex's configuration, the strongest first.
pub(super) fn configs(cx: &AgentSetup<'_>) -> Vec<Value> {
    let home = folder(cx.env, "CODEX_HOME", ".codex");
    let parse = |text: &str| toml::from_str::<Value>(text).ok();
    let overrides = cx.values_of(&["-c", "--config"]).into_iter().rev();
    let overrides = overrides.filter_map(|given| {
        // A value that is not TOML is a string.
        let (key, value) = given.split_once('=')?;
        parse(given).or_else(|| parse(&format!("{key} = {}", Value::from(value))))
    });
    let profiles = cx.values_of(&["-p", "--profile"]).into_iter();
    let files = profiles
        .map(|name| format!("{name}.config.toml"))
        .chain(["config.toml".to_owned()])
        .filter_map(|name| parse(&read(&home.as_ref()?.join(name))));
    overrides.chain(files).collect()
}
