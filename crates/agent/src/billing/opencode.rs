//! OpenCode. Who pays follows from the model's provider. With no model chosen it takes the first provider that
//! has credentials, and any key gives one that.

use std::path::PathBuf;

use ralph_model::text;
use serde_json::Value;

use super::{AgentSetup, Credentials, Provider, folder, is_given, parse, read_json, variable};

/// The providers whose keys people are likely to have exported for something else.
const COMMON_PROVIDERS: [&str; 9] = [
    "anthropic",
    "openai",
    "google",
    "openrouter",
    "xai",
    "groq",
    "mistral",
    "deepseek",
    "opencode",
];

pub(super) fn credentials(cx: &AgentSetup<'_>) -> Credentials {
    const INLINE: &str = "OPENCODE_AUTH_CONTENT";
    let file =
        folder(cx.env, "XDG_DATA_HOME", ".local/share").map(|data| data.join("opencode/auth.json"));
    let (saved, place) = match variable(cx.env, INLINE) {
        Some(inline) => (parse(inline), INLINE.to_owned()),
        None => file
            .map(|file| (read_json(&file), cx.shown(&file)))
            .unwrap_or_default(),
    };
    let of = |provider: &str| format!("{} in {place}", text::line(provider, 60));
    let configs = configs(cx);

    let Some(provider) = provider(cx, &configs) else {
        let saved_as = |kind: &str| {
            let mut providers = saved.as_object().into_iter().flatten();
            providers
                .find(|(_, entry)| entry["type"] == kind)
                .map(|(provider, _)| of(provider))
        };
        let keys: Vec<_> = COMMON_PROVIDERS
            .iter()
            .flat_map(|provider| keys(cx, provider))
            .collect();
        return match (saved_as("oauth"), saved_as("api")) {
            (None, Some(key)) if keys.is_empty() => Credentials::api_key(key),
            (login, _) => Credentials::open(login, keys),
        };
    };
    let has_key = |config: &Value| is_given(&config["provider"][&provider]["options"]["apiKey"]);
    let login = match saved[&provider]["type"].as_str() {
        // OpenCode uses a login to Anthropic only through a plugin, and without one it takes the key.
        Some("oauth") if provider == "anthropic" => Some(of(&provider)),
        Some("oauth") => return Credentials::subscription(of(&provider)),
        Some("api") => return Credentials::api_key(of(&provider)),
        _ => None,
    };
    if configs.iter().any(has_key) {
        let name = text::line(&provider, 60);
        return Credentials::api_key(format!("the `apiKey` of {name} in OpenCode's settings"));
    }
    Credentials::open(login, keys(cx, &provider))
}

/// Returns the provider of the chosen model, or with none chosen all that OpenCode is likely to choose from.
pub(super) fn chosen_provider(cx: &AgentSetup<'_>) -> Provider {
    let chosen = provider(cx, &configs(cx));
    let candidates = match &chosen {
        Some(provider) => vec![provider.as_str()],
        None => COMMON_PROVIDERS.into(),
    };
    let hosts = |provider: &&str| match *provider {
        "anthropic" => "api.anthropic.com console.anthropic.com",
        "openai" => "api.openai.com auth.openai.com chatgpt.com",
        "google" => "generativelanguage.googleapis.com",
        "openrouter" => "openrouter.ai",
        "xai" => "api.x.ai",
        "groq" => "api.groq.com",
        "mistral" => "api.mistral.ai",
        "deepseek" => "api.deepseek.com",
        "github-copilot" => "api.githubcopilot.com api.github.com",
        _ => "",
    };
    let hosts = candidates.iter().map(hosts).flat_map(str::split_whitespace);
    let base_url = |it: &&str| cx.env.get(&format!("{}_BASE_URL", it.to_uppercase()));
    let urls = candidates.iter().filter_map(base_url).map(str::to_owned);
    Provider {
        keys: candidates.iter().flat_map(|it| keys(cx, it)).collect(),
        urls: urls
            .chain(hosts.map(|host| format!("https://{host}")))
            .collect(),
        name: chosen.unwrap_or_default(),
    }
}

/// Returns the variables that are set and hold a key for `provider`.
fn keys(cx: &AgentSetup<'_>, provider: &str) -> Vec<String> {
    match provider {
        "google" => cx.set(&[
            "GOOGLE_API_KEY",
            "GOOGLE_GENERATIVE_AI_API_KEY",
            "GEMINI_API_KEY",
        ]),
        _ => cx.set(&[&format!(
            "{}_API_KEY",
            provider.to_ascii_uppercase().replace('-', "_")
        )]),
    }
}

/// Returns the provider of the model that the user has chosen: in Ralph, in OpenCode's settings, or last in OpenCode itself.
fn provider(cx: &AgentSetup<'_>, configs: &[Value]) -> Option<String> {
    let given = cx
        .values_of(&["-m", "--model"])
        .pop()
        .or(cx.agent.model.as_deref());
    if let Some(model) =
        given.or_else(|| configs.iter().find_map(|config| config["model"].as_str()))
    {
        return model.split('/').next().map(str::to_owned);
    }
    let state =
        read_json(&folder(cx.env, "XDG_STATE_HOME", ".local/state")?.join("opencode/model.json"));
    state["recent"][0]["providerID"].as_str().map(str::to_owned)
}

/// Returns the layers of OpenCode's configuration, the strongest first.
pub(super) fn configs(cx: &AgentSetup<'_>) -> Vec<Value> {
    let files_in =
        |folder: PathBuf| ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name));
    let near = variable(cx.env, "OPENCODE_CONFIG_DIR").map(PathBuf::from);
    let near = near
        .into_iter()
        .chain([cx.dir.join(".opencode"), cx.dir.to_owned()])
        .flat_map(files_in);
    let named = variable(cx.env, "OPENCODE_CONFIG").map(PathBuf::from);
    let global = folder(cx.env, "XDG_CONFIG_HOME", ".config").map(|config| config.join("opencode"));
    let files = near
        .chain(named)
        .chain(global.into_iter().flat_map(files_in));
    let inline = variable(cx.env, "OPENCODE_CONFIG_CONTENT").map(parse);
    inline
        .into_iter()
        .chain(files.map(|file| read_json(&file)))
        .collect()
}
