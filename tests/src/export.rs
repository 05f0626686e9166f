//! What `zescore export` writes, read as Perfetto reads it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::parts::product;

pub struct Export {
    /// All slices, in the order of their starts.
    pub slices: Vec<Slice>,
    /// The values of each counter in order, by its name and its series.
    pub counters: BTreeMap<String, Vec<f64>>,
    /// The names of processes and of tracks, in the order in which they are shown.
    pub processes: Vec<String>,
    pub tracks: Vec<String>,
    pub complete: bool,
}

/// A complete event of the export. Its times are nanoseconds.
#[derive(Debug)]
pub struct Slice {
    pub name: String,
    pub category: String,
    pub process: u64,
    pub track: u64,
    pub start: u64,
    pub end: u64,
    pub arguments: Value,
    /// The index of the slice that its flow comes from.
    source: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct JsonEvent {
    ph: char,
    pid: u64,
    tid: u64,
    name: String,
    #[serde(default)]
    cat: String,
    #[serde(default)]
    ts: f64,
    #[serde(default)]
    dur: f64,
    id: Option<u64>,
    bp: Option<char>,
    #[serde(default)]
    args: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonTrace {
    trace_events: Vec<JsonEvent>,
    other_data: Value,
}

impl Export {
    /// The command that exports `directory` to `output`.
    pub fn command(directory: &Path, output: impl AsRef<Path>) -> Command {
        let mut command = Command::new(product("zescore"));
        command.arg("export").arg(directory);
        command.arg("-o").arg(output.as_ref());
        command
    }

    /// Exports and reads an experiment. Fails unless each track is nested, and each flow leads from
    /// a call to an operation of the same submission, no two to the same. Every slice with a
    /// submission id has to be at an end of a flow.
    #[track_caller]
    pub fn read(directory: &Path) -> Self {
        let output = crate::output_within_deadline(&mut Self::command(directory, "-"));
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{messages}");
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
        let file: JsonTrace = serde_json::from_str(&text).unwrap();

        let mut events = file.trace_events;
        events.sort_by_key(|event| (nanoseconds(event.ts), event.ph != 'X'));
        let mut export = Self {
            slices: Vec::new(),
            counters: BTreeMap::new(),
            processes: names(&events, "process"),
            tracks: names(&events, "thread"),
            complete: file.other_data["complete"].as_bool().unwrap(),
        };
        export.add_events(events);
        export.assert_ids_are_on_flows();
        export
    }

    pub fn operations(&self) -> impl Iterator<Item = &Slice> {
        self.slices.iter().filter(|slice| slice.is_operation())
    }

    pub fn named<'a>(&'a self, name: &str) -> Vec<&'a Slice> {
        self.slices.iter().filter(|s| s.name == name).collect()
    }

    pub fn source(&self, operation: &Slice) -> Option<&Slice> {
        operation.source.map(|index| &self.slices[index])
    }

    /// Counts the operations by their name and that of the call at the start of their flow, or
    /// `none`.
    pub fn flows(&self) -> BTreeMap<(&str, &str), usize> {
        let mut pairs = BTreeMap::new();
        for work in self.operations() {
            let call = self.source(work).map_or("none", |call| &call.name);
            *pairs.entry((work.name.as_str(), call)).or_default() += 1;
        }
        pairs
    }

    #[track_caller]
    fn add_events(&mut self, events: Vec<JsonEvent>) {
        let mut stacks = HashMap::<_, Vec<usize>>::new();
        let (mut open_flows, mut ids) = (HashMap::new(), HashSet::new());
        for event in events {
            let (time, slices) = (nanoseconds(event.ts), &mut self.slices);
            let stack = stacks.entry((event.pid, event.tid)).or_default();
            let bound = stack.last().copied().filter(|&at| slices[at].start == time);
            let flow = (event.id, event.name.clone(), event.cat.clone());
            match event.ph {
                'X' => {
                    assert_eq!(bound, None, "{event:?} starts with another slice");
                    stack.retain(|&outer| slices[outer].end > time);
                    let end = time + nanoseconds(event.dur);
                    assert!(stack.iter().all(|&outer| end <= slices[outer].end));
                    stack.push(slices.len());
                    slices.push(Slice::new(event, end));
                }
                's' => {
                    assert!(ids.insert(event.id.unwrap()), "{event:?} repeats an id");
                    open_flows.insert(flow, bound.expect("a flow starts at no slice"));
                }
                'f' => {
                    let from = open_flows.remove(&flow).expect("a flow has no start");
                    let to = bound.expect("a flow ends at no slice");
                    let (call, work) = (&slices[from], &slices[to]);
                    assert!(call.category == "call" && work.is_operation(), "{work:?}");
                    assert_eq!((event.bp, work.source), (Some('e'), None));
                    assert_eq!(call.submission().unwrap(), work.submission().unwrap());
                    assert_eq!(call.process, work.process);
                    slices[to].source = Some(from);
                }
                'C' => {
                    for (series, value) in event.args.as_object().unwrap() {
                        let values = self.counters.entry(format!("{} {series}", event.name));
                        values.or_default().push(value.as_f64().unwrap());
                    }
                }
                other => assert_eq!(other, 'M'),
            }
        }
        assert!(
            open_flows.is_empty(),
            "flows without an end: {open_flows:?}"
        );
    }

    #[track_caller]
    fn assert_ids_are_on_flows(&self) {
        let sources: HashSet<_> = self.slices.iter().filter_map(|s| s.source).collect();
        let ids = sources.iter().map(|&at| self.slices[at].submission());
        let ids: HashSet<_> = ids.collect();
        assert_eq!(ids.len(), sources.len(), "two calls have one id");
        for (index, slice) in self.slices.iter().enumerate() {
            let has_flow = match slice.category.as_str() {
                "replay" => ids.contains(&slice.submission()),
                _ => slice.source.is_some() || sources.contains(&index),
            };
            assert_eq!(slice.submission().is_some(), has_flow, "{slice:?}");
        }
    }
}

impl Slice {
    fn new(event: JsonEvent, end: u64) -> Self {
        Self {
            name: event.name,
            category: event.cat,
            process: event.pid,
            track: event.tid,
            start: nanoseconds(event.ts),
            end,
            arguments: event.args,
            source: None,
        }
    }

    pub fn submission(&self) -> Option<u64> {
        self.arguments["submission id"].as_u64()
    }

    pub fn holds(&self, inner: &Self) -> bool {
        self.track == inner.track && self.start < inner.start && inner.end <= self.end
    }

    fn is_operation(&self) -> bool {
        ["kernel", "copy", "fill", "command"].contains(&self.category.as_str())
    }
}

fn nanoseconds(microseconds: f64) -> u64 {
    (microseconds * 1000.0).round() as u64
}

fn names(events: &[JsonEvent], kind: &str) -> Vec<String> {
    let by_track = |fact: &str, key: &str| -> HashMap<_, _> {
        let name = format!("{kind}_{fact}");
        let facts = events.iter().filter(|e| e.ph == 'M' && e.name == name);
        facts.map(|e| (e.tid, e.args[key].clone())).collect()
    };
    let sort_indices = by_track("sort_index", "sort_index");
    let mut names: Vec<_> = by_track("name", "name").into_iter().collect();
    names.sort_by_key(|(track, _)| sort_indices[track].as_u64());
    let text = |(_, name): (_, Value)| name.as_str().unwrap().to_owned();
    names.into_iter().map(text).collect()
}
