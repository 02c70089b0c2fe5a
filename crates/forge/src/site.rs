//! Which forge a remote is on, and so where the token goes.
//!
//! `ralph.yml` is a file of the project, which agents' work can change. So `forge.url` alone never sends the token
//! to another host than the remote's. Only [`HOST_VARIABLE`], in the operator's environment, can.

use ralph_git::Remote;
use ralph_model::forge::{ForgeKind, ForgeSettings};
use ralph_model::notify::Address;

use crate::error::{Error, Result};

/// Names the only host to which the token may be sent.
pub const HOST_VARIABLE: &str = "RALPH_FORGE_HOST";

const GITHUB: &str = "github.com";
const UNSUPPORTED: [&str; 4] = ["gitlab.", "bitbucket.", "dev.azure.com", "git.sr.ht"];

#[derive(Clone, Debug)]
pub struct Site {
    pub kind: ForgeKind,
    /// Where the web pages are, with no slash at its end.
    pub web: Address,
    /// What the paths of the API follow.
    pub api: String,
    pub owner: String,
    pub name: String,
}

/// A remote's address, without any login.
struct Location {
    /// Empty for a folder on this machine.
    host: String,
    /// The address of the forge's pages, as far as the remote tells.
    web: String,
    is_https: bool,
    owner: String,
    name: String,
}

impl Site {
    /// `pinned` is the value of [`HOST_VARIABLE`].
    pub fn of(remote: &Remote, settings: &ForgeSettings, pinned: Option<&str>) -> Result<Self> {
        let used = Location::parse(&remote.fetch_url);
        let is_local = used.as_ref().is_some_and(|it| it.host.is_empty());
        // `insteadOf` may expand a short name, or lead from the forge to a mirror or to an alias of ssh.
        let written = Location::parse(&remote.written).filter(|it| it.host.contains('.'));
        let Some(location) = written.or(used) else {
            return Err(Error::refused(format!(
                "the address of the remote {0} does not end in OWNER/REPOSITORY. Correct it with `git remote set-url {0} URL`",
                remote.name
            )));
        };
        let web = match &settings.url {
            Some(url) => configured(url)?,
            None => location.default_web(&remote.name)?,
        };
        let host = web.host();
        match pinned.map(str::trim).filter(|it| !it.is_empty()) {
            Some(pinned) if pinned.eq_ignore_ascii_case(&host) => {}
            Some(pinned) => {
                return Err(Error::refused(format!(
                    "the forge is on {host}, but {HOST_VARIABLE} allows the token only on {pinned}. Check the remote {} and forge.url",
                    remote.name
                )));
            }
            None if location.vouches_for(&web) || (is_local && web.is_loopback()) => {}
            None => {
                return Err(Error::refused(format!(
                    "forge.url is {}, which is not where the remote {} is, so the token is not sent there. If it is right, set {HOST_VARIABLE}={host} beside the token",
                    web.reveal(),
                    remote.name
                )));
            }
        }
        let kind = settings.kind.map_or_else(|| kind_of(&host), Ok)?;
        let api = match kind {
            ForgeKind::Github if is_githubs(&host) => format!("https://api.{host}"),
            ForgeKind::Github => format!("{}/api/v3", web.reveal()),
            ForgeKind::Gitea => format!("{}/api/v1", web.reveal()),
        };
        Ok(Self {
            kind,
            web,
            api,
            owner: location.owner,
            name: location.name,
        })
    }

    /// Returns the host, with the port if it is not the usual one.
    pub fn authority(&self) -> &str {
        let rest = self.web.reveal().split('/').nth(2);
        rest.unwrap_or_default()
    }

    /// Returns the scheme, host and port of the web pages.
    pub fn origin(&self) -> String {
        let scheme = if self.web.is_https() { "https" } else { "http" };
        format!("{scheme}://{}", self.authority())
    }
}

/// Whether two addresses have one scheme, host and port.
pub fn have_same_origin(one: &str, other: &str) -> bool {
    let origin = |text| Address::parse(text).map(|it| (it.is_https(), it.host(), it.port()));
    origin(one).is_some() && origin(one) == origin(other)
}

impl Location {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, authority, path) = match (url.split_once("://"), url.split_once(':')) {
            (Some((scheme, rest)), _) => {
                let (authority, path) = rest.split_once('/')?;
                (scheme.to_ascii_lowercase(), authority, path)
            }
            (None, Some((authority, path))) if !authority.contains('/') => {
                ("ssh".to_owned(), authority, path)
            }
            (None, _) => ("file".to_owned(), "", url),
        };
        let authority = authority.rsplit('@').next()?.to_ascii_lowercase();
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => host,
            _ => &authority,
        };
        let host = host.strip_prefix("ssh.").or(host.strip_prefix("www."));
        let host = match host {
            Some(GITHUB) => GITHUB.to_owned(),
            _ => Address::parse(&format!("https://{authority}"))
                .map_or(String::new(), |it| it.host()),
        };
        let path = path.trim_end_matches('/');
        let mut parts = path.strip_suffix(".git").unwrap_or(path).rsplitn(3, '/');
        let (name, owner) = (parts.next()?, parts.next()?);
        let folder = parts.next().map(|it| format!("/{it}")).unwrap_or_default();
        let web = match &*scheme {
            "http" | "https" if host != GITHUB => format!("{scheme}://{authority}{folder}"),
            _ if host.contains(':') => format!("https://[{host}]"),
            _ => format!("https://{host}"),
        };
        [owner, name].into_iter().all(is_name).then(|| Self {
            host,
            web,
            is_https: scheme == "https",
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }

    fn default_web(&self, remote: &str) -> Result<Address> {
        match Address::parse(&self.web) {
            Some(web) if web.is_https() || web.is_loopback() => Ok(web),
            Some(web) => Err(Error::refused(format!(
                "the remote {remote} uses plain http, which would show the token to the network. Use https, or allow it with `forge: {{url: {}}}` in ralph.yml",
                web.reveal()
            ))),
            None => Err(Error::refused(format!(
                "the remote {remote} is a folder, not a forge. Point it at one with `git remote set-url {remote} URL`"
            ))),
        }
    }

    /// Whether `web` is on this host, and no less private than the remote.
    fn vouches_for(&self, web: &Address) -> bool {
        self.host == web.host() && (web.is_https() || !(self.is_https || is_githubs(&self.host)))
    }
}

fn is_name(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !matches!(part, "" | "." | "..") && part.chars().all(is_plain)
}

fn configured(url: &str) -> Result<Address> {
    let address = Address::parse(url.trim().trim_end_matches('/'));
    address.filter(|_| !url.contains(['@', '?'])).ok_or_else(|| {
        Error::refused(
            "forge.url must be the address of the forge's pages, with no login or query, such as https://git.example.com",
        )
    })
}

/// Whether GitHub itself runs the host. Its API then has a host of its own.
fn is_githubs(host: &str) -> bool {
    host == GITHUB || host.ends_with(".ghe.com")
}

fn kind_of(host: &str) -> Result<ForgeKind> {
    if UNSUPPORTED.iter().any(|start| host.starts_with(start)) {
        return Err(Error::refused(format!(
            "Ralph works with GitHub, Gitea and Forgejo, and {host} seems to be none of them. If it is one, set forge.kind"
        )));
    }
    Ok(match is_githubs(host) || host.starts_with("github.") {
        true => ForgeKind::Github,
        false => ForgeKind::Gitea,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `remote` is an address, or `WRITTEN USED`.
    fn api(remote: &str, url: Option<&str>, pinned: Option<&str>) -> String {
        let (written, used) = remote.split_once(' ').unwrap_or((remote, remote));
        let remote = Remote {
            name: "origin".into(),
            written: written.into(),
            fetch_url: used.into(),
            push_urls: vec![used.into()],
        };
        let settings = ForgeSettings {
            url: url.map(str::to_owned),
            ..ForgeSettings::default()
        };
        match Site::of(&remote, &settings, pinned) {
            Ok(site) => format!("{} {}/{}", site.api, site.owner, site.name),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn every_form_of_a_remote_leads_to_its_api() {
        for remote in [
            "https://github.com/ada/shop",
            "https://ada:made-up@GitHub.com/ada/shop.git/",
            "git@github.com:ada/shop.git",
            "ssh://git@ssh.github.com:443/ada/shop.git",
            "gh:ada/shop https://github.com/ada/shop",
            "https://github.com/ada/shop work:ada/shop",
        ] {
            assert_eq!(api(remote, None, None), "https://api.github.com ada/shop");
        }
        for (remote, expected) in [
            (
                "git@github.example.com:ada/shop",
                "https://github.example.com/api/v3",
            ),
            ("https://acme.ghe.com/ada/shop", "https://api.acme.ghe.com"),
            (
                "https://example.com:8443/a/git/ada/shop.git",
                "https://example.com:8443/a/git/api/v1",
            ),
            (
                "ssh://git@example.com:2222/ada/shop.git",
                "https://example.com/api/v1",
            ),
            ("ssh://git@[::1]:2222/ada/shop.git", "https://[::1]/api/v1"),
            (
                "http://127.0.0.1:3000/ada/shop.git",
                "http://127.0.0.1:3000/api/v1",
            ),
        ] {
            assert_eq!(api(remote, None, None), format!("{expected} ada/shop"));
        }
    }

    #[test]
    fn the_projects_file_alone_cannot_send_the_token_elsewhere() {
        for (remote, url) in [
            ("git@example.com:ada/shop", "https://example.org"),
            ("git@example.com:ada/shop", "http://127.0.0.1:3000"),
            ("https://example.com/ada/shop", "http://example.com"),
            ("git@github.com:ada/shop", "http://github.com"),
            ("/srv/ada/shop.git", "https://example.org"),
        ] {
            assert!(
                api(remote, Some(url), None).contains("the token is not sent there"),
                "{url}"
            );
        }
        let moved = api("git@example.org:ada/shop", None, Some("example.com"));
        assert!(moved.contains("only on example.com"), "{moved}");
        assert_eq!(
            api(
                "work:ada/shop",
                Some("https://github.com/"),
                Some("github.com")
            ),
            "https://api.github.com ada/shop"
        );
    }

    #[test]
    fn plain_http_takes_a_written_address() {
        let remote = "http://example.com/ada/shop";
        assert!(api(remote, None, None).contains("plain http"));
        assert_eq!(
            api(remote, Some("http://example.com"), None),
            "http://example.com/api/v1 ada/shop"
        );
    }

    #[test]
    fn a_bad_address_is_refused_without_its_password() {
        for (remote, url, words) in [
            (
                "https://ada:made-up@example.com/shop",
                None,
                "OWNER/REPOSITORY",
            ),
            ("https://example.com/../shop", None, "OWNER/REPOSITORY"),
            ("/srv/ada/shop.git", None, "a folder"),
            ("git@gitlab.com:ada/shop", None, "none of them"),
            (
                "git@example.com:ada/shop",
                Some("https://a:made-up@example.com"),
                "no login",
            ),
        ] {
            let said = api(remote, url, None);
            assert!(said.contains(words) && !said.contains("made-up"), "{said}");
        }
    }
}
