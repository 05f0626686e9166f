//! Merges the definitions of an experiment's processes.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;
use zescore_journal::accounting::Accounting;
use zescore_journal::counters::{Aggregation, Counter, CounterId, Number};
use zescore_journal::definitions::{
    ContextId, Device, DeviceId, Metric, MetricId, Region, RegionId, Role, TextId,
};
use zescore_journal::event::{Parameter, ParameterValue};
use zescore_journal::settings::Settings;

use super::contents::LocationStream;
use super::process::{IdMap, Process, Translation};
use super::ranks;
use super::scan::JournalScan;
use super::scanner::{ReadError, ScannedJournal, Scanner};
use super::time_axis::{ClockAlignment, ClockOffset, Rescale, TimeAxis, TraceClock};

/// A node on which measured processes ran.
#[derive(Clone, Debug)]
pub struct Host {
    pub name: String,
    /// The host's devices, each once, however many processes use it.
    pub devices: Vec<Device>,
}

/// All processes of an experiment, with one set of definitions and one time axis.
#[derive(Default)]
pub struct Recording {
    /// The first process's settings, except that a trace or profile is on if any process asked for
    /// it.
    pub settings: Settings,
    pub clock: TraceClock,
    pub clocks: ClockAlignment,
    pub regions: Vec<Region>,
    pub texts: Vec<String>,
    pub metrics: Vec<Metric>,
    /// The hardware counters. No two have the same name, unit and aggregation.
    pub counters: Vec<Counter>,
    pub hosts: Vec<Host>,
    /// The processes in the order of their starts, except that a job's are together, by rank.
    pub processes: Vec<Process>,
    /// A sentence for each journal that nothing could be read from, or that is missing.
    pub unreadable: Vec<String>,
    /// Whether a rank of a job has left no sign at all.
    lacks_ranks: bool,
    /// The main process of each rank: the first that uses MPI, or else the first.
    ranks: BTreeMap<u32, usize>,
    host_ids: HashMap<String, usize>,
    region_ids: HashMap<Region, u32>,
    text_ids: HashMap<String, u32>,
    metric_ids: HashMap<Metric, u32>,
    counter_ids: HashMap<(String, String, Aggregation), CounterId>,
    parameters: BTreeMap<(TextId, u8), Parameter>,
    submissions: u64,
}

impl Recording {
    /// Reads all journals of an experiment, and notes those that are missing.
    pub fn open(experiment: &Experiment) -> Result<Self, ReadError> {
        Self::open_with(experiment, |_| Vec::new())
    }

    /// Does what [`Self::open`] does, but reads no journal whose scan `restore` gives.
    pub fn open_with(
        experiment: &Experiment,
        restore: impl FnOnce(&Scanner) -> Vec<ScannedJournal>,
    ) -> Result<Self, ReadError> {
        let mut journals = experiment.journals().map_err(|cause| ReadError {
            path: experiment.journal_folder().to_owned(),
            cause,
        })?;
        let scanner = Scanner::new(journals.len());
        let mut scans = restore(&scanner);
        let known: HashSet<_> = scans.iter().map(|it| it.path.as_os_str()).collect();
        journals.retain(|path| !known.contains(path.as_os_str()));
        drop(known);
        scans.extend(scanner.scan(journals)?);
        // Processes that tie in all else stay in the order of their journals' names.
        scans.sort_by_cached_key(|it| it.path.clone().into_os_string());

        let mut recording = Self::of_scans(scans)?;
        let missing = ranks::missing_journals(experiment, &recording.processes);
        recording.unreadable.extend(missing);
        recording.unreadable.extend(experiment.unmeasured());
        recording
            .unreadable
            .extend(ranks::missing_workers(&recording.processes));
        recording.lacks_ranks = ranks::have_not_all_joined(experiment, &recording.processes);
        Ok(recording)
    }

    /// Reads some of an experiment's journals, as if there were no others.
    pub fn of_journals(journals: Vec<PathBuf>) -> Result<Self, ReadError> {
        Self::of_scans(Scanner::new(journals.len()).scan(journals)?)
    }

    pub fn of_scans(journals: Vec<ScannedJournal>) -> Result<Self, ReadError> {
        let mut recording = Self::default();
        let (mut scans, mut too_new) = (Vec::new(), None);
        for ScannedJournal { path, scan, .. } in journals {
            match scan {
                Ok(scan) => scans.push((path, scan)),
                Err(cause) => {
                    let name = path.file_name().unwrap_or_default();
                    let sentence = format!("the journal {name:?} is unusable: {cause}");
                    recording.unreadable.push(sentence);
                    if cause.kind() == ErrorKind::Unsupported {
                        too_new = Some(ReadError { path, cause });
                    }
                }
            }
        }
        // Beside journals of a known version, an unknown one is most likely damage.
        if let Some(error) = too_new.filter(|_| scans.is_empty()) {
            return Err(error);
        }
        ranks::sort(&mut scans);
        recording.add_processes(scans);
        Ok(recording)
    }

    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.index()]
    }

    pub fn counter(&self, id: CounterId) -> &Counter {
        &self.counters[id.index()]
    }

    /// Gives each counter's zero, of a kind that can hold its values: unsigned if all are, else
    /// real.
    pub fn counter_zeros(&self) -> Vec<Number> {
        let mut is_unsigned = vec![None; self.counters.len()];
        for (id, total) in self.processes.iter().flat_map(|p| p.profile.counters.all()) {
            *is_unsigned[id.index()].get_or_insert(true) &=
                matches!(total.sum, Number::Unsigned(_));
        }
        let zero = |is_unsigned| match is_unsigned {
            Some(true) => Number::Unsigned(0),
            _ => Number::real(0.0),
        };
        is_unsigned.into_iter().map(zero).collect()
    }

    pub fn text(&self, id: TextId) -> &str {
        &self.texts[id.index()]
    }

    /// The name of each parameter in the trace, with one value for each kind that it has.
    pub fn parameters(&self) -> impl Iterator<Item = (TextId, ParameterValue)> {
        self.parameters
            .values()
            .map(|parameter| (parameter.name, parameter.value))
    }

    /// The device of one of `process`'s contexts.
    pub fn device(&self, process: &Process, id: DeviceId) -> &Device {
        &self.hosts[process.host].devices[id.index()]
    }

    /// What the device of a process's context is called on its host.
    pub fn device_name(&self, process: &Process, context: ContextId) -> String {
        let id = process.contexts[context.index()].device;
        let api = &self.hosts[process.host].devices[id.index()].api;
        format!("{} Device {}", api.name, id.0)
    }

    /// Score-P's name for a process's location group.
    pub fn process_name(&self, index: usize) -> String {
        match (&self.processes[index].job, self.processes.len()) {
            (Some(Job { rank, .. }), _) if self.ranks[rank] == index => format!("MPI Rank {rank}"),
            (Some(Job { rank, .. }), _) => format!("MPI Rank {rank} (process {index})"),
            (None, 1) => "Process".to_owned(),
            (None, _) => format!("Process {index}"),
        }
    }

    /// The rank of which a process is the main one, if it is.
    pub fn rank_of(&self, index: usize) -> Option<u32> {
        let job = self.processes[index].job.as_ref();
        job.map(|job| job.rank)
            .filter(|rank| self.ranks[rank] == index)
    }

    /// The indices of all processes, beginning with the main one of each rank.
    pub fn in_rank_order(&self) -> impl Iterator<Item = usize> {
        let others = (0..self.processes.len()).filter(|&index| self.rank_of(index).is_none());
        self.ranks.values().copied().chain(others)
    }

    /// A sentence for each job of which only some ranks have a journal.
    pub fn absent_ranks(&self) -> Vec<String> {
        ranks::absent(&self.processes)
    }

    /// Whether no call, sample or operation was recorded or even counted.
    pub fn is_empty(&self) -> bool {
        let mut trees = self.processes.iter().flat_map(|p| &p.profile.trees);
        trees.all(|tree| tree.nodes().is_empty())
            && self.processes.iter().all(|p| p.profile.counters.is_empty())
            && self.accounting().submitted == 0
    }

    /// Whether every process was measured, and ended that in good order with all operations
    /// accounted for.
    pub fn is_complete(&self) -> bool {
        !self.lacks_ranks
            && self.unreadable.is_empty()
            && self.processes.iter().all(|p| p.flaw.is_none())
    }

    pub fn accounting(&self) -> Accounting {
        let mut sum = Accounting::default();
        for process in &self.processes {
            sum.add(&process.accounting());
        }
        sum
    }

    fn add_processes(&mut self, scans: Vec<(PathBuf, JournalScan)>) {
        let Some(axis) = TimeAxis::of(scans.iter().map(|(_, scan)| scan).collect()) else {
            return;
        };
        (self.clock, self.clocks) = (axis.clock, axis.clocks);
        for ((path, scan), (time, offsets)) in scans.into_iter().zip(axis.placements) {
            let settings = Settings::of(scan.identity.settings.clone());
            let translation = self.translation(&scan, time, offsets);
            let process = Process::new(path, scan, translation);

            if self.processes.is_empty() {
                self.settings = settings.clone();
            }
            self.settings.tracing |= settings.tracing;
            self.settings.profiling |= settings.profiling;
            if let Some(job) = &process.job {
                let index = self.processes.len();
                let main = self.ranks.entry(job.rank).or_insert(index);
                let uses_mpi = |process: &Process| !process.communicators.is_empty();
                if uses_mpi(&process) && !self.processes.get(*main).is_some_and(uses_mpi) {
                    *main = index;
                }
            }
            self.processes.push(process);
        }
    }

    /// Interns a counter without regard to its description, which may differ between kinds of
    /// devices.
    fn counter_id(&mut self, counter: &Counter) -> CounterId {
        let key = (counter.name.clone(), counter.unit.clone(), counter.rule);
        *self.counter_ids.entry(key).or_insert_with(|| {
            self.counters.push(counter.clone());
            CounterId(self.counters.len() as u32 - 1)
        })
    }

    fn translation(
        &mut self,
        scan: &JournalScan,
        time: Rescale,
        offsets: Option<[ClockOffset; 2]>,
    ) -> Translation {
        let own = &scan.contents;
        let ids = IdMap {
            regions: intern(
                &own.regions,
                &mut self.regions,
                &mut self.region_ids,
                RegionId,
            ),
            texts: intern(&own.texts, &mut self.texts, &mut self.text_ids, TextId),
            metrics: intern(
                &own.metrics,
                &mut self.metrics,
                &mut self.metric_ids,
                MetricId,
            ),
            counters: own.counters.iter().map(|c| self.counter_id(c)).collect(),
        };

        // The program comes last, so that the first process's regions keep their ids.
        let executable = &scan.identity.executable;
        let name = Path::new(executable).file_name().unwrap_or_default();
        let program = Region {
            symbol: Some(executable.clone()),
            ..Region::new(&name.to_string_lossy(), Role::Program)
        };
        let program = intern(
            &[Arc::new(program)],
            &mut self.regions,
            &mut self.region_ids,
            RegionId,
        )[0];
        let parameters = own.parameters.values().map(|&it| ids.parameter(it));
        (self.parameters).extend(parameters.map(|it| (it.signature(), it)));

        let mut number = |stream: &LocationStream| {
            let first = self.submissions.saturating_add(1);
            self.submissions = self.submissions.saturating_add(stream.submissions);
            first
        };
        let first_submissions = scan.contents.streams.iter().map(&mut number).collect();

        let name = &scan.identity.host;
        let host = *self.host_ids.entry_ref(name).or_insert_with(|| {
            let (name, devices) = (name.clone(), Vec::new());
            self.hosts.push(Host { name, devices });
            self.hosts.len() - 1
        });
        let known = &mut self.hosts[host].devices;
        let devices = scan.contents.devices.iter();
        let devices = devices.map(|device| index_of(known, device));
        Translation {
            host,
            program,
            ids,
            devices: devices.map(|index| DeviceId(index as u32)).collect(),
            first_submissions,
            time,
            offsets,
        }
    }
}

/// Gives the id of each of a process's `own` definitions among `all`, which gets those that it
/// lacks.
fn intern<T: Clone + Eq + Hash, Id>(
    own: &[Arc<T>],
    all: &mut Vec<T>,
    known: &mut HashMap<T, u32>,
    id: fn(u32) -> Id,
) -> Vec<Id> {
    let mut index = |item: &T| {
        known.get(item).copied().unwrap_or_else(|| {
            known.insert(item.clone(), all.len() as u32);
            all.push(item.clone());
            all.len() as u32 - 1
        })
    };
    own.iter().map(|item| id(index(item))).collect()
}

/// Finds the device with `device`'s UUID, after adding it if there is none.
fn index_of(devices: &mut Vec<Device>, device: &Device) -> usize {
    let found = devices.iter().position(|known| known.uuid == device.uuid);
    found.unwrap_or_else(|| {
        devices.push(device.clone());
        devices.len() - 1
    })
}
