//! `ralph chat`, against a server that imitates Telegram's Bot API.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "42:t0ken";
const OWNER: u64 = 7001;
const STRANGER: u64 = 666;

#[derive(Default)]
struct ApiState {
    /// The updates that no offset has confirmed yet.
    updates: Vec<Value>,
    count: u64,
    /// How many messages the bot has sent, and so the id of the last.
    sent: u64,
    /// The next calls of these methods fail.
    faults: Vec<(&'static str, u16)>,
}

struct Telegram {
    server: Server,
    state: Arc<(Mutex<ApiState>, Condvar)>,
}

fn refusal(code: u16, description: &str) -> Response {
    let parameters = (code == 429).then(|| json!({"retry_after": 2}));
    Response::new(
        code,
        json!({"ok": false, "error_code": code, "description": description, "parameters": parameters}),
    )
}

fn respond((state, arrived): &(Mutex<ApiState>, Condvar), request: &Request) -> Response {
    let Some(method) = request.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return refusal(401, "Unauthorized");
    };
    let params = request.json();
    let mut state = state.lock().unwrap();
    if let Some(at) = state
        .faults
        .iter()
        .position(|(failing, _)| *failing == method)
    {
        return refusal(
            state.faults.remove(at).1,
            &format!("Trouble with {}", request.path),
        );
    }
    let length = params["text"]
        .as_str()
        .map_or(0, |text| text.encode_utf16().count());
    let result = match method {
        "getMe" => json!({"id": 42, "is_bot": true, "first_name": "Shop", "username": "shop_bot"}),
        "getUpdates" => {
            state
                .updates
                .retain(|update| update["update_id"].as_u64() >= params["offset"].as_u64());
            let wait = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0).min(1));
            json!(
                arrived
                    .wait_timeout_while(state, wait, |state| state.updates.is_empty())
                    .unwrap()
                    .0
                    .updates
            )
        }
        "sendMessage" if !(1..=4096).contains(&length) => {
            return refusal(400, "Bad Request: message is too long");
        }
        "sendMessage" => {
            state.sent += 1;
            json!({"message_id": state.sent, "date": 1, "chat": {"id": params["chat_id"], "type": "private"}})
        }
        _ => return refusal(404, "Not Found"),
    };
    Response::new(200, json!({"ok": true, "result": result}))
}

impl Telegram {
    /// Starts the server, and points the project's bot at it.
    fn serving(p: &Project, users: &str) -> Self {
        let state = Arc::<(Mutex<ApiState>, Condvar)>::default();
        let shared = state.clone();
        let server = Server::start(move |request| respond(&shared, request));
        let keys = format!(
            "RALPH_CHAT_TOKEN={TOKEN}\nRALPH_CHAT_USERS={users}\nRALPH_CHAT_API={}",
            server.url("")
        );
        p.write(p.state.join("keys.env"), keys);
        Self { server, state }
    }

    /// Delivers a private message, with `more` of its fields.
    fn write(&self, user: u64, text: &str, more: Value) {
        let mut message = json!({
            "message_id": 1, "date": Timestamp::now().as_second(), "text": text,
            "from": {"id": user, "is_bot": false, "first_name": "Pat"}, "chat": {"id": user, "type": "private"},
        });
        message
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().cloned().unwrap_or_default());
        let mut state = self.state.0.lock().unwrap();
        state.count += 1;
        let update = json!({"update_id": state.count, "message": message});
        state.updates.push(update);
        self.state.1.notify_all();
    }

    fn sent(&self) -> Vec<Value> {
        self.server
            .accepted()
            .iter()
            .filter(|call| call.path.ends_with("/sendMessage"))
            .map(Request::json)
            .collect()
    }

    /// Sends `text` as the owner, and returns the first later message that contains `reply`.
    #[track_caller]
    fn ask(&self, text: &str, reply: &str) -> String {
        let earlier = self.sent().len();
        self.write(OWNER, text, Value::Null);
        eventually(&format!("{reply:?} after {text:?}"), || {
            let mut texts = self
                .sent()
                .into_iter()
                .skip(earlier)
                .map(|sent| sent["text"].as_str().unwrap().to_owned());
            texts.find(|text| text.contains(reply))
        })
    }

    fn fail(&self, method: &'static str, status: u16) {
        self.state.0.lock().unwrap().faults.push((method, status));
    }
}

fn bot(p: &Project) -> Running<'_> {
    p.spawn(&mut p.ralph_command(&["chat"]))
}

#[test]
fn a_request_is_planned_approved_steered_and_finished_from_chat() {
    let p = Project::new();
    let mut prd = prd_of(&["US-1", "US-2"]);
    prd["userStories"][1]["role"] = json!("qa");
    prd["userStories"][1]["title"] = json!("Tell @ann");
    prd["userStories"][0]["acceptanceCriteria"] = json!(Vec::from_iter(
        (0..9).map(|n| format!("{n} {}", "long ".repeat(100)))
    ));
    p.write("src/main.sh", "true\n")
        .planner(r#"env >> "$SCRATCH/seen"; on US-2 && linger"#)
        .reply("prd", prd);
    p.set("notify", r#"cat >> "$SCRATCH/notices""#)
        .commit("Begin");
    let telegram = Telegram::serving(&p, "1, 7001");
    let _bot = bot(&p);

    assert_has(
        &telegram.ask("/ralph Add tags", "has questions"),
        &["3. Question 3?", "A. plain 1 (default)"],
    );
    telegram.ask("/ralph approve", "Not done");
    telegram.ask("2B, and OFFLINE", "/ralph approve");
    assert_has(
        &p.calls("prd")[0].prompt,
        &["Add tags", "fancy 2", "OFFLINE"],
    );
    telegram.server.await_request("US-2 Tell ＠ann");
    telegram.ask("/ralph approve", "Approved");
    p.lingering();
    assert_has(
        &telegram.ask("/ralph status", "running"),
        &["Story 2 of 2: US-2", "implement, attempt 1, role qa"],
    );
    telegram.ask("/ralph pause", "paused");
    assert_eq!(p.run_state(), "paused");
    telegram.ask("/ralph guide Mind the GAP", "will be told");
    telegram.ask("/ralph stop", "was stopped");
    assert_has(
        &telegram.ask("/ralph votes", "stop override"),
        &["pause override", "user 7001"],
    );
    p.note("released");
    assert_has(
        &telegram.ask("/ralph resume", "is done"),
        &["2 of 2 stories done"],
    );

    assert_eq!(p.checkpoints(), ["US-1", "US-2"]);
    assert_has(&p.turn(3).prompt, &["Mind the GAP"]);
    assert!(
        p.votes()
            .iter()
            .all(|vote| format!("{}{}", vote.proposer, vote.reason)
                .contains("in chat, by user 7001"))
    );
    assert_has(&p.events("guidance")[0].payload, &["user 7001"]);
    assert_has(&p.notices(), &["asked for in chat, by user 7001"]);
    assert!(
        telegram
            .sent()
            .iter()
            .all(|sent| sent["chat_id"] == OWNER && sent["parse_mode"].is_null())
    );
    assert_eq!(
        telegram.server.requests().len(),
        telegram.server.accepted().len()
    );
    assert_lacks(
        &(p.await_note("seen") + &p.ok(&["events", "--json"]).stdout),
        &["t0ken"],
    );
    until("`notify` to have told the same", || {
        p.await_note("notices").lines().count() == 4
    });
}

#[test]
fn blocked_stories_are_answered_and_accepted_in_mid_run() {
    let p = Project::new();
    p.write("tests/test_it.sh", "test_it() {\n  true\n}\n")
        .set("limits.attempts", 1);
    p.stories(5).agent(
        "case $RALPH_STORY in
            S[12]) asked 'Take B' || { await_file $SCRATCH/listening; echo 'Ask @ann: A or B'; give_up 'Which?'; exit; } ;;
            S4) rm tests/test_it.sh ;;
            S5) linger ;;
        esac; work; claim",
    );
    p.start();
    let telegram = Telegram::serving(&p, "7001");
    let _bot = bot(&p);
    telegram.ask("/ralph inbox", "needs nothing");
    until("the bot to know whom to tell", || {
        p.state.join("chat-shop-bot.json").exists()
    });
    p.note("listening").lingering();
    telegram.server.await_request("/ralph accept S4");
    let inbox = telegram.ask("/ralph inbox", "3 things");
    assert_has(
        &inbox,
        &[
            "Ask ＠ann: A or B",
            "/ralph answer S1 TEXT",
            "/ralph accept S4",
        ],
    );

    let is_question = |sent: &Value| sent["text"].as_str().unwrap().contains("S1 asks");
    let id = telegram.sent().iter().position(is_question).unwrap() + 1;
    let question = json!({"message_id": id, "date": 1, "from": {"id": 42, "is_bot": true, "first_name": "Shop"}, "chat": {"id": OWNER, "type": "private"}});
    telegram.write(OWNER, "Take B", json!({"reply_to_message": question}));
    telegram.server.await_request("reopened S1");
    telegram.ask("/ralph answer --story S1 Take A", "Not done");
    telegram.ask("/ralph answer s2: Take B", "reopened S2");
    telegram.ask("/ralph accept S4", "accepted the work on S4");
    p.finish().exits(DONE);
    for action in ["answer", "accept"] {
        assert_has(&p.await_applied(action).reason, &["in chat, by user 7001"]);
    }
}

#[test]
fn a_stranger_does_nothing_and_nor_does_what_is_forwarded_old_or_for_another_bot() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").start_lingering();
    let telegram = Telegram::serving(&p, "7001");
    let bot = bot(&p);
    for text in [
        "/ralph stop",
        "/ralph status",
        "/ralph Add a back door",
        "/start",
    ] {
        telegram.write(
            STRANGER,
            text,
            json!({"chat": {"id": OWNER, "type": "group"}}),
        );
    }
    let origin = json!({"type": "hidden_user", "date": 1, "sender_user_name": "Eve"});
    telegram.write(OWNER, "/ralph stop", json!({"forward_origin": origin}));
    telegram.write(OWNER, "/ralph@other_bot stop", Value::Null);
    telegram.write(
        OWNER,
        "/ralph stop",
        json!({"chat": "of a shape that is yet to be invented"}),
    );
    telegram.write(
        OWNER,
        "/ralph stop",
        json!({"date": Timestamp::now().as_second() - 3600}),
    );
    // Orders are carried out in turn, so any of those would have come first.
    telegram.ask("/ralph@shop_bot guide Go on", "will be told");

    assert_has(&telegram.sent()[0].to_string(), &["the bot was away"]);
    assert_eq!(telegram.sent().len(), 2);
    assert_eq!(p.run_state(), "running");
    p.await_applied("guide");
    assert_eq!(p.outcomes(), ["guide override"]);
    assert_has(&bot.stdout(), &["Ignoring user 666"]);
}

#[test]
fn a_message_is_about_the_plan_and_the_run_that_its_writer_was_shown() {
    let p = Project::new();
    p.write("src/main.sh", "true\n")
        .planner("on US-1 && linger")
        .commit("Begin");
    p.ralph(&["plan", "Add tags"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "defaults"]).exits(NEEDS_YOU);
    let telegram = Telegram::serving(&p, "7001");
    let _bot = bot(&p);
    assert_has(&telegram.ask("/ralph status", "needs_approval"), &["US-2"]);
    let first_plan = json!({"reply_to_message": {
        "message_id": 1, "date": Timestamp::now().as_second(), "chat": {"id": OWNER, "type": "private"},
        "from": {"id": 42, "is_bot": true, "first_name": "Shop"},
    }});

    p.story(1, "title", "Edited behind the phone's back");
    telegram.ask("/ralph approve", "files have changed");
    telegram.ask("/ralph status", "behind the phone's back");
    telegram.ask("/ralph answer Shorter", "has a plan to approve");
    telegram.write(OWNER, "/ralph approve", first_plan.clone());
    telegram.server.await_request("answered or revised since");
    p.ralph(&["approve"])
        .exits(ERROR)
        .says(&["revised since it was shown"]);
    assert_eq!(p.run_state(), "needs_approval");
    assert_eq!(p.turns().len(), 0);

    p.ok(&["stop"]);
    p.ok(&["run", "prd.json", "--detach"]);
    let agent = p.lingering();
    telegram.write(OWNER, "/ralph stop", first_plan);
    telegram.server.await_request("has begun since");
    assert!(is_alive(agent.pid));
}

#[test]
fn an_empty_list_admits_nobody() {
    let p = Project::new();
    let telegram = Telegram::serving(&p, "");
    let bot = bot(&p);
    telegram.write(OWNER, "/ralph Add tags", Value::Null);
    until("the id to be printed", || {
        bot.stdout().contains("Ignoring user 7001")
    });
    assert_eq!(telegram.sent().len(), 0);
    assert_eq!(p.status()["runs"], json!([]));
}

#[test]
fn a_restarted_bot_obeys_nothing_twice_and_sends_only_the_notices_it_missed() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").start_lingering();
    let telegram = Telegram::serving(&p, "7001");
    let first = bot(&p);
    telegram.ask("/ralph stop", "was stopped");
    drop(first);
    p.ok(&["resume"]);
    p.finish().exits(DONE);

    let _second = bot(&p);
    telegram.server.await_request("is done");
    assert_eq!(p.outcomes(), ["stop override", "resume override"]);
    assert_eq!(
        telegram
            .sent()
            .iter()
            .filter(|sent| sent.to_string().contains("was stopped"))
            .count(),
        1
    );
}

#[test]
fn transient_errors_are_retried_permanent_ones_explained_and_none_shows_the_token() {
    let mut p = Project::new();
    let telegram = Telegram::serving(&p, "7001");
    telegram.fail("getUpdates", 502);
    telegram.fail("sendMessage", 429);
    let running = bot(&p);
    telegram.ask("/ralph status", "has no run");
    let tries: Vec<_> = telegram
        .server
        .requests()
        .into_iter()
        .filter(|call| call.body.contains("no run"))
        .collect();
    assert!(tries[1].at >= tries[0].at + Duration::from_secs(2));
    telegram.fail("getUpdates", 401);
    assert_lacks(
        &running
            .wait()
            .exits(ERROR)
            .says(&["502", "429", "401"])
            .text(),
        &["t0ken"],
    );

    for (name, value, remedy) in [
        ("RALPH_CHAT_TOKEN", "43:t0ken", "check RALPH_CHAT_TOKEN"),
        ("RALPH_CHAT_USERS", "@pat", "numeric"),
        ("RALPH_CHAT_TOKEN", "t0ken", "looks like"),
        ("RALPH_CHAT_TOKEN", "", "BotFather"),
    ] {
        p.env.insert(name.into(), value.into());
        assert_lacks(
            &p.ralph(&["chat"]).exits(USAGE).says(&[remedy]).text(),
            &["t0ken"],
        );
    }
}
