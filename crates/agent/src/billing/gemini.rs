//! Gemini CLI. The method that its settings select outranks every variable. With none selected, it takes a key.

use std::path::PathBuf;

use ralph_model::{Env, text};

use super::{AgentSetup, Credentials, read_json};

const KEY: &str = "GEMINI_API_KEY";
const USE_LOGIN: &str = "GOOGLE_GENAI_USE_GCA";
const USE_VERTEX: &str = "GOOGLE_GENAI_USE_VERTEXAI";
const GATEWAY: &str = "GOOGLE_GEMINI_BASE_URL";

pub fn folder(env: &Env) -> Option<PathBuf> {
    Some(super::folder(env, "GEMINI_CLI_HOME", "")?.join(".gemini"))
}

pub(super) fn credentials(cx: &AgentSetup<'_>) -> Credentials {
    let keys = cx.set(&[KEY]);
    let mut folders = [cx.dir.join(".gemini")].into_iter().chain(folder(cx.env));
    let selected = folders.find_map(|folder| {
        let file = folder.join("settings.json");
        let settings = read_json(&file);
        let method = settings["security"]["auth"]["selectedType"].as_str()?;
        Some((method.to_owned(), cx.shown(&file)))
    });
    let is_on = |name| cx.env.get(name) == Some("true");
    match selected {
        Some((method, file)) if method == "oauth-personal" => {
            Credentials::subscription(format!("the Google login, as {file} selects"))
        }
        Some((method, file)) if method == "gemini-api-key" => {
            let key = keys
                .first()
                .map_or("a saved key or one in a .env file", String::as_str);
            Credentials::api_key(format!("{key}, as {file} selects"))
        }
        Some((method, file)) => {
            Credentials::provider(format!("{}, as {file} selects", text::line(&method, 40)))
        }
        None if is_on(USE_LOGIN) => Credentials::subscription(USE_LOGIN),
        None if is_on(USE_VERTEX) => Credentials::provider(USE_VERTEX),
        None if !cx.set(&[GATEWAY]).is_empty() => Credentials::provider(GATEWAY),
        None => {
            let saved = folder(cx.env).map(|folder| folder.join("oauth_creds.json"));
            let login = saved
                .filter(|file| file.is_file())
                .map(|file| cx.shown(&file));
            Credentials::Open {
                login,
                keys,
                switch: Some(USE_LOGIN),
            }
        }
    }
}
