//! Measures the `ralph` binary from outside against its targets, and prints the table of
//! `docs/performance.md`.
//!
//! `cargo bench --bench targets [-- [--quick] NAME...]`
#![expect(
    clippy::disallowed_methods,
    reason = "it starts programs as an outsider does"
)]

#[path = "../../tests/support/mod.rs"]
pub mod support;

#[path = "../../tests/blackbox/web/http.rs"]
#[expect(clippy::unwrap_used, reason = "it is the tests' own")]
pub mod http;

mod fault_response;
#[cfg(feature = "fleet")]
mod fleet;
mod history;
mod leaks;
mod linear_cost;
mod long_run;
mod measure;
mod memory_and_cpu;
mod morning;
mod prompts;
mod queue;
mod story_time;
mod table;
mod test_results;

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use self::table::Row;

type Measure = fn(Size) -> Vec<Row>;

const MEASURES: &[(&str, Measure)] = &[
    ("stories", story_time::stories),
    ("long-plan", story_time::long_plan),
    ("large-repository", story_time::large_repository),
    ("parallel", story_time::parallel),
    ("sandbox", story_time::sandbox),
    ("test-results", test_results::compare),
    ("prompts", prompts::sizes),
    ("flood", memory_and_cpu::flood),
    ("idle", memory_and_cpu::idle),
    ("stall", fault_response::stall),
    ("crash", fault_response::crash),
    ("history", history::history),
    ("inbox", morning::inbox),
    ("page", morning::page),
    ("queue", queue::queue),
    ("runs", leaks::runs),
    ("turns", leaks::turns),
    ("notes", linear_cost::notes),
    ("new-files", linear_cost::new_files),
    ("report", linear_cost::report),
    #[cfg(feature = "fleet")]
    ("fleet-story", fleet::story),
    #[cfg(feature = "fleet")]
    ("fleet-stall", fleet::stall),
    #[cfg(feature = "fleet")]
    ("fleet-steps", fleet::steps),
];

#[derive(Clone, Copy)]
enum Size {
    Full,
    /// A tenth of the full size, to try a change out.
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
    let known = Vec::from_iter(MEASURES.iter().map(|(name, _)| *name));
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

    println!("{}\n\n{}", table::machine(), table::HEADER);
    let began = Instant::now();
    let mut all_met = true;
    for &(name, measure) in MEASURES {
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
