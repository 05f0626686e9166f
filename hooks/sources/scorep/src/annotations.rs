//! What we learn about Score-P, and its way into the journal.
//!
//! Either tool may begin first and end first, so the facts are kept here, and written whenever
//! one of the two does so.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zescore_adapter::definitions::LocationId;
use zescore_adapter::scorep::{directory_identity, key};
use zescore_runtime::{Collector, PerProcess, Session};

use crate::clock;

/// Between two anchors, a clock that NTP slews strays by a few microseconds.
const ANCHOR_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
struct Facts {
    directory: PathBuf,
    identity: Option<String>,
    rank: u32,
    begin: Option<u64>,
    paused: bool,
}

/// What is known of Score-P. A forked child has none of it, since Score-P does not measure it.
static FACTS: PerProcess<Mutex<Facts>> = PerProcess::new();
static WRITER: PerProcess<AnnotationWriter> = PerProcess::new();

fn update_facts(change: impl FnOnce(&mut Facts)) {
    if let Some(facts) = FACTS.get() {
        change(&mut facts.lock());
    }
}

/// Notes that Score-P is starting, and will make `directory`.
pub fn begin(directory: &Path) {
    zescore_runtime::cede_directory(directory);
    FACTS.get_or_make(|| Some(Mutex::default()));
    update_facts(|facts| facts.directory = directory.to_owned());
}

pub fn set_begin(time: u64) {
    update_facts(|facts| facts.begin = Some(time));
}

pub fn set_rank(rank: u32) {
    update_facts(|facts| facts.rank = rank);
    // Rank 0 has just made the directory. The others might still see an older one.
    if rank == 0 {
        identify_directory();
    }
}

/// Switches our recording along with Score-P's.
pub fn set_recording(recording: bool) {
    update_facts(|facts| facts.paused = !recording);
    if let Some(writer) = WRITER.get() {
        writer.session.measurement.set_recording(recording);
    }
}

/// Writes the facts out, since Score-P is about to write its results.
pub fn end() {
    identify_directory();
    if let Some(writer) = WRITER.get() {
        writer.write_facts();
        writer.session.measurement.flush();
    }
}

fn identify_directory() {
    update_facts(|facts| facts.identity = directory_identity(&facts.directory).ok());
}

/// Notes Score-P's `number` for one of our threads.
pub fn note_location(session: &'static Session, location: LocationId, number: Option<u32>) {
    let Some(facts) = FACTS.get() else {
        return;
    };
    let number = number.map(|number| number.to_string()).unwrap_or_default();
    (session.measurement).annotate(Some(location), key::LOCATION, &number);

    let mut is_first = false;
    let writer = WRITER.get_or_make(|| {
        is_first = true;
        Some(AnnotationWriter {
            session,
            facts,
            anchored: Mutex::new(Instant::now()),
        })
    });
    if let Some(writer) = writer.filter(|_| is_first) {
        if facts.lock().paused {
            session.measurement.set_recording(false);
        }
        writer.write_facts();
        session.add_collector(writer);
    }
}

struct AnnotationWriter {
    session: &'static Session,
    facts: &'static Mutex<Facts>,
    anchored: Mutex<Instant>,
}

impl AnnotationWriter {
    fn write_facts(&self) {
        let facts = self.facts.lock().clone();
        for (name, value) in [
            (key::DIRECTORY, Some(facts.directory.display().to_string())),
            (key::IDENTITY, facts.identity),
            (key::RANK, Some(facts.rank.to_string())),
            (key::BEGIN, facts.begin.map(|time| time.to_string())),
            (key::CLOCK, clock::best().map(String::from)),
        ] {
            if let Some(value) = value {
                self.session.measurement.annotate(None, name, &value);
            }
        }
        self.write_anchors();
    }

    /// Writes the clocks' anchors. Only a trace needs them, and without one the journal must not
    /// grow.
    fn write_anchors(&self) {
        if self.session.config.tracing {
            let measurement = &self.session.measurement;
            measurement.annotate(None, key::ANCHORS, &clock::anchors(measurement.clock()));
        }
    }
}

impl Collector for AnnotationWriter {
    fn poll(&self) -> Duration {
        let mut anchored = self.anchored.lock();
        if anchored.elapsed() >= ANCHOR_INTERVAL {
            *anchored = Instant::now();
            self.write_anchors();
        }
        ANCHOR_INTERVAL
    }

    fn wind_down(&self) {}

    fn end(&self) {
        self.write_facts();
    }
}
