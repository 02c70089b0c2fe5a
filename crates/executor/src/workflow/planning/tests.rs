use ralph_model::LaneId;
use ralph_model::plan::{Plan, Story};
use ralph_model::planning::{Chart, Choice, Milestone, Prd, Roadmap};

use super::*;

const REASON: &str = "3 attempts failed";

fn project() -> Workspace {
    Workspace {
        tasks: "prd.json".into(),
        roadmap: Some("project.roadmap.json".into()),
    }
}

fn requested(workspace: Workspace, unattended: bool) -> Planning {
    let start = Start::Request(Request {
        text: "A notebook".to_owned(),
        unattended,
    });
    let mut planning = Planning::new(&Venture { workspace, start });
    let options = vec![Choice {
        letter: 'A',
        text: "yes".to_owned(),
    }];
    planning.answer(Answer::Questions(vec![Question {
        text: "Tags?".to_owned(),
        options,
        default: 'A',
    }]));
    planning
}

/// M1 has P1 and M2 has P2. Those in `done` are done.
fn chart(done: &[&str]) -> Chart {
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
    Chart {
        roadmap: Some(roadmap),
        has_criteria: true,
        ..Chart::default()
    }
}

fn under_way(chart: Chart) -> Planning {
    Planning::new(&Venture {
        workspace: project(),
        start: Start::Roadmap(chart),
    })
}

fn with_a_story(prd: &str, chart: Chart) -> Chart {
    let plan = Plan {
        stories: vec![Story::new("S1", "A story")],
        ..Plan::default()
    };
    Chart {
        plan: Some(plan),
        prd: Some(prd.to_owned()),
        ..chart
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
    fn answer(&mut self, answer: Answer) -> Part {
        let [Want::Work(Subject::Inquiry(Inquiry::Planning(part)))] = &self.next_wants()[..] else {
            panic!("nothing is asked: {:?}", self.next_wants());
        };
        self.after(Event::QueryAnswered {
            lane: LaneId(1),
            inquiry: Inquiry::Planning(part.clone()),
            answer,
        });
        part.clone()
    }

    fn write_next(&mut self) -> Part {
        let part = self.answer(Answer::Document(StepId(7)));
        assert_eq!(
            self.next_wants(),
            write(Writing::Answer {
                part: part.clone(),
                answer: StepId(7)
            })
        );
        self.after(Event::PlanAdvanced {
            landmark: Landmark::Written(part.clone()),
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
            response: Response::Words(words.to_owned()),
        })
        .resumed()
    }

    /// How the run ends, if it wants nothing.
    fn end(&self) -> Option<State> {
        self.next_wants().is_empty().then(|| self.ending().state)
    }
}

#[test]
fn a_project_is_drafted_in_order_and_again_for_each_revision() {
    let mut planning = requested(project(), false);
    assert_eq!(planning.end(), Some(State::NeedsAnswers));
    planning.responded("1A");
    assert_eq!(
        [(); 3].map(|()| planning.write_next()),
        [Part::Vision, Part::Architecture, Part::Roadmap]
    );
    assert_eq!(
        planning.after(Event::PlanRead(Box::new(chart(&[])))).end(),
        Some(State::NeedsApproval)
    );

    assert_eq!(
        planning.responded("smaller").answer(Answer::Unchanged),
        Part::Vision
    );
    assert_eq!(
        [(); 2].map(|()| planning.write_next()),
        [Part::Architecture, Part::Roadmap]
    );
    assert_eq!(planning.end(), Some(State::NeedsApproval));
    assert!(!planning.is_approved());
    planning
        .after(Event::PlanResponded {
            response: Response::Approval,
        })
        .resumed();
    assert_eq!(
        planning.next_wants(),
        ask(Part::Stories {
            prd: Some("P1".to_owned())
        })
    );
}

#[test]
fn an_unattended_plan_waits_for_nobody() {
    let mut planning = requested(Workspace::for_feature(), true);
    assert_eq!(planning.write_next(), Part::Stories { prd: None });
    assert!(planning.is_approved());
}

#[test]
fn an_approval_whose_order_failed_is_forgotten() {
    let mut planning = requested(Workspace::for_feature(), false);
    planning.responded("1A").write_next();
    planning.after(Event::PlanResponded {
        response: Response::Approval,
    });
    planning.after(Event::OrderFailed {
        order: "v-1".into(),
        why: "prd.json is broken".to_owned(),
    });
    assert_eq!(planning.resumed().end(), Some(State::NeedsApproval));
}

#[test]
fn a_part_that_no_agent_gives_blocks_the_run_until_it_is_resumed() {
    let mut planning = requested(project(), true);
    planning.write_next();
    planning.answer(Answer::Nothing {
        reason: REASON.to_owned(),
    });
    assert_eq!(planning.end(), Some(State::Blocked));
    assert_eq!(
        planning.ending().reason,
        format!("writing the architecture: {REASON}")
    );
    assert_eq!(planning.resumed().next_wants(), ask(Part::Architecture));
}

#[test]
fn the_files_say_what_comes_next() {
    let next = |done| under_way(chart(done)).next_wants();
    let review = |milestone: &str| {
        ask(Part::Review {
            milestone: milestone.to_owned(),
        })
    };
    assert_eq!(next(&["P1"]), review("M1"));
    assert_eq!(
        next(&["P1", "M1"]),
        ask(Part::Stories {
            prd: Some("P2".to_owned())
        })
    );
    assert_eq!(next(&["P1", "M1", "P2"]), review("M2"));
    let all = ["P1", "M1", "P2", "M2"];
    assert_eq!(next(&all), ask(Part::VisionCheck));
    assert_eq!(
        under_way(Chart {
            has_criteria: false,
            ..chart(&all)
        })
        .next_wants(),
        write(Writing::Conclusion)
    );
}

#[test]
fn a_dropped_story_lets_the_roadmap_go_on_but_is_never_called_done() {
    let mut planning = under_way(with_a_story("P2", chart(&["P1", "M1"])));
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
    assert_eq!(planning.end(), Some(State::Blocked));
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
        write(Writing::Archive {
            prd: "P2".to_owned()
        })
    );

    let mut finished = chart(&["P1", "M1", "P2", "M2"]);
    finished
        .roadmap
        .iter_mut()
        .for_each(|roadmap| roadmap.done = true);
    planning.after(Event::PlanRead(Box::new(finished)));
    assert_eq!(planning.end(), Some(State::Blocked));
    assert_eq!(
        planning.ending().reason,
        "2 of 2 PRDs done, with 1 story dropped"
    );
}

#[test]
fn gaps_are_made_up_for_once_and_once_more_for_each_resume() {
    let mut extended = chart(&["P1", "M1", "P2", "M2"]);
    assert!(under_way(extended.clone()).progress.may_make_up_for_gaps());
    extended.roadmap.as_mut().unwrap().milestones[1].added_by =
        Some(planning::Afterthought::VisionCheck);
    let mut planning = under_way(extended);
    assert!(!planning.resumed().progress.may_make_up_for_gaps());

    let checked = |missing| Event::PlanAdvanced {
        landmark: Landmark::VisionChecked { missing },
    };
    assert_eq!(
        planning.after(checked(vec!["search".to_owned()])).end(),
        Some(State::Blocked)
    );
    assert_eq!(planning.resumed().next_wants(), ask(Part::VisionCheck));
    assert!(planning.progress.may_make_up_for_gaps());
    assert!(
        !planning
            .after(checked(Vec::new()))
            .progress
            .may_make_up_for_gaps()
    );
}
