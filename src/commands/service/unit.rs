//! The shipped units, filled in for one user and one binary.

use std::path::Path;

use anyhow::{Context, Result};
use ralph_ipc::Home;

use crate::render::optional;

/// The first line of every unit that Ralph may overwrite or remove.
pub const HEADER: &str =
    "# Written by `ralph service install`, which overwrites it. `systemctl edit` keeps changes.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Unit {
    Executor,
    Committee,
    Chat,
}

impl Unit {
    pub const DAEMONS: [Self; 2] = [Self::Executor, Self::Committee];
    pub const ALL: [Self; 3] = [Self::Executor, Self::Committee, Self::Chat];

    pub fn name(self) -> &'static str {
        match self {
            Self::Executor => "ralph-executor.service",
            Self::Committee => "ralph-committee.service",
            Self::Chat => "ralph-chat.service",
        }
    }

    fn shipped(self) -> &'static str {
        match self {
            Self::Executor => include_str!("../../../systemd/ralph-executor.service"),
            Self::Committee => include_str!("../../../systemd/ralph-committee.service"),
            Self::Chat => include_str!("../../../systemd/ralph-chat.service"),
        }
    }
}

pub struct UnitValues<'a> {
    /// Whom a system unit runs as, and `None` for a unit of somebody's own manager.
    pub user: Option<&'a str>,
    pub binary: &'a Path,
    pub home: &'a Home,
    /// Where chat starts runs, and the `PATH` that it gives them, as a shell would.
    pub project: &'a Path,
    pub path: Option<&'a str>,
}

pub fn text(unit: Unit, values: &UnitValues) -> Result<String> {
    let user = values.user;
    let command = command(utf8(values.binary)?);
    let home = utf8(values.home.root())?;
    let arguments = match unit {
        Unit::Executor => "daemon executor".to_owned(),
        Unit::Committee => "daemon committee".to_owned(),
        Unit::Chat => {
            let project = quote(&utf8(values.project)?.replace('$', "$$"));
            format!("chat --working-dir {project}")
        }
    };
    let path = values.path.filter(|_| unit == Unit::Chat);
    let path = optional(" ", path.map(|path| quote(&format!("PATH={path}"))));
    let fit = |line: &str| {
        let (key, value) = line.split_once('=').unwrap_or_default();
        Some(match key {
            "ExecStart" => format!("{key}={command} {arguments}"),
            "Environment" => format!("{key}={}{path}", quote(&format!("RALPH_HOME={home}"))),
            "User" => format!("{key}={}", user?.replace('%', "%%")),
            // A user's manager knows neither the system's mounts nor its targets.
            "RequiresMountsFor" => user.map(|_| format!("{key}={}", quote(home)))?,
            "WantedBy" if user.is_none() => format!("{key}=default.target"),
            "Wants" | "After" if user.is_none() && value.ends_with(".target") => return None,
            _ => line.to_owned(),
        })
    };
    let lines = unit.shipped().lines().filter_map(fit);
    Ok(lines.fold(HEADER.to_owned(), |text, line| text + &line + "\n"))
}

/// Returns the user that the unit with this text runs as.
pub fn user(text: &str) -> Option<String> {
    let user = text.lines().find_map(|line| line.strip_prefix("User="))?;
    Some(user.replace("%%", "%"))
}

fn utf8(path: &Path) -> Result<&str> {
    let shown = path.display();
    path.to_str()
        .with_context(|| format!("a unit cannot name {shown}, which is not UTF-8; rename it"))
}

fn command(binary: &str) -> String {
    // systemd takes these in an argument, but not in the name of the program.
    if binary.contains(|c: char| "'\"\\$*?[".contains(c) || c.is_ascii_control()) {
        let binary = quote(&binary.replace('$', "$$"));
        format!(r#"/bin/sh -c 'exec "$$0" "$$@"' {binary}"#)
    } else {
        quote(binary)
    }
}

/// Quotes one word of a unit's setting.
fn quote(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '%' => "%%".to_owned(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    fn fit(unit: Unit, user: Option<&str>, binary: &Path, home: &str) -> Result<String> {
        let project = Path::new("/my $hop");
        let path = Some("/100%/bin");
        text(
            unit,
            &UnitValues {
                user,
                binary,
                home: &Home::at(home),
                project,
                path,
            },
        )
    }

    /// The lines that are not the shipped unit's.
    fn fitted(unit: Unit, user: Option<&str>, binary: &str, home: &str) -> Vec<String> {
        let text = fit(unit, user, Path::new(binary), home).unwrap();
        assert!(
            !text.contains("_ralph") && !text.contains("/var/lib") && !text.contains("/usr/bin"),
            "{text}"
        );
        assert_eq!(super::user(&text).as_deref(), user);
        let lines = text.strip_prefix(HEADER).unwrap().lines();
        lines
            .filter(|line| !unit.shipped().lines().any(|own| own == *line))
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn a_system_unit_names_the_user_their_home_and_the_binary() {
        let expected = [
            r#"RequiresMountsFor="/home/ann/state""#,
            "User=ann",
            r#"Environment="RALPH_HOME=/home/ann/state""#,
            r#"ExecStart="/opt/my tools/ralph" daemon executor"#,
        ];
        assert_eq!(
            fitted(
                Unit::Executor,
                Some("ann"),
                "/opt/my tools/ralph",
                "/home/ann/state"
            ),
            expected
        );
    }

    #[test]
    fn a_user_unit_starts_with_its_manager() {
        let expected = [
            r#"Environment="RALPH_HOME=/s""#,
            r#"ExecStart="/r" daemon committee"#,
            "WantedBy=default.target",
        ];
        assert_eq!(fitted(Unit::Committee, None, "/r", "/s"), expected);
    }

    #[test]
    fn chat_also_gets_a_project_and_a_path() {
        let expected = [
            r#"Environment="RALPH_HOME=/s" "PATH=/100%%/bin""#,
            r#"ExecStart="/r" chat --working-dir "/my $$hop""#,
            "WantedBy=default.target",
        ];
        assert_eq!(fitted(Unit::Chat, None, "/r", "/s"), expected);
    }

    #[test]
    fn odd_paths_stay_one_word_on_one_line() {
        let lines = fitted(
            Unit::Executor,
            None,
            "/o'hara/$HOME/ralph",
            "/100% \"a\\b\"\nUser=root",
        );
        assert_eq!(
            lines[0],
            r#"Environment="RALPH_HOME=/100%% \"a\\b\"\x0aUser=root""#
        );
        assert_eq!(
            lines[1],
            r#"ExecStart=/bin/sh -c 'exec "$$0" "$$@"' "/o'hara/$$HOME/ralph" daemon executor"#
        );
    }

    #[test]
    fn a_path_that_is_not_utf8_is_refused() {
        let error = fit(
            Unit::Executor,
            None,
            Path::new(OsStr::from_bytes(b"/\xff")),
            "/s",
        );
        assert!(error.unwrap_err().to_string().contains("not UTF-8"));
    }
}
