//! What a reviewer's clone gets beside the tracked files, and what it does not.

use std::time::Duration;

use ralph_git::{Repo, RunnableClone};
use ralph_model::policy::Policy;

use crate::project::{Project, strings};

/// Returns a project that ignores `ignored` and has these empty `files`, after `script`.
fn with_files(ignored: &str, files: &str, script: &str) -> Project {
    Project::after(&format!(
        "set -f; printf '%s\\n' {ignored} >> .gitignore; git commit -qam Ignore
        for file in {files}; do mkdir -p $(dirname $file); touch $file; done; set +f; {script}"
    ))
}

fn clone_within(project: &Project, repo: &Repo, copy: &[&str], time: Duration) -> RunnableClone {
    let into = project.root.with_file_name("clone");
    let cloned = repo.runnable_clone(&into, &project.rev("HEAD"), None, &strings(copy), time);
    cloned.unwrap()
}

fn clone(project: &Project, copy: &[&str]) -> RunnableClone {
    clone_within(project, &project.repo(), copy, RunnableClone::TIME)
}

/// Lists the clone's files that git does not track.
fn extras(project: &Project) -> String {
    project.sh("cd ../clone; echo $(git ls-files -o)")
}

#[test]
fn packages_and_generated_code_are_copied_and_secrets_data_and_caches_are_not() {
    let wanted = ".venv/lib/cacert.pem .venv/pyvenv.cfg app/_version.py app/fast.abi3.so dist/credentials.js \
                  node_modules/a/secret.js vendor/b.php web/node_modules/c/index.js";
    let unwanted = "app/local_settings.py data/rows.csv dist/.env dist/site.pem dist/app.db dist/id_rsa vendor/prod.env target/debug/app \
                    build/CMakeCache.txt build/a.so node_modules/.env node_modules/.cache/a .venv/pip.conf \
                    .venv/__pycache__/a.pyc .tox/py/pyvenv.cfg gen/new.js lib/local.js";
    let project = with_files(
        "/node_modules _version.py *.so dist/* vendor local* data target build .tox",
        &format!("{wanted} {unwanted} lib/main.js dist/.gitkeep"),
        "git add -f lib/main.js dist/.gitkeep; git commit -qm More; echo '*' > .venv/.gitignore",
    );
    assert_eq!(clone(&project, &[]).missing, [""; 0]);
    assert_eq!(extras(&project), format!(".venv/.gitignore {wanted}"));
}

#[test]
fn copy_adds_to_a_copied_folder_and_takes_one_away() {
    let project = with_files("vendor dist", "vendor/a dist/a dist/b dist/a.key", ":");
    clone(&project, &["!vendor/", "/dist/", "!/dist/b"]);
    assert_eq!(extras(&project), "dist/a dist/a.key");
}

#[test]
fn links_lead_into_the_clone_and_nothing_done_there_reaches_the_original() {
    let project = with_files(
        "node_modules",
        "node_modules/a/index.js ../outside/key",
        r#"cd node_modules; ln -s ../code near; ln -s "$OLDPWD/code" full; ln -s '../../my project/code' round
        ln -s .. top; ln -s ../../outside out; ln -s /bin/sh program; mkfifo pipe"#,
    );
    let missing = clone(&project, &[]).missing;
    assert_eq!(
        missing,
        ["node_modules/out (it is a link out of the project)"]
    );
    let seen = project.sh(
        "cd ../clone/node_modules; : > ../code; for it in near full round top/code a/index.js; do echo $it >> $it; done
        ./program -c 'echo $(cat ../code) $(ls)'; rm -r a",
    );
    assert_eq!(
        seen,
        "near full round top/code a full near program round top"
    );
    assert_eq!(project.read("code"), "1 2 3 4 5 6 7 8 9");
    assert_eq!(project.read("node_modules/a/index.js"), "");
}

#[test]
fn nothing_is_written_through_a_link_of_the_work() {
    let project = with_files(
        "node_modules",
        "../outside/kept",
        "ln -s ../outside web; git add web; git commit -qm Link; rm web; mkdir -p web/node_modules; touch web/node_modules/a",
    );
    clone(&project, &[]);
    assert_eq!(project.sh("ls -A ../outside"), "kept");
}

#[test]
fn what_is_too_large_or_too_slow_is_left_out_whole_and_named() {
    let project = with_files(
        "node_modules dist vendor",
        "node_modules/a dist/a vendor/a",
        "truncate -s 3G node_modules/big; truncate -s 300M dist/big",
    );
    assert_eq!(
        clone(&project, &[]).missing,
        [
            "node_modules (it is too large to copy)",
            "dist (it is too large to copy)"
        ]
    );
    assert_eq!(extras(&project), "vendor/a");

    let late = clone_within(&project, &project.repo(), &[], Duration::ZERO);
    assert!(
        late.missing
            .contains(&"vendor (copying it takes too long)".to_owned())
    );
    assert_eq!(extras(&project), "");
}

#[test]
fn a_build_is_older_than_the_sources_and_the_packages_are_not() {
    let project = with_files(
        "vendor dist",
        "vendor/a dist/a",
        "touch -d 2020-01-01 vendor/a dist/a",
    );
    clone(&project, &[]);
    let older = project.sh("cd ../clone; for it in */a; do [ ! $it -ot code ] || echo $it; done");
    assert_eq!(older, "dist/a");
}

#[test]
fn a_broken_index_leaves_a_clone_of_the_tracked_files() {
    let project = with_files("vendor", "vendor/a", "echo broken > .git/index");
    let missing = clone(&project, &[]).missing;
    assert!(
        missing[0].starts_with("all that git ignores"),
        "{missing:?}"
    );
    assert!(project.has("../clone/code"));
}

#[test]
fn submodules_are_at_the_commits_of_the_work_with_their_packages() {
    let project = Project::after(
        "git config --global protocol.file.allow always; git clone -q . ../inner; git clone -q . ../outer
        (cd ../outer; git remote remove origin; git submodule -q add ../inner inner; git commit -qm Inner)
        git submodule -q add ../outer part; git commit -qm Part; git submodule -q update --init --recursive
        cd part; mkdir node_modules; touch node_modules/a .env; echo later > code; git commit -qam Later",
    );
    assert_eq!(clone(&project, &[]).missing, [""; 0]);
    let seen = "cd ../clone; git status -s; cd part; test ! -e .env; head -qn1 code inner/code; ls node_modules";
    assert_eq!(project.sh(seen), "1\n1\na");
}

#[test]
fn a_worktrees_link_to_the_checkouts_packages_becomes_a_copy() {
    let project = with_files(
        "node_modules",
        "node_modules/a",
        r#"ln -s "$PWD/code" node_modules/own"#,
    );
    let lane = project.take_worktree(&[]);
    lane.sh("ln -s '../my project/node_modules' .");
    clone_within(&lane, lane.checkout.repo(), &[], RunnableClone::TIME);
    let seen =
        lane.sh("cd ../clone; echo x > node_modules/a; echo new > code; cat node_modules/own");
    assert_eq!(seen, "new");
    assert_eq!(lane.read("node_modules/a"), "");
}

/// Returns a project that is installed as editable in the environment `venv`, and whose checkout has since changed.
/// `shop` is in `src` and found by a `.pth` file. `flat` is found by a finder. `which-code` prints a word from each.
fn with_editable_install(venv: &str) -> Project {
    Project::after(&format!(
        r#"mkdir -p src/shop flat; touch pyproject.toml; echo .venv >> .gitignore
        echo 'word = "work"' | tee src/shop/__init__.py > flat/__init__.py; git add .gitignore src flat *.toml; git commit -qm Code
        sed -i s/work/later/ src/shop/__init__.py flat/__init__.py
        venv={venv}; PATH=/usr/bin:$PATH python3 -m venv --without-pip "$venv"; site=$(echo "$venv"/lib/*/site-packages)
        printf '%s\nimport finder\n' "$PWD/src" > "$site/shop.pth"
        cat > "$site/finder.py" <<END
import sys, importlib.util
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, "$PWD/flat/__init__.py") if name == "flat" else None
sys.meta_path.append(Finder)
END
        cat > "$venv/bin/which-code" <<END
#!/bin/sh
'''exec' "$venv/bin/python" "\$0" "\$@"
' '''
import shop, flat; print(shop.word, flat.word)
END
        chmod +x "$venv/bin/which-code""#
    ))
}

/// Runs `script` in a new clone, with a reviewer's variables.
fn in_clone(project: &mut Project, script: &str) -> String {
    let policy = Policy::tool(Duration::MAX).in_clone(&clone(project, &[]).scope);
    project.env = policy.environment(&project.env);
    project.sh(&format!("cd ../clone; {script}"))
}

#[test]
fn an_editable_install_imports_the_clones_code_wherever_the_environment_is() {
    for venv in [r#""$PWD/.venv""#, "~/outside"] {
        let mut project = with_editable_install(venv);
        let path = project.sh(&format!("echo {venv}/bin:$PATH"));
        project.env.set("PATH", path);
        assert_eq!(
            project.sh("PYTHONDONTWRITEBYTECODE=1 which-code"),
            "later later"
        );
        assert_eq!(in_clone(&mut project, "which-code"), "work work", "{venv}");
        assert_eq!(project.sh("find . -name '*.pyc'"), "");
    }
}

#[test]
fn a_copied_environment_needs_no_variable() {
    let project = with_editable_install(r#""$PWD/.venv""#);
    clone(&project, &[]);
    assert_eq!(project.sh("cd ../clone; .venv/bin/which-code"), "work work");
}

#[test]
fn the_environment_that_poetry_keeps_for_the_project_is_made_active() {
    let hash = "import base64, hashlib, os; print(base64.urlsafe_b64encode(hashlib.sha256(os.getcwdb()).digest()).decode()[:8])";
    let mut project = with_editable_install(&format!(
        "~/.cache/pypoetry/virtualenvs/shop-$(PATH=/usr/bin:$PATH python3 -c '{hash}')-py3"
    ));
    project.sh("mkdir ~/.cache/pypoetry/virtualenvs/shop-AAAAAAAA-py3");
    assert_eq!(
        in_clone(&mut project, "$VIRTUAL_ENV/bin/which-code"),
        "work work"
    );
}

#[test]
fn a_generated_makefile_builds_the_clone() {
    let project = with_files(
        "build",
        "build/Makefile",
        r#"echo "srcdir = $PWD" > build/Makefile"#,
    );
    clone(&project, &[]);
    let makefile = project.sh("cat ../clone/build/Makefile");
    assert!(makefile.ends_with("/clone"), "{makefile}");
}
