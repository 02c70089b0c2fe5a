//! Taking the credentials out of a tool's settings, so that the rest, such as a registry's address, can be shown.

use crate::secrets::is_secret_name;

/// Returns `text` without the passwords in its URLs, and without each setting whose name is a secret's.
///
/// It goes by lines, and so serves for INI, TOML, YAML, Java's properties and Maven's XML alike.
pub fn without_credentials(text: &str) -> String {
    let text = ["password", "passphrase", "httpHeaders"]
        .into_iter()
        .fold(text.to_owned(), without_element);
    let kept = text.split_inclusive('\n').filter(|line| !sets_secret(line));
    kept.map(without_user_info).collect()
}

/// Removes each XML element of this name.
fn without_element(mut text: String, name: &str) -> String {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    while let Some(start) = text.find(&open)
        && let Some(length) = text[start..].find(&close)
    {
        text.replace_range(start..start + length + close.len(), "");
    }
    text
}

fn sets_secret(line: &str) -> bool {
    let splits = [line.split_once('='), line.split_once(": ")];
    let Some((key, value)) = splits
        .into_iter()
        .flatten()
        .min_by_key(|(key, _)| key.len())
    else {
        return false;
    };
    // npm puts a registry before the name, and Gradle a namespace.
    let name = key.rsplit([':', '.']).next().unwrap_or(key).trim();
    let is_switch = matches!(value.trim(), "true" | "false");
    let is_secret = is_secret_name(name) || matches!(name, "npmAuthIdent" | "extraheader");
    // Bundler names a credential after its host.
    let is_bundlers = name.starts_with("BUNDLE_") && name.contains("__") && !value.contains("://");
    let is_bundler_option = ["BUNDLE_BUILD__", "BUNDLE_GEM__", "BUNDLE_LOCAL__"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    !name.contains(['<', ' ']) && !is_switch && (is_secret || (is_bundlers && !is_bundler_option))
}

/// Removes `user:password@`, or a token in its place, from each web address.
fn without_user_info(line: &str) -> String {
    let mut parts = line.split("://");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_web = result.ends_with("http") || result.ends_with("https");
        let authority = part.split(['/', ' ', '"', '\'', '<']).next();
        let user_info = authority.and_then(|it| it.rfind('@')).filter(|_| is_web);
        result.push_str("://");
        result.push_str(user_info.map_or(part, |at| &part[at + 1..]));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registry_stays_and_the_way_into_it_goes() {
        for (given, expected) in [
            (
                "registry=https://npm.example.com/\r\n//npm.example.com/:_authToken=SECRET\r\nalways-auth=true\r\n",
                "registry=https://npm.example.com/\r\nalways-auth=true\r\n",
            ),
            (
                "[global]\nindex-url = https://ada:SEC@RET@pypi.example.com/simple\n",
                "[global]\nindex-url = https://pypi.example.com/simple\n",
            ),
            (
                "[registries.own]\nindex = \"ssh://git@example.com/i\"\ntoken = \"SECRET\"\n",
                "[registries.own]\nindex = \"ssh://git@example.com/i\"\n",
            ),
            (
                "npmRegistryServer: \"https://example.com\"\nnpmAuthToken: SECRET==\n",
                "npmRegistryServer: \"https://example.com\"\n",
            ),
            (
                "<server><id>a</id><password>\nSECRET</password></server>",
                "<server><id>a</id></server>",
            ),
            (
                "org.gradle.jvmargs=-Xmx2g\nsigning.password=SECRET\n",
                "org.gradle.jvmargs=-Xmx2g\n",
            ),
            (
                "BUNDLE_JOBS: \"4\"\nBUNDLE_GEMS__EXAMPLE__COM: \"ada:SECRET\"\n",
                "BUNDLE_JOBS: \"4\"\n",
            ),
        ] {
            assert_eq!(without_credentials(given), expected);
        }
    }
}
