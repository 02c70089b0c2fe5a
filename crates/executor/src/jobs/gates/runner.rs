//! Runs gates in one folder, and judges each by its exit status and its tests' results.

use std::time::Instant;

use anyhow::{Result, bail};
use ralph_integrity::{GateVerdict, Tries, judge_gate};
use ralph_model::policy::Policy;
use ralph_model::settings::{Gate, ReportSource};
use ralph_model::step::CommandSpec;
use ralph_model::test_results::{GateResults, TestNames};
use ralph_model::text;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun, Symptom};
use tokio::sync::MutexGuard;

use super::hidden;
use super::results::{KnownTests, ResultsStore, TreeResults};
use crate::blocking;
use crate::decide::Assignment;
use crate::failure::Cancelled;
use crate::jobs::command::{self, FailedCommand};
use crate::jobs::context::{PassesOn, Runner, notice};

/// What the gates' results are held against.
#[derive(Clone, Default)]
pub struct Expected {
    /// The last checkpoint's.
    pub before: TreeResults,
    pub known: KnownTests,
}

/// Gates that are to be run in one folder, as part of one step.
#[derive(Clone, Copy)]
pub struct GateRunner<'a> {
    pub(super) runner: &'a Runner,
    pub(super) gates: &'a [Gate],
    pub(super) step: Step,
    pub(super) work: Option<&'a Assignment>,
    pub(super) expected: Option<&'a Expected>,
}

/// What came of a pass over the gates.
#[derive(Default)]
pub struct Measurement {
    pub run: GateRun,
    pub results: TreeResults,
    /// Each gate that failed, and whether its runners reported any test.
    pub failures: Vec<(CommandFailure, bool)>,
}

impl<'a> GateRunner<'a> {
    /// Takes all of the run's gates.
    pub fn new(runner: &'a Runner, step: Step, work: Option<&'a Assignment>) -> Self {
        let gates = &runner.run.settings.gates;
        Self {
            runner,
            gates,
            step,
            work,
            expected: None,
        }
    }

    pub fn expecting(self, expected: &'a Expected) -> Self {
        let expected = Some(expected);
        Self { expected, ..self }
    }

    /// Runs the gates in order, up to the first that fails.
    pub async fn run(self) -> Result<GateRun> {
        Ok(self.measure().await?.run)
    }

    /// The same, with the results of their tests.
    pub async fn measure(self) -> Result<Measurement> {
        self.measure_while(|_| false).await
    }

    /// Goes on after a gate that has failed, so that later ones give their results too, unless it could not run.
    pub async fn measure_all(self) -> Result<Measurement> {
        let has_run = |it: &CommandFailure| {
            !matches!(
                it.symptom,
                Some(Symptom::NotInstalled { .. } | Symptom::TimedOut)
            )
        };
        self.measure_while(has_run).await
    }

    async fn measure_while(self, goes_on: fn(&CommandFailure) -> bool) -> Result<Measurement> {
        let began = Instant::now();
        let mut nothing = Expected::default();
        if self.expected.is_none() {
            let run = self.runner.run.clone();
            nothing.known = blocking(move || ResultsStore::of(&run).known()).await?;
        }
        let expected = self.expected.unwrap_or(&nothing);
        let mut all = Measurement::default();
        for gate in self.gates {
            let (results, failure) = match gate.hidden {
                true => self.run_hidden(gate, expected).await?,
                false => self.run_one(gate, expected).await?,
            };
            let has_tests = !results.report.is_empty();
            all.results.insert(gate, results);
            let Some(failure) = failure else {
                all.run.passed.push(gate.name.clone());
                continue;
            };
            let stops = !goes_on(&failure);
            all.run.failure.get_or_insert_with(|| failure.clone());
            all.failures.push((failure, has_tests));
            if stops {
                break;
            }
        }
        all.run.elapsed = began.elapsed();
        Ok(all)
    }

    async fn run_hidden(
        self,
        gate: &Gate,
        expected: &Expected,
    ) -> Result<(GateResults, Option<CommandFailure>)> {
        let runner = &hidden::prepare(self.runner, gate).await?;
        let outcome = GateRunner { runner, ..self }.run_one(gate, expected).await;
        hidden::clean_up(self.runner).await?;
        let (results, failure) =
            outcome.map_err(|error| hidden::conceal_error(gate, runner, error))?;
        Ok((
            results,
            failure.map(|failure| hidden::conceal(gate, failure)),
        ))
    }

    /// Runs each try as a command of its own, so that the first to run out of disk space pauses the run. A later try
    /// could fail on a half-written file instead, and the work would be blamed.
    async fn run_once(
        self,
        gate: &Gate,
        report: ReportSource,
    ) -> Result<(Option<FailedCommand>, GateResults)> {
        let runner = self.runner;
        let command = CommandSpec {
            retries: 0,
            report,
            ..CommandSpec::gate(gate)
        };
        let policy = Policy::gate(&runner.scope(self.step, self.work), gate);
        let alone = wait_until_alone(runner, gate).await?;
        let (failed, mut report) =
            command::run_tests(runner, command, policy, runner.log()).await?;
        drop(alone);
        if let Some(failed) = failed.as_ref().filter(|_| !report.is_empty()) {
            let (dir, command) = (runner.dir.clone(), gate.command.clone());
            let is_whole =
                blocking(move || Ok(ralph_config::detect::ends_with_its_tests(&dir, &command)))
                    .await?;
            report.stopped_early |= !is_whole || !failed.has_exited();
        }
        let succeeded = failed.is_none();
        Ok((failed, GateResults { report, succeeded }))
    }

    /// Runs `gate` until it passes, or no further try could show that its failure is chance.
    async fn try_out(
        self,
        gate: &Gate,
        Expected { before, known }: &Expected,
    ) -> Result<(Option<FailedCommand>, GateResults)> {
        let before = before.of(gate);
        let source = if known.fails_if_asked(gate) {
            &ReportSource::None
        } else {
            &gate.report
        };
        let mut retries = 0..gate.retries;
        let mut tries = Tries::default();
        loop {
            let (failed, results) = self.run_once(gate, source.clone()).await?;
            let has_exited = failed.as_ref().is_some_and(FailedCommand::has_exited);
            tries.add(results);
            let has_failed = judge_gate(gate, before, &known.red_at_start, tries.results())
                == GateVerdict::Failed;
            // The baseline has a second run of its own.
            let is_baseline = self.step == Step::Baseline && *source == ReportSource::Automatic;
            let may_be_flaky = has_exited
                && !is_baseline
                && tries.wants_another(before.map(|it| &it.report), &known.flaky);
            if may_be_flaky || has_failed && retries.next().is_some() {
                continue;
            }
            if has_exited && is_baseline && !tries.results().report.is_empty() {
                return self.try_unasked(gate, tries, failed).await;
            }
            return Ok((failed, tries.into_results()));
        }
    }

    /// Runs a gate whose tests have `failed` at the baseline just as the user would. If it passes, either a test is
    /// flaky, or asking the runners for results has changed what they do, and the run then does without.
    async fn try_unasked(
        self,
        gate: &Gate,
        mut tries: Tries,
        failed: Option<FailedCommand>,
    ) -> Result<(Option<FailedCommand>, GateResults)> {
        let (plainly_failed, plain) = self.run_once(gate, ReportSource::None).await?;
        if plainly_failed.is_some() {
            return Ok((failed, tries.into_results()));
        }
        for _ in 0..2 {
            let (failed, results) = self.run_once(gate, ReportSource::Automatic).await?;
            tries.add(results);
            if failed.is_none() {
                return Ok((None, tries.into_results()));
            }
        }
        let (run, own) = (self.runner.run.clone(), gate.clone());
        blocking(move || ResultsStore::of(&run).stop_asking(&own)).await?;
        self.runner.step.events.send([notice(&format!(
            "gate `{}` fails only when its tests are asked for their results, so it is judged by its exit status; \
             to have them compared, name its `report` in ralph.yml",
            gate.name
        ))]);
        Ok((None, plain))
    }

    async fn run_one(
        self,
        gate: &Gate,
        expected: &Expected,
    ) -> Result<(GateResults, Option<CommandFailure>)> {
        let before = expected.before.of(gate);
        let runner = &self
            .runner
            .passing_on(match before.is_some_and(|it| it.succeeded) {
                true => PassesOn::Checkpoint,
                false => PassesOn::Unknown,
            });
        let (failed, results) = GateRunner { runner, ..self }
            .try_out(gate, expected)
            .await?;
        let verdict = judge_gate(gate, before, &expected.known.red_at_start, &results);
        let mut failure = match (&verdict, failed) {
            (GateVerdict::Disproved(how), _) => {
                let mut failure =
                    CommandFailure::new(&gate.name, &gate.command, how, runner.step.id);
                let digest = text::digest32(how.as_bytes());
                failure.symptom = Some(Symptom::Output { digest });
                failure
            }
            (GateVerdict::RedAsBefore, _) if passes(&verdict, &results, self.work) => {
                return Ok((results, None));
            }
            (_, None) => return Ok((results, None)),
            (_, Some(failed)) => {
                let name = format!("gate `{}`", text::line(&gate.name, 100));
                failed.require_not_refused(runner, &name).await?;
                describe_failure(runner, gate, failed)
            }
        };
        let was_red = |name: &&str| before.is_some_and(|it| it.report.is_red(name));
        let (old, new): (Vec<_>, Vec<_>) = results.report.red().partition(was_red);
        failure.tests = TestNames::from_iter(new.into_iter().chain(old));
        failure.hint.clone_from(&gate.on_fail);
        Ok((results, Some(failure)))
    }
}

/// Whether `work` gets through a gate with this `verdict` on its `results`.
pub fn passes(verdict: &GateVerdict, results: &GateResults, work: Option<&Assignment>) -> bool {
    // A task or a repair may well be to fix the red tests, and has no story to tell by.
    let allows_red_tests = work.is_some_and(|work| work.subject.serves().is_some());
    match verdict {
        GateVerdict::Passed => true,
        GateVerdict::RedAsBefore => allows_red_tests || results.report.red().next().is_none(),
        GateVerdict::Failed | GateVerdict::Disproved(_) => false,
    }
}

/// Waits until no other exclusive gate of the run is running, if `gate` is one. Its timeout has not begun yet.
async fn wait_until_alone<'a>(
    runner: &'a Runner,
    gate: &Gate,
) -> Result<Option<MutexGuard<'a, ()>>> {
    if !gate.exclusive {
        return Ok(None);
    }
    tokio::select! {
        alone = runner.run.exclusive_gate.lock() => Ok(Some(alone)),
        () = runner.step.job_control.cancelled() => bail!(Cancelled),
    }
}

fn describe_failure(runner: &Runner, gate: &Gate, failed: FailedCommand) -> CommandFailure {
    // What the command does not name itself, such as a package's script, the work could install.
    let is_named = |program: &str| {
        let mut words = gate.command.split([' ', '\n', ';', '&', '|', '(']);
        words.any(|word| word == program)
    };
    CommandFailure {
        symptom: Some(failed.symptom(is_named)),
        ..CommandFailure::new(&gate.name, &gate.command, failed.how, runner.step.id)
    }
}
