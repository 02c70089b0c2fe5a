//! Picks test results out of a command's output, a line at a time. Each runner's lines are known by their form.

mod ctest;
mod go;
mod libtest;
mod nesting;
mod node_spec;
mod summaries;
mod tap;

use regex::regex;

use crate::tally::Tally;

/// The rest of a longer line is not read.
const LINE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct OutputReader {
    line: Vec<u8>,
    tally: Tally,
    go: go::Reader,
    libtest: libtest::Reader,
    node_spec: node_spec::Reader,
    summaries: summaries::Reader,
    tap: tap::Reader,
}

impl OutputReader {
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = LINE_BYTES.saturating_sub(self.line.len());
            self.line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let mut bytes = std::mem::take(&mut self.line);
        if bytes.contains(&0x1b) {
            bytes = anstream::adapter::strip_bytes(&bytes).into_vec();
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end();
        if !line.is_empty() {
            ctest::read(line, &mut self.tally);
            self.go.read(line, &mut self.tally);
            self.libtest.read(line, &mut self.tally);
            self.node_spec.read(line, &mut self.tally);
            self.summaries.read(line, &mut self.tally);
            self.tap.read(line);
        }
        bytes.clear();
        self.line = bytes;
    }

    /// Adds what was read to `tally`. A runner's summary counts only if `tally` has nothing better from it.
    pub(crate) fn finish(mut self, tally: &mut Tally) {
        self.end_line();
        tally.append(self.tally);
        self.go.finish(tally);
        self.libtest.finish(tally);
        self.tap.finish(tally);
        self.summaries.finish(tally);
    }
}

/// Whether a line of output only says that a test has begun or passed. Such lines can bury a failure.
pub fn is_passing_line(line: &str) -> bool {
    regex!(r"^(=== (RUN|PAUSE|CONT|NAME) |\s*--- (PASS|SKIP): |test.* \.\.\. (ok|ignored)$)")
        .is_match(line)
        || regex!(r"^( *[✓✔] | ?PASS |\S+::.* PASSED +\[| *\d+/\d+ Test +#.* Passed )")
            .is_match(line)
}
