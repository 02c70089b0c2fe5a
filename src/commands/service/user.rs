//! The user who ran `ralph service`. Under sudo that is not the user of this process.

use std::ffi::CString;

use anyhow::{Context, Result};
use nix::unistd::{User, getegid, geteuid, getgroups, initgroups, setegid, seteuid, setgroups};
use procfs::process::Process;
use ralph_ipc::Home;
use ralph_model::Env;

pub struct Operator {
    pub account: User,
    /// Where their own `ralph` looks for the daemons.
    pub home: Home,
    /// The `PATH` of their shell, which sudo replaces.
    pub path: Option<String>,
}

impl Operator {
    pub fn invoking(env: &Env) -> Result<Self> {
        let me = geteuid();
        let invoker = env.get("SUDO_USER").or(env.get("DOAS_USER"));
        let Some(name) = invoker.filter(|_| me.is_root()) else {
            let account =
                User::from_uid(me)?.with_context(|| format!("user {me} has no account"))?;
            return Ok(Self {
                account,
                home: Home::locate(env)?,
                path: env.get("PATH").map(str::to_owned),
            });
        };
        let account = User::from_name(name)?
            .with_context(|| format!("{name}, who ran sudo, has no account"))?;
        let before = before_sudo().unwrap_or_default();
        let mut theirs: Env = before.iter().chain(env.iter()).collect();
        theirs.set("HOME", account.dir.to_string_lossy());
        Ok(Self {
            account,
            home: Home::locate(&theirs)?,
            path: before.get("PATH").map(str::to_owned),
        })
    }

    /// Does `work` with this user's rights, so that what it makes is theirs and it follows no link as root.
    pub fn with_rights<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let uid = geteuid();
        let gid = getegid();
        let groups = getgroups()?;
        if uid == self.account.uid {
            return work();
        }
        initgroups(&CString::new(self.account.name.as_str())?, self.account.gid)?;
        setegid(self.account.gid)?;
        seteuid(self.account.uid)?;
        let done = work();
        seteuid(uid)?;
        setegid(gid)?;
        setgroups(&groups)?;
        done
    }
}

/// Returns the environment that sudo was started in. Sudo passes on little of it, and `RALPH_HOME` may be there.
fn before_sudo() -> Option<Env> {
    let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let name = |process: &Process| process.stat().map(|stat| stat.comm).unwrap_or_default();
    let mut ancestors = std::iter::successors(Process::myself().ok(), parent);
    let sudo = ancestors.find(|process| matches!(&*name(process), "sudo" | "doas"))?;
    let variables = sudo.environ().ok()?;
    let as_text = variables
        .iter()
        .map(|(name, value)| name.to_str().zip(value.to_str()));
    Some(as_text.flatten().collect())
}
