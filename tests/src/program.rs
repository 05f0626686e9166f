//! A program with its arguments and variables, and the ways to run it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use zescore_sample::DEADLINE_VARIABLE;

use crate::driver::CARD_TRUTH;
use crate::outcome::{COUNTS, LOG, RESULTS};
use crate::parts::{self, OTF2_PRINT, product};
use crate::{CardStack, Driver, Measured, Outcome, Running};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launch {
    /// The program runs without zescore.
    Bare,
    /// The program runs under `zescore run`.
    Launcher,
    /// The program is measured with `LD_PRELOAD` and variables alone.
    Preload,
}

/// A program under test. By default it runs on the soft device under the default loader, and is
/// traced in the clock of the device's log. It inherits no variables.
#[derive(Clone, Debug)]
pub struct Program {
    executable: PathBuf,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    /// Another driver than the soft device, which need not exist.
    driver: Option<PathBuf>,
    /// Which driver writes the log.
    logged_by: Driver,
    traced: bool,
}

impl Program {
    /// Gives `None` if the test has to be skipped.
    pub fn new(executable: impl Into<PathBuf>) -> Option<Self> {
        parts::optional(OTF2_PRINT)?;
        let program = Self {
            executable: executable.into(),
            arguments: Vec::new(),
            variables: BTreeMap::new(),
            driver: None,
            logged_by: Driver::Soft,
            traced: true,
        };
        let program = program.libraries(&[&parts::loader("default")?]);
        Some(program.env("SCOREP_TIMER", "clock_gettime"))
    }

    /// Finds a program that `make programs` builds.
    pub fn built(name: &str) -> Option<Self> {
        Self::new(parts::optional(&format!("target/programs/{name}"))?)
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: ToString>) -> Self {
        let arguments = arguments.into_iter();
        self.arguments.extend(arguments.map(|a| a.to_string()));
        self
    }

    /// Makes the program and its arguments the last arguments of another one.
    pub fn started_by(mut self, starter: impl Into<PathBuf>, arguments: &[&str]) -> Self {
        let program = std::mem::replace(&mut self.executable, starter.into());
        let rest = std::mem::take(&mut self.arguments);
        self.args(arguments).args([program.display()]).args(rest)
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    /// Sets one of the soft device's settings, named without its prefix.
    pub fn soft(self, setting: &str, value: impl ToString) -> Self {
        self.env(&format!("ZESCORE_SOFT_{setting}"), value)
    }

    /// Replaces the folders in which the loader and other libraries are looked for.
    pub fn libraries(self, folders: &[&Path]) -> Self {
        let path = std::env::join_paths(folders).unwrap();
        self.env("LD_LIBRARY_PATH", path.display())
    }

    pub fn driver(mut self, library: impl Into<PathBuf>) -> Self {
        self.driver = Some(library.into());
        self
    }

    /// Chooses Intel's driver for a program that already starts with the stack's dynamic linker and
    /// the card. See [`Self::on`].
    pub fn over_card(mut self, driver: Driver, stack: &CardStack) -> Self {
        self.logged_by = driver;
        self.driver(&stack.driver).env("NEO_CACHE_PERSISTENT", 0)
    }

    /// Moves the program to a driver. Gives `None` if that has to be skipped.
    pub fn on(self, driver: Driver) -> Option<Self> {
        if driver == Driver::Soft {
            return Some(self);
        }
        let stack = CardStack::find(driver)?;
        let card = stack.card.to_str().unwrap();
        let options = ["--library-path", &stack.libraries, "--preload", card];
        let program = self.started_by(&stack.linker, &options);
        Some(program.over_card(driver, &stack))
    }

    /// Sets one of the card's variables, named without its prefix.
    pub fn card(self, setting: &str, value: impl ToString) -> Self {
        self.env(&format!("CARD_{setting}"), value)
    }

    pub fn profile_only(mut self) -> Self {
        self.traced = false;
        self
    }

    pub fn start(&self, launch: Launch) -> Running {
        let scratch = tempfile::Builder::new().prefix("zescore-test-").tempdir();
        let scratch = scratch.unwrap();
        let mut command = self.command(launch, &scratch.path().join(RESULTS));
        if self.logged_by != Driver::Soft {
            command.env(CARD_TRUTH, scratch.path().join(LOG));
        }
        command
            .current_dir(&scratch)
            .env("HOME", scratch.path())
            .env("ZESCORE_SOFT_LOG", scratch.path().join(LOG))
            .env("ZESCORE_SOFT_COUNTS", scratch.path().join(COUNTS))
            .envs(std::env::vars_os().filter(|(name, _)| name == DEADLINE_VARIABLE))
            .envs(&self.variables)
            .args(&self.arguments);
        Running::start(command, scratch, self.logged_by)
    }

    pub fn run(&self, launch: Launch) -> Outcome {
        self.start(launch).wait()
    }

    /// Runs without zescore, and has to succeed.
    #[track_caller]
    pub fn bare(&self) -> Outcome {
        let outcome = self.run(Launch::Bare);
        outcome.assert_success();
        outcome
    }

    /// Runs under `zescore run`, and has to succeed with valid and complete results.
    #[track_caller]
    pub fn measure(&self) -> Measured {
        let outcome = self.run(Launch::Launcher);
        outcome.assert_success();
        let refused = outcome.counts.with_prefix("refused:");
        if !refused.is_empty() {
            let own = self.bare().counts.with_prefix("refused:");
            assert_eq!(refused, own, "refused calls, measured and bare");
        }
        let measured = outcome.results();
        assert!(measured.report.complete, "the measurement is incomplete");
        measured
    }

    /// Runs bare and measured. The trace has to agree with the log to [`Driver::tolerance`].
    #[track_caller]
    pub fn verify(&self) -> Measured {
        self.verify_within(self.logged_by.tolerance())
    }

    #[track_caller]
    pub fn verify_within(&self, nanoseconds: u64) -> Measured {
        let bare = self.bare();
        let measured = self.measure();
        measured.assert_agrees_within(nanoseconds);
        measured.assert_same_commands_as(&bare);
        measured.assert_blocks_no_more_than(&bare);
        measured
    }

    fn command(&self, launch: Launch, results: &Path) -> Command {
        let mut command = match launch {
            Launch::Launcher => Command::new(product("zescore")),
            Launch::Bare | Launch::Preload => Command::new(&self.executable),
        };
        command.env_clear().env("PATH", "/usr/bin:/bin");
        match (&self.driver, launch) {
            (Some(driver), _) => command.env(DRIVERS, driver),
            (None, Launch::Launcher) => &mut command,
            (None, _) => command.env(DRIVERS, product("libzescore_soft_device.so")),
        };
        match launch {
            Launch::Bare => &mut command,
            Launch::Launcher => command
                .arg("run")
                .args(self.driver.is_none().then_some("--soft-device"))
                .args(self.traced.then_some("--trace"))
                .args(["-o".as_ref(), results, "--".as_ref(), &self.executable]),
            Launch::Preload => command
                .env("LD_PRELOAD", product("libzescore.so"))
                .env("SCOREP_ENABLE_TRACING", self.traced.to_string())
                .env("SCOREP_EXPERIMENT_DIRECTORY", results),
        };
        command
    }
}

const DRIVERS: &str = "ZE_ENABLE_ALT_DRIVERS";

/// Gives each case on each of these drivers that is installed.
pub fn on_each<Case: Clone>(
    drivers: impl IntoIterator<Item = Driver>,
    cases: impl IntoIterator<Item = (Case, Program)>,
) -> impl Iterator<Item = ((Driver, Case), Program)> {
    let cases: Vec<_> = cases.into_iter().collect();
    drivers.into_iter().flat_map(move |driver| {
        let on_driver =
            move |(case, program): (Case, Program)| Some(((driver, case), program.on(driver)?));
        cases.clone().into_iter().map_while(on_driver)
    })
}
