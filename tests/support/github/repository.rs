//! What the mock's repository holds, and how each operation reads or changes it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::description::Call;

#[derive(Default)]
pub struct Repository {
    /// The issues and pull requests, in the order of their numbers.
    pub issues: Vec<Value>,
    /// Every other list, by a path such as `issues/1/events`.
    pub lists: BTreeMap<String, Vec<Value>>,
    /// When the bodies of issues were last edited.
    pub edits: BTreeMap<u64, Timestamp>,
    clock: Timestamp,
    last_id: u64,
}

impl Repository {
    /// Returns a time in whole seconds that is later than every one before.
    pub fn tick(&mut self) -> Timestamp {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("a time");
        self.clock = now.max(self.clock + SignedDuration::from_secs(1));
        self.clock
    }

    /// Gives `entry` an id, adds it to a list, and returns it.
    pub fn add(&mut self, list: &str, mut entry: Value) -> Value {
        self.last_id += 1;
        entry["id"] = self.last_id.into();
        self.lists
            .entry(list.to_owned())
            .or_default()
            .push(entry.clone());
        entry
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.lists.get(path).cloned().unwrap_or_default()
    }

    pub fn open_issue(&mut self, who: &str, title: &Value, body: &Value) -> u64 {
        let number = self.issues.len() as u64 + 1;
        let issue = json!({
            "number": number, "title": title, "body": body, "state": "open", "user": {"login": who}, "labels": [],
            "html_url": format!("https://github.example.com/owner/shop/issues/{number}"), "updated_at": self.tick(),
        });
        self.issues.push(issue);
        number
    }

    /// Returns an issue that is about to change, and the time of that.
    pub fn touch(&mut self, number: u64) -> (&mut Value, Timestamp) {
        let now = self.tick();
        let issue = &mut self.issues[number as usize - 1];
        issue["updated_at"] = json!(now);
        (issue, now)
    }

    pub fn comment(&mut self, who: &str, number: u64, body: &Value) -> Value {
        let (_, now) = self.touch(number);
        let comment =
            json!({"user": {"login": who}, "body": body, "created_at": now, "updated_at": now});
        self.add(&format!("issues/{number}/comments"), comment)
    }

    /// Returns the status and the body of the answer, with lists whole. `tip` gives a branch's commit.
    pub fn answer(&mut self, call: &Call, tip: &dyn Fn(&str) -> Option<String>) -> (u16, Value) {
        let number = call.number("issue_number").or(call.number("pull_number"));
        let issue = number
            .and_then(|it| self.issues.get(it.checked_sub(1)?))
            .cloned();
        if number.is_some() && issue.is_none() {
            return not_found();
        }
        let number = number.unwrap_or_default() as u64;
        let parameter = |name| call.get(name).unwrap_or_default();
        let state = call.get("state").unwrap_or("open");
        let has_state = |it: &Value| state == "all" || it["state"] == state;
        let list = |path: String| (200, self.list(&path).into());
        match &*call.operation {
            "GET /user" => (200, json!({"login": "owner"})),
            "GET labels" => list("labels".to_owned()),
            "GET collaborators/{username}/permission" => match parameter("username") {
                "owner" => (200, json!({"permission": "admin", "role_name": "admin"})),
                "writer" => (200, json!({"permission": "write", "role_name": "maintain"})),
                "triager" => (200, json!({"permission": "read", "role_name": "triage"})),
                "stranger" => (200, json!({"permission": "read", "role_name": "read"})),
                _ => not_found(),
            },
            "GET issues" => {
                let labels = parameter("labels").split(',').filter(|it| !it.is_empty());
                let has = |issue: &Value, name| {
                    issue["labels"]
                        .as_array()
                        .is_some_and(|it| it.contains(&json!({"name": name})))
                };
                let issues = self
                    .issues
                    .iter()
                    .filter(|it| has_state(it) && labels.clone().all(|name| has(it, name)));
                (200, issues.cloned().collect())
            }
            "GET issues/{issue_number}" => (200, issue.unwrap_or_default()),
            "GET issues/{issue_number}/events" => list(format!("issues/{number}/events")),
            "GET issues/{issue_number}/comments" => list(format!("issues/{number}/comments")),
            "POST issues/{issue_number}/comments" => {
                (201, self.comment("owner", number, &call.body["body"]))
            }
            "GET pulls" => {
                let is_head = |it: &Value| {
                    call.get("head")
                        .is_none_or(|head| it["head"]["label"] == head)
                };
                (
                    200,
                    self.pulls(tip)
                        .into_iter()
                        .rev()
                        .filter(|it| has_state(it) && is_head(it))
                        .collect(),
                )
            }
            "GET pulls/{pull_number}" => {
                let pull = self
                    .pulls(tip)
                    .into_iter()
                    .find(|it| it["number"] == number);
                pull.map_or_else(not_found, |pull| (200, pull))
            }
            "POST pulls" => self.open_pull(&call.body, tip),
            "GET pulls/{pull_number}/reviews" => list(format!("pulls/{number}/reviews")),
            "GET pulls/{pull_number}/reviews/{review_id}/comments" => {
                list(format!("reviews/{}", parameter("review_id")))
            }
            "GET commits/{ref}/statuses" => (
                200,
                self.list(&format!("statuses/{}", parameter("ref")))
                    .into_iter()
                    .rev()
                    .collect(),
            ),
            "GET commits/{ref}/check-runs" => (
                200,
                json!({"check_runs": self.list(&format!("check-runs/{}", parameter("ref")))}),
            ),
            "POST statuses/{sha}" => (
                201,
                self.add(&format!("statuses/{}", parameter("sha")), call.body.clone()),
            ),
            other => panic!("the mock has no answer to {other}"),
        }
    }

    pub fn pulls(&self, tip: &dyn Fn(&str) -> Option<String>) -> Vec<Value> {
        let mut pulls = self.list("pulls");
        for pull in &mut pulls {
            let issue = &self.issues[pull["number"].as_u64().expect("a number") as usize - 1];
            for field in ["state", "title", "body"] {
                pull[field] = issue[field].clone();
            }
            pull["merged_at"] = issue["pull_request"]["merged_at"].clone();
            if let Some(commit) = pull["head"]["ref"].as_str().and_then(tip) {
                pull["head"]["sha"] = commit.into();
            }
        }
        pulls
    }

    fn open_pull(&mut self, new: &Value, tip: &dyn Fn(&str) -> Option<String>) -> (u16, Value) {
        let refuse = |why: Value| {
            (
                422,
                json!({"message": "Validation Failed", "errors": [why]}),
            )
        };
        let end = |name: &str| {
            let branch = new[name].as_str()?;
            Some(
                json!({"ref": branch, "label": format!("owner:{branch}"), "sha": tip(branch)?, "repo": {"id": 1}}),
            )
        };
        let (Some(head), Some(base)) = (end("head"), end("base")) else {
            return refuse(json!({"field": "head", "code": "invalid"}));
        };
        let is_same =
            |it: &Value| it["head"]["ref"] == head["ref"] && it["base"]["ref"] == base["ref"];
        if self
            .pulls(tip)
            .iter()
            .any(|it| it["state"] == "open" && is_same(it))
        {
            return refuse(json!({"message": "A pull request already exists"}));
        }
        let number = self.open_issue("owner", &new["title"], &new["body"]);
        self.touch(number).0["pull_request"] = json!({"merged_at": null});
        let url = format!("https://github.example.com/owner/shop/pull/{number}");
        self.add(
            "pulls",
            json!({"number": number, "html_url": url, "head": head, "base": base}),
        );
        (201, self.pulls(tip).pop().expect("the new one"))
    }
}

pub fn not_found() -> (u16, Value) {
    (404, json!({"message": "Not Found"}))
}
