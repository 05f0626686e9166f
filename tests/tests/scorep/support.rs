//! What the checks share.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use serde::Deserialize;
use zescore_tests::parts::{optional, product, repository};
pub use zescore_tests::same::contents;
use zescore_tests::trace::Trace;
use zescore_tests::{Outcome, quiet_output};

pub const LAUNCH: &str = "zeCommandListAppendLaunchKernel";

/// Real results of Score-P's.
pub fn shared() -> Option<PathBuf> {
    zescore_tests::parts::shared("data/scorep")
}

pub fn zescore<const N: usize>(command: &str, arguments: [&Path; N]) -> Output {
    let mut zescore = Command::new(product("zescore"));
    zescore.env_clear().arg(command).args(arguments);
    zescore.output().unwrap()
}

/// Merges into a new `out`, or gives the one message of a refusal that has left nothing behind.
pub fn merge(theirs: &Path, ours: Option<&Path>, out: &Path) -> Result<(), String> {
    let output = match ours {
        Some(ours) => zescore("merge", [theirs, ours, "-o".as_ref(), out]),
        None => zescore("merge", [theirs, "-o".as_ref(), out]),
    };
    let text = String::from_utf8(output.stderr).unwrap();
    if output.status.success() {
        return Ok(());
    }
    assert_eq!(
        (output.status.code(), text.lines().count()),
        (Some(1), 1),
        "{text}"
    );
    assert!(!out.exists(), "{text}");
    Err(text)
}

#[track_caller]
pub fn assert_refused(outcome: Result<(), String>, cause: &str) {
    let message = outcome.expect_err(cause);
    assert!(message.contains(cause), "{message}");
}

/// The run's working directory.
pub fn folder(outcome: &Outcome) -> PathBuf {
    outcome.directory().parent().unwrap().to_owned()
}

/// The directory that Score-P has left under its default name.
#[track_caller]
pub fn scorep_directory(outcome: &Outcome) -> PathBuf {
    let entries = fs::read_dir(folder(outcome)).unwrap().map(Result::unwrap);
    let found = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("scorep-"));
    let [directory] = &found.collect::<Vec<_>>()[..] else {
        panic!("not one directory of Score-P's:\n{}", outcome.stderr)
    };
    directory.path()
}

pub fn copy(from: &Path, to: &Path) {
    for (path, bytes) in contents(from) {
        fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        fs::write(to.join(path), bytes).unwrap();
    }
}

/// What `otf2-print` shows of the trace in `directory`, whatever it thinks of it.
pub fn print(directory: &Path, options: &[&str]) -> String {
    let mut command = Command::new(repository(".deps/bin/otf2-print"));
    let output = command
        .args(options)
        .arg(directory.join("traces.otf2"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Each location of `theirs` has its events in `merged`, unchanged and in their order, and each
/// location there has as many events as it declares.
#[track_caller]
pub fn assert_holds_all_of(merged: &Path, theirs: &Path) {
    let by_location = |directory| {
        let mut all = BTreeMap::<u64, Vec<String>>::new();
        for line in print(directory, &[]).lines() {
            if let Some(Ok(location)) = line.split_whitespace().nth(1).map(str::parse) {
                all.entry(location).or_default().push(line.to_owned());
            }
        }
        all
    };
    let events = by_location(merged);
    for (location, own) in by_location(theirs) {
        let mut rest = events[&location].iter();
        let missing = own.iter().find(|&event| !rest.any(|other| other == event));
        assert_eq!(missing, None);
    }
    let definitions = print(merged, &["-G"]);
    for line in definitions
        .lines()
        .filter(|line| line.starts_with("LOCATION "))
    {
        let id = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        let count = events.get(&id).map_or(0, Vec::len);
        assert!(
            line.contains(&format!("# Events: {count},")),
            "{count}: {line}"
        );
    }
}

/// How often each `kernel from innermost function on group/thread` has been launched.
pub fn launches_in(trace: &Trace) -> BTreeMap<String, usize> {
    let kernels: HashMap<_, _> = trace.kernels().map(|k| (k.submission(), k)).collect();
    let (mut open, mut launches) = (HashMap::<_, Vec<&str>>::new(), BTreeMap::new());
    for call in trace.calls() {
        let path = open.entry(Rc::as_ptr(&call.location)).or_default();
        path.truncate(call.depth);
        if call.name() == LAUNCH {
            let (kernel, at) = (kernels[&call.submission()], &call.location);
            assert_eq!(kernel.location.pid, at.pid);
            let (kernel, function) = (kernel.name(), path.last().unwrap_or(&"nowhere"));
            let key = format!("{kernel} from {function} on {}/{}", at.group, at.name);
            *launches.entry(key).or_default() += 1;
        }
        path.push(call.name());
    }
    launches
}

/// How often each `path on group/thread` has launched, by the profile in `directory`.
pub fn launches_in_profile(directory: &Path) -> Option<BTreeMap<String, usize>> {
    #[derive(Deserialize)]
    struct Cell {
        path: Vec<String>,
        group: String,
        location: String,
        values: HashMap<String, f64>,
    }
    let mut python = Command::new(optional(".deps/bin/python")?);
    python.arg(repository("cube-writer/tests/support/read_profile.py"));
    let text = quiet_output(python.arg(directory.join("profile.cubex")));
    let mut launches = BTreeMap::new();
    for cell in serde_json::from_str::<Vec<Cell>>(&text).unwrap() {
        if let [_, path @ .., last] = &cell.path[..]
            && last == LAUNCH
        {
            let key = format!("{} on {}/{}", path.join(" > "), cell.group, cell.location);
            *launches.entry(key).or_default() += cell.values["visits"] as usize;
        }
    }
    Some(launches)
}
