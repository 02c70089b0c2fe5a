//! Whether a project's runs are confined, and finding a confined script's process from outside.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use ralph_model::sandbox::Sandbox;
use serde_json::{Value, json};

use super::Project;

/// Set in each id that `pid_of` in the prelude makes. No real pid is so large.
const CONFINED: u64 = 1 << 30;

/// Whether projects are confined unless a test chooses: as `TEST_SANDBOX` says, or else wherever bubblewrap works.
pub fn is_on_by_default() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| match env::var("TEST_SANDBOX").as_deref() {
        Ok("on") => true,
        Ok("off") => false,
        Ok(other) => panic!("TEST_SANDBOX must be `on` or `off`, not `{other}`"),
        Err(_) => {
            let env = ralph_process::current_env();
            ralph_process::check_sandbox(&Sandbox::default(), &env, &env::temp_dir()).is_ok()
        }
    });
    *IS_ON
}

impl Project {
    /// Confines the project's runs, whatever the default is. Scripts can write `$SCRATCH`.
    pub fn confined(&self) -> &Self {
        self.set_user_key("sandbox", json!({"write": [self.scratch("")]}))
    }

    /// For a test of what Ralph does about the harm that only an unconfined program can do.
    pub fn unconfined(&self) -> &Self {
        self.set_user_key("sandbox", false)
    }

    /// Lets gates and agents have these variables, although they look like secrets.
    pub fn passing(&self, names: &[&str]) -> &Self {
        self.allow("env", names)
    }

    pub fn writing(&self, folder: &Path) -> &Self {
        self.allow("write", json!([self.scratch(""), folder]))
    }

    fn allow(&self, key: &str, list: impl Into<Value>) -> &Self {
        let Value::Object(mut sandbox) = self.user_config()["sandbox"].take() else {
            return self;
        };
        sandbox.insert(key.to_owned(), list.into());
        self.set_user_key("sandbox", sandbox)
    }

    /// Sets a key of the user's own `config.yml`, which is kept as JSON.
    pub fn set_user_key(&self, key: &str, value: impl Into<Value>) -> &Self {
        let mut config = self.user_config();
        config[key] = value.into();
        self.write(self.home().join(USER_FILE), format!("{config:#}\n"))
    }

    fn user_config(&self) -> Value {
        let text = fs::read(self.home().join(USER_FILE)).unwrap_or(b"{}".into());
        serde_json::from_slice(&text).expect("JSON")
    }
}

const USER_FILE: &str = ".config/ralph/config.yml";

/// Returns the real pid for one that a script has given, unless that is of a confined process which has gone.
pub fn real_pid(given: u32) -> Option<u32> {
    if u64::from(given) < CONFINED {
        return Some(given);
    }
    let id_of = |pid: u32| {
        let process = procfs::process::Process::new(pid.cast_signed()).ok()?;
        let inner = process.status().ok()?.nspid?.pop()?;
        let namespace = fs::metadata(format!("/proc/{pid}/ns/pid")).ok()?.ino();
        let started = process.stat().ok()?.starttime;
        let mixed = namespace * 1_000_003 + started * 7_919 + u64::try_from(inner).ok()?;
        Some(mixed % CONFINED + CONFINED)
    };
    let entries = fs::read_dir("/proc").expect("/proc").flatten();
    let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(|&pid| id_of(pid) == Some(given.into()))
}
