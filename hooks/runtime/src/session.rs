//! One process's measurement, from its first event to its results.

use std::error::Error;
use std::os::fd::AsFd;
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
use zescore_experiment::job::Job;
use zescore_filter::Filter;

use crate::collector::Collector;
use crate::poller::{Poller, PollerRequest};
use crate::results::Results;
use crate::{
    PerProcess, Worker, exit, fault, flusher, is_inside, last_thread, logger, observer, shield,
    window,
};

pub struct Session {
    pub measurement: Arc<Measurement>,
    pub config: Config,
    filter: Filter,
    pid: u32,
    poller: Poller,
    collectors: Mutex<Vec<&'static dyn Collector>>,
    wound_down: AtomicBool,
    /// This is `None` if the process writes no experiment.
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

    /// Does what [`Self::get`] does, except that a forked child begins no session, since it is most
    /// likely about to `exec`.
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
        let config = config.for_rank(Job::from_env().map_or(0, |job| job.rank));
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

        if config.start_paused {
            measurement.start_paused();
        }
        window::start(&config, measurement.clone());
        Self::watch_exit();
        Self::start_poller();
        flusher::start(measurement.clone());
        Ok(Self {
            measurement,
            config,
            filter,
            pid: std::process::id(),
            poller: Poller::default(),
            collectors: Mutex::default(),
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

    /// Switches recording on the program's behalf. It may be called from C.
    pub fn switch_recording(is_on: bool) {
        shield(|| Self::get().map(|it| it.measurement.set_recording(is_on)));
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

    /// Whether the collectors have been wound down.
    pub fn is_exiting() -> bool {
        Self::running().is_some_and(|session| session.wound_down.load(SeqCst))
    }

    pub fn add_collector(&self, collector: &'static dyn Collector) {
        self.measurement.annotate(None, Annotation::SOURCE, "");
        self.collectors.lock().push(collector);
    }

    fn collectors(&self) -> Vec<&'static dyn Collector> {
        self.collectors.lock().clone()
    }

    fn start_poller() {
        // No collector has said yet how soon its device's counter wraps.
        let mut sleep = Duration::from_millis(1);
        let started = Worker::start("zescore-poller", sleep, move || {
            sleep = Self::get().map_or(Duration::MAX, |session| session.poll(sleep));
            sleep
        });
        if let Err(error) = started {
            log::error!("cannot start a thread: {error}; device work is read only at waits");
        }
    }

    /// Does one step of the poller's. Takes the length of the last sleep, and gives that of the next.
    fn poll(&self, sleep: Duration) -> Duration {
        let sleep = self.poller.round(sleep, |longest| {
            let pauses = || self.collectors().into_iter().map(Collector::poll);
            shield(|| pauses().fold(longest, Duration::min)).unwrap_or(longest)
        });
        self.poller.serve(|request| {
            shield(|| match request {
                PollerRequest::Store => self.store(),
                PollerRequest::End => self.end_journal(),
                PollerRequest::Finish => self.finish(),
            });
        });
        last_thread::exit_if_only_we_are_left();
        sleep
    }

    /// Has this process's poller do `request`, and says whether it did. This is safe in a signal
    /// handler.
    pub(crate) fn ask_poller(request: PollerRequest) -> bool {
        // The child of a `vfork` sees its parent's session.
        let session = Self::running().filter(|it| it.pid == std::process::id());
        session.is_some_and(|it| it.poller.ask(request))
    }

    /// From now on the start of the exit winds the session down, and is told to the observer.
    pub fn watch_exit() {
        extern "C" fn exit_begins() {
            shield::leave_if_in_subscriber();
            if is_inside() {
                // A signal handler has interrupted our code, so this thread cannot run it again.
                if Session::ask_poller(PollerRequest::End) {
                    Session::ask_poller(PollerRequest::Finish);
                }
                return;
            }
            shield(|| Session::running().map(Session::wind_down));
            shield(|| observer::notify(|observer| observer.exit_begins()));
        }
        exit::set_handler(exit_begins);
    }

    /// Stores a variable of a source's with the results.
    pub fn note_setting(&self, name: &str, value: &str) {
        (self.measurement).annotate(None, Annotation::SETTING, &format!("{name}={value}"));
    }

    fn wind_down(&self) {
        if !self.wound_down.swap(true, SeqCst) {
            self.poller.stop();
            self.collectors().into_iter().for_each(Collector::wind_down);
            self.measurement.flush();
        }
    }

    /// Prepares for the program's `call`, upon which its launcher may kill all processes of the job
    /// with no time for the results.
    pub fn expect_kill(&self, call: &str) {
        self.measurement.flush();
        let experiment = self.results.as_ref().map(|it| &it.experiment);
        if let Some(experiment) = experiment.filter(|it| it.is_first_to_report("kill")) {
            let directory = experiment.directory().display();
            log::error!(
                "the program calls {call}; if no results follow, run `zescore finalize {directory}`"
            );
            // MPICH's launcher may drop what it has not yet read when it hears of an abort.
            crate::logger::wait_for_reader(std::io::stderr().as_fd(), Duration::from_secs(1));
        }
    }

    /// Passes on all device work that has finished, without the usual delay.
    pub fn collect(&self) {
        self.collectors().into_iter().for_each(Collector::store);
    }

    fn store(&self) {
        // Once the exit has begun, the drivers may be gone.
        if !self.wound_down.load(SeqCst) {
            self.collect();
        }
        self.measurement.flush();
    }

    fn end_journal(&self) {
        self.wind_down();
        fault::report(&self.measurement);
        self.measurement.begin_shutdown();
        self.collectors().into_iter().for_each(Collector::end);
        self.measurement.end();
    }

    pub(crate) fn end(&self) {
        self.end_journal();
        self.finish();
    }

    fn finish(&self) {
        self.measurement.deliver();
        (self.results.iter()).for_each(|it| it.finish(self.measurement.journal_name()));
    }
}
