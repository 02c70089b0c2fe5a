use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::quantity::parse_duration;

use super::*;
use crate::reader::ConfigFile;

/// Pieces that are each likely to mean something to one of the readers.
const PIECES: [&str; 28] = [
    "agent", "command", "prompt", "promise", "gates", "limits", "run", "cli", "backend", "custom",
    ": ", ":", "\n", "\n  ", "- ", "[", "]", "{", "}", ",", "&a ", "*a", "<<", "\"", "#", "1h",
    "\u{1b}", "任",
];

fn parsed(text: &str) -> Result<Config, Error> {
    let mut config = Config::default();
    config
        .read_project(&ConfigFile::new("ralph.yml", Path::new("/nowhere")), text)
        .map(|()| config)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_with_a_line(
        edits in prop::collection::vec((0..FULL.len(), 0..6_usize, prop::sample::select(&PIECES[..])), 1..6),
    ) {
        let mut text = FULL.to_owned();
        for (at, length, piece) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), piece);
        }
        if let Err(error) = parsed(&text) {
            let error = error.to_string();
            let line = error.split(':').nth(1).and_then(|line| line.parse::<usize>().ok());
            prop_assert!(line.is_some_and(|line| (1..=text.lines().count() + 1).contains(&line)), "{error}");
            prop_assert!(!error.contains(char::is_control), "{error:?}");
        }
    }

    #[test]
    fn noise_is_never_a_panic(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..20)) {
        if let Err(error) = parsed(&pieces.concat()) {
            prop_assert!(error.to_string().starts_with("ralph.yml:"), "{error}");
        }
    }

    #[test]
    fn a_flat_prompt_is_taken_whole(rest in "\\PC{0,40}") {
        let prompt = format!("Do {rest}.");
        prop_assert_eq!(parsed(&format!("prompt: {prompt}\n")).unwrap().input(), Some(RunInput::Text(prompt)));
    }

    #[test]
    fn durations_add_up_to_a_year_at_most(hours in 0..20_000_u64, seconds in 0..5000_u64, millis in 0..1000_u64) {
        let sum = Duration::from_secs(hours * 3600 + seconds) + Duration::from_millis(millis);
        let expected = (sum <= Duration::from_hours(365 * 24)).then_some(sum);
        prop_assert_eq!(parse_duration(&format!("{hours}h {seconds}s{millis}ms")).ok(), expected);
    }

    #[test]
    fn a_duration_that_ralph_prints_is_one_that_it_reads(seconds in 0..31_000_000_u64) {
        let printed = ralph_model::text::duration(Duration::from_secs(seconds));
        prop_assert_eq!(parse_duration(&printed).map(ralph_model::text::duration), Ok(printed));
    }
}
