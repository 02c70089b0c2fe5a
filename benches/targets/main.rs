//! Measures the `ralph` binary from outside against its targets, and prints the table of `docs/performance.md`.
//!
//! `cargo bench --bench targets [-- [--quick] NAME...]`
#![expect(
    clippy::disallowed_methods,
    reason = "it starts programs as an outsider does"
)]

#[path = "../../tests/support/mod.rs"]
pub mod support;

mod footprint;
mod gauge;
mod history;
mod linear;
mod pace;
mod reaction;
mod report;
mod scale;

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use self::report::Row;

type Measure = fn(Size) -> Vec<Row>;

const MEASURES: [(&str, Measure); 14] = [
    ("stories", pace::stories),
    ("long-plan", pace::long_plan),
    ("large-repository", pace::large_repository),
    ("parallel", pace::parallel),
    ("flood", footprint::flood),
    ("idle", footprint::idle),
    ("stall", reaction::stall),
    ("crash", reaction::crash),
    ("history", history::history),
    ("runs", scale::runs),
    ("turns", scale::turns),
    ("notes", linear::notes),
    ("new-files", linear::new_files),
    ("report", linear::report),
];

#[derive(Clone, Copy)]
enum Size {
    Full,
    /// A tenth, to try a change out.
    Quick,
}

impl Size {
    fn of(self, full: usize) -> usize {
        match self {
            Self::Full => full,
            Self::Quick => full.div_ceil(10),
        }
    }
}

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let has = |flag| flags.iter().any(|given| given == flag);
    // `cargo test --all-targets` runs this too, without the flag.
    if !has("--bench") {
        return ExitCode::SUCCESS;
    }
    let known = MEASURES.map(|(name, _)| name);
    let odd_flags = flags
        .iter()
        .filter(|flag| !["--bench", "--quick"].contains(&flag.as_str()));
    if let Some(odd) = names
        .iter()
        .filter(|name| !known.contains(&name.as_str()))
        .chain(odd_flags)
        .next()
    {
        eprintln!(
            "`{odd}` is not known; give --quick, or any of: {}",
            known.join(", ")
        );
        return ExitCode::from(2);
    }
    let size = if has("--quick") {
        Size::Quick
    } else {
        Size::Full
    };

    println!("{}\n\n{}", report::machine(), report::HEADER);
    let began = Instant::now();
    let mut all_met = true;
    for (name, measure) in MEASURES {
        if names.is_empty() || names.iter().any(|given| given == name) {
            for row in measure(size) {
                println!("| `{name}` | {row} |");
                all_met &= row.is_met;
            }
        }
    }
    println!("\nIt took {} s.", began.elapsed().as_secs());
    if all_met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
