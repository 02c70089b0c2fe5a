//! Which memories bear on some words. Entries are scored by BM25: a rare word in a short entry counts most.

use std::collections::{HashMap, HashSet};

use ralph_model::text;

use super::Memory;

const BYTES_PER_TOKEN: usize = 4;
/// The most of a prompt that one entry may take.
const LONGEST_SHOWN: usize = 1_000;
const COMMON: &str = "a an and are as at be but by do for from has have if in is it its no not of on or so that \
                      the then there this to was we when with";

/// Returns the entries that have one of `query`'s words, or all of it inside a word. Best first, then newest.
pub fn search<'a>(memories: &'a [Memory], query: &str) -> Vec<&'a Memory> {
    let phrase = query.trim().to_lowercase();
    let has_phrase = |memory: &Memory| {
        [&memory.content]
            .into_iter()
            .chain(&memory.tags)
            .any(|text| text.to_lowercase().contains(&phrase))
    };
    let (mut whole, partial): (Vec<_>, Vec<_>) = ranked(memories, query)
        .into_iter()
        .partition(|(memory, _)| has_phrase(memory));
    whole.extend(partial.into_iter().filter(|(_, score)| *score > 0.0));
    whole.into_iter().map(|(memory, _)| memory).collect()
}

/// Returns what a prompt says of `memories` in `tokens`: the entries that bear most on `work`, and then the newest.
/// A lesson is about one task, so it never comes just for being new.
pub fn recall(memories: &[Memory], work: &str, tokens: usize) -> String {
    let line = |memory: &Memory| {
        format!(
            "{} ({}): {}\n",
            memory.id,
            memory.kind,
            text::line(&memory.content, LONGEST_SHOWN)
        )
    };
    let ranked = ranked(memories, work)
        .into_iter()
        .filter(|(memory, score)| *score > 0.0 || !memory.is_lesson());
    within(ranked.map(|(memory, _)| memory), tokens, |memory| {
        line(memory).len()
    })
    .into_iter()
    .map(line)
    .collect()
}

/// Returns each of `memories` for whose `bytes` there is still room in `tokens`.
pub fn within<'a>(
    memories: impl Iterator<Item = &'a Memory>,
    tokens: usize,
    bytes: impl Fn(&Memory) -> usize,
) -> Vec<&'a Memory> {
    let mut room = tokens.saturating_mul(BYTES_PER_TOKEN);
    memories
        .filter(|memory| {
            room.checked_sub(bytes(memory))
                .map(|left| room = left)
                .is_some()
        })
        .collect()
}

/// Returns `memories`, which are oldest first, with their scores: best first, then newest.
fn ranked<'a>(memories: &'a [Memory], query: &str) -> Vec<(&'a Memory, f64)> {
    const SATURATION: f64 = 1.2;
    const LENGTH_WEIGHT: f64 = 0.75;
    let query_terms: HashSet<_> = terms(query).into_iter().collect();
    // A tag was chosen with care, so it counts twice.
    let count = |memory: &Memory| {
        let tags = memory.tags.join(" ");
        let mut hits = terms(&format!("{} {tags} {tags}", memory.content));
        let length = hits.len() as f64;
        hits.retain(|term| query_terms.contains(term));
        hits.sort();
        (hits, length)
    };
    let counted: Vec<_> = memories.iter().map(count).collect();
    let mut holders = HashMap::<&str, f64>::new();
    for same in counted
        .iter()
        .flat_map(|(hits, _)| hits.chunk_by(PartialEq::eq))
    {
        *holders.entry(&same[0]).or_default() += 1.0;
    }
    let all = memories.len() as f64;
    let usual_length = counted.iter().map(|(_, length)| length).sum::<f64>() / all;
    let score = |(hits, length): &(Vec<String>, f64)| {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / usual_length);
        let worth = |same: &[String]| {
            let times = same.len() as f64;
            let holders = holders[same[0].as_str()];
            ((all - holders + 0.5) / (holders + 0.5)).ln_1p() * times / (times + damping)
        };
        hits.chunk_by(PartialEq::eq).map(worth).sum::<f64>()
    };
    let mut ranked: Vec<_> = memories
        .iter()
        .zip(counted.iter().map(score))
        .rev()
        .collect();
    ranked.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    ranked
}

/// Words in lower case and without their endings. In scripts without spaces, each pair of characters is one.
fn terms(text: &str) -> Vec<String> {
    let is_unspaced = |c: &char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
    let mut terms = Vec::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let chars: Vec<char> = word.chars().collect();
        for run in chars.chunk_by(|one, other| is_unspaced(one) == is_unspaced(other)) {
            if is_unspaced(&run[0]) {
                terms.extend(run.windows(run.len().min(2)).map(String::from_iter));
            } else {
                terms.extend(stem(&String::from_iter(run)));
            }
        }
    }
    terms
}

fn stem(word: &str) -> Option<String> {
    let without = |ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 3);
    let stem = ["ing", "ies", "ed", "es", "s", "e", "y"]
        .into_iter()
        .find_map(without)
        .unwrap_or(word);
    let is_common = word.len() <= 5 && COMMON.split(' ').any(|common| common == word);
    (!is_common)
        .then(|| stem.trim_end_matches('s').to_owned())
        .filter(|stem| !stem.is_empty())
}
