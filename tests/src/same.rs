//! Holds results that several processes have written against those that one process writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::output_within_deadline;
use crate::parts::product;

/// Each file below `directory`, with its bytes.
pub fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let below = contents(&entry.path()).into_iter();
            files.extend(below.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// Makes `to` an experiment that has only the journals of `from`.
pub fn copy_journals(from: &Path, to: &Path) {
    for (path, bytes) in contents(from) {
        let name = path.to_str().unwrap();
        if name.starts_with("journal-") && !name.contains("/by-rank/") {
            fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
            fs::write(to.join(path), bytes).unwrap();
        }
    }
}

/// Checks that `directory` has, byte for byte, what one `zescore finalize` makes of its journals.
#[track_caller]
pub fn assert_as_by_one_process(directory: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    copy_journals(directory, scratch.path());
    let mut zescore = Command::new(product("zescore"));
    let output = output_within_deadline(zescore.env_clear().arg("finalize").arg(scratch.path()));
    assert!(output.status.success(), "{output:?}");

    let [mut found, mut expected] = [directory, scratch.path()].map(contents);
    assert!(found.keys().eq(expected.keys()), "{:?}", found.keys());
    // An anchor file holds a random number.
    for files in [&mut found, &mut expected] {
        files.remove(Path::new("traces.otf2")).unwrap();
    }
    let differing = found.keys().filter(|name| found[*name] != expected[*name]);
    let differing = Vec::from_iter(differing);
    assert!(differing.is_empty(), "{differing:?}");
}

/// How many processes had their event files already, and of how many, by the finalizer's last log.
#[track_caller]
pub fn written_ahead(messages: &str) -> (usize, usize) {
    let counts = messages.lines().rev().find_map(|line| {
        let counts = line.strip_suffix(" processes have their event files already")?;
        let (ahead, all) = counts.strip_prefix("zescore: ")?.split_once(" of ")?;
        ahead.parse().ok().zip(all.parse().ok())
    });
    counts.unwrap_or_else(|| panic!("no trace was written:\n{messages}"))
}
