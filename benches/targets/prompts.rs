//! How large prompts are, and how much of each a provider's cache could serve.

use serde_json::json;

use crate::Size;
use crate::support::{Project, eventually, until};
use crate::table::{Row, number};

const STORIES: usize = 10;

/// It writes 40 lines of code and 20 of tests, and says what it does. Every third story fails its gate once.
const IMPLEMENTER: &str = r#"
    seq -f "Reading src/part%g.sh, to see how this project does such things" 20 >&2
    note "$RALPH_STORY.ready"; await_file "$SCRATCH/$RALPH_STORY.go"
    mkdir -p src tests
    seq -f "price_${RALPH_STORY}_%g() { echo \"\$(( \$1 * 100 ))\"; }" 40 > src/$RALPH_STORY.sh
    seq -f "[ \"\$(price_${RALPH_STORY}_%g 3)\" = 300 ]" 20 > tests/$RALPH_STORY.sh
    rm -f broken
    case $RALPH_STORY-$RALPH_ATTEMPT in S[369]-1) seq -f 'FAIL: price %g: expected 300, got 3' 15 > broken ;; esac
    echo "Added the prices of $RALPH_STORY to src/$RALPH_STORY.sh, with a test for each. The gate passes."; claim"#;

pub fn sizes(_: Size) -> Vec<Row> {
    let p = shop();
    p.start();
    for (n, member) in (1..=STORIES).zip(["alpha", "beta", "gamma"].iter().cycle()) {
        p.await_note(&format!("S{n}.ready"));
        let patrols = p.calls("patrol").len();
        p.ok(&["committee", "wake", member]);
        until("a patrol", || p.calls("patrol").len() > patrols);
        if n % 3 == 0 {
            p.ok(&["committee", "propose", "kill", "--reason", "it seems slow"]);
            eventually("the vote", || {
                let closed = p.outcomes().into_iter().filter(|it| it == "kill rejected");
                (closed.count() == n / 3).then_some(())
            });
        }
        p.note(&format!("S{n}.go"));
    }
    p.finish().exits(0);
    let kinds = ["implement", "review", "patrol", "ballot"];
    kinds.into_iter().map(|step| row(&p, step)).collect()
}

/// A project with 1.5 kB of conventions, whose plan has four constraints and three criteria for each story.
fn shop() -> Project {
    let p = Project::new();
    let rules = (1..=20).map(|n| {
        format!("- Rule {n}: keep each function short, and name it for what it gives back.\n")
    });
    p.write("AGENTS.md", String::from_iter(rules))
        .stories(STORIES);
    for n in 1..=STORIES {
        let criteria =
            [1, 2, 3].map(|k| format!("`price_S{n}_{k} 3` prints 300, and a test shows that"));
        let description = format!(
            "As a customer, I want the prices of part {n} in cents, so that sums are exact. They go in src/S{n}.sh."
        );
        p.story(n, "description", description)
            .story(n, "acceptanceCriteria", json!(criteria));
    }
    let mut plan = p.json("prd.json");
    plan["description"] = json!("A price list for a small shop, as a library of shell functions.");
    plan["constraints"] = json!([
        "POSIX sh only",
        "No new dependencies",
        "Money is in cents",
        "No global variables"
    ]);
    p.write("prd.json", format!("{plan:#}\n"));
    p.members(["vote reject"; 3])
        .reviewed_agent(IMPLEMENTER, "verdict pass");
    p
}

fn row(p: &Project, step: &str) -> Row {
    let prompts = Vec::from_iter(p.calls(step).into_iter().map(|call| call.prompt));
    let common = |[before, next]: &[String; 2]| {
        let pairs = before.bytes().zip(next.bytes());
        pairs.take_while(|(one, other)| one == other).count()
    };
    let shared: usize = prompts.array_windows().map(common).sum();
    let percent = 100 * shared / prompts[1..].iter().map(String::len).sum::<usize>();
    let sizes = || prompts.iter().map(String::len);
    let has_target = step != "review";
    Row {
        measure: format!("The {} `{step}` prompts of a ten-story run", prompts.len()),
        result: format!(
            "{} to {} bytes; {percent}% is a prefix of the one before",
            number(sizes().min().unwrap_or(0)),
            number(sizes().max().unwrap_or(0))
        ),
        target: if has_target { "50%" } else { "none" },
        is_met: !has_target || percent >= 50,
    }
}
