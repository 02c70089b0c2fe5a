//! Where notices go. Any of this may hold a token, so it is kept out of the journal, and never shown.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum NotifyTarget {
    /// A shell command, which gets the notice as JSON on stdin.
    #[display("the command")]
    Command(Secret),
    #[display("the {} webhook", _0.format.name())]
    Webhook(Webhook),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    pub format: WebhookFormat,
    pub address: Address,
    /// Feishu's or DingTalk's signing secret, or a bearer token for ntfy or plain JSON.
    pub secret: Option<Secret>,
}

impl NotifyTarget {
    /// The values that would let someone else post to the target. A loopback address is not one.
    pub fn secrets(&self) -> Vec<&str> {
        let Self::Webhook(Webhook {
            address, secret, ..
        }) = self
        else {
            return Vec::new();
        };
        (!address.is_loopback())
            .then(|| address.reveal())
            .into_iter()
            .chain(secret.iter().map(Secret::reveal))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum WebhookFormat {
    Slack,
    Discord,
    Ntfy,
    Feishu,
    Dingtalk,
    Json,
}

impl WebhookFormat {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The format of the service at `address`, which is plain JSON for any but the known hosts.
    pub fn of(address: &Address) -> Self {
        match address.host().as_str() {
            "hooks.slack.com" => Self::Slack,
            "discord.com" | "discordapp.com" => Self::Discord,
            "ntfy.sh" => Self::Ntfy,
            "open.feishu.cn" | "open.larksuite.com" => Self::Feishu,
            "oapi.dingtalk.com" => Self::Dingtalk,
            _ => Self::Json,
        }
    }
}

/// Text that no format string prints by accident.
#[derive(Clone, derive_more::Debug, PartialEq, Eq, Serialize, Deserialize)]
#[debug("Secret")]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// An HTTP or HTTPS address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Address(Secret);

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        let address = Self(Secret(format!("{scheme}://{rest}")));
        let is_plain = rest
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'#');
        (matches!(&*scheme, "http" | "https") && is_plain && !address.host().is_empty())
            .then_some(address)
    }

    pub fn reveal(&self) -> &str {
        self.0.reveal()
    }

    /// The host in lower case, without the brackets of an IPv6 address.
    pub fn host(&self) -> String {
        let uri = self.uri();
        let host = uri.host().unwrap_or_default();
        host.trim_matches(['[', ']']).to_ascii_lowercase()
    }

    /// The port that the address names, or else the scheme's.
    pub fn port(&self) -> u16 {
        let default = if self.is_https() { 443 } else { 80 };
        self.uri().port_u16().unwrap_or(default)
    }

    fn uri(&self) -> http::Uri {
        self.reveal().parse().unwrap_or_default()
    }

    pub fn is_https(&self) -> bool {
        self.reveal().starts_with("https")
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        host == "localhost"
            || host
                .parse::<std::net::IpAddr>()
                .is_ok_and(|ip| ip.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_says_whose_an_address_is() {
        let format = |text| WebhookFormat::of(&Address::parse(text).unwrap());
        assert_eq!(
            format(" HTTPS://Hooks.Slack.com:443/services/x "),
            WebhookFormat::Slack
        );
        assert_eq!(
            format("https://oapi.dingtalk.com?access_token=a@b"),
            WebhookFormat::Dingtalk
        );
        assert_eq!(
            format("https://ntfy.sh@example.invalid/ntfy.sh"),
            WebhookFormat::Json
        );

        let is_loopback = |text| Address::parse(text).unwrap().is_loopback();
        assert!(
            [
                "http://127.0.0.1:80/x",
                "http://[::1]:80",
                "http://a:b@localhost"
            ]
            .into_iter()
            .all(is_loopback)
        );
        assert!(!is_loopback("http://127.0.0.1.example.invalid"));
    }

    #[test]
    fn anything_else_is_no_address() {
        for text in [
            "",
            "ntfy.sh/x",
            "ftp://x",
            "https://",
            "https:///x",
            "https://a/b c",
            "https://a/任務",
        ] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_target_shows_nothing_of_itself() {
        let address = Address::parse("https://a/token").unwrap();
        let secret = Some(Secret::new("token"));
        let webhook = NotifyTarget::Webhook(Webhook {
            format: WebhookFormat::Ntfy,
            address,
            secret,
        });
        for target in [webhook, NotifyTarget::Command(Secret::new("tell token"))] {
            assert!(!format!("{target} {target:?}").contains("token"));
        }
    }
}
