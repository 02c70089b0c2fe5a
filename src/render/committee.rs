//! The members and their patrols.

use console::style;
use ralph_model::status::{MemberStatus, PatrolEntry};
use ralph_model::text;

use super::{Clock, Table, name, prose, votes};

pub fn members(members: &[MemberStatus], clock: &Clock, width: Option<usize>) -> String {
    let mut table = Table::headed(&["MEMBER", "BACKEND", "LAST PATROL", "NEXT PATROL", "TROUBLE"]);
    for member in members {
        let when = |at: Option<_>| at.map_or_else(|| "-".to_owned(), |at| clock.relative(at));
        let trouble = match &member.unreachable {
            Some(why) => style(format!("unreachable: {}", prose(why))).red(),
            None => style("none".to_owned()),
        };
        table.row(&[
            &member.name,
            &name(&member.backend),
            &when(member.last_patrol),
            &when(member.next_patrol),
            &trouble,
        ]);
    }
    table.render(width)
}

/// Returns a sentence about the member, if its agent failed the last time that it was called.
pub fn unreachable(member: &MemberStatus) -> Option<String> {
    let why = prose(member.unreachable.as_ref()?);
    let backend = name(&member.backend);
    Some(format!("{} cannot reach {backend}: {why}", member.name))
}

pub fn patrols(patrols: &[PatrolEntry], clock: &Clock, width: Option<usize>) -> String {
    let mut table = Table::headed(&["PATROL", "MEMBER", "WOKEN BY", "FINDINGS"]);
    for patrol in patrols {
        let mut findings = name(&patrol.topic) + ": " + &text::line(&patrol.findings, 400);
        if let Some(guidance) = &patrol.guidance {
            findings += &format!(" Guidance: {}", text::line(guidance, 400));
        }
        if let Some(vote) = &patrol.vote {
            findings += &format!(" Proposed vote {vote}.");
        }
        let member = format!("{} {}", patrol.member, votes::voice(patrol.by));
        table.row(&[
            &clock.date(patrol.at),
            &member,
            &name(&patrol.trigger),
            &findings,
        ]);
    }
    table.render(width)
}
