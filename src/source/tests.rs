mod archives;
mod caching;
mod locks;
mod registries;

use std::fs;

use tempfile::TempDir;

use super::*;

fn project(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

#[test]
fn nothing_passes_for_an_option_a_path_or_an_address() {
    let odd = [
        "",
        "-x",
        "--registry=x",
        "..",
        "../x",
        "/x",
        "a/b",
        "@a",
        "@a/../b",
        "@a/-b",
        "a b",
        "a;b",
        "é",
        "file:x",
        "a@",
        "a@-1",
        "a@^1",
        "a@latest",
        "a@1/..",
        "a@npm:b@1.0.0",
        "a@1.0.0-x.tgz",
        "a==1.zip",
        "a@1\n",
    ];
    for text in odd {
        assert!(text.parse::<Requirement>().is_err(), "{text}");
    }
    assert!(Release::new(Ecosystem::Npm, "a", "1.x.0").is_err());
    assert!(Release::new(Ecosystem::Cargo, "@a/b", "1.0.0").is_err());
}

#[test]
fn a_package_is_known_again_by_its_folder() {
    let package = Release::new(Ecosystem::Npm, "@a-b/c", "1.0.0-rc.1+x").unwrap();
    assert_eq!(package.key(), "npm-@a-b+c@1.0.0-rc.1+x");
    assert_eq!(Release::from_key(&package.key()), Some(package));
}

#[test]
fn a_missing_client_is_named() {
    let root = project(&[("requirements.txt", "a==1")]);
    let choice = choose(&"a".parse().unwrap(), None, root.path(), root.path()).unwrap();
    let env = [("PATH", root.path().to_str().unwrap())]
        .into_iter()
        .collect();
    let error = fetch(
        &choice,
        &SourceCache::at(root.path().join("cache"), 1 << 20),
        &env,
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot fetch a@1: `pip` is not on PATH; install it"
    );
}
