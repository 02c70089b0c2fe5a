//! What the scripted person does, and their own record of it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::BRANCH;
use crate::support::*;

/// Begins every line that the person writes.
const MARK: &str = "written by the person";
const TRACKED: [&str; 2] = ["essay.txt", "docs/guide.txt"];

pub struct Person<'p> {
    p: &'p Project,
    rng: StdRng,
    /// Numbers each line, branch and tag.
    made: usize,
    /// Where the person left each tag, and each branch but the run's.
    refs: BTreeMap<String, String>,
    /// Each commit, and the branch that it was made on, if any.
    commits: Vec<(String, Option<String>)>,
    /// The lines that the person has neither committed nor stashed, and the file of each.
    edits: Vec<(String, String)>,
    /// The files that the person never added.
    untracked: Vec<String>,
    stash: String,
}

impl<'p> Person<'p> {
    pub fn write_tracked_files(p: &Project) {
        for file in TRACKED {
            p.write(file, "To begin with\n");
        }
    }

    pub fn new(p: &'p Project, rng: StdRng) -> Self {
        let refs = BTreeMap::from([("refs/heads/main".to_owned(), p.head())]);

        Self {
            p,
            rng,
            made: 0,
            refs,
            commits: Vec::new(),
            edits: Vec::new(),
            untracked: Vec::new(),
            stash: String::new(),
        }
    }

    /// Makes changes that need no checkout, since a live run owns that.
    pub fn work_beside_the_run(&mut self) {
        if self.rng.random_bool(0.5) {
            self.tag("main");
        }
        // Git lets no other worktree have the branch that the checkout is on.
        if self.rng.random_bool(0.5) && self.p.branch() == BRANCH {
            let main = self.refs["refs/heads/main"].clone();
            let line = self.line();
            let commit = self
                .p
                .git(&["commit-tree", "-p", &main, "-m", &line, "main^{tree}"]);
            self.p.git(&[
                "update-ref",
                "-m",
                "pull: Fast-forward",
                "refs/heads/main",
                &commit,
                &main,
            ]);
            self.refs.insert("refs/heads/main".to_owned(), commit);
        }
    }

    pub fn work_in_the_checkout(&mut self) {
        self.note_kept_edits();
        for _ in 0..self.rng.random_range(1..6) {
            match self.rng.random_range(0..9) {
                0 | 1 => self.edit(),
                2 => self.write_new_file(),
                3 | 4 => self.commit(),
                5 => self.stash(),
                6 => self.tag("HEAD"),
                _ => self.switch(),
            }
        }
    }

    /// Commits the person's edits, and goes back to the run's branch.
    pub fn return_to_run_branch(&mut self) {
        self.note_kept_edits();
        if self.p.branch() != BRANCH {
            self.commit();
            self.try_switch(&[BRANCH]);
        }
        // A crash can leave the index behind `HEAD`, and git then refuses to switch.
        if self.p.branch() != BRANCH {
            self.git(&["reset", "--quiet"]);
            self.try_switch(&[BRANCH]);
        }
    }

    /// Asserts that all the person's work is where they put it, and that none of it is in a story's
    /// commit.
    #[track_caller]
    pub fn check(&self) {
        let p = self.p;
        let listed = p.git(&[
            "for-each-ref",
            "--format=%(refname) %(objectname)",
            "refs/heads",
            "refs/tags",
        ]);
        let refs: BTreeMap<_, _> = listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        for (name, commit) in &self.refs {
            assert_eq!(refs.get(name.as_str()), Some(&commit.as_str()), "{name}");
        }
        assert_eq!(
            p.git(&["stash", "list", "--format=%H"]),
            self.stash,
            "the stash"
        );
        for (commit, branch) in &self.commits {
            // Until Ralph is back, a worktree that git was killed while adding would fail `--all`.
            let holders = branch
                .as_deref()
                .map_or(vec!["HEAD", "--glob=refs/*"], |branch| vec![branch]);
            let stray = p.git(&[&["rev-list", "-1", commit, "--not"], &holders[..]].concat());
            assert_eq!(stray, "", "their commit is no longer on {branch:?}");
        }
        for (file, line) in &self.edits {
            let text = fs::read_to_string(p.dir.join(file)).unwrap_or_default();
            assert!(text.contains(line), "{line:?} has gone from {file}");
        }
        assert_lacks(
            &p.git(&["log", "--branches", "--grep=^Ralph-Story:", "--patch"]),
            &[&format!("+{MARK}")],
        );
        if !self.untracked.is_empty() {
            let files = self.untracked.iter().map(String::as_str);
            let args: Vec<_> = ["log", "--branches", "--oneline", "--"]
                .into_iter()
                .chain(files)
                .collect();
            assert_eq!(
                p.git(&args),
                "",
                "an untracked file of theirs was committed"
            );
        }
    }

    fn line(&mut self) -> String {
        self.made += 1;
        format!("{MARK}, number {}.", self.made)
    }

    fn append(&mut self, file: &str) {
        let line = self.line();
        let mut open = fs::File::options()
            .append(true)
            .create(true)
            .open(self.p.dir.join(file))
            .unwrap();
        writeln!(open, "{line}").unwrap();
        self.log(&format!("adds {line:?} to {file}"));
        self.edits.push((file.to_owned(), line));
    }

    fn edit(&mut self) {
        let file = *TRACKED.choose(&mut self.rng).unwrap();
        self.append(file);
    }

    fn write_new_file(&mut self) {
        let file = format!("idea-{}.txt", self.made);
        self.append(&file);
        self.untracked.push(file);
    }

    fn commit(&mut self) {
        self.edit();
        // `--all` takes an agent's unfinished edits along.
        let files = if self.rng.random_bool(0.3) {
            &["--all"]
        } else {
            &TRACKED[..]
        };
        self.git(&[&["commit", "--quiet", "--message=My own work"], files].concat());
        let commit = self.p.head();
        let branch = Some(self.p.branch()).filter(|branch| !branch.is_empty());
        if let Some(branch) = branch.as_ref().filter(|branch| *branch != BRANCH) {
            self.refs
                .insert(format!("refs/heads/{branch}"), commit.clone());
        }
        self.commits.push((commit, branch));
        self.forget_tracked_edits();
    }

    /// Takes an agent's unfinished edits along, as `git stash` does.
    fn stash(&mut self) {
        self.edit();
        self.git(&["stash", "--quiet"]);
        self.stash = self.p.git(&["stash", "list", "--format=%H"]);
        self.note_kept_edits();
    }

    fn tag(&mut self, target: &str) {
        self.made += 1;
        let name = format!("v{}", self.made);
        self.git(&["tag", &name, target]);
        self.refs.insert(
            format!("refs/tags/{name}"),
            self.p.git(&["rev-parse", &name]),
        );
    }

    fn switch(&mut self) {
        self.made += 1;
        let new = format!("topic-{}", self.made);
        let places: [&[&str]; 5] = [
            &["main"],
            &["main"],
            &[BRANCH],
            &["--detach", "main"],
            &["--create", &new],
        ];
        let place = *places.choose(&mut self.rng).unwrap();
        self.try_switch(place);
        if self.p.branch() == new {
            self.refs.insert(format!("refs/heads/{new}"), self.p.head());
        }
    }

    /// Runs `git switch`, which may refuse because of uncommitted files.
    fn try_switch(&mut self, place: &[&str]) {
        if self.p.branch().is_empty() {
            self.tag("HEAD");
        }
        let switched = self
            .p
            .command("git")
            .args(["switch", "--quiet"])
            .args(place)
            .output()
            .unwrap();
        self.log(&format!(
            "git switch {}: {}",
            place.join(" "),
            switched.status
        ));
        self.note_kept_edits();
    }

    /// Stops looking in the checkout for edits that Ralph has committed or the person has stashed,
    /// and tracks the commits instead.
    fn note_kept_edits(&mut self) {
        let p = self.p;
        let mut commits = Vec::new();
        self.edits.retain(|(file, line)| {
            let search = format!("-S{line}");
            let commit = p.git(&["log", "--format=%H", &search, "--branches", "--", file]);
            commits.extend(commit.lines().map(|commit| (commit.to_owned(), None)));
            let is_stashed = !self.stash.is_empty()
                && TRACKED.contains(&file.as_str())
                && p.git(&["show", &format!("stash:{file}")]).contains(line);
            commit.is_empty() && !is_stashed
        });
        self.commits.extend(commits);
    }

    fn forget_tracked_edits(&mut self) {
        self.edits
            .retain(|(file, _)| !TRACKED.contains(&file.as_str()));
    }

    fn git(&self, args: &[&str]) {
        self.log(&format!("git {}", args.join(" ")));
        self.p.git(args);
    }

    fn log(&self, action: &str) {
        self.p.add_to_transcript(&format!("The person: {action}"));
    }
}
