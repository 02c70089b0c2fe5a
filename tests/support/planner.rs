//! A scripted agent that plans, from replies that a test can replace.

use serde_json::{Value, json};

use super::Project;

pub const VISION: &str = "# Notebook\n\n## What\nA notebook.\n\n## Why\nTo remember.\n\n## Target Users\nPeople.\n\n\
                          ## Success Criteria\n- Notes are kept\n- Notes are found\n";
pub const ARCHITECTURE: &str = "# Architecture\n\n## Technology Stack\nsh\n\n## Architecture Decisions\n\
                                ### Files\nDecision: plain files.\nAlternatives: a database.\n\n\
                                ## Gates\n- check: `note=\"$SCRATCH/gated\"; touch \"$note\"; test ! -e broken`\n";

/// Works and claims in `implement`, and prints the stored reply in any other step. The reply with a
/// PRD's stories is stored under the PRD's id.
const PLANNER: &str = r#"
    case $RALPH_STEP in
        implement) work; claim ;;
        prd) cat "$SCRATCH/reply.prd$(sed -n 's/^# Your job: the stories of /./p' "$PROMPT")" ;;
        *) cat "$SCRATCH/reply.$RALPH_STEP" ;;
    esac"#;

/// Builds a planner's reply with these stories.
pub fn prd_of(ids: &[&str]) -> Value {
    let story =
        |id| json!({"id": id, "title": "A part", "acceptanceCriteria": ["there is a file"]});
    json!({"project": "Notebook", "description": "Notes.", "userStories": ids.iter().map(story).collect::<Vec<_>>()})
}

/// Builds a roadmap with these PRDs in each milestone, from `M1`.
pub fn roadmap_of(milestones: &[&[&str]]) -> Value {
    let prd =
        |id: &&str| json!({"id": id, "title": "A PRD", "description": format!("All about {id}.")});
    let milestone = |(n, prds): (usize, &&[&str])| {
        let prds: Vec<_> = prds.iter().map(prd).collect();
        json!({"id": format!("M{n}"), "title": "A milestone", "prds": prds})
    };
    json!({"projectName": "Notebook", "milestones": (1..).zip(milestones).map(milestone).collect::<Vec<_>>()})
}

/// Builds a vision check's reply, which says of each criterion of [`VISION`] whether it is met.
pub fn findings(met: [bool; 2]) -> Value {
    let finding = |(number, met)| json!({"number": number, "met": met, "evidence": format!("EVIDENCE-{number}")});
    json!({"criteria": (1..).zip(met).map(finding).collect::<Vec<_>>()})
}

impl Project {
    /// Makes the run's agent a planner, which runs `first` at the start of every turn. It plans a
    /// feature as the stories `US-1` and `US-2`, and a project as `PRD-1`; each `PRD-N` has the one
    /// story `PRD-N.1`.
    pub fn planner(&self, first: &str) -> &Self {
        let question = |n| json!({"question": format!("Question {n}?"), "options": [format!("plain {n}"), format!("fancy {n}")]});
        self.reply("questions", json!({"questions": ([1, 2, 3].map(question))}))
            .reply("vision", VISION)
            .reply("architecture", ARCHITECTURE)
            .reply("roadmap", roadmap_of(&[&["PRD-1"]]))
            .reply("prd", prd_of(&["US-1", "US-2"]))
            .reply(
                "roadmap-review",
                json!({"changes": [], "reason": "on course"}),
            )
            .reply("vision-check", findings([true; 2]));
        for n in 1..=4 {
            self.reply(&format!("prd.PRD-{n}"), prd_of(&[&format!("PRD-{n}.1")]));
        }
        self.agent(&format!("{first}\n{PLANNER}"))
    }

    /// Sets the planner's reply to a step, or to `prd.ID`.
    pub fn reply(&self, step: &str, reply: impl ToString) -> &Self {
        self.write(self.scratch(&format!("reply.{step}")), reply.to_string())
    }

    /// Returns the step of each turn of the run's agent.
    pub fn steps(&self) -> Vec<String> {
        self.all_calls()
            .into_iter()
            .filter(|call| call.script == "agent")
            .map(|call| call.step)
            .collect()
    }

    /// Reads `name` from the one folder of `archive` whose name ends with `label`.
    #[track_caller]
    pub fn archived(&self, archive: &str, label: &str, name: &str) -> String {
        let folders = std::fs::read_dir(self.dir.join(archive))
            .expect("an archive")
            .flatten();
        let found: Vec<_> = folders
            .filter(|folder| folder.file_name().to_string_lossy().ends_with(label))
            .collect();
        assert_eq!(found.len(), 1, "folders for {label}");
        self.read(found[0].path().join(name))
    }
}
