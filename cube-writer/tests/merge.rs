//! Merging into real profiles of Score-P's, and into damaged copies of them.

mod support;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use support::sample::*;
use support::{Profile, assert_nothing_lost, link};
use zescore_adapter::definitions::LocationId;
use zescore_adapter::definitions::Role::Foreign;
use zescore_cube_writer::{ScorepIds, merge};

const CALL_TREE: &str = "cubex/call-tree-test.cubex";
const CUDA: &str = "cubex/cuda-callsite.cubex";
/// This profile is big-endian.
const KRIPKE: &str = "cubex/kripke-p8.cubex";
const MPI: &str = "otf2/mpi-late-sender/profile.cubex";
/// This profile has two roots, which pycubexr cannot read.
const OPENCL: &str = "otf2/opencl-deps/profile.cubex";

type Files = BTreeMap<String, Vec<u8>>;

fn real(name: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/scorep");
    if !folder.exists() {
        skip("../shared/data/scorep is missing");
        return None;
    }
    Some(folder.join(name))
}

/// Links the first threads, one of which the sample's program runs on, to a master thread.
fn on_master(rank: u32) -> ScorepIds {
    link(rank, &[(LocationId(0), 0), (LocationId(1), 0)])
}

fn unpack(path: &Path) -> Files {
    let mut archive = tar::Archive::new(fs::File::open(path).unwrap());
    let file = |entry: io::Result<tar::Entry<_>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), content)
    };
    archive.entries().unwrap().map(file).collect()
}

fn pack(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        archive
            .append_data(&mut header, name, &content[..])
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn replace(files: &mut Files, old: &str, new: &str) {
    let text = str::from_utf8(&files["anchor.xml"]).unwrap();
    assert!(text.contains(old), "{old}");
    files.insert("anchor.xml".to_owned(), text.replacen(old, new, 1).into());
}

/// The files of the result, or the refusal, which leaves none.
fn merged(theirs: &[u8], ours: Option<&Sample>, links: &[ScorepIds]) -> io::Result<Files> {
    let scratch = tempfile::tempdir().unwrap();
    let [input, out] = ["in", "out"].map(|name| scratch.path().join(name));
    fs::write(&input, theirs).unwrap();
    let result = merge(&input, ours.map(Sample::read).as_ref(), links, &out);
    assert_eq!(out.exists(), result.is_ok());
    assert_eq!(fs::read(input).unwrap(), theirs);
    result.map(|()| unpack(&out))
}

#[test]
fn every_profile_passes_through_byte_for_byte() {
    for name in [CALL_TREE, CUDA, KRIPKE, MPI, OPENCL] {
        let Some(path) = real(name) else { return };
        let result = merged(&fs::read(&path).unwrap(), None, &[]).unwrap();
        assert!(result == unpack(&path), "{name}");
    }
}

#[test]
fn every_value_is_kept_when_ours_are_added() {
    let sample = Sample::of(&[profiling(), profiling()]);
    let (recording, links) = (sample.read(), [on_master(0), ScorepIds::default()]);
    let mut pairs = Vec::new();
    for (index, name) in [CALL_TREE, CUDA, KRIPKE, MPI].into_iter().enumerate() {
        let Some(theirs) = real(name) else { return };
        let out = sample.directory().join(format!("{index}.cubex"));
        merge(&theirs, Some(&recording), &links, &out).unwrap();
        pairs.push([theirs, out]);
    }
    assert_nothing_lost(&pairs);

    let anchor = String::from_utf8(unpack(&pairs[1][1]).remove("anchor.xml").unwrap()).unwrap();
    assert_eq!(anchor.matches("<name>KERNELS</name>").count(), 1);
    let Some(big_endian) = Profile::read(&pairs[2][1]) else {
        return;
    };
    let kernel = ["PARALLEL", "KERNELS", KERNEL];
    assert_eq!(big_endian.sum("visits", &kernel), 2.0 * LAUNCHES as f64);
    assert!((big_endian.sum("time", &kernel) / 200e-6 - 1.0).abs() < 0.02);
}

#[test]
fn counters_are_kept_beside_score_p_s_metrics() {
    let Some(theirs) = real(CUDA) else { return };
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    program.count();
    program.end();
    let out = sample.directory().join("merged.cubex");
    merge(&theirs, Some(&sample.read()), &[on_master(0)], &out).unwrap();
    let Some(profile) = Profile::read(&out) else {
        return;
    };
    let is_ours = |cell: &&support::Cell| cell.path.last().unwrap() == counters::COUNTED_KERNEL;
    let values = &profile.0.iter().find(is_ours).unwrap().values;
    assert_eq!(values["beads_read"], 4e6);
    counters::assert_near(values["BUSY"], 40.0);
}

#[test]
fn calls_go_below_the_same_path_on_the_linked_location() {
    let Some(theirs) = real(MPI) else { return };
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    program.launch_in(&["main", "late_sender", "foo"], Foreign);
    program.launch_in(&["main", "barrier", "unknown", "foo"], Foreign);
    let main = program.thread.location();
    let unknown = program.on_new_thread(|program| program.launch(1));
    program.end();
    let mut helper = sample.start(&profiling());
    helper.launch(1);
    helper.end();

    let out = sample.directory().join("merged.cubex");
    let recording = sample.read();
    let links = [link(2, &[(main, 0)]), ScorepIds::default()];
    merge(&theirs, Some(&recording), &links, &out).unwrap();
    let Some(profile) = Profile::read(&out) else {
        return;
    };
    let unknown = &recording.processes[0].locations[unknown.index()].name;
    let helper = &recording.processes[1].locations[main.index()].name;
    let launches = [
        "MPI Rank 2/Master thread: barrier, 1",
        "MPI Rank 2/Master thread: late_sender > foo, 1",
        &format!("MPI Rank 2/{unknown}: , 1"),
        &format!("Process 1/{helper}: sample, 1"),
    ];
    assert_eq!(profile.visits_of("toyLaunch"), launches);
    assert_eq!(profile.sum("visits", &["main", "KERNELS", KERNEL]), 4.0);

    let on_new_thread = |path| {
        let mut cells = profile.at(path).into_iter();
        cells.find(|c| c.location == *unknown).unwrap().values["time"]
    };
    assert_eq!(
        on_new_thread(&["main"]),
        on_new_thread(&["main", "toyLaunch"])
    );
}

#[test]
fn compression_and_unknown_kinds_of_metrics_lose_nothing() {
    let Some(path) = real(MPI) else { return };
    let mut plain = unpack(&path);
    let nested = r#"<metric id="40" type="POSTDERIVED"><uniq_name>twice</uniq_name>
        <cubepl>2 * metric::time()</cubepl>
        <metric id="41" type="EXCLUSIVE"><uniq_name>small</uniq_name><dtype>INT16</dtype></metric>
        </metric></metrics>"#;
    replace(&mut plain, "</metrics>", nested);
    let last_row = b"CUBEX.INDEX\x01\0\0\0\0\0\x01\x01\0\0\0\x0b\0\0\0";
    plain.insert("41.index".to_owned(), last_row.into());
    plain.insert("41.data".to_owned(), b"CUBEX.DATAaabbccdd".into());

    let mut packed = plain.clone();
    for (name, row_size) in [("1.data", 32), ("41.data", 8)] {
        let rows = plain[name][b"CUBEX.DATA".len()..].chunks(row_size);
        let (mut table, mut blocks) = (vec![rows.len()], Vec::new());
        for (number, row) in rows.enumerate() {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(row).unwrap();
            let block = encoder.finish().unwrap();
            table.extend([number * row_size, blocks.len(), block.len()]);
            blocks.extend(block);
        }
        let table: Vec<_> = table.into_iter().flat_map(usize::to_le_bytes).collect();
        packed.insert(name.into(), [b"ZCUBEX.DATA", &*table, &blocks].concat());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&plain["anchor.xml"]).unwrap();
    packed.insert("anchor.xml".to_owned(), encoder.finish().unwrap());
    let with_empty_block = [&[0; 512], &pack(&packed)[..]].concat();
    assert!(merged(&with_empty_block, None, &[]).unwrap() == plain);

    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    program.launch_in(&["MPI_Init"], Foreign);
    program.end();
    let result = merged(&pack(&packed), Some(&sample), &[on_master(0)]).unwrap();
    assert_eq!(result["41.data"], b"CUBEX.DATAaabbccdd\0\0");
    assert!(result["41.index"].ends_with(b"\x0c\0\0\0"), "a row further");
}

#[test]
fn what_is_damaged_or_of_another_run_is_refused() {
    let Some(path) = real(MPI) else { return };
    let (intact, sample) = (unpack(&path), Sample::of(&[profiling()]));
    let refusal = |bytes: &[u8], link: ScorepIds| {
        let error = merged(bytes, Some(&sample), &[link]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidData, "{error}");
        error.to_string()
    };
    let assert_refused = |change: &dyn Fn(&mut Files), part: &str| {
        let mut files = intact.clone();
        change(&mut files);
        let message = refusal(&pack(&files), on_master(0));
        assert!(message.contains(part), "{message}");
    };
    let cut = |name: &'static str, by: usize| {
        move |files: &mut Files| {
            let file = files.get_mut(name).unwrap();
            file.truncate(file.len() - by);
        }
    };
    assert_refused(&|files| drop(files.remove("anchor.xml")), "no anchor.xml");
    assert_refused(
        &|files| drop(files.remove("1.index")),
        "\"time\" is missing",
    );
    assert_refused(&cut("1.data", 32), "does not fit");
    assert_refused(&cut("0.index", 4), "no index");
    assert_refused(&cut("anchor.xml", 9), "ends early");
    assert_refused(
        &|f| replace(f, "calleeId=\"", "calleeId=\"99"),
        "not defined",
    );
    assert_refused(
        &|f| replace(f, "location Id=\"1", "location Id=\"7"),
        "gaps",
    );

    let whole = pack(&intact);
    assert!(refusal(&[b'x'; 2000], on_master(0)).contains("not a tar archive"));
    assert!(refusal(&whole[..600], on_master(0)).contains("ends within"));
    assert!(refusal(&whole, on_master(4)).contains("no rank 4"));
    let threads = vec![Some(1)];
    assert!(
        refusal(
            &whole,
            ScorepIds {
                threads,
                ..on_master(0)
            }
        )
        .contains("no location 1")
    );
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let Some(path) = real(CALL_TREE) else { return };
    let mut files = unpack(&path);
    files.remove("remapping.spec");
    let (intact, sample) = (pack(&files), Sample::empty());
    let mut program = sample.start(&profiling());
    program.launch_in(&["main", "bool"], Foreign);
    program.end();

    let (recording, links) = (sample.read(), [on_master(0)]);
    let [input, out] = ["in", "out"].map(|name| sample.directory().join(name));
    let mut refused = 0;
    for position in (0..intact.len()).step_by(13) {
        let mut bytes = intact.clone();
        bytes[position] ^= [0x01, 0x08, 0xff][position % 3];
        fs::write(&input, bytes).unwrap();
        match merge(&input, Some(&recording), &links, &out) {
            Ok(()) => fs::remove_file(&out).unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "{refused}");
}
