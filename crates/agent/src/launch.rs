//! The program that a turn starts, with its arguments.

use ralph_model::settings::{PromptVia, Protocol};
use ralph_process::Program;

use crate::adapter::{self, CommandLine};
use crate::turn::Turn;

pub fn program(turn: &Turn, as_root: bool) -> Program {
    let bare_root = as_root && turn.env.get("IS_SANDBOX") != Some("1");
    let mut command = CommandLine::new(&turn.agent, bare_root);
    adapter::of(turn.agent.protocol).complete(&mut command);
    let mut argv = command.into_argv();
    argv.extend(prompt_argument(turn).into_iter().flatten());
    Program::exec(argv, &turn.dir, turn.policy.clone(), &turn.env)
}

/// Returns the last arguments, if that is how the agent takes its prompt.
pub fn prompt_argument(turn: &Turn) -> Option<Vec<String>> {
    match (&turn.agent.prompt, turn.agent.protocol) {
        (PromptVia::Argument { flag }, Protocol::Text) => {
            let prompt = turn.prompt.replace('\0', "");
            Some(flag.iter().cloned().chain([prompt]).collect())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use ralph_model::settings::Protocol::{Acp, Amp, Claude, Codex, Gemini, Opencode, Text};

    use super::*;
    use crate::testing;

    fn argv(turn: &Turn, as_root: bool) -> String {
        let program = program(turn, as_root);
        program.argv.join(" ".as_ref()).into_string().unwrap()
    }

    fn turn(protocol: Protocol, command: &str, args: &str) -> Turn {
        let mut turn = testing::turn(protocol);
        let words = |line: &str| line.split_whitespace().map(str::to_owned).collect();
        turn.agent.command = words(command);
        turn.agent.args = words(args);
        turn
    }

    #[test]
    fn headless_flags_the_model_and_extra_arguments_are_added() {
        for (protocol, expected) in [
            (
                Claude,
                "x -p --output-format stream-json --verbose --include-partial-messages \
                 --dangerously-skip-permissions --model m -z",
            ),
            (
                Codex,
                "x exec --json --dangerously-bypass-approvals-and-sandbox --config allow_login_shell=false \
                 --model m - -z",
            ),
            (
                Gemini,
                "x --output-format stream-json --approval-mode yolo --skip-trust --model m -z",
            ),
            (
                Opencode,
                "x run --format json --auto --title Ralph --model m -z",
            ),
            (Amp, "x --dangerously-allow-all --stream-json -x -z"),
            (Text, "x -z"),
            (Acp, "x -z"),
        ] {
            let mut turn = turn(protocol, "x", "-z");
            turn.agent.model = Some("m".to_owned());
            assert_eq!(argv(&turn, false), expected);
        }
    }

    #[test]
    fn the_users_own_choices_stand() {
        let codex = turn(Codex, "npx codex exec", "--sandbox=workspace-write");
        assert_eq!(
            argv(&codex, false),
            "npx codex exec --json --config allow_login_shell=false - --sandbox=workspace-write"
        );
        let claude = turn(
            Claude,
            "claude --print --verbose --output-format=stream-json",
            "--allowedTools Read",
        );
        assert!(
            argv(&claude, false)
                .ends_with("-messages --permission-mode dontAsk --allowedTools Read")
        );
    }

    #[test]
    fn root_gets_a_list_of_tools_in_place_of_the_flag_that_claude_refuses() {
        for args in ["", "--dangerously-skip-permissions"] {
            let argv = argv(&turn(Claude, "claude", args), true);
            assert!(
                argv.contains("--allowedTools Bash,Edit,Write,") && argv.ends_with("dontAsk"),
                "{argv}"
            );
            assert!(!argv.contains("skip"), "{argv}");
        }
    }
}
