//! Feeds our parsers with what libFuzzer makes up. `make fuzz` runs it, and `PARSER` names the parser.
//!
//! Without the feature `fuzz`, it parses the files that its arguments name.

#![cfg_attr(feature = "fuzz", no_main)]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use zescore_adapter::config::{Config, VARIABLES};
use zescore_adapter::definitions::{Region, Role};
use zescore_analysis::read::Recording;
use zescore_cube_writer::ScorepIds;
use zescore_experiment::Experiment;
use zescore_filter::Filter;
use zescore_tests::parts::repository;

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| parse(bytes));

#[cfg(not(feature = "fuzz"))]
fn main() {
    let paths = std::env::args_os().skip(1);
    paths.for_each(|path| parse(&fs::read(path).unwrap()));
}

fn parse(bytes: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    match std::env::var("PARSER").as_deref() {
        Ok("filter") => filter(bytes, scratch.path()),
        Ok("journal") => journal(bytes, scratch.path()),
        Ok("variables") => variables(bytes),
        Ok("profile") => profile(bytes, scratch.path()),
        _ => panic!("PARSER is not filter, journal, variables or profile"),
    }
}

fn filter(bytes: &[u8], folder: &Path) {
    let path = folder.join("filter");
    fs::write(&path, bytes).unwrap();
    if let Ok(filter) = Filter::load(&path) {
        let again: Filter = filter.text().parse().unwrap();
        for symbol in ["_ZN6solver4stepEi", "__solver_MOD_relax", "main"] {
            let region = Region::function(symbol, Role::Function);
            assert_eq!(filter.excludes(&region), again.excludes(&region));
        }
        filter.describe_unmatched(|_| false);
    }

    let name = String::from_utf8_lossy(&bytes[..bytes.len().min(40)]);
    if !name.is_empty() {
        let pattern = Filter::pattern_for(&name);
        let text = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {pattern}\n");
        let filter: Filter = text.parse().unwrap();
        assert!(filter.excludes(&Region::new(&name, Role::Function)));
    }
}

/// The first byte chooses a variable, and the rest is its value.
fn variables(bytes: &[u8]) {
    let Some((&choice, value)) = bytes.split_first() else {
        return;
    };
    let chosen = VARIABLES[usize::from(choice) % VARIABLES.len()].name;
    let look_up = |name: &str| (name == chosen).then(|| OsStr::from_bytes(value).to_owned());
    match Config::from_lookup(look_up) {
        Err(error) => assert!(error.to_string().contains(chosen)),
        Ok(config) => {
            // A journal keeps the settings as text, which has to be valid again.
            let settings = config.settings();
            let stored = |name: &str| settings.iter().find(|it| it.0 == name);
            Config::from_lookup(|name| Some(stored(name)?.1.clone().into())).unwrap();
        }
    }
}

fn journal(bytes: &[u8], folder: &Path) {
    let (path, mut bytes) = (folder.join("host.1.0.zsj"), bytes.to_vec());
    mend_checksums(bytes.get_mut(12..).unwrap_or_default());
    fs::write(&path, &bytes).unwrap();
    let Ok(recording) = Recording::of_journals(vec![path]) else {
        return;
    };
    if !recording.is_empty() {
        _ = zescore_cube_writer::write(&recording, &folder.join("profile.cubex"));
        // A trace takes far longer.
        if bytes.len() % 8 == 0 {
            _ = zescore_otf2_writer::write(&recording, folder, None);
        }
    }
}

/// Lets changed frames pass the reader's first check. Rooms are frames between stray bytes.
fn mend_checksums(mut bytes: &mut [u8]) -> Option<()> {
    const ROOM: u32 = u32::MAX - 1;
    loop {
        let word = |at| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let (length, stream) = (word(4)? as usize, word(8)?);
        let (frame, rest) = bytes.split_at_mut_checked(12 + length)?;
        let checksum = crc32fast::hash(&frame[4..]);
        frame[..4].copy_from_slice(&checksum.to_le_bytes());
        bytes = rest;
        if stream == ROOM {
            let room;
            (room, bytes) = bytes.split_at_mut_checked(postcard::from_bytes(&frame[12..]).ok()?)?;
            mend_checksums(room);
        }
    }
}

fn profile(bytes: &[u8], folder: &Path) {
    static OURS: LazyLock<Recording> = LazyLock::new(|| {
        let experiment = Experiment::open(&repository("cli/tests/stored/1-profiled"));
        Recording::open(&experiment.unwrap()).unwrap()
    });
    let path = folder.join("theirs.cubex");
    fs::write(&path, bytes).unwrap();
    let link = |rank| ScorepIds {
        rank,
        threads: rank.map(|_| Some(0)).into_iter().collect(),
    };
    let links = [Some(0), None].map(link);
    for (ours, name) in [(Some(&*OURS), "merged"), (None, "copied")] {
        _ = zescore_cube_writer::merge(&path, ours, &links, &folder.join(name));
    }
}
