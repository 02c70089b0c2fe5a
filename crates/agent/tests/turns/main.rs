//! Whole steps: turns of scripted agents, and commands. Like `ralph`, this binary is also their shim.
#![cfg(test)]

/// The async functions of a module that are its tests.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::trial(concat!(module_path!(), "::", stringify!($test)), $test)),*]
        }
    };
}

mod acp;
mod commands;
mod headless;
mod scene;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == ralph_process::SHIM_ARG)
    {
        return ralph_process::shim_main();
    }
    let trials = [headless::trials(), acp::trials(), commands::trials()];
    libtest_mimic::run(
        &Arguments::from_args(),
        trials.into_iter().flatten().collect(),
    )
    .exit_code()
}

fn trial(path: &str, test: impl AsyncFnOnce() + Send + 'static) -> Trial {
    Trial::test(path.trim_start_matches("turns::"), || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(test());
        Ok(())
    })
}
