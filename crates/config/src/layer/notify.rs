//! Where notices go, as a file describes it. No message here repeats a value, since any may hold a
//! token.

use ralph_model::Env;
use ralph_model::notify::{Address, NotifyTarget, Secret, Webhook, WebhookFormat};
use ralph_model::secrets::NOTIFY_PREFIX;

use crate::error::{Location, Result};

/// A target whose variables have yet to be looked up.
#[derive(Clone, Debug)]
pub enum TargetConfig {
    Command(Secret),
    Webhook {
        place: Location,
        format: Option<WebhookFormat>,
        address: SecretSource,
        secret: Option<SecretSource>,
    },
}

#[derive(Clone, Debug)]
pub enum SecretSource {
    Written(Secret),
    Variable(String),
}

impl TargetConfig {
    /// Refuses an address or secret that is written out, since the project's file is committed and
    /// agents read it.
    pub fn refuse_written_secrets(&self) -> Result<()> {
        let Self::Webhook {
            place,
            address,
            secret,
            ..
        } = self
        else {
            return Ok(());
        };
        let is_local =
            |text: &Secret| Address::parse(text.reveal()).is_some_and(|to| to.is_loopback());
        if matches!(address, SecretSource::Written(text) if !is_local(text))
            || matches!(secret, Some(SecretSource::Written(_)))
        {
            return Err(place.error(format!(
                "`notify` has an address or secret written out, in a file that is committed and that agents \
                 read; put it in a variable and write ${NOTIFY_PREFIX}NAME here, or move `notify` to \
                 ~/.config/ralph/config.yml"
            )));
        }
        Ok(())
    }

    /// Looks up the variables. The error is only a warning, since a project's file may name a
    /// variable that only some of its users have.
    pub fn resolve(&self, env: &Env) -> Result<NotifyTarget, String> {
        let (place, format, address, secret) = match self {
            Self::Command(line) => return Ok(NotifyTarget::Command(line.clone())),
            Self::Webhook {
                place,
                format,
                address,
                secret,
            } => (place, format, address, secret),
        };
        let left_out =
            |why: String| place.warning(format!("this webhook gets no notices, since {why}"));
        let look_up = |value: &SecretSource| match value {
            SecretSource::Written(text) => Ok(text.clone()),
            SecretSource::Variable(name) => match env.get(name).map(str::trim) {
                None | Some("") => Err(left_out(format!(
                    "{name} is not set; export it, or add it to keys.env"
                ))),
                Some(text) => Ok(Secret::new(text)),
            },
        };
        let address = Address::parse(look_up(address)?.reveal()).ok_or_else(|| {
            left_out("its variable holds no http or https address; fix that".to_owned())
        })?;
        let secret = secret.as_ref().map(look_up).transpose()?;
        Ok(NotifyTarget::Webhook(Webhook {
            format: format.unwrap_or_else(|| WebhookFormat::of(&address)),
            address,
            secret,
        }))
    }
}
