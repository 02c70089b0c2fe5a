//! Reading the journal page by page, from the executor or from its store.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;
use ralph_executor::Archive;
use ralph_ipc::Home;
use ralph_ipc::request::ReadRecords;
use ralph_model::status::RunStatus;
use ralph_model::{Record, RunId};

use super::Client;

/// How many records are taken at least, each time the store is opened. It is not kept open while they are
/// printed, since a pager could then keep a daemon from starting.
const RECORDS_AT_ONCE: usize = 50_000;

/// The records after `after` and up to `last`, of one run or of all.
#[derive(Clone)]
struct Span {
    run: Option<RunId>,
    after: u64,
    last: u64,
}

impl Client {
    /// Returns some records after `after`, of one run or of all, and none only at the end.
    pub async fn page(&self, run: Option<&RunId>, after: u64) -> Result<Vec<Record>> {
        self.first_records(&[Span {
            run: run.cloned(),
            after,
            last: u64::MAX,
        }])
        .await
    }

    /// Visits a run's records after `after`, up to the last that its status reflects.
    pub async fn replay(
        &self,
        run: &RunStatus,
        after: u64,
        visit: impl FnMut(Record),
    ) -> Result<()> {
        self.replay_all(std::slice::from_ref(run), after, visit)
            .await
    }

    /// Replays each of `runs` in turn, without opening the store for each.
    pub async fn replay_all(
        &self,
        runs: &[RunStatus],
        after: u64,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let unread = runs.iter().filter(|run| after < run.seq);
        let mut spans: VecDeque<_> = unread
            .map(|run| Span {
                run: Some(run.id.clone()),
                after,
                last: run.seq,
            })
            .collect();
        while !spans.is_empty() {
            let records = self.first_records(spans.make_contiguous()).await?;
            if records.is_empty() {
                spans.pop_front();
            }
            for record in records {
                let is_past = |span: &mut Span| span.run.as_ref() != Some(&record.run);
                while spans.pop_front_if(is_past).is_some() {}
                let Some(span) = spans.front_mut() else { break };
                span.after = record.seq;
                if record.seq <= span.last {
                    visit(record);
                }
            }
            spans.pop_front_if(|span| span.after >= span.last);
        }
        Ok(())
    }

    /// Returns records from the start of `spans`, in their order. There are none only if the first has none.
    async fn first_records(&self, spans: &[Span]) -> Result<Vec<Record>> {
        let Some(Span { run, after, .. }) = spans.first().cloned() else {
            return Ok(Vec::new());
        };
        let stored = || {
            let spans = spans.to_vec();
            self.blocking(move |client| stored_records(&client.home, spans))
        };
        self.read(&ReadRecords { run, after }, stored).await
    }
}

/// Opening the store takes longer as it grows. Reading for as long again keeps the whole cost linear.
fn stored_records(home: &Home, spans: Vec<Span>) -> Result<Vec<Record>> {
    let began = Instant::now();
    let mut records = Vec::new();
    let Some(archive) = Archive::open(home)? else {
        return Ok(records);
    };
    let enough = began.elapsed() * 2;
    for mut span in spans {
        while span.after < span.last {
            if records.len() >= RECORDS_AT_ONCE && began.elapsed() >= enough {
                return Ok(records);
            }
            let page = archive.records(span.run.as_ref(), span.after)?;
            span.after = page.last().map_or(span.last, |record| record.seq);
            records.extend(page);
        }
    }
    Ok(records)
}
