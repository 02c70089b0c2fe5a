//! What a file is to a reviewer, by its path. Its content has no say, since the author of the change wrote that.

use crate::path::GitPath;
use crate::tool_output::is_lock_file;

/// In the order in which files are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The caller asked for it.
    First,
    Source,
    Test,
    /// How the project is built and checked.
    Settings,
    Docs,
    Data,
    // These are only listed.
    Deleted,
    Moved,
    Lock,
    Binary,
    Snapshot,
    Generated,
    Vendored,
}

const LOCK_ENDINGS: &str = ".lockfile .lock.json .lock.hcl .lock.yaml .lock.yml -lock.yml .locked go.work.sum \
                            npm-shrinkwrap.json package.resolved cartfile.resolved cabal.project.freeze \
                            pylock.toml maven_install.json";
const SNAPSHOT_ENDINGS: &str = ".snap .snapshot .ambr .golden .approved.txt .verified.txt";
const GENERATED_ENDINGS: &str = ".min.js .min.mjs .min.css .js.map .mjs.map .cjs.map .css.map .ts.map .pb.go \
                                 .pb.gw.go .pb.cc .pb.h _pb2.py _pb2.pyi _pb2_grpc.py _pb.js _pb.d.ts .g.dart \
                                 .freezed.dart .designer.cs .tsbuildinfo .pnp.cjs .pnp.loader.mjs";
/// Only at the top. Further down, a `vendor` may be a shop's own code.
const VENDORED_FOLDERS: &str =
    "vendor/ third_party/ pods/ .yarn/releases/ .yarn/plugins/ .yarn/sdks/";
const TEST_WORDS: &str = "test tests spec specs e2e testdata fixtures conftest";
const CODE_EXTENSIONS: &str = "bash c cc cjs clj cpp cs css cts cxx dart erl ex exs go gradle groovy h hpp hs html \
                               java js jsx kt kts lua m mjs ml mts php pl ps1 py r rb rs scala sh sql svelte swift \
                               tf ts tsx vue zig zsh";
const SETTINGS_EXTENSIONS: &str = "cfg conf ini properties toml yaml yml";
const DOCS_EXTENSIONS: &str = "adoc markdown md mdx rst";
const DATA_EXTENSIONS: &str = "csv geojson ipynb json jsonl log ndjson po pot svg tsv txt xml";
/// How the names of other settings begin.
const SETTINGS_NAMES: &str = ". go.mod package.json composer.json deno.json biome.json tsconfig jsconfig pom.xml \
                           cmakelists.txt requirements constraints.txt";

impl Role {
    pub fn of(path: &GitPath) -> Self {
        let text = path.to_string();
        let lower = text.to_lowercase();
        let name = lower.rsplit('/').next().unwrap_or_default();
        let ends_in = |endings| any(endings, |end| name.ends_with(end));
        let is_under = |folder| lower.split('/').rev().skip(1).any(|it| it == folder);
        if is_lock_file(path) || ends_in(LOCK_ENDINGS) {
            Self::Lock
        } else if ends_in(SNAPSHOT_ENDINGS) || (is_under("__snapshots__") && !is_code(path)) {
            Self::Snapshot
        } else if is_under("node_modules") || any(VENDORED_FOLDERS, |it| lower.starts_with(it)) {
            Self::Vendored
        } else if ends_in(GENERATED_ENDINGS)
            || name.starts_with("zz_generated.")
            || is_under("__generated__")
            || lower.starts_with("dist/")
        {
            Self::Generated
        } else if has_extension(path, DOCS_EXTENSIONS) || name == "license" {
            Self::Docs
        } else if lower.starts_with(".github/") || any(SETTINGS_NAMES, |it| name.starts_with(it)) {
            Self::Settings
        } else if has_extension(path, DATA_EXTENSIONS) {
            Self::Data
        } else if has_extension(path, SETTINGS_EXTENSIONS) {
            if is_test(&text) {
                Self::Data
            } else {
                Self::Settings
            }
        } else if is_test(&text) {
            Self::Test
        } else if lower.starts_with("docs/") || lower.starts_with("doc/") {
            Self::Docs
        } else {
            Self::Source
        }
    }

    pub fn has_patch(self) -> bool {
        self <= Self::Data
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::First => "shown first",
            Self::Source => "source",
            Self::Test => "test",
            Self::Settings => "settings",
            Self::Docs => "docs",
            Self::Data => "data",
            Self::Deleted => "deleted",
            Self::Moved => "moved",
            Self::Lock => "lock file",
            Self::Binary => "binary",
            Self::Snapshot => "snapshot",
            Self::Generated => "generated",
            Self::Vendored => "vendored",
        }
    }
}

pub fn is_code(path: &GitPath) -> bool {
    has_extension(path, CODE_EXTENSIONS)
}

fn is_test(path: &str) -> bool {
    let mut words = path.split(['/', '.', '_', '-']);
    words.any(|word| any(TEST_WORDS, |it| word.eq_ignore_ascii_case(it)))
        || any("Test. Tests. Spec.", |it| path.contains(it))
}

fn has_extension(path: &GitPath, extensions: &str) -> bool {
    let last = path.file_name().rsplit(|&byte| byte == b'.').next();
    let last = last.filter(|it| it.len() < path.file_name().len());
    last.is_some_and(|last| any(extensions, |it| last.eq_ignore_ascii_case(it.as_bytes())))
}

fn any(words: &str, is_it: impl FnMut(&str) -> bool) -> bool {
    words.split(' ').any(is_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn well_known_names_decide() {
        for (role, paths) in [
            (
                Role::Source,
                "src/lock.rs app/vendor/shop.py src/generated.ts Makefile latest.go",
            ),
            (
                Role::Test,
                "tests/a.rs a_test.go src/a.spec.ts src/__tests__/a.js CartTest.java",
            ),
            (
                Role::Settings,
                "package.json Cargo.toml .gitattributes .github/workflows/test.yml",
            ),
            (Role::Docs, "README.md docs/conf.py"),
            (Role::Data, "a.csv tests/data/a.json tests/data/a.toml"),
            (
                Role::Lock,
                "Cargo.lock a/pnpm-lock.yaml go.sum Package.resolved packages.lock.json",
            ),
            (Role::Snapshot, "src/__snapshots__/a.js.snap tests/a.golden"),
            (
                Role::Generated,
                "a.min.js a.js.map api/a.pb.go dist/index.js",
            ),
            (Role::Vendored, "vendor/a/b.go web/node_modules/a/b.js"),
        ] {
            for path in paths.split(' ') {
                assert_eq!(Role::of(&GitPath::parse(path)), role, "{path}");
            }
        }
    }
}
