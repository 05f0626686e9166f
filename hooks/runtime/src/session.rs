//! One process's measurement, from its first event to its results.

use std::error::Error;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use zescore_adapter::clock::Start;
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{Annotation, Region};
use zescore_adapter::launcher;
use zescore_adapter::record::{Measurement, RegionRef};
use zescore_filter::Filter;

use crate::poller::Poller;
use crate::results::Results;
use crate::{PerProcess, exit, farewell, flusher, logger};

/// An API whose device work finishes in the background.
pub trait Source: Sync {
    /// Collects what has finished, and says how long the next poll may be put off.
    fn poll(&self) -> Duration;

    /// Passes on all that has finished, without the usual delay.
    fn store(&self) {}

    /// Collects what can still be had, at the start of the process's exit. No poll follows.
    fn wind_down(&self);

    /// Accounts for all that is left, and drains every queue. The drivers may be gone by now.
    fn end(&self);
}

pub struct Session {
    pub measurement: Arc<Measurement>,
    pub config: Config,
    filter: Filter,
    pub(crate) pid: u32,
    pub(crate) poller: Poller,
    sources: Mutex<Vec<&'static dyn Source>>,
    wound_down: AtomicBool,
    /// `None` if the process writes no experiment.
    results: Option<Results>,
}

static SESSION: PerProcess<Session> = PerProcess::new();
static FORGOES_EXPERIMENT: AtomicBool = AtomicBool::new(false);
static FIRST_PROCESS: OnceLock<(u32, Start)> = OnceLock::new();

pub(crate) fn note_start() {
    FIRST_PROCESS.get_or_init(|| (std::process::id(), Start::now()));
}

impl Session {
    /// The session, which begins now if need be. If it cannot, the user is told why, once.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        SESSION.get_or_make(|| {
            // Another library's constructor may come here before ours has run.
            if FIRST_PROCESS.get().is_none() {
                crate::load();
            }
            crate::inheritance::restore();
            let config = Config::from_env();
            logger::start(config.as_ref().is_ok_and(|config| config.verbose));
            config
                .map_err(Into::into)
                .and_then(Self::begin)
                .inspect_err(|error| {
                    log::error!("{error}; this process is not measured");
                    launcher::report_unmeasured(&launcher::describe_process(), &error.to_string());
                })
                .ok()
        })
    }

    /// The same, except that a forked child begins none. It is most likely about to `exec`.
    #[inline]
    pub fn unless_forked() -> Option<&'static Self> {
        Self::running().or_else(|| {
            let is_first = FIRST_PROCESS
                .get()
                .is_none_or(|&(pid, _)| pid == std::process::id());
            is_first.then(Self::get).flatten()
        })
    }

    /// The session, if it has begun.
    #[inline]
    pub fn running() -> Option<&'static Self> {
        SESSION.get()
    }

    fn begin(config: Config) -> Result<Self, Box<dyn Error>> {
        let filter = config
            .filter
            .as_deref()
            .map(Filter::load)
            .transpose()?
            .unwrap_or_default();
        let is_wanted = Results::are_wanted(&config, FORGOES_EXPERIMENT.load(SeqCst));
        let mut results = is_wanted.then(|| Results::claim(&config)).transpose()?;
        let start = match FIRST_PROCESS.get() {
            Some(&(pid, start)) if pid == std::process::id() => start,
            _ => Start::now(),
        };
        let begin = |experiment: Option<&_>| Measurement::begin_in(experiment, &config, start);
        let measurement = match &mut results {
            None => begin(None)?,
            Some(Results { experiment, .. }) => {
                let begun = experiment.following(|it| begin(Some(it)));
                let directory = experiment.directory();
                begun
                    .map_err(|error| format!("cannot start a journal in {directory:?}: {error}"))?
            }
        };

        if config.filter.is_some() {
            measurement.annotate(None, Annotation::FILTER, filter.text());
            measurement.annotate(None, Annotation::MATCHED_RULE, "");
        }

        exit::watch_exit();
        Poller::start();
        flusher::start(measurement.clone());
        Ok(Self {
            measurement,
            config,
            filter,
            pid: std::process::id(),
            poller: Poller::default(),
            sources: Mutex::default(),
            wound_down: AtomicBool::new(false),
            results,
        })
    }

    /// Defines a region, unless the filter excludes it.
    pub fn region(&self, region: Region) -> Option<RegionRef> {
        let measurement = &self.measurement;
        let matched =
            |rule: u32| measurement.annotate(None, Annotation::MATCHED_RULE, &rule.to_string());
        (!self.filter.apply(&region, matched)).then(|| measurement.region(region))
    }

    /// The folder that all processes of the run share, if this one writes an experiment.
    pub fn journal_folder(&self) -> Option<&Path> {
        Some(self.results.as_ref()?.experiment.journal_folder())
    }

    /// Has an experiment written only if the user asks for one. Says whether that comes in time.
    pub fn forgo_experiment() -> bool {
        FORGOES_EXPERIMENT.store(true, SeqCst);
        Self::running().is_none()
    }

    /// Whether the poller will go on collecting device work.
    pub fn is_polling() -> bool {
        Self::running().is_some_and(|it| it.poller.has_started() && !it.wound_down.load(SeqCst))
    }

    /// Whether the sources have been wound down.
    pub fn is_exiting() -> bool {
        Self::running().is_some_and(|session| session.wound_down.load(SeqCst))
    }

    pub fn add_source(&self, source: &'static dyn Source) {
        self.measurement.annotate(None, Annotation::SOURCE, "");
        self.sources.lock().push(source);
    }

    pub(crate) fn sources(&self) -> Vec<&'static dyn Source> {
        self.sources.lock().clone()
    }

    pub(crate) fn wind_down(&self) {
        if !self.wound_down.swap(true, SeqCst) {
            self.poller.stop();
            self.sources().into_iter().for_each(Source::wind_down);
            self.measurement.flush();
        }
    }

    pub(crate) fn store(&self) {
        // After that, the drivers may be gone.
        if !self.wound_down.load(SeqCst) {
            self.sources().into_iter().for_each(Source::store);
        }
        self.measurement.flush();
    }

    pub(crate) fn end_journal(&self) {
        self.wind_down();
        farewell::report_jumps(self);
        self.measurement.begin_shutdown();
        self.sources().into_iter().for_each(Source::end);
        self.measurement.end();
    }

    pub(crate) fn end(&self) {
        self.end_journal();
        self.measurement.deliver();
        self.results.iter().for_each(Results::finish);
    }
}
