//! `notify`, and the secrets in it.

use ralph_model::notify::{NotifyTarget, WebhookFormat};

use super::{Project, USER_FILE};

fn targets(project: &Project) -> Vec<String> {
    let describe = |target| match target {
        NotifyTarget::Command(line) => line.reveal().to_owned(),
        NotifyTarget::Webhook(hook) => {
            let secret = hook.secret.as_ref().map_or("-", |secret| secret.reveal());
            format!(
                "{} {} {secret}",
                WebhookFormat::name(hook.format),
                hook.address.reveal()
            )
        }
    };
    project
        .config()
        .notify(&project.env)
        .0
        .into_iter()
        .map(describe)
        .collect()
}

#[test]
fn targets_come_from_either_file_the_environment_and_the_keys() {
    let own = "notify:\n- tell me\n- https://ntfy.sh/t\n- {Feishu: https://f.invalid/t, secret: s}\n- tell me";
    let project = Project::new().file(USER_FILE, own);
    assert_eq!(
        targets(&project),
        [
            "tell me",
            "ntfy https://ntfy.sh/t -",
            "feishu https://f.invalid/t s"
        ]
    );

    let shared =
        "notify:\n- ${RALPH_NOTIFY_A}\n- {ntfy: 'http://localhost/t', secret: $RALPH_NOTIFY_B}";
    let mut project = project.file("ralph.yml", shared);
    project.env.set("RALPH_NOTIFY_B", "b");
    project.env.set("RALPH_NOTIFY_A", "https://discord.com/t\n");
    assert_eq!(
        targets(&project),
        [
            "discord https://discord.com/t -",
            "ntfy http://localhost/t b"
        ]
    );
    assert!(targets(&project.file("ralph.yml", "notify: none")).is_empty());
}

#[test]
fn a_variable_that_is_unset_or_wrong_costs_only_its_webhook() {
    let mut project = Project::with("notify: [$RALPH_NOTIFY_A, $RALPH_NOTIFY_B, {command: $TELL}]");
    project.env.set("RALPH_NOTIFY_B", "t0ken");
    assert_eq!(targets(&project), ["$TELL"]);
    let warnings = project.warnings().join("\n");
    assert!(
        warnings.contains("RALPH_NOTIFY_A is not set") && warnings.contains("no http"),
        "{warnings}"
    );
    assert!(!warnings.contains("t0ken"));
}

#[test]
fn a_mistake_is_explained_without_its_value() {
    for (value, remedy) in [
        ("https://x.invalid/t0ken", "committed"),
        ("{ntfy: $RALPH_NOTIFY_A, secret: t0ken}", "committed"),
        ("{slack: x.invalid/t0ken}", "http or https"),
        ("htps://x.invalid/t0ken", "http or https"),
        ("{slak: https://x.invalid/t0ken}", "did you mean `slack`?"),
        ("{https://x.invalid/t0ken: slack}", "use one of slack"),
        ("{slack https://x.invalid/t0ken}", "one target"),
        ("{slack: t0ken, ntfy: t0ken}", "one target"),
        ("{slack: $RALPH_NOTIFY_A, secret: t0ken}", "only for"),
        ("$HOOK", "RALPH_NOTIFY_HOOK"),
        ("true", "where to"),
    ] {
        let error = Project::with(format!("notify: {value}")).error();
        assert!(
            error.starts_with("ralph.yml:1: ") && error.contains(remedy),
            "{value}: {error}"
        );
        assert!(!error.contains("t0ken"), "{error}");
    }
}
