//! Where toolchains keep their programs, caches and settings. This is what the sandbox shows of a home folder, beside
//! the folders on the `PATH`.
//!
//! A place is `~/PATH` or `$VARIABLE/PATH`. It is left out if the variable is neither set nor among [`USUAL_VALUES`].

use std::path::{Path, PathBuf};

use super::{Mount, MountKind};
use crate::Env;

const USUAL_VALUES: [(&str, &str); 8] = [
    ("CARGO_HOME", "~/.cargo"),
    ("GOPATH", "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("RUSTUP_HOME", "~/.rustup"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
];

/// Installed programs and libraries, which are read-only.
const INSTALLATIONS: &str = "\
    $RUSTUP_HOME $CARGO_HOME/bin $CARGO_HOME/env \
    ~/.nvm $NVM_DIR ~/.volta $VOLTA_HOME ~/.nodenv $XDG_DATA_HOME/fnm $FNM_DIR $XDG_DATA_HOME/pnpm $PNPM_HOME \
    ~/.bun/install/global ~/.yarn/releases $XDG_CONFIG_HOME/yarn/global \
    ~/.pyenv $PYENV_ROOT ~/.local/lib $XDG_DATA_HOME/uv/tools $UV_TOOL_DIR ~/.local/pipx $XDG_DATA_HOME/pipx \
    $XDG_DATA_HOME/pypoetry/venv $VIRTUAL_ENV $CONDA_PREFIX ~/.conda/envs ~/.pixi \
    $XDG_DATA_HOME/mise $MISE_DATA_DIR $XDG_STATE_HOME/mise/trusted-configs ~/.asdf $ASDF_DATA_DIR ~/.tool-versions \
    ~/.sdkman $SDKMAN_DIR ~/.jdks ~/.jenv $JAVA_HOME $ANDROID_HOME ~/sdk ~/.goenv $GOROOT \
    ~/.rbenv $RBENV_ROOT ~/.rvm ~/.rubies ~/.gem/ruby $XDG_DATA_HOME/gem/ruby $GEM_HOME $DOTNET_ROOT \
    ~/.ghcup ~/.opam ~/.mix/archives ~/.nix-profile /run/current-system /etc/resolv.conf \
    $XDG_CONFIG_HOME/git/ignore $XDG_CONFIG_HOME/git/attributes \
    $SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE $CURL_CA_BUNDLE $PIP_CERT $GIT_SSL_CAINFO";

/// Variables that list folders of libraries.
const SEARCH_PATHS: &str =
    "LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH PYTHONPATH NODE_PATH GEM_PATH PERL5LIB";

/// Settings, such as a registry's address. They may hold credentials too.
const SETTINGS: &str = "\
    $CARGO_HOME/config.toml $CARGO_HOME/config ~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml \
    $XDG_CONFIG_HOME/pnpm/rc $XDG_CONFIG_HOME/pnpm/config.yaml $XDG_CONFIG_HOME/husky/init.sh \
    $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf $PIP_CONFIG_FILE $XDG_CONFIG_HOME/uv/uv.toml $UV_CONFIG_FILE \
    $XDG_CONFIG_HOME/uv/.python-version $XDG_CONFIG_HOME/pypoetry/config.toml $XDG_CONFIG_HOME/pdm/config.toml \
    ~/.condarc $XDG_CONFIG_HOME/mise/config.toml ~/.asdfrc $XDG_CONFIG_HOME/go/env $GOENV \
    ~/.m2/settings.xml ~/.m2/toolchains.xml $GRADLE_USER_HOME/gradle.properties $GRADLE_USER_HOME/init.gradle \
    ~/.gemrc ~/.bundle/config";

/// Secrets that are in view if their tool's folder is outside the home folder.
const SECRETS: &str = "$CARGO_HOME/credentials.toml $CARGO_HOME/credentials";

/// What builds write. Each row has the files that show a project to use a tool, the caches that the tool then
/// makes if they are missing, and its other caches.
const CACHES: [(&str, &str, &str); 10] = [
    (
        "Cargo.toml",
        "$CARGO_HOME/registry $CARGO_HOME/git $CARGO_TARGET_DIR",
        "$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate $XDG_CACHE_HOME/sccache $SCCACHE_DIR",
    ),
    (
        "package.json",
        "~/.npm $npm_config_cache $NPM_CONFIG_CACHE",
        "$XDG_CACHE_HOME/node $COREPACK_HOME $XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/yarn $YARN_CACHE_FOLDER \
         ~/.yarn/berry ~/.bun/install/cache $XDG_CACHE_HOME/deno $DENO_DIR $XDG_CACHE_HOME/ms-playwright \
         $PLAYWRIGHT_BROWSERS_PATH $XDG_CACHE_HOME/Cypress $XDG_CACHE_HOME/puppeteer",
    ),
    (
        "pnpm-lock.yaml",
        "$XDG_DATA_HOME/pnpm/store $PNPM_HOME/store",
        "$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm/.tools $PNPM_HOME/.tools",
    ),
    (
        "uv.lock",
        "$XDG_CACHE_HOME/uv $UV_CACHE_DIR $XDG_DATA_HOME/uv/python $UV_PYTHON_INSTALL_DIR",
        "$XDG_CACHE_HOME/pip $PIP_CACHE_DIR $XDG_CACHE_HOME/pypoetry $XDG_CACHE_HOME/pdm \
         $XDG_CACHE_HOME/pre-commit $PRE_COMMIT_HOME $XDG_CACHE_HOME/prek $XDG_CACHE_HOME/huggingface/hub",
    ),
    ("Pipfile", "$XDG_DATA_HOME/virtualenvs", ""),
    (
        "go.mod",
        "$GOPATH/pkg $GOMODCACHE $XDG_CACHE_HOME/go-build $GOCACHE",
        "$XDG_CACHE_HOME/golangci-lint",
    ),
    ("pom.xml", "~/.m2/repository ~/.m2/wrapper", ""),
    (
        "gradlew settings.gradle settings.gradle.kts",
        "$GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper",
        "$GRADLE_USER_HOME/jdks ~/.konan",
    ),
    ("global.json", "~/.nuget/packages $NUGET_PACKAGES", ""),
    (
        "",
        "",
        "$XDG_CACHE_HOME/ccache $CCACHE_DIR $XDG_CACHE_HOME/composer $XDG_CACHE_HOME/coursier ~/.ivy2/cache \
         ~/.pub-cache/hosted ~/.hex/packages $XDG_CACHE_HOME/zig $XDG_DATA_HOME/hatch",
    ),
];

/// The folders with the sockets of local databases, which are as open as the loopback ports are.
const DATABASE_SOCKETS: &str = "/run/postgresql /run/mysqld /run/redis";

/// A folder that must exist before a step if the project uses its tool, or else each step would fill it anew.
pub struct Cache {
    pub path: PathBuf,
    /// The files, at the top of a project, that show it to use the tool.
    pub markers: Vec<&'static str>,
}

pub fn caches(env: &Env) -> Vec<Cache> {
    let of_tool = |(markers, needed, _): (&'static str, &'static str, _)| {
        places(needed, env).map(move |path| Cache {
            path,
            markers: markers.split_whitespace().collect(),
        })
    };
    CACHES.into_iter().flat_map(of_tool).collect()
}

/// Returns the mounts for all that a toolchain may have on a machine with this environment.
pub fn toolchain_mounts(env: &Env, has_open_network: bool) -> Vec<Mount> {
    let lists = SEARCH_PATHS.split(' ').filter_map(|name| env.get(name));
    let libraries = lists.flat_map(|list| list.split(':').map(PathBuf::from));
    let sockets = places(DATABASE_SOCKETS, env).filter(|_| has_open_network);
    let read = places(INSTALLATIONS, env).chain(sockets);
    let read = read.chain(libraries.filter(|path| path.is_absolute()));

    let mut mounts = Vec::from_iter(read.map(Mount::read));
    mounts.extend(places(SETTINGS, env).map(|path| Mount::new(path, MountKind::RedactedCopy)));
    mounts.extend(places(SECRETS, env).map(Mount::hidden));
    for (_, needed, others) in CACHES {
        let caches = places(needed, env).chain(places(others, env));
        mounts.extend(caches.map(Mount::write));
    }
    mounts
}

fn places(list: &'static str, env: &Env) -> impl Iterator<Item = PathBuf> {
    list.split_whitespace().filter_map(|it| place(it, env))
}

/// Returns the absolute path that `written` stands for, if it stands for one.
pub fn place(written: &str, env: &Env) -> Option<PathBuf> {
    let (start, rest) = written.split_once('/').unwrap_or((written, ""));
    let name = match start.strip_prefix('$') {
        Some(name) => name,
        None if start == "~" => "HOME",
        None => return Some(written.into()),
    };
    let folder = match env.get(name).filter(|value| !value.is_empty()) {
        // Go takes a list, and keeps its downloads in the first.
        Some(list) if name == "GOPATH" => list.split(':').next()?.into(),
        Some(value) => PathBuf::from(value),
        None => place(USUAL_VALUES.iter().find(|(it, _)| *it == name)?.1, env)?,
    };
    let path: PathBuf = folder.join(Path::new(rest)).components().collect();
    path.is_absolute().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::super::{Access, Layout};
    use super::*;

    #[test]
    fn toolchains_are_shown_where_their_variables_put_them_and_secrets_are_not() {
        let env = Env::from_iter([
            ("HOME", "/home/ada"),
            ("GOPATH", "/home/ada/gopath:/other"),
            ("GOCACHE", "off"),
            ("CARGO_HOME", "/opt/cargo"),
        ]);
        let mounts = [vec![Mount::hidden("/home")], toolchain_mounts(&env, true)];
        let layout = Layout::new(mounts.concat());
        for (path, access) in [
            ("/home/ada/.rustup/toolchains", Access::Read),
            ("/home/ada/gopath/pkg/mod", Access::Write),
            ("/home/ada/go/pkg/mod", Access::None),
            ("/opt/cargo/registry", Access::Write),
            ("/opt/cargo/bin", Access::Read),
            ("/opt/cargo/credentials.toml", Access::None),
            ("/home/ada/.cache/huggingface/token", Access::None),
            ("/home/ada/.local/share/keyrings", Access::None),
            ("/home/ada/.config/gh/hosts.yml", Access::None),
            ("/home/ada/.gem/credentials", Access::None),
        ] {
            assert_eq!(layout.access(Path::new(path)), access, "{path}");
        }
        assert!(layout.iter().all(|(path, _)| path.is_absolute()));
    }
}
