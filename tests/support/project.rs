//! A git project with a home, a state folder and a `PATH` of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::sandbox;

/// The only programs on a project's `PATH`, so that Ralph can never find an agent that the machine
/// has.
const TOOLS: &str = "awk basename bash cat chmod cmp cp cut date dd diff dirname env expr find git grep head ln ls \
                     make mkdir mkfifo mktemp mv printf rm rmdir sed seq setsid sh sleep sort tail tee test touch \
                     tr true uname wc xargs yes";

/// A scratch project. Dropping it shuts the daemons down, and fails the test if a process is left
/// or a daemon panicked.
pub struct Project {
    /// The checkout.
    pub dir: PathBuf,
    /// `$RALPH_HOME`.
    pub state: PathBuf,
    /// The whole environment of every command.
    pub env: BTreeMap<String, OsString>,
    /// What the latest commands printed, for the report of a failure.
    pub(super) transcript: Mutex<Vec<String>>,
    root: TempDir,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    /// Creates a repository on `main` with no commit. Review is off. The one gate fails while there
    /// is a file `broken`, and prints that file.
    pub fn new() -> Self {
        Self::at("project", "state")
    }

    /// Does what [`Project::new`] does, with the checkout and `$RALPH_HOME` at these paths, which
    /// may be absolute.
    pub fn at(dir: impl AsRef<Path>, state: impl AsRef<Path>) -> Self {
        let project = Self::bare(dir, state);
        project.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        project
            .set("review", false)
            .gate("! cat broken 2>/dev/null");
        project
    }

    /// Creates a project with this many stories, each of which gets one attempt.
    pub fn with_one_attempt(stories: usize) -> Self {
        let project = Self::new();
        project.stories(stories).set("limits.attempts", 1);
        project
    }

    /// Creates an empty folder, with no repository and no `ralph.yml`.
    pub fn bare(dir: impl AsRef<Path>, state: impl AsRef<Path>) -> Self {
        let temp = env::temp_dir().canonicalize().expect("a temporary folder");
        let root = TempDir::with_prefix_in("ralph-test-", temp).expect("a temporary folder");
        let dir = root.path().join(dir);
        let state = root.path().join(state);
        let mut env = BTreeMap::from([
            ("RALPH_HOME".to_owned(), state.clone().into()),
            ("PROJECT".to_owned(), dir.clone().into()),
            ("LANG".to_owned(), "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM".to_owned(), "1".into()),
            ("GIT_CEILING_DIRECTORIES".to_owned(), root.path().into()),
        ]);
        // Git's syncs only cost a test time. The benchmark, which is a release build, pays for
        // them.
        if cfg!(debug_assertions) {
            env.insert("GIT_TEST_FSYNC".to_owned(), "0".into());
        }
        for (name, folder) in [
            ("HOME", "home"),
            ("PATH", "bin"),
            ("SCRATCH", "scratch"),
            ("TMPDIR", "tmp"),
        ] {
            fs::create_dir(root.path().join(folder)).expect("a scratch folder");
            env.insert(name.to_owned(), root.path().join(folder).into());
        }
        fs::create_dir_all(&dir).expect("the project's folder");
        let project = Self {
            dir,
            state,
            env,
            transcript: Mutex::default(),
            root,
        };
        for tool in TOOLS.split_whitespace() {
            project.link_tool(tool);
        }
        project.link_tool("bwrap");
        // For `. prelude` in a gate or a filter.
        project.write(project.bin().join("prelude"), Self::PRELUDE);
        match sandbox::is_on_by_default() {
            true => project.confined(),
            false => project.unconfined(),
        };
        project.write(
            project.home().join(".gitconfig"),
            "[user]\nname = Pat\nemail = pat@example.invalid\n",
        );
        project
    }

    /// Puts one of the machine's tools on the project's `PATH`. Returns false if the machine lacks
    /// it.
    pub fn link_tool(&self, tool: &str) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        // A version manager's shim, earlier on the path, would not work in this environment.
        let folders = ["/usr/bin", "/bin"]
            .map(PathBuf::from)
            .into_iter()
            .chain(env::split_paths(&path));
        let found = folders
            .map(|folder| folder.join(tool))
            .find(|file| file.is_file());
        found
            .map(|file| symlink(file, self.bin().join(tool)).expect("a link to a tool"))
            .is_some()
    }

    /// Returns the folder that holds all of this test's files.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// Returns the only folder on the `PATH`.
    pub fn bin(&self) -> PathBuf {
        self.root().join("bin")
    }

    /// Returns the path of a file in `$SCRATCH`, a folder outside the checkout that scripts and the
    /// test share.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.root().join("scratch").join(name)
    }

    /// Writes a file, and the folders above it. A relative path starts from the checkout.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().expect("a file")).expect("the file's folder");
        fs::write(&path, bytes)
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        self
    }

    pub fn write_program(&self, path: impl AsRef<Path>, text: &str) -> &Self {
        // Another process makes the copy. If this one had the file open while another test's thread
        // forked, running the file would fail with ETXTBSY.
        let draft = self.scratch("draft");
        let path = self.dir.join(path);
        self.write(&draft, text);
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).expect("a program");
        fs::create_dir_all(path.parent().expect("a file")).expect("the program's folder");
        let copied = self.command("cp").arg("-p").args([&draft, &path]).status();
        assert!(
            copied.is_ok_and(|status| status.success()),
            "cannot write {}",
            path.display()
        );
        self
    }

    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        fs::remove_file(self.dir.join(path)).expect("a file to remove");
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        match fs::read(self.dir.join(&path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {}: {error}", path.as_ref().display()),
        }
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.dir.join(path).symlink_metadata().is_ok()
    }

    /// Sets a key of `ralph.yml`, such as `limits.attempts`. The file is kept as JSON, which is
    /// YAML.
    pub fn set(&self, key: &str, value: impl Into<Value>) -> &Self {
        let mut config = if self.has("ralph.yml") {
            self.json("ralph.yml")
        } else {
            json!({})
        };
        *key.split('.')
            .fold(&mut config, |table, name| &mut table[name]) = value.into();
        self.write("ralph.yml", format!("{config:#}\n"))
    }

    /// Makes `command` the only gate.
    pub fn gate(&self, command: &str) -> &Self {
        self.set("gates", json!([{"name": "check", "command": command}]))
    }

    /// Writes a `prd.json` for the branch `ralph/work`, with the stories `S1` to `S<count>`.
    pub fn stories(&self, count: usize) -> &Self {
        let story = |n| {
            json!({
                "id": format!("S{n}"),
                "title": format!("Part {n}"),
                "acceptanceCriteria": [format!("there is a file S{n}.txt")],
                "priority": n,
                "passes": false,
                "notes": "",
            })
        };
        let stories: Vec<_> = (1..=count).map(story).collect();
        let plan = json!({"project": "Parts", "branchName": "ralph/work", "userStories": stories});
        self.write("prd.json", format!("{plan:#}\n"))
    }

    /// Sets a field of the `n`th story, from 1.
    pub fn story(&self, n: usize, field: &str, value: impl Into<Value>) -> &Self {
        let mut plan = self.json("prd.json");
        plan["userStories"][n - 1][field] = value.into();
        self.write("prd.json", format!("{plan:#}\n"))
    }

    /// Returns the stories that `prd.json` marks as done.
    pub fn marked(&self) -> Vec<String> {
        let plan = self.json("prd.json");
        let stories = plan["userStories"]
            .as_array()
            .expect("a list of stories")
            .iter();
        let done = stories.filter(|story| story["passes"] == true);
        done.map(|story| story["id"].as_str().expect("an id").to_owned())
            .collect()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).expect("a JSON file")
    }
}
