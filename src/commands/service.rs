//! `ralph service`

mod manager;
mod selinux;
mod unit;
mod user;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, eaccess};
use ralph_files::atomic::AtomicFile;
use ralph_ipc::Home;

use self::manager::Manager;
use self::unit::{Fitting, Unit};
use self::user::Person;
use crate::client::Client;
use crate::exit::Exit;
use crate::output;

const KEYS_TEMPLATE: &str = include_str!("service/keys.env");

/// Have systemd keep the daemons, so that runs go on after a logout or a reboot
#[derive(Debug, clap::Args)]
pub struct Service {
    /// Use your own systemd (`systemctl --user`), which needs no root
    #[arg(long, global = true)]
    user: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Install and enable both units for you, and make a file for keys. Run it with sudo, or with --user
    Install {
        /// Add a unit that runs `ralph chat` for this project
        #[arg(long)]
        chat: bool,
    },
    /// Stop and remove the units. Runs, logs and keys are kept
    Uninstall,
    /// Print a unit as `install` would write it
    Show { unit: Unit },
}

impl Service {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let work = move |Client { env, dir, .. }| {
            let person = Person::invoking(&env)?;
            let own = Manager::of(&person, &env);
            let (manager, other) = if self.user {
                (own, Manager::System)
            } else {
                (Manager::System, own)
            };
            let binary = std::env::current_exe().context("cannot tell where this program is")?;
            let site = Site {
                manager,
                other,
                person,
                binary,
                project: dir,
            };
            match self.action {
                Action::Install { chat } => {
                    site.install(if chat { &Unit::ALL } else { &Unit::DAEMONS })
                }
                Action::Uninstall => site.uninstall(),
                Action::Show { unit } => site.text(unit).map(output::write),
            }
        };
        client.blocking(work).await.map(|()| Exit::SUCCESS)
    }
}

/// Where the units go, and for whom.
struct Site {
    manager: Manager,
    /// The manager that was not chosen.
    other: Manager,
    person: Person,
    binary: PathBuf,
    project: PathBuf,
}

impl Site {
    fn text(&self, unit: Unit) -> Result<String> {
        let Self {
            manager,
            person:
                Person {
                    account,
                    home,
                    path,
                },
            binary,
            project,
            ..
        } = self;
        let user = (*manager == Manager::System).then_some(account.name.as_str());
        unit::text(
            unit,
            &Fitting {
                user,
                binary,
                home,
                project,
                path: path.as_deref(),
            },
        )
    }

    fn install(&self, units: &[Unit]) -> Result<()> {
        let Self {
            manager,
            person,
            binary,
            ..
        } = self;
        manager.check("install", person)?;
        if *manager == Manager::System {
            selinux::check(binary)?;
        }
        let mut changed = Vec::new();
        for &unit in units {
            let old = manager.installed(unit)?;
            let new = self.text(unit)?;
            self.ensure_no_rival(unit, old.as_deref())?;
            changed.extend((old.as_ref() != Some(&new)).then_some((unit, new)));
        }
        person.act(|| {
            eaccess(binary, AccessFlags::X_OK).with_context(|| {
                format!(
                    "{} cannot run {}; copy it to /usr/local/bin",
                    person.account.name,
                    binary.display()
                )
            })?;
            provide_keys(&person.home)
                .with_context(|| format!("cannot make {}", person.home.keys().display()))
        })?;
        for (unit, text) in &changed {
            let file = manager.file(*unit);
            replace(&manager.folder(), &file, text)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        manager.systemctl(&["daemon-reload"])?;
        manager.systemctl(&command(&["enable"], units.iter().copied()))?;
        if !changed.is_empty() {
            // Daemons that are up would go on with their former user, home and binary.
            manager.systemctl(&command(
                &["try-restart"],
                changed.iter().map(|(unit, _)| *unit),
            ))?;
        }
        self.announce(units.contains(&Unit::Chat));
        Ok(())
    }

    /// The system has one pair of units, and a person has one pair of daemons.
    fn ensure_no_rival(&self, unit: Unit, installed: Option<&str>) -> Result<()> {
        let name = &self.person.account.name;
        if let Some(owner) = installed.and_then(unit::user).filter(|owner| owner != name) {
            bail!(
                "the system's units are {owner}'s; use `ralph service install --user`, or end theirs with \
                 `sudo ralph service uninstall`"
            );
        }
        let elsewhere = self
            .person
            .act(|| self.other.installed(unit))
            .unwrap_or_default();
        let flag = if self.other == Manager::System {
            ""
        } else {
            " --user"
        };
        ensure!(
            elsewhere.is_none_or(|text| unit::user(&text).is_some_and(|owner| owner != *name)),
            "{name} has units in {} already; `ralph service uninstall{flag}` removes them",
            self.other.folder().display()
        );
        Ok(())
    }

    fn announce(&self, with_chat: bool) {
        let Self {
            manager,
            person: Person { account, home, .. },
            binary,
            project,
            ..
        } = self;
        output::say(format!(
            "Installed and enabled the units in {}",
            manager.folder().display()
        ));
        output::say(format!("  user    {}", account.name));
        let keys = home.keys();
        let places = [
            ("binary", &**binary),
            ("state", home.root()),
            ("keys", &keys),
        ];
        for (label, path) in places
            .into_iter()
            .chain(with_chat.then_some(("chat", &**project)))
        {
            output::say(format!(
                "  {label:<7} {}",
                ralph_model::text::printable(&path.to_string_lossy())
            ));
        }
        let units = format!(
            "ralph-executor ralph-committee{}",
            if with_chat { " ralph-chat" } else { "" }
        );
        output::say(format!(
            "\nStart them with `{} start {units}`. Live runs carry over.",
            manager.typed()
        ));
        if *manager != Manager::System
            && !Path::new("/var/lib/systemd/linger")
                .join(&account.name)
                .exists()
        {
            output::warning(
                "they run only while you are logged in, until you run `loginctl enable-linger`",
            );
        }
        if account.uid.is_root() {
            output::warning(
                "agents will run as root; run this through sudo from your own account instead",
            );
        }
    }

    fn uninstall(&self) -> Result<()> {
        let Self {
            manager, person, ..
        } = self;
        manager.check("uninstall", person)?;
        let mut units = Vec::new();
        for unit in Unit::ALL {
            units.extend(manager.installed(unit)?.map(|_| unit));
        }
        if units.is_empty() {
            output::say(format!(
                "Ralph has no units in {}.",
                manager.folder().display()
            ));
            return Ok(());
        }
        manager.systemctl(&command(&["disable", "--now"], units.iter().copied()))?;
        for file in units.into_iter().map(|unit| manager.file(unit)) {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        manager.systemctl(&["daemon-reload"])?;
        output::say(
            "Stopped and removed the units. Keys are kept, and `ralph resume` continues a live run.",
        );
        Ok(())
    }
}

/// The arguments with which `systemctl` does something to `units`.
fn command(verb: &[&'static str], units: impl Iterator<Item = Unit>) -> Vec<&'static str> {
    verb.iter().copied().chain(units.map(Unit::name)).collect()
}

/// Makes the environment file, unless it is there already.
fn provide_keys(home: &Home) -> io::Result<()> {
    home.create()?;
    match File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(home.keys())
    {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        opened => opened?.write_all(KEYS_TEMPLATE.as_bytes()),
    }
}

/// Writes a unit whole or not at all.
fn replace(folder: &Path, file: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    AtomicFile::at(file).with_mode(0o644).write(text)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use ralph_ipc::keys::Keys;

    use super::*;

    #[test]
    fn the_environment_file_starts_private_and_empty_and_is_never_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path().join("new"));
        provide_keys(&home).unwrap();
        assert_eq!(
            home.keys().metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        let keys = Keys::read(&home.keys());
        assert_eq!(keys.variables.iter().count(), 0);
        assert_eq!(keys.mistakes.len(), 0);

        fs::write(home.keys(), "KEY=mine").unwrap();
        provide_keys(&home).unwrap();
        assert_eq!(fs::read_to_string(home.keys()).unwrap(), "KEY=mine");
    }
}
