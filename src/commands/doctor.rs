//! `ralph doctor`

mod gates;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use console::style;
use nix::unistd::{AccessFlags, access, geteuid};
use ralph_ipc::keys::Keys;
use ralph_ipc::{DaemonKind, daemon};
use ralph_model::goal::Goal;
use ralph_model::settings::AgentSpec;
use ralph_model::status::State;
use ralph_model::{Member, Settings, text};
use ralph_process::Owner;

use super::gate_check::GateFlags;
use crate::client::Client;
use crate::exit::{self, Exit};
use crate::output;
use crate::render::{self, Table};

/// With less free space than this, a build is likely to fill the disk.
const LOW_DISK_BYTES: u64 = 1 << 30;

/// Check that a run could start here and be supervised, and run the gates. Spends no tokens
#[derive(Debug, clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    gates: GateFlags,
}

impl Doctor {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let root = client.project().await?;
        let mut report = Report::default();
        git(&mut report, client).await;
        report.check("home", home(client.home.root()));
        keys(&mut report, &client.home.keys());
        disks(&mut report, &[&root, client.home.root()]);
        let is_busy = daemons(&mut report, client).await;
        match client.settings().await {
            Ok(ralph_config::Resolved { settings, warnings }) => {
                report.ok("config", &config_file(client, &root));
                warnings
                    .iter()
                    .for_each(|warning| report.warn("config", warning));
                work(&mut report, client, &root, is_busy, &warnings).await;
                gates::check(&mut report, client, &root, &settings, &self.gates).await?;
                agents(&mut report, client, &root, &settings).await?;
                accounts(&mut report, client, &root, settings);
            }
            Err(error) => report.check("config", Err(error)),
        }
        output::say(report.table.render(output::width()));
        output::say(match report.problems {
            0 if report.red_gates > 0 => {
                format!(
                    "\nA run can start, but {} red.",
                    text::count(report.red_gates, "gate is", "gates are")
                )
            }
            0 => "\nNo problems.".to_owned(),
            n => format!("\n{}.", text::count(n, "problem", "problems")),
        });
        Ok(Exit::success_if(report.problems == 0))
    }
}

#[derive(Default)]
struct Report {
    table: Table,
    problems: usize,
    /// These are no problem in themselves: a run may be meant to fix them.
    red_gates: usize,
}

impl Report {
    fn ok(&mut self, subject: &str, finding: &str) {
        self.table.row([
            style("ok").green().to_string(),
            subject.to_owned(),
            render::prose(finding),
        ]);
    }

    fn warn(&mut self, subject: &str, finding: &str) {
        self.table.row([
            style("warning").yellow().to_string(),
            subject.to_owned(),
            render::prose(finding),
        ]);
    }

    fn problem(&mut self, subject: &str, finding: &str) {
        self.table.row([
            style("problem").red().to_string(),
            subject.to_owned(),
            render::prose(finding),
        ]);
        self.problems += 1;
    }

    fn check(&mut self, subject: &str, finding: Result<String>) {
        match finding {
            Ok(finding) => self.ok(subject, &finding),
            Err(error) => self.problem(subject, &exit::explain(&error)),
        }
    }
}

fn config_file(client: &Client, root: &Path) -> String {
    let usual = || {
        ralph_config::FILES
            .into_iter()
            .find(|name| root.join(name).exists())
    };
    match client.chosen_config(root) {
        Some(file) if client.options().config.is_some() => {
            format!("{}, from RALPH_CONFIG", file.display())
        }
        Some(file) => file.display().to_string(),
        None => usual()
            .unwrap_or("no ralph.yml, so the defaults apply")
            .to_owned(),
    }
}

async fn git(report: &mut Report, client: &Client) {
    report.check("git", git_version(client).await);
}

async fn git_version(client: &Client) -> Result<String> {
    client
        .blocking(|client| Ok(ralph_git::installed_version(&client.env)?))
        .await
}

/// The nearest folder that exists, which is where `path` would be made.
fn nearest(path: &Path) -> &Path {
    path.ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(path)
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

fn keys(report: &mut Report, path: &Path) {
    let Ok(file) = path.metadata() else { return };
    let Keys {
        variables,
        mistakes,
    } = Keys::read(path);
    let shown = path.display();
    report.ok(
        "keys",
        &format!(
            "{} in {shown}",
            text::count(variables.iter().count(), "variable", "variables")
        ),
    );
    mistakes
        .iter()
        .for_each(|mistake| report.problem("keys", mistake));
    if file.mode() & 0o077 != 0 {
        report.warn("keys", &format!("{shown} is not private; give it mode 600"));
    }
}

fn disks(report: &mut Report, places: &[&Path]) {
    let mut places: Vec<_> = places.iter().map(|place| nearest(place)).collect();
    places.dedup_by_key(|place| place.metadata().map(|folder| folder.dev()).ok());
    for place in places {
        let finding = nix::sys::statvfs::statvfs(place)
            .map_err(Into::into)
            .and_then(|disk| {
                let free = disk.blocks_available().saturating_mul(disk.fragment_size());
                ensure!(
                    free >= LOW_DISK_BYTES,
                    "only {} MiB free for {}; make room",
                    free >> 20,
                    place.display()
                );
                Ok(format!("{} GiB free for {}", free >> 30, place.display()))
            });
        report.check("disk", finding);
    }
}

/// Returns whether a live run owns this checkout.
async fn daemons(report: &mut Report, client: &Client) -> bool {
    let keeper = if daemon::is_managed(&client.home) {
        ", under systemd"
    } else {
        ""
    };
    let standing = |role| match client.pid(role) {
        Some(pid) => format!("up (process {pid}){keeper}"),
        None => "down; it is started when needed".to_owned(),
    };
    let runs = client.project_runs().await;
    let live = runs
        .iter()
        .flatten()
        .find(|run| !run.state.has_ended())
        .cloned();
    report.check("executor", runs.map(|_| standing(DaemonKind::Executor)));
    if let Some(run) = live.as_ref().filter(|run| run.state == State::Interrupted) {
        report.warn(
            "executor",
            &format!("run {} is interrupted; `ralph resume` continues it", run.id),
        );
    }
    match client
        .committee(live.as_ref().map(|run| run.id.clone()))
        .await
    {
        Ok(None) if live.is_some() && client.pid(DaemonKind::Executor).is_some() => {
            report.problem(
                "committee",
                "down, so the run cannot advance; see `ralph logs --daemon committee`",
            );
        }
        Ok(status) => {
            // With the committee down, reading its log shows whether its store is sound.
            let nothing = ralph_model::vote::VoteFilter {
                runs: Some(Vec::new()),
                ..Default::default()
            };
            report.check(
                "committee",
                client
                    .votes(nothing)
                    .await
                    .map(|_| standing(DaemonKind::Committee)),
            );
            let members = status.iter().flat_map(|status| &status.members);
            members
                .filter_map(render::committee::unreachable)
                .for_each(|why| report.problem("committee", &why));
        }
        Err(error) => report.check("committee", Err(error)),
    }
    live.is_some()
}

/// Checks the task file and the checkout. `told` are the warnings that the report has already.
async fn work(report: &mut Report, client: &Client, root: &Path, is_busy: bool, told: &[String]) {
    let project = root.to_owned();
    let launch = client.blocking(move |client| {
        let has_task = [&client.dir, &project]
            .iter()
            .any(|folder| ralph_tasks::discover(folder).is_some())
            || client.config(&project)?.input().is_some();
        has_task
            .then(|| ralph_executor::resolve(&client.options(), &client.env))
            .transpose()
    });
    match launch.await {
        Ok(None) => report.warn(
            "task",
            "there is no task file; `ralph init` writes one, or give `ralph run` a task",
        ),
        Ok(Some(launch)) => {
            report.ok("task", &render::launch::work(&launch.goal));
            launch
                .warnings
                .iter()
                .filter(|warning| !told.contains(warning))
                .for_each(|warning| report.warn("task", warning));
            if matches!(&launch.goal, Goal::Stories { plan, .. } if plan.stories.iter().all(|story| story.done))
            {
                report.warn("task", "every story is done already");
            }
        }
        Err(error) => report.check("task", Err(error)),
    }
    let project = root.to_owned();
    let dirty = client.blocking(
        move |Client { env, .. }| match ralph_git::find_root(&project) {
            Some(_) => Ok(ralph_git::Repo::open(&project, &env)?.dirty_files()?),
            None if ralph_git::is_empty_folder(&project) => Ok(Vec::new()),
            None => bail!(
                "{} is not a git repository; run `git init` and commit its files",
                project.display()
            ),
        },
    );
    match dirty.await {
        Ok(files) if files.is_empty() || is_busy => report.ok("project", &root.to_string_lossy()),
        Ok(files) => report.warn(
            "project",
            &format!("uncommitted changes to {}", text::some_of(&files)),
        ),
        Err(error) => report.check("project", Err(error)),
    }
}

async fn agents(
    report: &mut Report,
    client: &Client,
    root: &Path,
    settings: &Settings,
) -> Result<()> {
    let specialists: Vec<_> = settings.specialists().collect();
    let mut roles: Vec<(&str, Option<&AgentSpec>)> = vec![("agent", Some(&settings.agent))];
    roles.extend(
        settings
            .fallback
            .iter()
            .map(|agent| ("fallback", Some(agent))),
    );
    roles.extend(
        specialists
            .iter()
            .map(|(purpose, agent)| (purpose.as_str(), Some(*agent))),
    );
    roles
        .extend(Member::ALL.map(|member| (member.name(), settings.committee.members.get(&member))));

    // A home of their own, so that a check creates nothing in the real one.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let owner = Owner::new(scratch.path(), "doctor");
    let env = client
        .blocking(|Client { home, env, .. }| Ok(home.with_keys(&env)))
        .await?;
    let mut probed: Vec<(&AgentSpec, Result<String, String>)> = Vec::new();
    for (role, agent) in roles {
        let Some(agent) = agent else {
            report.ok(role, "votes by rule");
            continue;
        };
        let finding = match probed.iter().find(|(known, _)| *known == agent) {
            Some((_, finding)) => finding.clone(),
            None => ralph_agent::probe(agent, &env, root, &owner).await,
        };
        match &finding {
            Ok(version) => report.ok(
                role,
                &format!("{}: {version}", render::launch::agent(agent)),
            ),
            Err(why) => report.problem(role, &format!("{}: {why}", render::launch::agent(agent))),
        }
        probed.push((agent, finding));
    }
    Ok(())
}

fn accounts(report: &mut Report, client: &Client, root: &Path, mut settings: Settings) {
    ralph_executor::find_payers(&mut settings, root, &client.env);
    for account in settings.accounts() {
        let say = if account.is_not_as_asked() {
            Report::warn
        } else {
            Report::ok
        };
        say(report, "who pays", &render::billing::account(&account));
    }
}
