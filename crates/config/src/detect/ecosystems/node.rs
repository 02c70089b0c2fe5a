//! Packages of npm, pnpm, Yarn and Bun.

mod manager;

use regex::regex;
use serde_json::Value;

use self::manager::NodeManager;
use super::{Folder, Suggestions};
use crate::detect::CheckKind::{self, Lint, Test, Types};
use crate::detect::calls::{self, ShellCall};
use crate::detect::package_json::{NodePackage, workspace_root};
use crate::detect::tools;

/// How many scripts deep an unsuitable command is looked for and replaced.
const MAX_NESTING: usize = 3;

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    let package = NodePackage::read(folder)?;
    let workspace = workspace_root(folder).and_then(|root| NodePackage::read(&root));
    let top_package = workspace.as_ref().unwrap_or(&package);
    let manager = NodeManager::of(top_package);
    let mut found = Suggestions::default();

    // Tests come first, since their script often runs the other checks too.
    let mut called = Vec::new();
    for kind in CheckKind::ALL.into_iter().rev() {
        if workspace
            .as_ref()
            .is_some_and(|root| root.checks_members(kind, manager))
        {
            continue;
        }
        let is_run = |call: &ShellCall| call.is_of(kind);
        let inferred = || {
            package
                .inferred(kind, manager)
                .filter(|_| !called.iter().any(is_run))
        };
        let Some(command) = package.scripted(kind, manager).or_else(inferred) else {
            continue;
        };
        let calls = calls::of(folder, &command);
        if !calls::is_run_by(&calls, &called) {
            let needs_ci = calls
                .iter()
                .any(|call| tools::watches_outside_ci(&call.line()));
            let variable = if needs_ci { "CI=true " } else { "" };
            found.add(kind, format!("{variable}{command}"));
            called.extend(calls);
        }
    }
    found.install = manager.install(top_package);
    Some(found)
}

/// Whether a `package.json` in `folder` says how to test it.
pub fn has_test_script(folder: &Folder) -> bool {
    NodePackage::read(folder).is_some_and(|package| package.script("test").is_some())
}

/// Whether JavaScript runners take a file at `path` for a test.
pub fn is_test_file(path: &str) -> bool {
    regex!(r"(^|[/._])(test|spec)\.[cm]?[jt]sx?$").is_match(path)
}

impl NodePackage {
    /// Whether this workspace root has a check of `kind` that covers its members from here, as
    /// `eslint .` does.
    fn checks_members(&self, kind: CheckKind, manager: NodeManager) -> bool {
        let Some(command) = self
            .scripted(kind, manager)
            .or_else(|| self.inferred(kind, manager))
        else {
            return false;
        };
        let calls = calls::of(&self.folder, &command);
        calls.iter().all(|call| call.folder == self.folder)
            || calls
                .iter()
                .any(|call| call.folder == self.folder && call.is_of(kind) || call.is_task_runner())
    }

    /// Returns the project's own script for `kind`, preferring one that can be a gate unchanged.
    fn scripted(&self, kind: CheckKind, manager: NodeManager) -> Option<String> {
        let mut names = kind
            .script_names()
            .iter()
            .filter(|name| self.script(name).is_some());
        let unchanged = names
            .clone()
            .map(|name| manager.run(name))
            .find(|it| calls::is_suitable(&self.folder, it));
        unchanged.or_else(|| names.find_map(|name| self.made_suitable(name, manager, MAX_NESTING)))
    }

    /// Returns a command that does what the script `name` does, but neither watches nor rewrites
    /// files.
    fn made_suitable(&self, name: &str, manager: NodeManager, nesting: usize) -> Option<String> {
        let steps: Vec<_> = self.script(name)?.split("&&").map(str::trim).collect();
        let (last, before) = steps.split_last()?;
        let hook = |when: &str| {
            let hook = format!("{when}{name}");
            self.script(&hook).map(|_| manager.run(&hook))
        };
        let pre = hook("pre");
        let post = hook("post");
        let mut others = before
            .iter()
            .copied()
            .chain(pre.as_deref())
            .chain(post.as_deref());
        // Arguments go to the script's last command.
        if others.all(|step| calls::is_suitable(&self.folder, step))
            && let Some(flags) = self.off_switch(last)
        {
            return Some(manager.run_with(name, &flags));
        }
        let steps = steps
            .iter()
            .map(|step| self.step_made_suitable(step, manager, nesting));
        let steps = steps.collect::<Option<Vec<_>>>()?;
        // A `pre` script may build what is tested. One that only formats is left out.
        let [pre, post] = [pre, post].map(|hook| self.step_made_suitable(&hook?, manager, nesting));
        Some(
            pre.into_iter()
                .chain(steps)
                .chain(post)
                .collect::<Vec<_>>()
                .join(" && "),
        )
    }

    fn step_made_suitable(
        &self,
        step: &str,
        manager: NodeManager,
        nesting: usize,
    ) -> Option<String> {
        let script = regex!(r"^(?:npm|pnpm|yarn|bun) (?:run )?(\S+)$").captures(step);
        if let Some(name) = script.filter(|name| self.script(&name[1]).is_some()) {
            let suitable = calls::is_suitable(&self.folder, step).then(|| step.to_owned());
            return suitable
                .or_else(|| self.made_suitable(&name[1], manager, nesting.checked_sub(1)?));
        }
        let step = match self.off_switch(step) {
            Some(flags) => format!("{step} {flags}"),
            None => tools::without_unsuitable_flags(step),
        };
        // Without its flag Prettier would only print, and a list of commands needs the script's own shell.
        let only_prints = step.contains("prettier ")
            && !regex!(r" (--check|-c|--list-different|-l)( |$)").is_match(&step);
        let is_simple = !step.contains([';', '|', '&', '`', '\n']);
        (is_simple && !only_prints && calls::is_suitable(&self.folder, &step))
            .then(|| manager.exec(&step))
    }

    /// Returns the flags that keep `step` from watching or rewriting, if it is one such command.
    fn off_switch(&self, step: &str) -> Option<String> {
        let calls = calls::of(&self.folder, step);
        let [call] = &calls[..] else { return None };
        let line = call.line();
        let switch = tools::off_switch(&line).filter(|_| call.is_unsuitable())?;
        let switched = format!("{line} {switch}");
        // Angular's Karma opens a window, and a run has no display.
        let opens_browser = call.program() == "ng"
            && self.depends_on("karma-chrome-launcher")
            && !line.contains("--browsers");
        let headless = if opens_browser {
            " --browsers=ChromeHeadless"
        } else {
            ""
        };
        (!tools::rewrites(&switched) && !tools::watches(&switched))
            .then(|| format!("{switch}{headless}"))
    }

    /// Returns the check of `kind` that the package's settings and dependencies call for.
    fn inferred(&self, kind: CheckKind, manager: NodeManager) -> Option<String> {
        let configures =
            |tool: &str, files: &[&str]| self.depends_on(tool) && self.folder.has_prefixed(files);
        let command = match kind {
            Types if configures("typescript", &["tsconfig.json"]) => &self.type_check()?,
            Lint if configures("eslint", &["eslint.config.", ".eslintrc"]) => "eslint .",
            Lint if configures("@biomejs/biome", &["biome.json"]) => "biome lint .",
            Lint if configures("oxlint", &[".oxlintrc"]) => "oxlint",
            Test if configures("vitest", &["vitest.config."]) => "vitest run",
            Test if configures("jest", &["jest.config."]) => "jest",
            Test if manager == NodeManager::Bun
                && self.folder.files().any(|it| is_test_file(&it)) =>
            {
                "bun test"
            }
            _ => return None,
        };
        Some(manager.exec(command))
    }

    fn type_check(&self) -> Option<String> {
        let compiler = if self.depends_on("vue-tsc") {
            "vue-tsc"
        } else {
            "tsc"
        };
        let settings = self.folder.json("tsconfig.json");
        if settings["references"].is_null() {
            return Some(format!("{compiler} --noEmit"));
        }
        // Only build mode follows references, and it writes output unless each of them says not to.
        let emits_nothing = |reference: &Value| {
            let file = reference["path"].as_str().unwrap_or_default();
            self.folder.json(file)["compilerOptions"]["noEmit"] == true
        };
        settings["references"]
            .as_array()?
            .iter()
            .all(emits_nothing)
            .then(|| format!("{compiler} -b"))
    }
}
