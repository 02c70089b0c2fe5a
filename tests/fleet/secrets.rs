//! Keys stay on the machine that has them, and a step on a worker is confined as it is here.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;

const OPERATORS: &str = "made-up-operators-0123456789";
const WORKERS: &str = "made-up-workers-0123456789";
const IN_COMMAND: &str = "made-up-in-command-0123456789";

/// Returns the text of every file under `folder`.
fn all_under(folder: &Path) -> String {
    let text = |path: &Path| match path.is_dir() {
        _ if path.is_symlink() => String::new(),
        true => all_under(path),
        false => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned(),
    };
    fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(|it| text(&it.path()))
        .collect()
}

#[test]
fn no_key_reaches_the_server_the_exchange_or_the_other_machine() {
    let mut p = Project::new();
    p.env.insert("OPERATORS_TOKEN".into(), OPERATORS.into());
    p.stories(1).passing(&["SHOP_TOKEN", "OPERATORS_TOKEN"]);
    let fleet = p.fleet();
    let keys = format!("SHOP_TOKEN={WORKERS}\nRALPH_SECRET_API_KEY=the-workers-own-0123456789\n");
    p.write(fleet.state_of("a").join("keys.env"), keys);
    let _worker = fleet.worker_with("a", &[], &[("OPERATORS_TOKEN", "")]);
    p.agent(
        r#"note arguments "$*"; note operators "[$OPERATORS_TOKEN]"; echo "key: $SHOP_TOKEN" | tee -a progress.txt
           ralph note "noted: $SHOP_TOKEN"
           work; first_time && echo $SHOP_TOKEN > config; claim"#,
    );
    p.set(
        "agent.command",
        json!([p.bin().join("agent"), "--api-key", IN_COMMAND]),
    );
    p.write(".gitignore", "ralph.yml\n").run(&[]).exits(DONE);

    assert_eq!(
        p.await_note("arguments"),
        "--api-key the-workers-own-0123456789"
    );
    assert_eq!(p.await_note("operators"), "[]");
    assert_has(
        &p.calls("implement")[1].prompt,
        &["left config", "stayed on its worker"],
    );
    let objects = |repository: &Path| {
        p.git(&[
            "-C",
            &repository.to_string_lossy(),
            "cat-file",
            "--batch-all-objects",
            "--batch",
        ])
    };
    let sent = objects(&fleet.exchange) + &all_under(fleet.server.folder());
    assert_has(&sent, &["key: ", "S1.txt"]);
    assert_lacks(&sent, &[OPERATORS, WORKERS, IN_COMMAND]);
    assert_lacks(&(objects(&p.dir) + &all_under(&p.state)), &[WORKERS]);
}

#[test]
fn a_confined_step_reaches_neither_its_workers_files_nor_the_exchange_nor_the_controls() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let keys = fleet.state_of("a").join("keys.env");
    p.confined().write(&keys, format!("SHOP_TOKEN={WORKERS}\n"));
    let _worker = fleet.worker("a");
    p.agent(&format!(
        r#"{{ cat {keys}; env; touch {exchange}/planted; ralph stop; }} > $SCRATCH/seen 2>&1
           mkdir -p .ralph/agent; ln -s {keys} .ralph/agent/keys; work; claim"#,
        keys = keys.display(),
        exchange = fleet.exchange.display(),
    ));
    p.run(&[]).exits(DONE);

    let seen = p.await_note("seen");
    assert_has(&seen, &["cannot control"]);
    assert_lacks(&seen, &[WORKERS]);
    assert!(!fleet.exchange.join("planted").exists() && !p.has(".ralph/agent/keys"));
}
