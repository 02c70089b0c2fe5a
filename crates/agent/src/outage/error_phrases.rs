//! The words in which agents and providers report errors.
//!
//! They tell how long to wait, and explain a failure that comes after a model has answered or on a text agent's
//! stdout. What can go wrong only before the first answer needs no phrase here.

use std::sync::LazyLock;

use ralph_model::text;
use regex::{Regex, RegexSet, regex};

use super::Cause;
use super::regexes::{any_of, pattern};

/// The first row that matches decides. Each phrase is written from its first word, so that it can also tell a
/// line that *is* such an error from one that mentions it.
const PHRASES: [(Cause, &[&str]); 5] = [
    (
        Cause::Work,
        &[
            r"(prompt|input) is too long",
            r"context[ _](window|length)[ _]exceeded|(this model's )?maximum context length",
            r"(codex )?ran out of room in the model's context window",
            r"exceeds the (maximum (length|number of tokens)|context window)",
        ],
    ),
    // It goes on to say "not your usage limit".
    (
        Cause::Transient,
        &[r"server is temporarily limiting requests"],
    ),
    (
        Cause::NeedsPerson,
        &[
            r"(your )?credit balance is too low",
            r"(you are |you're )?out of credits?",
            r"insufficient[ _](quota|credits?|balance|funds)",
            r"quota exceeded\. check your plan",
            r"(you are |you're )?not (logged|signed) in",
            r"please (run /login|log ?in|sign in|set an auth method)",
            r"failed to authenticate",
            r"authentication[ _]?(required|failed|error)",
            r"(invalid|incorrect|missing|no) (x-)?api[ _-]key( provided| found)?",
            r"api key (is )?(not valid|invalid|missing|expired)",
            r"(your )?(oauth|access|refresh|login) (session|token) (has |has been |was )?(expired|revoked|could not be refreshed)",
            r"(your |this )?(usage allocation|organization|account) has been (disabled|suspended)( by your admin)?",
            r"there's an issue with the selected model",
            r"(401 )?(unauthorized|unauthenticated)|402 payment required|403 forbidden",
        ],
    ),
    (
        Cause::UsageLimit,
        &[
            r"(the |your |claude (ai )?)?usage[ _]limit[ _](has been )?(reached|exceeded)",
            r"(\d+-hour|session|daily|weekly|monthly|(opus|sonnet)( weekly)?|spend(ing)?) (usage )?(limit|cap) reached",
            r"limit reached\W+resets.*",
            r"you('ve| have)? (hit|reached|exceeded|exhausted) your ([\w'-]+ ){0,4}(usage |spend |session |weekly |daily |monthly |hour )(limits?|cap)",
            r"you('ve| have)? (hit|reached|exceeded|exhausted) your ((\d+-hour |opus |sonnet )?limit|(\w+ )?(quota|capacity))",
            r"you('re| are) out of (extra )?usage",
            r"(your )?quota (exceeded|exhausted|will reset)",
            r"terminalquotaerror|resource[ _](has been )?exhausted",
        ],
    ),
    (
        Cause::Transient,
        &[
            r"rate[ _-]?limit(ed|[ _]?(exceeded|reached|error))",
            r"you('ve| have)? (hit|reached|exceeded) (your|the) rate limit",
            r"(429 )?too many requests|exceeded retry limit|request rejected \(429\)",
            r"(repeated )?(529 )?overloaded([ _]errors?|\s*$|\s*[^\w\s])|(the )?(model|server|service|api) is (currently )?overloaded",
            r"(selected model|the api) is at capacity|no capacity available",
            r"we're currently experiencing high demand",
            r"(50\d )?(internal server error|bad gateway|service (temporarily )?unavailable|gateway time-?out)",
            r"(request|sse read|connection) timed out|stream disconnected( before completion)?",
            r"(api)?connection ?(error|refused|reset|closed)|network error|fetch failed|socket hang up",
            r"(unable to|cannot) connect to (the )?api|error sending request",
            r"(connect |read |getaddrinfo )?(econnreset|econnrefused|etimedout|enotfound|eai_again)( \S+)?",
        ],
    ),
];

/// An HTTP status, in a sentence or in an error's JSON body.
const STATUS: &str =
    r"(api error|error code|http|(unexpected |last )?status( code)?)\W{1,3}(?<status>[45]\d\d)";
/// An error is looked for in this many lines at the end of a program's output.
const LAST_LINES: usize = 3;

/// What may stand before an error on its line: symbols, a time stamp, and labels such as `API Error:`.
const LABELS: &str = r"^[^\w\x22'`#>+]*(\[[^\]]*\]\W*|\d{4}-\d\d-\d\d\S*\s+|(api |stream |[\w.]*(api|http|quota|provider|status))?(error|exception)\b\W*|fatal\W+|(\w+\.)+)*";
/// What may follow it: not the rest of a sentence in which it is only a subject.
const CLAUSE_END: &str = r"(\s*$|\s*[^\w\s\x22'`]|\s+(resets?|try|retry|please|for|on|in|until|after|by|to access|and could)\b)";

static CAUSES: LazyLock<RegexSet> =
    LazyLock::new(|| any_of(PHRASES.map(|(_, phrases)| phrases.join("|"))));

static NOTICE: LazyLock<RegexSet> = LazyLock::new(|| {
    let phrase = CAUSES.patterns().join("|");
    let error_body = r#"^\{\s*"(error"|type":\s*"(error|usage_limit))"#.to_owned();
    any_of([
        format!(r"{LABELS}(api error\b|({phrase}|{STATUS}){CLAUSE_END})"),
        error_body,
    ])
});

/// Returns the cause that an agent's own error message names.
pub fn cause_of(error: &str) -> Option<Cause> {
    let row = CAUSES
        .matches(&with_plain_apostrophes(error))
        .into_iter()
        .next()?;
    Some(PHRASES[row].0)
}

/// Returns the HTTP status that an agent's own error message names.
pub fn status_in(error: &str) -> Option<u16> {
    static WHOLE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{STATUS}(\W|$)")));
    WHOLE_NUMBER.captures(error)?["status"].parse().ok()
}

/// Returns the last lines of `output` from the first that is an error notice, if one is. Other output may be anyone's words.
pub fn notice_in(output: &str, prompt: &str) -> Option<String> {
    let lines = last_lines(output, prompt);
    let first = lines.iter().position(|line| is_notice(line))?;
    Some(lines[first..].join("\n"))
}

/// Whether `output` is an error notice, with at most a little advice after it.
pub fn is_only_a_notice(output: &str, prompt: &str) -> bool {
    lines_from_end(output).nth(LAST_LINES).is_none()
        && last_lines(output, prompt)
            .first()
            .is_some_and(|line| is_notice(line))
}

/// Returns the last lines of `output`, after the error that they follow if usage text or a dump has pushed that out.
pub fn last_words(output: &str, prompt: &str) -> String {
    let is_error = |line: &String| regex!(r"(?i-u)^\w*error( \[\w+\])?:").is_match(line);
    let lines = last_lines(output, prompt);
    let earlier = lines_from_end(output)
        .skip(LAST_LINES)
        .take(20)
        .map(shortened);
    let error = earlier
        .filter(|_| !lines.iter().any(is_error))
        .find(is_error);
    Vec::from_iter(error.into_iter().chain(lines)).join("\n")
}

/// Returns the last few lines, less those that echo the prompt.
fn last_lines(output: &str, prompt: &str) -> Vec<String> {
    let is_echo = |line: &str| prompt.lines().any(|asked| asked.trim() == line.trim());
    let mut lines: Vec<_> = lines_from_end(output)
        .take(LAST_LINES)
        .filter(|line| !is_echo(line))
        .map(shortened)
        .collect();
    lines.reverse();
    lines
}

/// Returns the lines, last first, without blank ones and stack frames.
fn lines_from_end(output: &str) -> impl Iterator<Item = &str> {
    let is_frame =
        |line: &str| line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ");
    output
        .rsplit(['\n', '\r'])
        .filter(move |line| line.contains(char::is_alphanumeric) && !is_frame(line))
}

fn shortened(line: &str) -> String {
    text::line(&text::head(line, 4096), 1000)
}

fn is_notice(line: &str) -> bool {
    NOTICE.is_match(&with_plain_apostrophes(line))
}

fn with_plain_apostrophes(words: &str) -> String {
    words.replace('’', "'")
}
