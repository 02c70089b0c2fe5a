//! One turn of a member's agent, which is known by the name of its log.

use std::path::PathBuf;
use std::{fs, io};

use jiff::Timestamp;
use ralph_model::turn::Step;
use ralph_model::{Member, RunId, VoteId};

use crate::Home;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberTurn {
    pub at: Timestamp,
    pub member: Member,
    /// The vote and the round, or `None` for a patrol.
    pub ballot: Option<(VoteId, u8)>,
    pub log: PathBuf,
}

impl MemberTurn {
    pub fn new(
        home: &Home,
        run: &RunId,
        member: Member,
        ballot: Option<(VoteId, u8)>,
        at: Timestamp,
    ) -> Self {
        let purpose = match &ballot {
            Some((vote, round)) => format!("{vote}-{round}"),
            None => "patrol".to_owned(),
        };
        let log = home
            .member_logs(run)
            .join(format!("{purpose}-{member}.{}.log", at.as_microsecond()));
        Self {
            at,
            member,
            ballot,
            log,
        }
    }

    /// Lists the turns on `run` whose logs are still kept, oldest first. Blocking.
    pub fn all(home: &Home, run: &RunId) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(home.member_logs(run)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let logs = entries.iter().map(fs::DirEntry::path);
        let mut turns: Vec<_> = logs.filter_map(Self::of_log).collect();
        turns.sort_by_key(|turn| turn.at);
        Ok(turns)
    }

    fn of_log(log: PathBuf) -> Option<Self> {
        let stem = log.file_name()?.to_str()?.strip_suffix(".log")?;
        let (name, at) = match stem.split_once('.') {
            Some((name, at)) => (name, Timestamp::from_microsecond(at.parse().ok()?).ok()?),
            None => (stem, log.metadata().ok()?.modified().ok()?.try_into().ok()?),
        };
        let (purpose, member) = name.rsplit_once('-')?;
        let ballot = match purpose.rsplit_once('-') {
            Some((vote, round)) => Some((vote.into(), round.parse().ok()?)),
            None => None,
        };
        Some(Self {
            at,
            member: member.parse().ok()?,
            ballot,
            log,
        })
    }

    pub fn step(&self) -> Step {
        if self.ballot.is_some() {
            Step::Ballot
        } else {
            Step::Patrol
        }
    }

    /// The file that holds the turn's prompt.
    pub fn prompt(&self) -> PathBuf {
        self.log.with_extension("prompt.md")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_listed_in_order_from_their_logs() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        let run = "r-1".into();
        assert_eq!(MemberTurn::all(&home, &run).unwrap(), []);

        let turns =
            [(None, 9), (Some(("v-1".into(), 2)), 10), (None, 11)].map(|(ballot, second)| {
                MemberTurn::new(
                    &home,
                    &run,
                    Member::Beta,
                    ballot,
                    Timestamp::from_second(second).unwrap(),
                )
            });
        fs::create_dir_all(home.member_logs(&run)).unwrap();
        let untimed = home.member_logs(&run).join("patrol-alpha.log");
        for file in turns
            .iter()
            .flat_map(|turn| [turn.log.clone(), turn.prompt()])
            .chain([untimed.clone()])
        {
            fs::write(file, "").unwrap();
        }
        let listed = MemberTurn::all(&home, &run).unwrap();
        assert_eq!(&listed[..3], &turns[..]);
        assert_eq!(&listed[3].log, &untimed);
        assert_eq!(listed.len(), 4);
    }
}
