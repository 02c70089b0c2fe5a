//! The real clients, as the user has set them up: `cargo test --bin ralph source -- --ignored`.

use super::*;

fn fetched(manifest: (&str, &str), request: &str, file: &str) -> String {
    let root = project(&[manifest]);
    let home = project(&[]);
    let choice = choose(&request.parse().unwrap(), None, root.path(), root.path()).unwrap();
    let folder = fetch(
        &choice,
        &SourceCache::at(home.path().join("a cache"), 1 << 24),
        &ralph_process::current_env(),
    )
    .unwrap();
    assert_eq!(
        fs::read_dir(root.path()).unwrap().count(),
        1,
        "the project was written to"
    );
    fs::read_to_string(folder.join(file)).unwrap()
}

#[test]
#[ignore = "needs cargo and its registry"]
fn a_real_crate() {
    assert!(
        fetched(("Cargo.toml", ""), "itoa@1.0.9", "Cargo.toml").contains(r#"version = "1.0.9""#)
    );
}

#[test]
#[ignore = "needs npm and its registry"]
fn a_real_npm_package() {
    let lock = ("yarn.lock", "is-number@^6:\n  version \"6.0.0\"\n");
    assert!(fetched(lock, "is-number", "package.json").contains(r#""version": "6.0.0""#));
}

#[test]
#[ignore = "needs pip and its index"]
fn a_real_python_package() {
    assert!(
        fetched(("requirements.txt", "six==1.15.0"), "six", "six.py")
            .contains(r#"__version__ = "1.15.0""#)
    );
}
