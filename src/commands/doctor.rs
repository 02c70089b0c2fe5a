//! `ralph doctor`

mod fleet;
mod gates;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use console::{StyledObject, style};
use nix::unistd::{AccessFlags, access, geteuid};
use ralph_executor::sandbox::require_usable;
use ralph_ipc::keys::KeyFile;
use ralph_ipc::{DaemonKind, daemon};
use ralph_model::goal::Goal;
use ralph_model::sandbox::Sandbox;
use ralph_model::settings::AgentSpec;
use ralph_model::status::RunState;
use ralph_model::vote::VoteFilter;
use ralph_model::{Member, Settings, text};
use ralph_process::TreeOwner;

use super::gate_check::GateFlags;
use crate::client::Client;
use crate::exit::{self, Exit};
use crate::output;
use crate::render::{self, Table};

/// With less free space than this, a build is likely to fill the disk.
const LOW_DISK_BYTES: u64 = 1 << 30;

/// Check that a run could start here and be supervised, and run the gates. Spends no tokens
#[derive(clap::Args)]
pub struct DoctorCommand {
    #[command(flatten)]
    gates: GateFlags,
}

impl DoctorCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let root = client.project().await?;
        let mut checkup = Checkup {
            client,
            root: &root,
            table: Table::default(),
            problems: 0,
            red_gates: 0,
            is_sandbox_usable: true,
        };
        let git = client.blocking(|client| Ok(ralph_git::installed_version(&client.env)?));
        checkup.check("git", git.await);
        checkup.check("home", home(client.home.root()));
        checkup.keys();
        checkup.disks();
        let has_live_run = checkup.daemons().await;
        match client.settings().await {
            Ok(ralph_config::Resolved { settings, warnings }) => {
                checkup.ok("config", &config_file(client, &root));
                checkup.warn_of_each("config", &warnings);
                checkup.task(&warnings).await;
                checkup.checkout(has_live_run).await;
                checkup.sandbox(&settings).await;
                checkup.fleet(&settings).await?;
                checkup.gates(&settings, &self.gates).await?;
                checkup.agents(&settings).await?;
                checkup.accounts(settings);
            }
            Err(error) => checkup.check("config", Err(error)),
        }
        output::say(checkup.table.render(output::width()));
        output::say(match checkup.problems {
            0 if checkup.red_gates > 0 => {
                let gates = text::count(checkup.red_gates, "gate is", "gates are");
                format!("\nA run can start, but {gates} red.")
            }
            0 => "\nNo problems.".to_owned(),
            n => format!("\n{}.", text::count(n, "problem", "problems")),
        });
        Ok(Exit::success_if(checkup.problems == 0))
    }
}

/// The project that is being checked, and the findings so far.
struct Checkup<'a> {
    client: &'a Client,
    root: &'a Path,
    table: Table,
    problems: usize,
    /// These are no problem in themselves: a run may be meant to fix them.
    red_gates: usize,
    is_sandbox_usable: bool,
}

impl Checkup<'_> {
    fn add(&mut self, level: StyledObject<&str>, subject: &str, finding: &str) {
        self.table.row(&[&level, &subject, &render::prose(finding)]);
    }

    fn ok(&mut self, subject: &str, finding: &str) {
        self.add(style("ok").green(), subject, finding);
    }

    fn warn(&mut self, subject: &str, finding: &str) {
        self.add(style("warning").yellow(), subject, finding);
    }

    fn warn_of_each(&mut self, subject: &str, warnings: impl IntoIterator<Item: AsRef<str>>) {
        for warning in warnings {
            self.warn(subject, warning.as_ref());
        }
    }

    fn problem(&mut self, subject: &str, finding: &str) {
        self.add(style("problem").red(), subject, finding);
        self.problems += 1;
    }

    fn check(&mut self, subject: &str, finding: Result<String>) {
        match finding {
            Ok(finding) => self.ok(subject, &finding),
            Err(error) => self.problem(subject, &exit::explain(&error)),
        }
    }

    async fn sandbox(&mut self, settings: &Settings) {
        let finding = render::launch::sandbox(settings);
        if settings.sandbox.is_none() {
            return self.warn("sandbox", &finding);
        }
        let (settings, root) = (settings.clone(), self.root.to_owned());
        let check = move |client: Client| require_usable(&settings, &root, &client.env);
        let checked = self.client.blocking(check).await;
        self.is_sandbox_usable = checked.is_ok();
        self.check("sandbox", checked.map(|()| finding));
    }

    fn keys(&mut self) {
        let path = &self.client.home.keys();
        let Ok(file) = path.metadata() else { return };
        let keys = KeyFile::read(path);
        let shown = path.display();
        let variables = text::count(keys.variables.iter().count(), "variable", "variables");
        self.ok("keys", &format!("{variables} in {shown}"));
        for mistake in &keys.mistakes {
            self.problem("keys", mistake);
        }
        if file.mode() & 0o077 != 0 {
            self.warn("keys", &format!("{shown} is not private; give it mode 600"));
        }
    }

    fn disks(&mut self) {
        let mut places = vec![nearest(self.root), nearest(self.client.home.root())];
        places.dedup_by_key(|place| place.metadata().map(|folder| folder.dev()).ok());
        for place in places {
            self.check("disk", free_space(place));
        }
    }

    /// Returns whether a live run owns this checkout.
    async fn daemons(&mut self) -> bool {
        let client = self.client;
        let managed = render::only_if(daemon::is_managed(&client.home), ", under systemd");
        let state = |kind| match client.pid(kind) {
            Some(pid) => format!("up (process {pid}){managed}"),
            None => "down; it is started when needed".to_owned(),
        };
        let runs = client.project_runs().await;
        let live = runs
            .iter()
            .flatten()
            .find(|run| !run.state.has_ended())
            .cloned();
        self.check("executor", runs.map(|_| state(DaemonKind::Executor)));
        if let Some(run) = live
            .as_ref()
            .filter(|run| run.state == RunState::Interrupted)
        {
            let finding = format!("run {} is interrupted; `ralph resume` continues it", run.id);
            self.warn("executor", &finding);
        }
        let live = live.map(|run| run.id);
        match client.committee(live.clone()).await {
            Ok(None) if live.is_some() && client.pid(DaemonKind::Executor).is_some() => {
                let finding =
                    "down, so the run cannot advance; see `ralph logs --daemon committee`";
                self.problem("committee", finding);
            }
            Ok(status) => {
                // With the committee down, reading its log shows whether its store is intact.
                let nothing = VoteFilter {
                    runs: Some(Vec::new()),
                    ..VoteFilter::default()
                };
                let votes = client.votes(nothing).await;
                self.check("committee", votes.map(|_| state(DaemonKind::Committee)));
                let members = status.iter().flat_map(|status| &status.members);
                for why in members.filter_map(render::committee::unreachable) {
                    self.problem("committee", &why);
                }
            }
            Err(error) => self.check("committee", Err(error)),
        }
        live.is_some()
    }

    /// Checks the task file. `reported` are the warnings that are among the findings already.
    async fn task(&mut self, reported: &[String]) {
        let project = self.root.to_owned();
        let launch = self.client.blocking(move |client| {
            let has_file = |folder| ralph_tasks::discover(folder).is_some();
            let has_task = has_file(&client.dir)
                || has_file(&project)
                || client.config(&project)?.input().is_some();
            let resolve = || ralph_executor::resolve(&client.options(), &client.env);
            has_task.then(resolve).transpose()
        });
        match launch.await {
            Ok(None) => self.warn(
                "task",
                "there is no task file; `ralph init` writes one, or give `ralph run` a task",
            ),
            Ok(Some(mut launch)) => {
                self.ok("task", &render::launch::work(&launch.goal));
                launch.warnings.retain(|new| !reported.contains(new));
                self.warn_of_each("task", &launch.warnings);
                if matches!(&launch.goal, Goal::Stories { plan, .. } if plan.stories.iter().all(|story| story.done))
                {
                    self.warn("task", "every story is done already");
                }
            }
            Err(error) => self.check("task", Err(error)),
        }
    }

    async fn checkout(&mut self, has_live_run: bool) {
        let project = self.root.to_owned();
        let dirty = self
            .client
            .blocking(move |client| match ralph_git::find_root(&project) {
                Some(_) => Ok(ralph_git::Repo::open(&project, &client.env)?.dirty_files()?),
                None if ralph_git::is_empty_folder(&project) => Ok(Vec::new()),
                None => bail!(
                    "{} is not a git repository; run `git init` and commit its files",
                    project.display()
                ),
            });
        match dirty.await {
            Ok(files) if files.is_empty() || has_live_run => {
                self.ok("project", &self.root.to_string_lossy())
            }
            Ok(files) => self.warn(
                "project",
                &format!("uncommitted changes to {}", text::first_few(&files)),
            ),
            Err(error) => self.check("project", Err(error)),
        }
    }

    async fn agents(&mut self, settings: &Settings) -> Result<()> {
        let specialists: Vec<_> = settings.specialists().collect();
        let mut roles = vec![("agent", Some(&settings.agent))];
        for agent in &settings.fallback {
            roles.push(("fallback", Some(agent)));
        }
        for (purpose, agent) in &specialists {
            roles.push((purpose, Some(*agent)));
        }
        if settings.fleet.is_some() {
            for (role, agent) in roles.drain(..) {
                let name = agent.map(render::launch::agent).unwrap_or_default();
                self.ok(
                    role,
                    &format!("{name}: not started, since it runs on the workers"),
                );
            }
        }
        for member in Member::ALL {
            roles.push((member.name(), settings.committee.members.get(&member)));
        }

        // A home of their own, so that a check creates nothing in the real one.
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let owner = TreeOwner::new(scratch.path(), "doctor");
        let env = self.client.env_with_keys().await?;
        let mut probed: Vec<(&AgentSpec, Result<String, String>)> = Vec::new();
        for (role, agent) in roles {
            let Some(agent) = agent else {
                self.ok(role, "votes by rule");
                continue;
            };
            let finding = match probed.iter().find(|(known, _)| *known == agent) {
                Some((_, finding)) => finding.clone(),
                None if !self.is_sandbox_usable => {
                    self.ok(role, "not started, since the sandbox does not work");
                    continue;
                }
                None => {
                    let sandbox = Sandbox::of(settings, self.client.home.root());
                    ralph_agent::probe(agent, &env, self.root, sandbox, &owner).await
                }
            };
            let name = render::launch::agent(agent);
            match &finding {
                Ok(version) => self.ok(role, &format!("{name}: {version}")),
                Err(why) => self.problem(role, &format!("{name}: {why}")),
            }
            probed.push((agent, finding));
        }
        Ok(())
    }

    fn accounts(&mut self, mut settings: Settings) {
        ralph_executor::find_payers(&mut settings, self.root, &self.client.env);
        for account in settings.accounts() {
            let finding = render::billing::account(&account);
            if account.billing_differs() {
                self.warn("who pays", &finding);
            } else {
                self.ok("who pays", &finding);
            }
        }
    }
}

fn config_file(client: &Client, root: &Path) -> String {
    let mut names = ralph_config::FILES.into_iter();
    let usual = names.find(|name| root.join(name).exists());
    match client.chosen_config(root) {
        Some(file) if client.options().config.is_some() => {
            format!("{}, from RALPH_CONFIG", file.display())
        }
        Some(file) => file.display().to_string(),
        None => usual
            .unwrap_or("no ralph.yml, so the defaults apply")
            .to_owned(),
    }
}

/// Returns the nearest folder that exists, which is where `path` would be made.
fn nearest(path: &Path) -> &Path {
    let mut folders = path.ancestors();
    folders.find(|folder| folder.exists()).unwrap_or(path)
}

fn home(root: &Path) -> Result<String> {
    let shown = root.display();
    let remedy = "set RALPH_HOME to a folder of your own";
    let is_writable = nearest(root).is_dir() && access(nearest(root), AccessFlags::W_OK).is_ok();
    ensure!(is_writable, "{shown} cannot be written to; {remedy}");
    match root.metadata() {
        Ok(folder) if folder.uid() != geteuid().as_raw() => {
            bail!("{shown} is another user's; {remedy}")
        }
        Ok(_) => Ok(shown.to_string()),
        Err(_) => Ok(format!("{shown}, which the first run will make")),
    }
}

fn free_space(place: &Path) -> Result<String> {
    let disk = nix::sys::statvfs::statvfs(place)?;
    let free = disk.blocks_available().saturating_mul(disk.fragment_size());
    let place = place.display();
    if free < LOW_DISK_BYTES {
        bail!("only {} MiB free for {place}; make room", free >> 20);
    }
    Ok(format!("{} GiB free for {place}", free >> 30))
}
