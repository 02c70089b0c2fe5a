//! How each package manager runs a script, runs a program and installs.

use regex::regex;

use crate::detect::ecosystems::Install;
use crate::detect::package_json::NodePackage;

#[derive(Clone, Copy, PartialEq)]
pub enum NodeManager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

const LOCKS: [(NodeManager, &str); 6] = [
    (NodeManager::Pnpm, "pnpm-lock.yaml"),
    (NodeManager::Yarn, "yarn.lock"),
    (NodeManager::Bun, "bun.lock"),
    (NodeManager::Bun, "bun.lockb"),
    (NodeManager::Npm, "package-lock.json"),
    (NodeManager::Npm, "npm-shrinkwrap.json"),
];
const SETTINGS: [(NodeManager, &str); 3] = [
    (NodeManager::Pnpm, "pnpm-workspace.yaml"),
    (NodeManager::Yarn, ".yarnrc.yml"),
    (NodeManager::Bun, "bunfig.toml"),
];

impl NodeManager {
    pub(super) fn of(package: &NodePackage) -> Self {
        let declared = package.manifest["packageManager"]
            .as_str()
            .and_then(|pinned| pinned.split('@').next());
        let found = LOCKS
            .iter()
            .find(|(manager, _)| declared == Some(manager.name()));
        let by_file = || {
            LOCKS
                .iter()
                .chain(&SETTINGS)
                .find(|(_, file)| package.folder.has(file))
        };
        found
            .or_else(by_file)
            .map_or(Self::Npm, |(manager, _)| *manager)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    pub fn run(self, script: &str) -> String {
        // `bun test` is Bun's own runner, not the script.
        let verb = if script == "test" && self != Self::Bun {
            ""
        } else {
            "run "
        };
        format!("{} {verb}{script}", self.name())
    }

    pub fn run_with(self, script: &str, arguments: &str) -> String {
        match self {
            Self::Npm => format!("{} -- {arguments}", self.run(script)),
            // The others would pass the `--` on to the script.
            _ => format!("{} run {script} {arguments}", self.name()),
        }
    }

    /// Returns `command` with its program taken from the installed packages. Nothing is downloaded.
    pub fn exec(self, command: &str) -> String {
        let start = regex!(r#"^(\w+=("[^"]*"|'[^']*'|\S*) +)*"#)
            .find(command)
            .map_or(0, |it| it.end());
        let (variables, call) = command.split_at(start);
        let launcher = match self {
            _ if regex!(
                r"^(\S*/|(node|deno|bunx?|np[mx]|pnpm|yarn|(ba)?sh|cd|echo|rm|mkdir) )"
            )
            .is_match(call) =>
            {
                ""
            }
            Self::Npm => "npx --no-install ",
            Self::Pnpm => "pnpm exec ",
            Self::Yarn => "yarn run ",
            Self::Bun => "bun run ",
        };
        format!("{variables}{launcher}{call}")
    }

    /// Installs what the lock file says, and changes or adds no lock file.
    pub(super) fn install(self, package: &NodePackage) -> Option<Install> {
        let NodePackage { folder, manifest } = package;
        let is_locked = LOCKS
            .iter()
            .any(|(manager, lock)| *manager == self && folder.has_unignored(lock));
        let is_modern_yarn = self == Self::Yarn
            && (folder.has(".yarnrc.yml") || folder.text("yarn.lock").contains("\n__metadata:"));
        let command = match (self, is_locked) {
            (Self::Npm, true) => "npm ci",
            (Self::Npm, false) => "npm install --no-package-lock",
            (Self::Pnpm, true) => "pnpm install --frozen-lockfile",
            (Self::Pnpm, false) => "pnpm install --no-lockfile",
            (Self::Yarn, true) if is_modern_yarn => "yarn install --immutable",
            (Self::Yarn, false) if is_modern_yarn => "yarn install --no-immutable",
            (Self::Yarn, true) => "yarn install --frozen-lockfile",
            (Self::Yarn, false) => "yarn install --no-lockfile",
            (Self::Bun, true) => "bun install --frozen-lockfile",
            (Self::Bun, false) => "bun install --no-save",
        };
        let has_dependencies = ["dependencies", "devDependencies", "workspaces"]
            .iter()
            .any(|it| !manifest[it].is_null());
        let target = if is_modern_yarn {
            ".yarn/install-state.gz"
        } else {
            "node_modules"
        };
        (is_locked || has_dependencies || folder.has("pnpm-workspace.yaml"))
            .then(|| Install::new(folder, command, Some(target)))
    }
}
