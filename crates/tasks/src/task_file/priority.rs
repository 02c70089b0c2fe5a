//! Priorities in numbers and in words, on one scale: lower goes first.

pub const MEDIUM: f64 = 2.0;

/// Returns the rank of a story's priority: `2`, `high`, `P0-Critical`.
pub fn of_value(value: &str) -> Option<f64> {
    if let Ok(number) = value.trim().parse::<f64>() {
        return number.is_finite().then_some(number);
    }
    of_words(&words(value))
}

/// Returns the rank that a heading gives. "High priority" and "P1: Login" give one; "High scores" does not.
pub fn of_heading(heading: &str) -> Option<f64> {
    let words = words(heading.split('(').next().unwrap_or(heading));
    if heading.to_lowercase().contains("priority") {
        let all = self::words(heading);
        let at = all.iter().position(|word| word == "priority")?;
        // "Phase 3: high priority", "Phase 3, priority 1": the word next to it counts.
        let before = at.checked_sub(1).and_then(|before| of_word(&all[before]));
        return before.or_else(|| of_words(all.get(at + 1..=at + 1)?));
    }
    let is_filler = |word: &str| {
        matches!(
            word,
            "have" | "to" | "tasks" | "items" | "work" | "enhancements"
        )
    };
    let is_only_a_rank = words
        .iter()
        .all(|word| of_word(word).is_some() || is_filler(word));
    if is_only_a_rank {
        of_words(&words)
    } else {
        level(words.first()?)
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn of_words(words: &[String]) -> Option<f64> {
    let nudge = if words.first()? == "very" { 0.5 } else { 0.0 };
    let rank = words
        .iter()
        .find_map(|word| of_word(word).or_else(|| number(word)))?;
    Some(if rank < MEDIUM {
        rank - nudge
    } else {
        rank + nudge
    })
}

fn of_word(word: &str) -> Option<f64> {
    match word {
        "critical" | "blocker" | "urgent" | "highest" | "top" => Some(0.0),
        "high" | "must" | "major" | "important" => Some(1.0),
        "medium" | "med" | "normal" | "moderate" | "should" => Some(MEDIUM),
        "low" | "could" | "minor" | "nice" => Some(3.0),
        "lowest" | "trivial" | "optional" | "later" | "future" => Some(4.0),
        _ => level(word),
    }
}

fn level(word: &str) -> Option<f64> {
    number(word.strip_prefix('p')?)
}

fn number(digits: &str) -> Option<f64> {
    digits.parse::<u32>().ok().map(f64::from)
}
