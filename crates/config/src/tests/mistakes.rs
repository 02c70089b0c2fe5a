use std::fmt::Write;

use super::*;

#[test]
fn each_mistake_has_its_place_cause_and_remedy() {
    let mistakes = [
        "limits:\n  atempts: 1",
        "review: true\ngaets: []",
        "attempts: 2",
        "colour: blue",
        "agent: cluade",
        "agent: aider",
        "agent: rules",
        "agent: {command: x, protocol: apc}",
        "agent: {protocol: acp}",
        "agent: {command: []}",
        "agent: {command: x 'y}",
        "agent:\n  command: x\n  model: big",
        "agent: {name: codex, prompt: argument}",
        "agent: {command: x, prompt: stdin, prompt_flag: -p}",
        "gates: true",
        "gates:\n  - name: test",
        "gates:\n  - command: [ -e file ]",
        "gates:\n  - ! grep TODO notes",
        "review: maybe",
        "promise: ' '",
        "promise: <promise>DONE</promise>",
        "limits: 3",
        "limits: {attempts: 0}",
        "limits: {iterations: 1.000}",
        "limits: {turn: 30}",
        "limits: {turn: 0s}",
        "limits: {turn: -5m}",
        "limits: {run: 99999999999999999999h}",
        "limits: {run: 366d}",
        "limits: {cost_usd: .nan}",
        "limits: {quota: 80}",
        "agent: codex\nlimits: {quota: 80%}",
        "agent: {command: x}\nlimits: {tokens: 1M}",
        "fallback: amp\nlimits: {cost_usd: 5}",
        "limits: {cost_usd: 5}\ncommittee: {members: {beta: amp}}",
        "committee:\n  patrol: {min: 3h, max: 2h}",
        "committee: {stall: 1ms}",
        "committee: {members: {alfa: rules}}",
        "committee: {members: {alpha: rule}}",
        "review: true\nReview: false",
        "review: true\n---\nreview: false",
        "review: true\n limits: {}",
        "limits:\n\tturns: 1",
        "cli: {backend: custon}",
        "- agent",
        "gates: &a [*a]",
        "\"\\e[31mred\": 1",
    ];
    let mut report = String::new();
    for yml in mistakes {
        writeln!(report, "{yml}\n=> {}\n", Project::with(yml).error()).unwrap();
    }
    insta::assert_snapshot!(report);
}

#[test]
fn a_mistake_in_a_flag_or_the_users_file_is_placed_there() {
    let none = RunOptions::default;
    let cases = [
        (
            RunOptions {
                agent: Some("gemni".into()),
                ..none()
            },
            "--agent: `gemni`",
        ),
        (
            RunOptions {
                promise: Some(String::new()),
                ..none()
            },
            "--promise: is empty",
        ),
        (
            RunOptions {
                max_iterations: Some(0),
                ..none()
            },
            "--max-iterations: ",
        ),
        (
            RunOptions {
                timeout: Some(Duration::MAX),
                ..none()
            },
            "--timeout: ",
        ),
        (
            RunOptions {
                command: Some(" ".into()),
                ..none()
            },
            "--command: ",
        ),
        (
            RunOptions {
                agent: Some("amp".into()),
                command: Some("x".into()),
                ..none()
            },
            "--agent and --command",
        ),
    ];
    for (options, start) in cases {
        let error = Project::new()
            .resolve(&options, RunKind::Loop)
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(start), "{error}");
    }
    let error = Project::with("agent: codex")
        .file(USER_FILE, "\nagent: cluade")
        .error();
    assert!(
        error.contains("/home/.config/ralph/config.yml:2: `cluade`"),
        "{error}"
    );
}

#[test]
fn what_is_too_large_or_no_text_is_refused() {
    let doubling = |width| {
        let level = |n: usize| {
            format!(
                "a{}: &a{} [{}]\n",
                n + 1,
                n + 1,
                format!("*a{n},").repeat(width)
            )
        };
        format!("a0: &a0 x\n{}", (0..60).map(level).collect::<String>())
    };
    let cases = [
        (doubling(9).into_bytes(), "aliases expand this file"),
        (doubling(1).into_bytes(), "levels deep"),
        (
            format!("gates:\n{}x", "- ".repeat(100_000)).into_bytes(),
            "ralph.yml:2: ",
        ),
        (
            format!("gates: {}", "[".repeat(100_000)).into_bytes(),
            "ralph.yml:1: ",
        ),
        (
            format!("gates: [{}]", "a,".repeat(1001)).into_bytes(),
            "over 1000 items",
        ),
        (vec![b'#'; (1 << 20) + 1], "over the limit of 1024 KiB"),
        (
            b"review: true\npromise: caf\xe9".to_vec(),
            "line 2 is not UTF-8",
        ),
        (
            b"review: true\n\0gates: []".to_vec(),
            "ralph.yml: line 2 has a zero byte",
        ),
    ];
    for (bytes, expected) in cases {
        let error = Project::with(bytes).error();
        assert!(error.contains(expected), "{error}");
    }
    let pipe = Project::new();
    nix::unistd::mkfifo(&pipe.root.join("ralph.yml"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(pipe.error().contains("not a regular file"));
}
