//! Codex's own log, on stderr. Its JSON stream has tokens only at the end and only for the main thread, and is
//! silent while a model answers. The log has every response, of subagents too.

use ralph_model::text;

use crate::event::AgentEvent;
use crate::tokens::{ModelCall, Tokens};

/// What Codex logs when `RUST_LOG` is not set.
pub const USUAL_FILTER: &str =
    "error,codex_mcp_startup=warn,opentelemetry_sdk=off,opentelemetry_otlp=off";
/// Of the first target, only the events of a model's stream: its others hold prompts and tools' output.
pub const FILTER: &str =
    "codex_otel.log_only[{event.kind}]=info,codex_app_server::outgoing_message=trace";

/// How each line of the log begins; `0` stands for any digit.
const TIMESTAMP: &[u8] = b"0000-00-00T";
const LONGEST_LINE: usize = 16 << 10;

/// Takes the lines that [`FILTER`] asks for out of stderr.
#[derive(Default)]
pub struct Trace {
    /// The start of a line that may be one of them.
    held: Vec<u8>,
    /// Whether the current line is known not to be one of them.
    is_other_line: bool,
}

impl Trace {
    /// Decodes those lines of `bytes`, and returns the rest.
    pub fn decode(&mut self, bytes: &[u8], events: &mut Vec<AgentEvent>) -> Vec<u8> {
        let mut rest = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let is_whole = piece.ends_with(b"\n");
            self.held.extend_from_slice(piece);
            self.is_other_line |= !may_be_logged(&self.held);
            if self.is_other_line
                || (is_whole && !decode(&String::from_utf8_lossy(&self.held), events))
            {
                rest.append(&mut self.held);
            }
            if is_whole {
                *self = Self::default();
            }
        }
        rest
    }
}

fn may_be_logged(start: &[u8]) -> bool {
    let fits = |(byte, form): (&u8, &u8)| byte == form || (*form == b'0' && byte.is_ascii_digit());
    start.len() <= LONGEST_LINE
        && (start.starts_with(b"\x1b[2m") || start.iter().zip(TIMESTAMP).all(fits))
}

/// Decodes `line` if [`FILTER`] asked for it, and returns whether to keep it out of the log.
fn decode(line: &str, events: &mut Vec<AgentEvent>) -> bool {
    let line = text::printable(line);
    if let Some((_, notification)) = line.split_once(" codex_app_server::outgoing_message: ") {
        // These come over a WebSocket too, whose events the other target leaves out.
        let is_answering = [
            "item/reasoning/",
            "item/agentMessage/",
            "item/plan/",
            "item/fileChange/",
        ]
        .iter()
        .any(|kind| notification.contains(kind));
        events.extend(is_answering.then_some(AgentEvent::Generating));
        // A warning or an error of that target is still for people.
        return !line.contains(" ERROR ") && !line.contains(" WARN ");
    }
    let Some((_, fields)) = line.split_once(" codex_otel.log_only: ") else {
        return false;
    };
    let field = |name: &str| {
        fields
            .split_whitespace()
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    };
    let count = |name| field(name).and_then(|count| count.parse::<u64>().ok());
    if let Some(input) = count("input_token_count") {
        let [written, output] =
            ["cache_write_token_count", "output_token_count"].map(|name| count(name).unwrap_or(0));
        let model = field("model").unwrap_or_default();
        let tokens = Tokens::within(input, count("cached_token_count"), written, output);
        let call = ModelCall::new("", model, tokens);
        events.extend([AgentEvent::ModelCall(call), AgentEvent::Working]);
    } else if field("event.kind").is_some_and(|kind| kind.ends_with(".delta")) {
        events.push(AgentEvent::Generating);
    }
    true
}
