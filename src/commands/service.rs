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
use ralph_model::text;

use self::manager::ServiceManager;
use self::unit::{Unit, UnitValues};
use self::user::Operator;
use crate::client::Client;
use crate::{output, render};

const KEYS_TEMPLATE: &str = include_str!("service/keys.env");

/// Have systemd keep the daemons, so that runs go on after a logout or a reboot
#[derive(clap::Args)]
pub struct ServiceCommand {
    /// Use your own systemd (`systemctl --user`), which needs no root
    #[arg(long, global = true)]
    user: bool,
    #[command(subcommand)]
    action: ServiceAction,
}

#[derive(clap::Subcommand)]
enum ServiceAction {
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

impl ServiceCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let work = move |Client { env, dir, .. }| {
            let operator = Operator::invoking(&env)?;
            let own = ServiceManager::of(&operator, &env);
            let (manager, other) = if self.user {
                (own, ServiceManager::System)
            } else {
                (ServiceManager::System, own)
            };
            let binary = std::env::current_exe().context("cannot tell where this program is")?;
            let installation = Installation {
                manager,
                other,
                operator,
                binary,
                project: dir,
            };
            match self.action {
                ServiceAction::Install { chat } => {
                    installation.install(if chat { &Unit::ALL } else { &Unit::DAEMONS })
                }
                ServiceAction::Uninstall => installation.uninstall(),
                ServiceAction::Show { unit } => installation.text(unit).map(output::write),
            }
        };
        client.blocking(work).await
    }
}

/// Where the units go, and for whom.
struct Installation {
    manager: ServiceManager,
    /// The manager that was not chosen.
    other: ServiceManager,
    operator: Operator,
    binary: PathBuf,
    project: PathBuf,
}

impl Installation {
    fn text(&self, unit: Unit) -> Result<String> {
        let operator = &self.operator;
        let values = UnitValues {
            user: (self.manager == ServiceManager::System)
                .then_some(operator.account.name.as_str()),
            binary: &self.binary,
            home: &operator.home,
            project: &self.project,
            path: operator.path.as_deref(),
        };
        unit::text(unit, &values)
    }

    fn install(&self, units: &[Unit]) -> Result<()> {
        let Self {
            manager,
            operator,
            binary,
            ..
        } = self;
        manager.check("install", operator)?;
        if *manager == ServiceManager::System {
            selinux::check(binary)?;
        }
        let mut changed = Vec::new();
        for &unit in units {
            let old = manager.installed(unit)?;
            let new = self.text(unit)?;
            self.ensure_no_conflict(unit, old.as_deref())?;
            changed.extend((old.as_ref() != Some(&new)).then_some((unit, new)));
        }
        operator.with_rights(|| {
            eaccess(binary, AccessFlags::X_OK).with_context(|| {
                format!(
                    "{} cannot run {}; copy it to /usr/local/bin",
                    operator.account.name,
                    binary.display()
                )
            })?;
            create_keys_file(&operator.home)
                .with_context(|| format!("cannot make {}", operator.home.keys().display()))
        })?;
        for (unit, text) in &changed {
            let file = manager.file(*unit);
            fs::create_dir_all(manager.folder())
                .and_then(|()| AtomicFile::at(&file).with_mode(0o644).write(text))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        manager.systemctl(&["daemon-reload"])?;
        manager.systemctl(&command(&["enable"], units.iter().copied()))?;
        if !changed.is_empty() {
            // Daemons that are up would go on with their former user, home and binary.
            let units = changed.iter().map(|(unit, _)| *unit);
            manager.systemctl(&command(&["try-restart"], units))?;
        }
        self.print_summary(units);
        Ok(())
    }

    /// The system has one pair of units, and a user has one pair of daemons.
    fn ensure_no_conflict(&self, unit: Unit, installed: Option<&str>) -> Result<()> {
        let name = &self.operator.account.name;
        if let Some(owner) = installed.and_then(unit::user).filter(|owner| owner != name) {
            bail!(
                "the system's units are {owner}'s; use `ralph service install --user`, or end theirs with \
                 `sudo ralph service uninstall`"
            );
        }
        let elsewhere = self
            .operator
            .with_rights(|| self.other.installed(unit))
            .unwrap_or_default();
        let flag = render::only_if(self.other != ServiceManager::System, " --user");
        ensure!(
            elsewhere.is_none_or(|text| unit::user(&text).is_some_and(|owner| owner != *name)),
            "{name} has units in {} already; `ralph service uninstall{flag}` removes them",
            self.other.folder().display()
        );
        Ok(())
    }

    fn print_summary(&self, units: &[Unit]) {
        let manager = &self.manager;
        let Operator { account, home, .. } = &self.operator;
        output::say(format!(
            "Installed and enabled the units in {}",
            manager.folder().display()
        ));
        output::say(format!("  user    {}", account.name));
        let show = |label: &str, path: &Path| {
            let path = text::printable(&path.to_string_lossy());
            output::say(format!("  {label:<7} {path}"));
        };
        show("binary", &self.binary);
        show("state", home.root());
        show("keys", &home.keys());
        let with_chat = units.contains(&Unit::Chat);
        if with_chat {
            show("chat", &self.project);
        }
        let chat = render::only_if(with_chat, " ralph-chat");
        let systemctl = manager.typed();
        output::paragraph(format!(
            "Start them with `{systemctl} start ralph-executor ralph-committee{chat}`. Live runs carry over."
        ));
        let linger = Path::new("/var/lib/systemd/linger").join(&account.name);
        if *manager != ServiceManager::System && !linger.exists() {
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
        let manager = &self.manager;
        manager.check("uninstall", &self.operator)?;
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

/// Returns the arguments with which `systemctl` does something to `units`.
fn command(verb: &[&'static str], units: impl Iterator<Item = Unit>) -> Vec<&'static str> {
    verb.iter().copied().chain(units.map(Unit::name)).collect()
}

/// Makes the environment file, unless it is there already.
fn create_keys_file(home: &Home) -> io::Result<()> {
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use ralph_ipc::keys::KeyFile;

    use super::*;

    #[test]
    fn the_environment_file_starts_private_and_empty_and_is_never_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path().join("new"));
        create_keys_file(&home).unwrap();
        assert_eq!(
            home.keys().metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        let keys = KeyFile::read(&home.keys());
        assert_eq!(keys.variables.iter().count(), 0);
        assert_eq!(keys.mistakes.len(), 0);

        fs::write(home.keys(), "KEY=mine").unwrap();
        create_keys_file(&home).unwrap();
        assert_eq!(fs::read_to_string(home.keys()).unwrap(), "KEY=mine");
    }
}
