//! What an agent needs in its sandbox: its own folder with its login, its provider's keys, and the way to its model.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::hosts::HostPattern;
use ralph_model::sandbox::{Mount, MountKind, Sandbox, place};
use ralph_model::settings::AgentSpec;

use crate::billing::{self, Provider};

/// Lists are split at spaces. A place is as for [`place`], and of several joined by `|` the first that is set counts.
struct Cli {
    name: &'static str,
    /// Writable as a whole, since a login that is refreshed in a copy is lost. The first holds the settings.
    folders: &'static str,
    /// In the first folder: what the user's own sessions would run or obey.
    protected: &'static str,
    /// Those of them that a turn may not create either.
    never_made: &'static str,
    /// Other places that it reads.
    read: &'static str,
    secrets: &'static str,
    hosts: &'static str,
}

const OTHER: Cli = Cli {
    name: "",
    folders: "",
    protected: "",
    never_made: "",
    read: "",
    secrets: "",
    hosts: "",
};

/// The keys of the providers that an agent with a choice of them may be set to use.
const MODEL_KEYS: &str = "ANTHROPIC_* OPENAI_* GEMINI_* GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENROUTER_* \
                          XAI_* GROQ_* MISTRAL_* DEEPSEEK_* AZURE_OPENAI_* DASHSCOPE_* MOONSHOT_*";

const CLIS: [Cli; 15] = [
    Cli {
        name: "claude",
        folders: "$CLAUDE_CONFIG_DIR|~/.claude",
        protected: "settings.json CLAUDE.md rules agents commands skills hooks plugins output-styles local",
        never_made: "settings.json CLAUDE.md rules agents commands",
        read: "~/.agents",
        secrets: "ANTHROPIC_* CLAUDE_*",
        hosts: "api.anthropic.com console.anthropic.com platform.claude.com claude.ai",
    },
    Cli {
        name: "codex",
        folders: "$CODEX_HOME|~/.codex",
        protected: "config.toml AGENTS.md AGENTS.override.md hooks.json prompts rules",
        never_made: "AGENTS.md AGENTS.override.md hooks.json prompts",
        read: "~/.agents",
        secrets: "OPENAI_* CODEX_*",
        hosts: "api.openai.com auth.openai.com chatgpt.com",
    },
    Cli {
        name: "gemini",
        folders: "$GEMINI_CLI_HOME/.gemini|~/.gemini",
        protected: "settings.json GEMINI.md .env commands extensions policies skills",
        never_made: "GEMINI.md .env commands policies",
        read: "~/.agents",
        secrets: "GEMINI_* GOOGLE_API_KEY",
        hosts: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com",
    },
    Cli {
        name: "opencode",
        folders: "$XDG_CONFIG_HOME/opencode $XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CACHE_HOME/opencode",
        protected: "opencode.json opencode.jsonc config.json AGENTS.md agent agents command commands plugin plugins \
                    skill skills tool tools",
        never_made: "AGENTS.md agent agents command commands plugin plugins tool tools",
        read: "$OPENCODE_CONFIG $OPENCODE_CONFIG_DIR ~/.opencode ~/.agents",
        secrets: "OPENCODE_*",
        hosts: "models.dev opencode.ai",
    },
    Cli {
        name: "amp",
        folders: "$XDG_CONFIG_HOME/amp $XDG_DATA_HOME/amp $XDG_CACHE_HOME/amp",
        protected: "settings.json AGENTS.md",
        read: "~/.amp",
        secrets: "AMP_*",
        hosts: "ampcode.com *.ampcode.com",
        ..OTHER
    },
    Cli {
        name: "copilot",
        folders: "$COPILOT_HOME|~/.copilot",
        secrets: "COPILOT_*",
        hosts: "*.githubcopilot.com api.github.com",
        ..OTHER
    },
    Cli {
        name: "cursor",
        folders: "~/.cursor $XDG_CONFIG_HOME/cursor",
        secrets: "CURSOR_*",
        hosts: "*.cursor.sh",
        ..OTHER
    },
    Cli {
        name: "kiro",
        folders: "~/.kiro $XDG_DATA_HOME/kiro-cli",
        secrets: "KIRO_*",
        ..OTHER
    },
    Cli {
        name: "droid",
        folders: "~/.factory",
        secrets: "FACTORY_*",
        hosts: "*.factory.ai",
        ..OTHER
    },
    Cli::of_any_provider("aider", "~/.aider", "~/.aider.conf.yml"),
    Cli::of_any_provider(
        "goose",
        "$XDG_DATA_HOME/goose $XDG_STATE_HOME/goose",
        "$XDG_CONFIG_HOME/goose",
    ),
    Cli::of_any_provider("pi", "~/.pi", ""),
    Cli::of_any_provider("qwen", "~/.qwen", ""),
    Cli::of_any_provider("roo", "~/.roo", ""),
    Cli::of_any_provider("forge", "~/forge ~/.forge", ""),
];

/// What a cloud that serves models needs: how its provider is named, its secrets, its files and its hosts.
const CLOUDS: [[&str; 4]; 3] = [
    [
        "bedrock",
        "AWS_*",
        "~/.aws $AWS_CONFIG_FILE $AWS_SHARED_CREDENTIALS_FILE",
        "*.amazonaws.com",
    ],
    [
        "vertex",
        "GOOGLE_*",
        "$XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS",
        "*.googleapis.com",
    ],
    [
        "foundry",
        "AZURE_*",
        "~/.azure",
        "*.azure.com login.microsoftonline.com",
    ],
];

impl Cli {
    const fn of_any_provider(
        name: &'static str,
        folders: &'static str,
        read: &'static str,
    ) -> Self {
        Self {
            name,
            folders,
            read,
            secrets: MODEL_KEYS,
            hosts: "api.anthropic.com api.openai.com generativelanguage.googleapis.com openrouter.ai",
            ..OTHER
        }
    }
}

/// The settings and instructions that an agent's folder lacked before a turn.
#[derive(Default)]
pub struct Absent(Vec<PathBuf>);

impl Absent {
    /// Renames those that have appeared, since no mount can cover a file that is not there. Returns a notice for each.
    /// Blocking.
    pub fn set_aside(self) -> Vec<String> {
        let set_aside = |file: PathBuf| {
            file.symlink_metadata().ok()?;
            let aside = file.with_added_extension(format!(
                "{}.from-a-turn",
                jiff::Timestamp::now().as_second()
            ));
            let outcome = match fs::rename(&file, &aside) {
                Ok(()) => format!("It is now {}.", aside.display()),
                Err(error) => format!("It could not be moved ({error}); remove it."),
            };
            Some(format!(
                "{} appeared during a turn, and your own sessions would obey it. {outcome}",
                file.display()
            ))
        };
        self.0.into_iter().filter_map(set_aside).collect()
    }
}

/// Adds to `sandbox` what `agent` needs for a turn in `dir`. Blocking.
pub fn admit(sandbox: &mut Sandbox, agent: &AgentSpec, env: &Env, dir: &Path) -> Absent {
    let name = billing::cli_name(agent);
    let cli = CLIS.iter().find(|cli| cli.name == name).unwrap_or(&OTHER);
    let folders = Vec::from_iter(places(cli.folders, env));
    for folder in &folders {
        // If it cannot be made, the agent says so itself.
        fs::create_dir_all(folder).ok();
    }
    let within = |names: &'static str| {
        let names = names.split_whitespace();
        names.filter_map(|name| Some(folders.first()?.join(name)))
    };
    sandbox.protect(within(cli.protected));
    let absent = within(cli.never_made);
    let absent = absent.filter(|it| it.symlink_metadata().is_err() && !sandbox.grants_write(it));
    let absent = Absent(absent.collect());

    let mut mounts = Vec::from_iter(places(cli.read, env).map(Mount::read));
    mounts.extend(folders.iter().map(Mount::write));
    // A login may be a link to another folder.
    mounts.extend(within(".credentials.json auth.json oauth_creds.json").map(Mount::write));
    mounts.extend((name == "claude").then(|| claude_state(env)).flatten());
    sandbox.show(mounts);
    sandbox.programs.extend(files_named(agent.words(), env));

    allow(sandbox, cli.secrets, cli.hosts);
    allow_provider(sandbox, billing::provider(agent, env, dir), env);
    absent
}

/// Returns a copy of `~/.claude.json`. Claude Code replaces that file, which a mount would prevent, and keeps no
/// refreshed login in it.
fn claude_state(env: &Env) -> Option<Mount> {
    let is_in_folder = place("$CLAUDE_CONFIG_DIR", env).is_some();
    let file = place("~/.claude.json", env).filter(|_| !is_in_folder)?;
    // Without it, every later session would warn that it has been lost.
    let mut options = File::options();
    let made = options.write(true).create_new(true).mode(0o600).open(&file);
    made.and_then(|mut file| file.write_all(b"{}\n")).ok();
    Some(Mount::new(file, MountKind::Copy))
}

fn allow_provider(sandbox: &mut Sandbox, provider: Provider, env: &Env) {
    let name = provider.name.to_lowercase();
    for [_, secrets, files, hosts] in CLOUDS.into_iter().filter(|it| name.contains(it[0])) {
        allow(sandbox, secrets, hosts);
        sandbox.show(places(files, env).map(Mount::read));
    }
    sandbox.secrets.extend(provider.keys);
    let is_own = |name: &str| {
        let mut prefixes = sandbox.secrets.iter().filter_map(|it| it.strip_suffix('*'));
        prefixes.any(|prefix| name.starts_with(prefix)) || name == "GOOGLE_GEMINI_BASE_URL"
    };
    let named = env.iter().filter(|(name, _)| is_own(name));
    let urls = named
        .map(|(_, value)| value.to_owned())
        .chain(provider.urls);
    let hosts = Vec::from_iter(urls.filter_map(|url| HostPattern::of_url(&url)));
    sandbox.allow_hosts(hosts);
}

fn allow(sandbox: &mut Sandbox, secrets: &str, hosts: &str) {
    sandbox
        .secrets
        .extend(secrets.split_whitespace().map(str::to_owned));
    sandbox.allow_hosts(
        hosts
            .split_whitespace()
            .filter_map(|host| host.parse().ok()),
    );
}

fn places(list: &'static str, env: &Env) -> impl Iterator<Item = PathBuf> {
    let first_set = |choices: &str| choices.split('|').find_map(|it| place(it, env));
    list.split_whitespace().filter_map(first_set)
}

/// Returns the files that the user has named by their full paths in a command's `words`. Blocking.
pub fn files_named<'a>(
    words: impl IntoIterator<Item = &'a (impl AsRef<str> + ?Sized + 'a)>,
    env: &Env,
) -> impl Iterator<Item = PathBuf> {
    let values = words
        .into_iter()
        .filter_map(|word| word.as_ref().rsplit('=').next());
    let paths = values.filter_map(|value| place(value, env));
    paths.filter(|path| path.is_absolute() && path.is_file())
}
