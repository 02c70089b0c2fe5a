use super::*;

fn with_exchange(exchange: &str) -> Project {
    Project::with(format!(
        "parallel: 1000\nfleet: {{temporal: build, exchange: '{exchange}'}}"
    ))
}

#[test]
fn an_exchange_is_an_address_or_becomes_a_full_path() {
    for address in ["ssh://git@build/srv/x.git", "git@build:x.git", "/srv/x.git"] {
        assert_eq!(
            with_exchange(address).settings().fleet.unwrap().exchange,
            address
        );
    }
    let project = with_exchange("~/x.git");
    let home = project.env.get("HOME").unwrap();
    assert_eq!(
        project.settings().fleet.unwrap().exchange,
        format!("{home}/x.git")
    );
    let project = with_exchange("./shared/x.git");
    assert_eq!(
        project.settings().fleet.unwrap().exchange,
        project.root.join("shared/x.git").to_str().unwrap()
    );
}

#[test]
fn a_project_can_turn_off_the_users_fleet() {
    let with_users = |yml| {
        Project::with(yml).file(
            USER_FILE,
            "fleet: {temporal: a, exchange: /x.git, lost_after: 5s}",
        )
    };
    let fleet = with_users("review: false").settings().fleet.unwrap();
    assert_eq!(fleet.lost_after, Duration::from_secs(5));
    assert_eq!(with_users("fleet: false").settings().fleet, None);
}

#[test]
fn mistakes_are_refused_and_no_password_is_repeated() {
    for (yml, cause) in [
        ("fleet: true", "both `temporal` and `exchange`"),
        ("fleet: {temporal: a}", "both `temporal` and `exchange`"),
        (
            "fleet: {temporal: 'a:port', exchange: /x}",
            "must be a Temporal server",
        ),
        (
            "fleet: {temporal: a, exchange: 'https://ada:hunter2@b/x.git'}",
            "holds a login",
        ),
        (
            "fleet: {temporal: a, exchange: '--upload-pack=x'}",
            "bare git repository",
        ),
        (
            "fleet: {temporal: a, exchange: /x, lost_after: 1s}",
            "from 2s to 1h",
        ),
        (
            "fleet: {temporal: a, exchange: /x, slots: 2}",
            "not a known key",
        ),
    ] {
        let error = Project::with(yml).error();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{yml}: {error}"
        );
    }
}
