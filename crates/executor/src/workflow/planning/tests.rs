use ralph_model::LaneId;
use ralph_model::plan::{Plan, Story};
use ralph_model::planning::{Milestone, PlanSnapshot, Prd, QuestionOption, Roadmap};

use super::*;

const REASON: &str = "3 attempts failed";

fn project() -> PlanFiles {
    PlanFiles {
        tasks: "prd.json".into(),
        roadmap: Some("project.roadmap.json".into()),
    }
}

fn requested(workspace: PlanFiles, unattended: bool) -> Planning {
    let start = PlanningStart::Request(PlanRequest {
        text: "A notebook".to_owned(),
        unattended,
    });
    let mut planning = Planning::new(&PlanningGoal { workspace, start });
    let options = vec![QuestionOption {
        letter: 'A',
        text: "yes".to_owned(),
    }];
    planning.answer(QueryAnswer::Questions(vec![Question {
        text: "Tags?".to_owned(),
        options,
        default: 'A',
    }]));
    planning
}

/// M1 has P1 and M2 has P2. Those in `done` are done.
fn snapshot(done: &[&str]) -> PlanSnapshot {
    let milestone = |n| {
        let id = format!("M{n}");
        let prd = format!("P{n}");
        let prds = vec![Prd {
            done: done.contains(&prd.as_str()),
            id: prd,
            ..Prd::default()
        }];
        Milestone {
            done: done.contains(&id.as_str()),
            id,
            prds,
            ..Milestone::default()
        }
    };
    let roadmap = Roadmap {
        milestones: [1, 2].map(milestone).into(),
        ..Roadmap::default()
    };
    PlanSnapshot {
        roadmap: Some(roadmap),
        has_criteria: true,
        ..PlanSnapshot::default()
    }
}

fn under_way(snapshot: PlanSnapshot) -> Planning {
    Planning::new(&PlanningGoal {
        workspace: project(),
        start: PlanningStart::Roadmap(Box::new(snapshot)),
    })
}

fn with_a_story(prd: &str, snapshot: PlanSnapshot) -> PlanSnapshot {
    let plan = Plan {
        stories: vec![Story::new("S1", "A story")],
        ..Plan::default()
    };
    PlanSnapshot {
        plan: Some(plan),
        prd: Some(prd.to_owned()),
        ..snapshot
    }
}

impl Planning {
    fn next_wants(&self) -> Vec<Want> {
        self.wants(&[], 1)
    }

    fn after(&mut self, event: Event) -> &mut Self {
        self.apply(&event, None);
        self
    }

    /// Answers what is being asked for, and returns that.
    fn answer(&mut self, answer: QueryAnswer) -> PlanPart {
        let [Want::Work(WorkItem::Query(Query::Planning(part)))] = &self.next_wants()[..] else {
            panic!("nothing is asked: {:?}", self.next_wants());
        };
        self.after(Event::QueryAnswered {
            lane: LaneId(1),
            query: Query::Planning(part.clone()),
            answer,
        });
        part.clone()
    }

    fn write_next(&mut self) -> PlanPart {
        let part = self.answer(QueryAnswer::Document(StepId(7)));
        assert_eq!(
            self.next_wants(),
            write(PlanWrite::Answer {
                part: part.clone(),
                answer: StepId(7)
            })
        );
        self.after(Event::PlanAdvanced {
            progress: PlanProgress::Written(part.clone()),
        });
        part
    }

    fn resumed(&mut self) -> &mut Self {
        self.after(Event::RunResumed {
            reopened: Vec::new(),
        })
    }

    fn responded(&mut self, words: &str) -> &mut Self {
        self.after(Event::PlanResponded {
            response: PlanResponse::Words(words.to_owned()),
        })
        .resumed()
    }

    /// How the run ends, if it wants nothing.
    fn end(&self) -> Option<RunState> {
        self.next_wants().is_empty().then(|| self.ending().state)
    }
}

#[test]
fn a_project_is_drafted_in_order_and_again_for_each_revision() {
    let mut planning = requested(project(), false);
    assert_eq!(planning.end(), Some(RunState::NeedsAnswers));
    planning.responded("1A");
    assert_eq!(
        [(); 3].map(|()| planning.write_next()),
        [PlanPart::Vision, PlanPart::Architecture, PlanPart::Roadmap]
    );
    assert_eq!(
        planning
            .after(Event::PlanRead(Box::new(snapshot(&[]))))
            .end(),
        Some(RunState::NeedsApproval)
    );

    assert_eq!(
        planning.responded("smaller").answer(QueryAnswer::Unchanged),
        PlanPart::Vision
    );
    assert_eq!(
        [(); 2].map(|()| planning.write_next()),
        [PlanPart::Architecture, PlanPart::Roadmap]
    );
    assert_eq!(planning.end(), Some(RunState::NeedsApproval));
    assert!(!planning.is_approved());
    planning
        .after(Event::PlanResponded {
            response: PlanResponse::Approval,
        })
        .resumed();
    assert_eq!(
        planning.next_wants(),
        ask(PlanPart::Stories {
            prd: Some("P1".to_owned())
        })
    );
}

#[test]
fn an_unattended_plan_waits_for_nobody() {
    let mut planning = requested(PlanFiles::for_feature(), true);
    assert_eq!(planning.write_next(), PlanPart::Stories { prd: None });
    assert!(planning.is_approved());
}

#[test]
fn an_approval_whose_order_failed_is_forgotten() {
    let mut planning = requested(PlanFiles::for_feature(), false);
    planning.responded("1A").write_next();
    planning.after(Event::PlanResponded {
        response: PlanResponse::Approval,
    });
    planning.after(Event::OrderFailed {
        order: "v-1".into(),
        why: "prd.json is broken".to_owned(),
    });
    assert_eq!(planning.resumed().end(), Some(RunState::NeedsApproval));
}

#[test]
fn a_part_that_no_agent_gives_blocks_the_run_until_it_is_resumed() {
    let mut planning = requested(project(), true);
    planning.write_next();
    planning.answer(QueryAnswer::Nothing {
        reason: REASON.to_owned(),
    });
    assert_eq!(planning.end(), Some(RunState::Blocked));
    assert_eq!(
        planning.ending().reason,
        format!("writing the architecture: {REASON}")
    );
    assert_eq!(planning.resumed().next_wants(), ask(PlanPart::Architecture));
}

#[test]
fn the_files_say_what_comes_next() {
    let next = |done| under_way(snapshot(done)).next_wants();
    let review = |milestone: &str| {
        ask(PlanPart::Review {
            milestone: milestone.to_owned(),
        })
    };
    assert_eq!(next(&["P1"]), review("M1"));
    assert_eq!(
        next(&["P1", "M1"]),
        ask(PlanPart::Stories {
            prd: Some("P2".to_owned())
        })
    );
    assert_eq!(next(&["P1", "M1", "P2"]), review("M2"));
    let all = ["P1", "M1", "P2", "M2"];
    assert_eq!(next(&all), ask(PlanPart::VisionCheck));
    assert_eq!(
        under_way(PlanSnapshot {
            has_criteria: false,
            ..snapshot(&all)
        })
        .next_wants(),
        write(PlanWrite::Conclusion)
    );
}

#[test]
fn a_dropped_story_lets_the_roadmap_go_on_but_is_never_called_done() {
    let mut planning = under_way(with_a_story("P2", snapshot(&["P1", "M1"])));
    let story = "S1".into();
    let reason = REASON.to_owned();
    let tree = "t".into();
    planning.after(Event::WorkBlocked {
        lane: LaneId::CHECKOUT,
        story: Some(story),
        reason,
        saved: None,
        tree,
    });
    assert_eq!(planning.end(), Some(RunState::Blocked));
    let story = "S1".into();
    let reason = REASON.to_owned();
    let base = "b".into();
    let tree = "t".into();
    planning.after(Event::StoryDropped {
        story,
        reason,
        base,
        tree,
        saved: None,
    });
    assert_eq!(
        planning.next_wants(),
        write(PlanWrite::Archive {
            prd: "P2".to_owned()
        })
    );

    let mut finished = snapshot(&["P1", "M1", "P2", "M2"]);
    finished
        .roadmap
        .iter_mut()
        .for_each(|roadmap| roadmap.done = true);
    planning.after(Event::PlanRead(Box::new(finished)));
    assert_eq!(planning.end(), Some(RunState::Blocked));
    assert_eq!(
        planning.ending().reason,
        "2 of 2 PRDs done, with 1 story dropped"
    );
}

#[test]
fn gaps_are_made_up_for_once_and_once_more_for_each_resume() {
    let mut extended = snapshot(&["P1", "M1", "P2", "M2"]);
    assert!(under_way(extended.clone()).progress.may_make_up_for_gaps());
    extended.roadmap.as_mut().unwrap().milestones[1].added_by =
        Some(planning::AddedBy::VisionCheck);
    let mut planning = under_way(extended);
    assert!(!planning.resumed().progress.may_make_up_for_gaps());

    let checked = |missing| Event::PlanAdvanced {
        progress: PlanProgress::VisionChecked { missing },
    };
    assert_eq!(
        planning.after(checked(vec!["search".to_owned()])).end(),
        Some(RunState::Blocked)
    );
    assert_eq!(planning.resumed().next_wants(), ask(PlanPart::VisionCheck));
    assert!(planning.progress.may_make_up_for_gaps());
    assert!(
        !planning
            .after(checked(Vec::new()))
            .progress
            .may_make_up_for_gaps()
    );
}
