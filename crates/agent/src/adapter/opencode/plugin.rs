//! Having OpenCode load Ralph's plugin, beside the user's own configuration.

use std::io::{self, Write};
use std::path::Path;

use ralph_model::Env;
use serde_json::{Map, Value};
use tempfile::TempPath;

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
/// Before it loads any plugin OpenCode waits for an `npm install`, which with no registry in reach would be
/// retried for over a minute.
const RETRIES: &str = "npm_config_fetch_retries";

/// Writes the plugin in `folder`, where it stays until the result is dropped.
pub fn install(env: &mut Env, folder: &Path) -> io::Result<TempPath> {
    let config = jsonc_parser::parse_to_serde_value(
        env.get(CONFIG).unwrap_or_default(),
        &Default::default(),
    );
    let config: Option<Map<String, Value>> =
        config.map_err(|_| io::Error::other(format!("{CONFIG} is not a JSON object")))?;
    let mut config = config.unwrap_or_default();
    let Value::Array(plugins) = config.entry("plugin").or_insert(Value::Array(Vec::new())) else {
        return Err(io::Error::other(format!(
            "`plugin` in {CONFIG} is not a list"
        )));
    };
    let mut file = tempfile::Builder::new()
        .prefix("opencode-plugin-")
        .suffix(".js")
        .tempfile_in(folder)?;
    file.write_all(include_bytes!("plugin.js"))?;
    plugins.push(file.path().to_string_lossy().into());

    env.set(CONFIG, Value::Object(config).to_string());
    let has_retries = env
        .iter()
        .any(|(name, _)| name.eq_ignore_ascii_case(RETRIES));
    if !has_retries {
        env.set(RETRIES, "0");
    }
    env.set(
        "RALPH_OPENCODE_ADDED",
        if has_retries { "" } else { RETRIES },
    );
    Ok(file.into_temp_path())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_users_own_configuration_and_plugins_stay() {
        let folder = tempfile::tempdir().unwrap();
        for (given, others) in [
            ("", json!([])),
            ("{\"plugin\": [\"theirs\",], // why\n}", json!(["theirs"])),
        ] {
            let mut env = Env::from_iter([(CONFIG, given)]);
            let plugin = install(&mut env, folder.path()).unwrap();
            let mut config: Value = serde_json::from_str(env.get(CONFIG).unwrap()).unwrap();
            assert_eq!(
                config["plugin"].as_array_mut().unwrap().pop().unwrap(),
                plugin.to_str().unwrap()
            );
            assert_eq!(config["plugin"], others);
        }
        let broken = Env::from_iter([(CONFIG, "[1]")]);
        let mut env = broken.clone();
        assert!(install(&mut env, folder.path()).is_err() && env == broken);
    }
}
