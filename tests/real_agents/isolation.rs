//! Keeps a real agent from the network, and from this machine's own agents, logins and keys.
//!
//! A test starts itself again in new namespaces. There it is root, has only loopback, and takes
//! every process with it when it ends.

use std::os::unix::fs::symlink;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use nix::unistd::geteuid;

use crate::agents::{self, Agent};
use crate::support::Project;

/// This variable is set only in the process inside the namespaces.
const INSIDE: &str = "REAL_AGENTS_INSIDE";
/// The `PATH` for setting the namespaces up. Ralph and the agents get the project's `PATH`.
const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
/// Agents read these folders whatever `HOME` is.
const MACHINE_SETTINGS: [&str; 4] = [
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/opencode",
];

/// Runs `body` in isolation, with a project that can find `agent`. It must be the whole of the
/// calling test.
pub fn isolate(agent: Agent, body: impl FnOnce(Project)) {
    if env::var_os(INSIDE).is_none() {
        agent.install();
        return start_again();
    }
    verify_process();
    let project = Project::at("a project", "state");
    project.confined();
    for program in [agent.program(), "node"] {
        symlink(
            agents::programs().join(program),
            project.bin().join(program),
        )
        .unwrap();
    }
    hide_machine_settings(&project);
    verify_project(&project, agent);
    body(project);
}

fn start_again() {
    let test = thread::current()
        .name()
        .expect("a test's thread has its name")
        .to_owned();
    let output = Command::new("unshare")
        .args((!geteuid().is_root()).then_some("--map-root-user"))
        .args(["--net", "--pid", "--mount-proc", "--kill-child"])
        // The shell stays, as the namespace's first process, to reap orphans.
        .args(["sh", "-c", r#"ip link set lo up && "$@"; exit"#, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", &test, "--ignored", "--nocapture"])
        .env_clear()
        .envs([("PATH", SYSTEM_PATH), (INSIDE, "1")])
        .stdin(Stdio::null())
        .output()
        .expect("`unshare`, from util-linux");

    print!("{}", String::from_utf8_lossy(&output.stderr));
    // A name that matched no test would succeed too.
    let has_run = String::from_utf8_lossy(&output.stdout).contains(" 1 passed;");
    assert!(
        output.status.success() && has_run,
        "the isolated test failed: {}",
        output.status
    );
}

fn verify_process() {
    let devices = fs::read_to_string("/proc/net/dev").unwrap();
    let devices: Vec<_> = devices
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0.trim()))
        .collect();
    assert_eq!(devices, ["lo"], "there is a network beyond loopback");
    assert_eq!(parent_id(), 1, "the machine's processes are in reach");
    assert!(geteuid().is_root(), "the agent would not run as root");

    // The shell adds the last three.
    let expected = [INSIDE, "PATH", "PWD", "SHLVL", "_"];
    let inherited: Vec<_> = env::vars()
        .map(|(name, _)| name)
        .filter(|name| !expected.contains(&name.as_str()))
        .collect();
    assert!(
        inherited.is_empty(),
        "the environment was not cleared of {inherited:?}"
    );
}

fn verify_project(project: &Project, agent: Agent) {
    let ask = |script: &str| {
        let output = project
            .command("bash")
            .args(["--login", "-c", script])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    };
    assert_eq!(Path::new(&ask("echo ~")), project.home());
    let files = ask("cd; find . -type f | sort");
    assert_eq!(
        files, "./.config/ralph/config.yml\n./.gitconfig",
        "the home is not fresh"
    );
    assert_eq!(project.env["PATH"], project.bin());

    let programs = Agent::ALL.map(Agent::program).join(" ");
    let found = ask(&format!(
        "printf '%s\\n' {programs} | sort -u | while read -r p; do type -aP $p; done"
    ));
    assert_eq!(
        Path::new(&found),
        project.bin().join(agent.program()),
        "another agent can be found"
    );
    let [found, ours] =
        [found.into(), agents::installation()].map(|path| fs::canonicalize(path).unwrap());
    assert!(
        found.starts_with(ours),
        "{} is not the tests' own copy",
        found.display()
    );
}

/// Only this test's mount namespace sees the change.
fn hide_machine_settings(project: &Project) {
    let mount = |how: &str, source: &Path, target: &str| {
        if Path::new(target).exists() {
            let status = Command::new("mount")
                .args(["--no-mtab", how])
                .arg(source)
                .arg(target)
                .status();
            assert!(
                status.expect("`mount`").success(),
                "{target} could not be hidden"
            );
        }
    };
    for folder in MACHINE_SETTINGS {
        mount("--types=tmpfs", Path::new("none"), folder);
    }
    // Some agents run commands in a login shell. Like Debian's, this profile gives it a fixed
    // `PATH`.
    let profile = project.scratch("profile");
    project.write(&profile, format!("PATH={}\n", project.bin().display()));
    mount("--bind", &profile, "/etc/profile");
}
