use ralph_model::hats::Hats;
use ralph_model::hooks::HookPoint;

use super::*;

fn hats(yml: &str) -> Hats {
    Project::with(yml).settings().hats.unwrap()
}

#[test]
fn every_key_of_a_hat_is_read() {
    let project = Project::with(
        "core: {scratchpad: {path: ./notes/pad.md}, guardrails: [Be brief]}\n\
         hats:\n  b:\n    name: Builder\n    triggers: task.start\n    publishes: [LOOP_COMPLETE]\n    \
         instructions: One\n    extra_instructions: [Two]\n    default_publishes: build.done\n    \
         max_activations: 2\n    gates: false\n    timeout: 90\n  a: {triggers: ['*.done'], scratchpad: false}\n",
    );
    let Resolved { settings, warnings } = project.plain().unwrap();
    assert_eq!(
        (warnings, settings.review, settings.guardrails),
        (vec![], false, vec!["Be brief".into()])
    );
    let [b, a] = &settings.hats.unwrap().listed[..] else {
        panic!("two hats, as listed")
    };
    assert_eq!(b.instructions.as_str(), "One\n\nTwo");
    assert_eq!(b.max_activations, Some(2));
    assert!(b.skips_gates);
    assert_eq!(b.publishes, ["LOOP_COMPLETE", "build.done"]);
    assert_eq!(b.timeout, Some(Duration::from_secs(90)));
    assert_eq!(b.scratchpad.as_deref(), Some("notes/pad.md".as_ref()));
    assert_eq!(a.scratchpad.as_deref(), None);
}

#[test]
fn a_backend_has_three_shapes() {
    let hats = hats(
        "agent: {name: claude, model: opus}\nhats:\n  a: {backend: codex, backend_args: -x}\n  \
         b: {backend: {type: gemini, args: [-y]}}\n  c: {backend: {command: mine}}\n  d: {agent: {model: haiku}}\n",
    );
    let agent = |id| hats.get(id).agent.clone().unwrap();
    assert_eq!(
        (agent("a").protocol, agent("a").args),
        (Protocol::Codex, vec!["-x".into()])
    );
    assert_eq!(
        (agent("b").protocol, agent("b").args),
        (Protocol::Gemini, vec!["-y".into()])
    );
    assert_eq!(agent("c").protocol, Protocol::Text);
    assert_eq!(agent("c").prompt, PromptVia::Argument { flag: None });
    assert_eq!(
        (agent("d").protocol, agent("d").model),
        (Protocol::Claude, Some("haiku".into()))
    );
}

#[test]
fn the_coordinator_publishes_the_triggers_of_the_other_hats() {
    let hats = hats(
        "event_loop: {required_events: [review.passed]}\n\
         hats: {a: {triggers: [review.*], publishes: [review.passed]}}",
    );
    let may = |topic| hats.may_publish(&hats.coordinator, topic);
    assert_eq!(
        ["review.ready", "LOOP_COMPLETE", "x.blocked"].map(may),
        [true; 3]
    );
    assert_eq!(["review.passed", "other"].map(may), [false; 2]);
}

#[test]
fn gaps_in_the_graph_are_warned_of() {
    let project = Project::with(
        "event_loop:\n  starting_event: go\n  required_events: [never]\nhats:\n  \
         a: {triggers: [task.resume], publishes: [review.ready], disallowed_tools: [Edit]}\n  \
         b: {triggers: [reveiw.ready]}\n",
    );
    let expected = [
        "ralph.yml:5: `hats.a.disallowed_tools` has no effect here",
        "ralph.yml:2: no hat takes the starting event `go`, so the coordinator goes first",
        "ralph.yml:3: no hat publishes the required event `never`; add it to a hat's `publishes`",
        "ralph.yml:4: no hat publishes the promise `LOOP_COMPLETE`, so only the coordinator can end the run",
        "ralph.yml:6: nothing triggers the hat `b`: no hat publishes `reveiw.ready`; did you mean `review.ready`?",
    ];
    assert_eq!(project.warnings(), expected);
    let for_stories = project
        .resolve(&RunOptions::default(), RunKind::Stories)
        .unwrap();
    assert!(
        for_stories.settings.hats.is_none()
            && for_stories.warnings[1].contains("a list of stories")
    );
}

#[test]
fn mistakes_are_placed() {
    for (yml, said) in [
        (
            "hats:\n  a: {triggers: [build*]}",
            "ralph.yml:2: `hats.a.triggers` cannot have `build*`: the only",
        ),
        ("hats:\n  a: {default_publishes: x.*}", "name one topic"),
        ("hats:\n  a b: {}", "is no id for a hat"),
        ("hats:\n  a: {trigers: [x]}", "did you mean `triggers`?"),
        (
            "hats:\n  a: {scratchpad: ../x}",
            "must be a file inside the project",
        ),
        ("hats:\n  a: {backend: cluade}", "did you mean `claude`?"),
        (
            "hooks: {events: {pre.loop.strat: []}}",
            "is not a known key",
        ),
        (
            "hooks: {events: {pre.loop.start: [{name: x}]}}",
            "no `command`",
        ),
    ] {
        let error = Project::with(yml).error();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn hooks_need_enabling_and_run_in_order() {
    let events = "events:\n    post.loop.start: [{command: [b], on_error: suspend}]\n    \
                  pre.loop.start: [{command: a, timeout_seconds: 2}]\n";
    let hooks = Project::with(format!("hooks:\n  enabled: true\n  {events}"))
        .settings()
        .hooks;
    let read: Vec<_> = hooks
        .iter()
        .map(|h| (h.name.as_str(), h.moment, h.blocks, h.timeout.as_secs()))
        .collect();
    assert_eq!(
        read,
        [
            ("a", HookPoint::Start, false, 2),
            ("b", HookPoint::Start, true, 30)
        ]
    );
    let off = Project::with(format!("hooks:\n  {events}"))
        .plain()
        .unwrap();
    assert!(off.settings.hooks.is_empty() && off.warnings[0].contains("enabled: true"));
}

#[test]
fn presets_load_without_a_warning() {
    for preset in PRESETS {
        let project = Project::new();
        let yml = preset.config(&project.starter());
        let Resolved { settings, warnings } = project.file("ralph.yml", yml).plain().unwrap();
        assert!(
            settings.hats.is_some() && warnings.is_empty(),
            "{}: {warnings:?}",
            preset.name
        );
    }
}
