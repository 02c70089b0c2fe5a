//! Shares the budget among the parts of a prompt.

use ralph_model::fit;

/// The most bytes in a prompt: about 24,000 tokens, and less than Linux allows in one argument.
pub const BUDGET: usize = 96_000;

/// What every part keeps while there is room, whatever its priority.
const LEAST: usize = 1_000;

/// One text in a prompt that may be cut.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// 1 is the last to be cut.
    pub priority: u8,
    pub bytes: usize,
}

/// Returns how much of each part fits in `room`. Those of one priority share evenly what the higher ones leave.
pub fn allot(parts: &[Part], room: usize) -> Vec<usize> {
    let least = Vec::from_iter(parts.iter().map(|part| part.bytes.min(LEAST)));
    let mut allotted = fit::shares(&least, room);
    let mut priorities = Vec::from_iter(parts.iter().map(|part| part.priority));
    priorities.sort_unstable();
    priorities.dedup();
    for priority in priorities {
        let lacks = |(part, has): (&Part, &usize)| match part.priority == priority {
            true => part.bytes - has,
            false => 0,
        };
        let lacking = Vec::from_iter(parts.iter().zip(&allotted).map(lacks));
        let more = fit::shares(&lacking, room - allotted.iter().sum::<usize>());
        for (has, more) in allotted.iter_mut().zip(more) {
            *has += more;
        }
    }
    allotted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lower_priority_is_cut_first_but_keeps_its_beginning() {
        let parts = [(3, 9_000), (1, 9_000), (2, 9_000), (2, 500), (2, 9_000)]
            .map(|(priority, bytes)| Part { priority, bytes });
        assert_eq!(allot(&parts, 16_500), [1_000, 9_000, 3_000, 500, 3_000]);
        assert_eq!(allot(&parts, 40_000), [9_000, 9_000, 9_000, 500, 9_000]);
        assert_eq!(allot(&parts, 500), [100; 5]);
    }
}
