//! Keeping the values of secrets out of a spec.

use super::{Invocation, StepAction, StepSpec};
use crate::mask::Mask;
use crate::operator_env::{Env, in_command};
use crate::secrets::{SecretValue, secrets_of};

impl StepSpec {
    /// Returns the spec with a placeholder for each secret of `env`, and for each that its command writes out.
    ///
    /// Those that the command needs are added to `env`, to be put back when it starts. A prompt stays masked.
    #[must_use]
    pub fn without_secrets(mut self, env: &mut Env) -> Self {
        let secrets = env.secrets().into_iter();
        let mask: Mask = secrets.chain(self.action.secrets()).collect();
        match &mut self.action {
            StepAction::Turn(turn) => {
                turn.agent = env.extract_secrets(&mask, turn.agent.clone());
                turn.prompt = mask.text(&turn.prompt).into_owned();
            }
            StepAction::Command(command) => {
                command.invocation = env.extract_secrets(&mask, command.invocation.clone());
                command.variables = env.extract_secrets(&mask, command.variables.clone());
                command.heading = mask.text(&command.heading).into_owned();
            }
        }
        self
    }
}

impl StepAction {
    fn secrets(&self) -> Vec<SecretValue> {
        let command = match self {
            Self::Turn(turn) => return in_command(turn.agent.words()),
            Self::Command(command) => command,
        };
        let mut found = match &command.invocation {
            Invocation::Script(script) => in_command([script]),
            Invocation::Exec(argv) => in_command(argv),
        };
        let variables = command.variables.iter();
        found.extend(variables.flat_map(|(name, value)| secrets_of(name, value)));
        found
    }
}
