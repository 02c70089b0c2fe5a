//! What a command line says about itself: which check it is, and whether it rewrites files or never
//! ends.

use std::sync::LazyLock;

use regex::{RegexSet, regex};

use super::CheckKind::{self, Lint, Test, Types};

/// A check, under one name however it is started.
#[derive(Clone)]
pub struct KnownTool {
    pub kind: CheckKind,
    pub name: &'static str,
    /// Matches whole words from the start of a command line.
    pattern: &'static str,
}

const fn tool(kind: CheckKind, name: &'static str, pattern: &'static str) -> KnownTool {
    KnownTool {
        kind,
        name,
        pattern,
    }
}

/// The tools that are called by their names alone.
#[rustfmt::skip]
const PLAIN: [(CheckKind, &[&str]); 3] = [
    (Lint, &[
        "go vet", "golangci-lint", "staticcheck", "govulncheck", "ruff format", "flake8", "pylint",
        "black", "isort", "bandit", "oxlint", "xo", "standard", "stylelint", "prettier", "knip",
        "deno lint", "deno fmt", "dotnet format", "clang-tidy", "standardrb", "brakeman", "phpcs",
        "php-cs-fixer", "pint", "shellcheck", "typos", "codespell", "actionlint", "hadolint",
        "yamllint",
    ]),
    (Types, &[
        "mypy", "svelte-check", "deno check", "phpstan", "psalm",
    ]),
    (Test, &[
        "vitest", "ava", "tap", "jasmine", "uvu", "bun test", "deno test", "dotnet test", "ctest",
        "bats",
    ]),
];

#[rustfmt::skip]
const BY_PATTERN: &[KnownTool] = &[
    tool(Test, "cargo test", r"(cargo|cross)( \+\S+)?( hack)? (test|nextest|llvm-cov|tarpaulin)"),
    tool(Lint, "clippy", r"cargo( \+\S+)?( hack)? clippy"),
    tool(Lint, "rustfmt", r"cargo( \+\S+)? fmt|rustfmt"),
    tool(Lint, "cargo deny", r"cargo (deny|audit)"),
    tool(Test, "go test", r"(go|richgo) test|gotestsum|ginkgo"),
    tool(Lint, "gofmt", r"gofmt|gofumpt|goimports|go fmt"),

    tool(Test, "pytest", r"pytest|py\.test|unittest|hatch test|tox( run)?( -e (py|\$)\S*)?$"),
    tool(Test, "django", r"(python\S* (-\S+ )*)?manage\.py test"),
    tool(Lint, "ruff", r"ruff (check|\.|--\S+)"),
    tool(Types, "pyright", "(based)?pyright"), tool(Types, "ty", "ty check"),
    tool(Types, "pyrefly", "pyrefly check"),

    tool(Test, "jest", r"jest(\.js)?|(react-scripts|craco|react-app-rewired|rescripts) test"),
    tool(Test, "karma", "karma start|ng test"),
    tool(Test, "node --test", r"(node|tsx) (\S+ )*--test"),
    tool(Test, "playwright", "playwright test"), tool(Test, "cypress", "cypress run"),
    tool(Test, "mocha", "_?mocha"),
    tool(Lint, "eslint", "eslint|(next|ng|expo|vue-cli-service) lint"),
    tool(Lint, "biome", "biome (check|lint|ci|format)"),
    tool(Types, "tsc", "tsc|vue-tsc|tsgo"),

    tool(Test, "maven", r"mvnw? (\S+ )*(test|package|verify|install)"),
    tool(Lint, "maven verify", r"mvnw? (\S+ )*(verify|install|(checkstyle|pmd|spotbugs):check)"),
    tool(Lint, "spotless", r"mvnw? (\S+ )*spotless:check"),
    tool(Test, "gradle", r"gradlew? (\S+ )*(\S*:)?(test|check|build)"),
    tool(Lint, "gradle check", r"gradlew? (\S+ )*(\S*:)?(check|build|lint|detekt|\w+Check)"),
    tool(Lint, "clang-format", r"clang-format(-\d+)?"),

    tool(Test, "rspec", "rspec|rake spec"), tool(Test, "minitest", "(rake|rails) test|ruby -Ilib -Itest"),
    tool(Lint, "rubocop", "(rake )?rubocop"),
    tool(Types, "sorbet", "srb tc"), tool(Types, "steep", "steep check"),
    tool(Test, "phpunit", "(simple-)?phpunit|pest|paratest|artisan test"),

    tool(Lint, "pre-commit", "(pre-commit|prek) run"),
    tool(Lint, "markdownlint", "markdownlint(-cli2)?"),
];

static TOOLS: LazyLock<Vec<KnownTool>> = LazyLock::new(|| {
    let mut tools = BY_PATTERN.to_vec();
    for (kind, names) in PLAIN {
        tools.extend(names.iter().map(|name| tool(kind, name, name)));
    }
    tools
});

pub fn run_by(line: &str) -> impl Iterator<Item = &'static KnownTool> + use<> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = TOOLS
            .iter()
            .map(|tool| format!("^(?:{})(?: |$)", tool.pattern));
        RegexSet::new(patterns).expect("the patterns are valid")
    });
    PATTERNS
        .matches(line)
        .into_iter()
        .map(|index| &TOOLS[index])
}

/// Returns `line` without the flags that make a tool rewrite files or watch them.
pub fn without_unsuitable_flags(line: &str) -> String {
    let has_short_watch = regex!(r"\b(_?mocha|ava|tap|tsc) ").is_match(line);
    let is_unsuitable = |word: &&str| {
        regex!(r"^--(fix(-suggestions|-dangerously)?|write|unsafe|apply(-unsafe)?|watch(All)?|ui)(=true)?$")
            .is_match(word)
            || has_short_watch && *word == "-w"
    };
    line.split(' ')
        .filter(|word| !is_unsuitable(word))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn rewrites(line: &str) -> bool {
    let by_flag = regex!(
        r"(?x) \s--(fix(-suggestions|-dangerously)?|write|apply(-unsafe)?|auto-?correct(-all)?|updateSnapshot|in-place)(=true)?(\s|$)
        | ^(prettier|gofmt|gofumpt|goimports)\s(.*\s)?-[ls]*w(\s|$) | ^(jest|vitest)\s(.*\s)?(-u|--update)(\s|$)
        | ^rubocop\s(.*\s)?-[aA](\s|$) | ^clang-format\s(.*\s)?-i(\s|$)"
    );
    let by_default = regex!(
        r"(?x)^( black | isort | ruff\sformat | cargo(\s\+\S+)?\sfmt | (go|deno|dprint|hatch)\sfmt | dotnet\sformat
        | php-cs-fixer\sfix | pint | phpcbf | rector | vue-cli-service\slint | lint-staged | (pre-commit|prek)\srun
        )(\s|$)"
    );
    let only_checks =
        regex!(r" (--check(-only)?|-c|--diff|--dry-run|--test|--no-fix|--verify-no-changes)( |$)");
    by_flag.is_match(line) || by_default.is_match(line) && !only_checks.is_match(line)
}

/// Whether a command waits for changes or for a person, even with `CI=true`.
pub fn watches(line: &str) -> bool {
    let waits = regex!(
        r"(?x) \s--(watch(All)?|looponfail)(=true)?(\s|$) | ^(vitest|_?mocha|ava|tsc|vue-tsc|tap)\s(.*\s)?-w(\s|$)
        | ^(vitest|playwright)\s(.*\s)?--ui(\s|$) | \s--watch-path[=\s]
        | ^( vitest\s(watch|dev) | ng\stest | karma\sstart | cypress\sopen | (cargo|dotnet)\swatch | nodemon
           | tsx\swatch | watchexec | chokidar | onchange | entr | ptw | pytest-watch(er)? | phpunit-watcher | guard )(\s|$)"
    );
    let runs_once =
        regex!(r" (--watch(All)?[= ]false|--no-watch|--single-?[rR]un(=true)?|--run)( |$)");
    waits.is_match(line) && !runs_once.is_match(line)
}

/// Whether a command waits for changes unless `CI` is set.
pub fn watches_outside_ci(line: &str) -> bool {
    regex!(r"^((react-scripts|craco|react-app-rewired|rescripts) test|vitest)( |$)").is_match(line)
        && !regex!(r" (--)?run( |$)").is_match(line)
}

/// Returns the flag that, added to the end of `line`, has it check once and change nothing.
pub fn off_switch(line: &str) -> Option<&'static str> {
    let is_jest = run_by(line).any(|tool| tool.name == "jest");
    match line.split(' ').next()? {
        _ if is_jest && line.contains("--watchAll") => Some("--watchAll=false"),
        _ if is_jest => Some("--watch=false"),
        "ng" if watches(line) => Some("--watch=false"),
        "karma" => Some("--single-run"),
        "vitest" => Some("--run"),
        "vue-cli-service" => Some("--no-fix"),
        _ => None,
    }
}
