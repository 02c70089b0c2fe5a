//! The key `notify`. No message here repeats a value, since any of them may hold a token.

use ralph_model::notify::{Address, Secret, WebhookFormat};
use ralph_model::secrets::NOTIFY_PREFIX;
use ralph_model::text;

use crate::error::{Result, normalized, suggestion};
use crate::layer::notify::{SecretSource, TargetConfig};
use crate::reader::Field;

const MAX_TARGETS: usize = 16;

pub fn read(field: &Field) -> Result<Vec<TargetConfig>> {
    if field.is(&["", "none", "off", "false", "no"]) {
        return Ok(Vec::new());
    }
    if field.items().len() > MAX_TARGETS {
        return Err(field.error(format!("has over {MAX_TARGETS} targets; shorten it")));
    }
    field.each(|item| {
        if item.is_table() {
            table(item)
        } else {
            line(item)
        }
    })
}

fn line(field: &Field) -> Result<TargetConfig> {
    let text = field.text()?;
    let is_an_address = text
        .split_whitespace()
        .next()
        .is_some_and(|word| word.contains("://") && !word.contains('='));
    if is_an_address || variable(&text).is_some() {
        webhook(field, None, None)
    } else if field.boolean().is_ok() {
        Err(field
            .error("must say where to; give a command, or a webhook such as `{slack: $RALPH_NOTIFY_SLACK}`"))
    } else {
        Ok(TargetConfig::Command(Secret::new(text)))
    }
}

fn table(item: &Field) -> Result<TargetConfig> {
    let mut kinds = Vec::new();
    let mut secret = None;
    let formats = WebhookFormat::ALL.iter().copied();
    let keys = Vec::from_iter(
        formats
            .clone()
            .map(WebhookFormat::name)
            .chain(["command", "secret"]),
    );
    for (key, field) in item.table()?.take_all() {
        let key = normalized(key);
        match formats.clone().find(|format| format.name() == key) {
            None if key == "secret" => secret = Some(field),
            None if key != "command" => {
                return Err(item.error(format!(
                    "has a key that is not known; {}",
                    suggestion(&key, &keys)
                )));
            }
            format => kinds.push((format, field)),
        }
    }
    match (kinds.as_slice(), secret) {
        ([(None, field)], None) => Ok(TargetConfig::Command(Secret::new(field.text()?))),
        ([(None | Some(WebhookFormat::Slack | WebhookFormat::Discord), _)], Some(secret)) => {
            Err(secret.error("is only for feishu, dingtalk, ntfy and json; remove it"))
        }
        ([(format, field)], secret) => {
            webhook(field, *format, secret.as_ref().map(value).transpose()?)
        }
        _ => Err(item.error(
            "needs one target in each item of its list, as in `- slack: $RALPH_NOTIFY_SLACK`",
        )),
    }
}

fn webhook(
    field: &Field,
    format: Option<WebhookFormat>,
    secret: Option<SecretSource>,
) -> Result<TargetConfig> {
    let address = value(field)?;
    if let SecretSource::Written(text) = &address
        && Address::parse(text.reveal()).is_none()
    {
        return Err(field.error(format!(
            "must be an http or https address, or a ${NOTIFY_PREFIX}… variable"
        )));
    }
    Ok(TargetConfig::Webhook {
        place: field.place(),
        format,
        address,
        secret,
    })
}

fn value(field: &Field) -> Result<SecretSource> {
    let text = field.text()?;
    match variable(&text) {
        None => Ok(SecretSource::Written(Secret::new(text))),
        Some(name) if name.starts_with(NOTIFY_PREFIX) => {
            Ok(SecretSource::Variable(name.to_owned()))
        }
        Some(name) => Err(field.error(format!(
            "names a variable that agents would see; call it {NOTIFY_PREFIX}{}, which they do not",
            text::line(name, 40)
        ))),
    }
}

/// Returns the name in `$NAME` or `${NAME}`.
fn variable(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$')?;
    let name = name
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'))
        .unwrap_or(name);
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        .then_some(name)
}
