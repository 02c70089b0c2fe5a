//! The guidance that stands in a run. Both daemons fold it from the journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::guidance::Guidance;
use crate::{Event, GuidanceId, Record};

const KEPT_OF_EACH_MEMBER: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenGuidance {
    pub id: GuidanceId,
    pub at: Timestamp,
    pub guidance: Guidance,
}

/// The guidance that stands, oldest first. A person's stands until it is removed, and only a member's latest does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StandingGuidance(Vec<GivenGuidance>);

impl StandingGuidance {
    pub fn iter(&self) -> impl Iterator<Item = &GivenGuidance> {
        self.0.iter()
    }

    pub fn apply(&mut self, record: &Record) {
        let event = &record.event;
        if let Event::GuidanceGiven(guidance) = event {
            self.add(GivenGuidance {
                id: GuidanceId(record.seq),
                at: record.at,
                guidance: guidance.clone(),
            });
        } else if let Event::GuidanceRemoved { id, .. } = event {
            self.0.retain(|given| given.id != *id);
        } else if let Event::StorySplit { story, parts } = event {
            for stories in self.0.iter_mut().map(|given| &mut given.guidance.stories) {
                if let Some(at) = stories.iter().position(|it| it == story) {
                    stories.splice(at..=at, parts.iter().cloned());
                }
            }
        } else if let Event::OrderFailed { order, .. } | Event::OrderUndone { order, .. } = event {
            let came_with_it = |it: &Guidance| it.order.iter().any(|it| it.id == *order);
            self.0.retain(|given| !came_with_it(&given.guidance));
        }
    }

    fn add(&mut self, new: GivenGuidance) {
        self.0.retain(|old| !old.guidance.repeats(&new.guidance));
        let is_theirs = |old: &GivenGuidance| old.guidance.by == new.guidance.by;
        if !new.guidance.is_owners()
            && self.iter().filter(|old| is_theirs(old)).count() >= KEPT_OF_EACH_MEMBER
            && let Some(oldest) = self.0.iter().position(is_theirs)
        {
            self.0.remove(oldest);
        }
        self.0.push(new);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Member;
    use crate::guidance::{GuidingOrder, Occasion};
    use crate::power::Authority;

    fn ann() -> Authority {
        Authority::Operator { user: "ann".into() }
    }

    /// Returns the texts that stand after `events`, whose records are numbered from 1.
    fn standing_after(events: impl IntoIterator<Item = Event>) -> Vec<String> {
        let mut standing = StandingGuidance::default();
        for (event, seq) in events.into_iter().zip(1..) {
            standing.apply(&Record {
                seq,
                at: Timestamp::UNIX_EPOCH,
                run: "r-1".into(),
                worked_ms: 0,
                event,
            });
        }
        standing.0.into_iter().map(|it| it.guidance.text).collect()
    }

    fn given(by: Authority, text: impl ToString) -> Event {
        Event::GuidanceGiven(Guidance::new(by, text.to_string()))
    }

    #[test]
    fn a_member_pushes_out_only_its_own_and_a_person_none() {
        let rules = (0..20).map(|n| given(ann(), n));
        let tips = [(Member::Beta, "b")].into_iter();
        let tips = tips.chain(["x", "y", "z", "z"].map(|tip| (Member::Alpha, tip)));
        let tips = tips.map(|(member, tip)| given(Authority::Member(member), tip));
        let standing = standing_after(rules.chain(tips));
        assert_eq!(standing[0], "0");
        assert_eq!(standing[19..], ["19", "b", "y", "z"]);
    }

    #[test]
    fn guidance_goes_when_it_is_removed_or_its_order_fails() {
        let reason = Guidance {
            order: Some(GuidingOrder {
                id: "v-1".into(),
                occasion: Occasion::Rollback,
                questions: String::new(),
            }),
            ..Guidance::new(ann(), "too slow")
        };
        let standing = standing_after([
            given(ann(), "use tabs"),
            given(ann(), "use spaces"),
            Event::GuidanceGiven(reason),
            Event::GuidanceRemoved {
                id: GuidanceId(1),
                by: ann(),
            },
            Event::OrderFailed {
                order: "v-1".into(),
                why: String::new(),
            },
        ]);
        assert_eq!(standing, ["use spaces"]);
    }

    #[test]
    fn guidance_for_the_whole_run_is_stored_as_it_always_was() {
        let data = json!({"by": {"operator": {"user": "ann"}}, "text": "use tabs"});
        let stored = json!({"topic": "guidance.given", "data": data});
        assert_eq!(json!(given(ann(), "use tabs")), stored);
        assert!(serde_json::from_value::<Event>(stored).is_ok());
    }
}
