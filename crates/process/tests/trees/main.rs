//! Real process trees. Like `ralph`, this binary is also a shim and a daemon.
#![cfg(test)]

/// The async functions of a module that are its tests. Each gets a [`fixture::Fixture`] of its own.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::trial(concat!(module_path!(), "::", stringify!($test)), $test)),*]
        }
    };
}

mod crashes;
mod ending;
mod fixture;
mod freezing;
mod running;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use ralph_process::{SHIM_ARG, shim_main};

use crate::fixture::Fixture;

/// Only a hung test gets here.
const LIMIT: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let args = Vec::from_iter(env::args_os().map(|arg| arg.to_string_lossy().into_owned()));
    match Vec::from_iter(args.iter().map(String::as_str))[1..] {
        [SHIM_ARG, ..] => shim_main(),
        [fixture::DAEMON_ARG, home, name, script] => {
            block_on(fixture::serve(home.as_ref(), name, script))
        }
        _ => {
            let trials = [
                running::trials(),
                ending::trials(),
                freezing::trials(),
                crashes::trials(),
            ];
            libtest_mimic::run(
                &Arguments::from_args(),
                trials.into_iter().flatten().collect(),
            )
            .exit_code()
        }
    }
}

fn trial(path: &str, test: impl AsyncFnOnce(&Fixture) + Send + 'static) -> Trial {
    Trial::test(path.trim_start_matches("trees::"), || {
        let fixture = Fixture::new();
        Ok(block_on(async {
            tokio::time::timeout(LIMIT, test(&fixture)).await
        })?)
    })
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(future)
}
