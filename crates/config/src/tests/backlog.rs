//! The keys of unattended work: `finish`, `forge`, `queue` and `limits.until`.

use ralph_model::finish::FinishMode;
use ralph_model::forge::{ForgeKind, ForgeSettings};
use ralph_model::settings::{DailyLimits, QueueLimits};

use super::*;

#[test]
fn a_project_sets_or_lifts_the_way_to_finish() {
    for (written, mode) in [
        ("", Some(FinishMode::Merge)),
        ("PR", Some(FinishMode::Pr)),
        ("'merge'", Some(FinishMode::Merge)),
        ("None", None),
        ("false", None),
    ] {
        let project = Project::with(format!("finish: {written}")).file(USER_FILE, "finish: merge");
        assert_eq!(project.settings().finish, mode, "{written}");
    }
}

#[test]
fn the_forge_is_merged_key_by_key() {
    assert_eq!(Project::new().config().forge(), ForgeSettings::default());
    let project = Project::with("forge: {kind: Forgejo, url: 'HTTPS://git.example.com:3000/git/'}")
        .file(USER_FILE, "forge: {kind: github, every: 5m}");
    let expected = ForgeSettings {
        kind: Some(ForgeKind::Gitea),
        url: Some("https://git.example.com:3000/git".into()),
        every: Duration::from_mins(5),
    };
    assert_eq!(project.config().forge(), expected);
}

#[test]
fn a_wrong_value_is_refused_with_its_line_and_a_remedy() {
    for (yml, remedy) in [
        ("finish: true", "use one of none, merge, pr"),
        ("forge: {kind: gitlab}", "github"),
        ("forge: {url: git.example.com}", "such as `https://"),
        ("forge: {url: 'ssh://example.com'}", "such as `https://"),
        ("forge: {url: 'http://example.com:x'}", "such as `https://"),
        ("forge: {url: 'http://example.com/?t0ken'}", "no `?`"),
        ("forge: {url: 'https://t0ken@example.com'}", "FORGE_TOKEN"),
        ("forge: {every: 500ms}", "from 1s to 1 day"),
        ("forge: {every: 25h}", "from 1s to 1 day"),
        ("queue: {runs: 2}", "move it to ~/.config/ralph/config.yml"),
        ("limits: {until: 7}", "`Mon 7am`"),
        ("limits: {until: 01/02}", "`Mon 7am`"),
    ] {
        let error = Project::with(yml).error();
        assert!(error.starts_with("ralph.yml:1: "), "{error}");
        assert!(
            error.contains(remedy) && !error.contains("t0ken"),
            "{error}"
        );
    }
}

#[test]
fn the_limits_over_all_projects_come_from_the_users_file_alone() {
    let project = Project::with("not: [yaml");
    assert_eq!(queue_limits(&project.env), Ok(QueueLimits::default()));
    let yml = "queue: {runs: 2, daily: {cost_usd: $50, tokens: 2M}}";
    let project = project.file(USER_FILE, yml);
    let daily = DailyLimits {
        cost_usd: Some(50.0),
        tokens: Some(2_000_000),
    };
    let expected = QueueLimits { runs: 2, daily };
    assert_eq!(queue_limits(&project.env), Ok(expected));

    let project = project.file("ralph.yml", "agent: claude");
    assert_eq!(project.settings().limits.daily, daily);
    assert_eq!(project.warnings(), [""; 0]);
    let project = project.file("ralph.yml", "agent: amp");
    assert!(project.warnings()[0].contains("cannot count all that amp spends"));

    let project = project.file(USER_FILE, "queue: {runs: 65}");
    let error = queue_limits(&project.env).unwrap_err().to_string();
    assert!(error.contains("from 1 to 64"), "{error}");
}

#[test]
fn until_counts_from_when_the_run_was_asked_for_in_the_callers_zone() {
    let until = |written: &str, zone: &str| {
        let mut project = Project::with(format!("limits:\n  until: {written}\n"))
            .file(USER_FILE, "limits: {until: noon}");
        project.env.set("TZ", zone);
        let options = RunOptions {
            asked_at: "2021-01-02T12:00Z".parse().ok(),
            ..RunOptions::default()
        };
        let resolved = project.resolve(&options, RunKind::Loop);
        resolved.map(|it| it.settings.limits.until.map(|at| at.to_string()))
    };
    for written in ["Mon 07:00", "\"mon 7AM\"", "2021-01-04 07:00:00"] {
        let expected = Some("2021-01-03T22:00:00Z".into());
        assert_eq!(until(written, "JST-9"), Ok(expected));
    }
    assert_eq!(until("07:00", ""), Ok(Some("2021-01-03T07:00:00Z".into())));
    assert_eq!(until("none", ""), Ok(None));
    let error = until("07:00", "Nowhere/Town").unwrap_err().to_string();
    assert!(error.contains("TZ is `Nowhere/Town`"), "{error}");
}

#[test]
fn a_task_from_a_forge_is_confined_whatever_the_files_say() {
    let project = Project::with("sandbox: false").file(USER_FILE, "sandbox: {env: [DB_PASSWORD]}");
    let mut options = RunOptions {
        from_forge: true,
        ..RunOptions::default()
    };
    let sandbox = project.flagged(options.clone()).sandbox.unwrap();
    assert_eq!(sandbox.env, ["DB_PASSWORD"]);
    options.no_sandbox = true;
    let error = project.resolve(&options, RunKind::Loop).unwrap_err();
    assert!(error.to_string().contains("always runs confined"));
}
