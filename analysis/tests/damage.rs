//! Whatever has happened to a journal, reading it gives a valid recording or a clear error.

use std::{fs, io};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{self, RngSeed, TestRunner};
use sample::*;
use zescore_adapter::config::Config;
use zescore_adapter::counters::{self, CounterValue};
use zescore_adapter::definitions::{LocationId, Role};
use zescore_adapter::event::{Number, Parameter, ParameterValue};
use zescore_analysis::read::{Process, Recording, TraceReader, TraceRecord};
use zescore_journal::call_tree::CallTree;
use zescore_sample as sample;

const FILE_HEADER: usize = 12;
const FRAME_HEADER: usize = 12;
const ROOM: u32 = u32::MAX - 1;

/// Checks the recording of each journal that `damage` makes of an intact one.
fn check<S: Strategy>(cases: S, damage: impl Fn(&mut Vec<u8>, S::Value), also: fn(&Recording)) {
    for config in [tracing(), profiling()] {
        let sample = Sample::empty();
        let mut program = sample.start(&Config {
            total_memory: 8 << 10,
            max_depth: 3,
            ..config
        });
        program.everything();
        annotated_code(&mut program);
        program.count();
        program.end();
        let intact = fs::read(sample.journal()).unwrap();
        let mut runner = TestRunner::new(test_runner::Config {
            cases: 1_500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Default::default()
        });
        let result = runner.run(&cases, |case| {
            let mut bytes = intact.clone();
            damage(&mut bytes, case);
            fs::write(sample.journal(), bytes).unwrap();
            match Recording::open(&sample.experiment) {
                Ok(recording) => {
                    assert_valid(&recording);
                    also(&recording);
                }
                Err(error) => assert!(error.to_string().contains("format version"), "{error}"),
            }
            Ok(())
        });
        result.unwrap();
    }
}

/// Adds the records and definitions that [`Program::everything`] lacks.
fn annotated_code(program: &mut Program) {
    let location = Some(program.thread.location());
    program.measurement.annotate(location, "number", "7");
    let text = ParameterValue::Text(program.measurement.text("fast"));
    for step in 0..10 {
        program.report("steps", Number::Unsigned(1));
        program.thread.set_position(step);
        program.within("outer", Role::Foreign, |program| {
            program.parameter("mode", text);
            program.within("inner", Role::Function, |program| {
                program.parameter("step", ParameterValue::Unsigned(step));
                program.report("residual", Number::real(0.5));
                program.within("deep", Role::Function, |program| {
                    program.within("too deep", Role::Function, |_| {});
                });
            });
        });
    }
}

fn assert_valid(recording: &Recording) {
    for process in &recording.processes {
        let flaw = process.flaw.as_deref().unwrap_or_default();
        let is_miscounted = flaw.starts_with("internal error");
        assert_eq!(process.accounting().adds_up(), !is_miscounted, "{flaw}");
        assert!(recording.clock.start <= process.start && process.end <= recording.clock.end);
        for context in &process.contexts {
            recording.device(process, context.device);
        }
        for (tree, location) in process.profile.trees.iter().zip(0..) {
            for (node, index) in tree.nodes().iter().zip(0..) {
                assert!(node.parent.is_none_or(|parent| parent < index));
                recording.region(node.key.region);
                if let Some(parameter) = node.key.parameter {
                    assert_defined(recording, parameter);
                }
            }
            for &(node, metric) in tree.metrics().keys() {
                assert!(node == CallTree::OUTSIDE || (node as usize) < tree.nodes().len());
                assert!(metric.index() < recording.metrics.len());
            }
            assert_ordered_and_nested(recording, process, LocationId(location));
            assert_counters_defined(recording, process, LocationId(location));
        }
        let tallies = &process.profile.counters;
        for &(lane, node) in tallies.kernels.keys() {
            assert!((node as usize) < process.profile.trees[lane.index()].nodes().len());
        }
        assert!(
            tallies
                .all()
                .all(|(id, _)| id.index() < recording.counters.len())
        );
    }
}

fn assert_defined(recording: &Recording, Parameter { name, value }: Parameter) {
    recording.text(name);
    if let ParameterValue::Text(text) = value {
        recording.text(text);
    }
}

fn assert_ordered_and_nested(recording: &Recording, process: &Process, location: LocationId) {
    let (mut times, mut open) = (vec![process.start], Vec::new());
    let visit = |record| {
        match record {
            TraceRecord::Enter(time, region, _) => {
                times.push(time);
                open.push(region);
            }
            TraceRecord::Leave(time, region, _) => {
                times.push(time);
                assert_eq!(open.pop(), Some(region));
            }
            TraceRecord::Memory(time, ..) => times.push(time),
            TraceRecord::Parameter(time, parameter) => {
                times.push(time);
                assert_defined(recording, parameter);
            }
            TraceRecord::Metric(time, metric, _) => {
                times.push(time);
                assert!(metric.index() < recording.metrics.len());
            }
            TraceRecord::Position(_) | TraceRecord::Communication(..) => {}
            TraceRecord::Span(span) => times.extend([span.start, span.end]),
        }
        io::Result::Ok(())
    };
    TraceReader::of(process)
        .for_each_record(location, visit)
        .unwrap();
    times.push(process.end);
    assert!(times.is_sorted() && open.is_empty());
}

fn assert_counters_defined(recording: &Recording, process: &Process, location: LocationId) {
    let check = |values: &[CounterValue]| {
        let set: Vec<_> = values.iter().map(|value| value.counter).collect();
        assert!(set.iter().all(|id| id.index() < recording.counters.len()));
        assert!(set.is_empty() || process.counter_sets(location).contains(&set));
        io::Result::Ok(())
    };
    let (mut journal, mut times) = (TraceReader::of(process), vec![process.start]);
    let spans = journal.for_each_span(location, |_, values| check(values));
    let samples = journal.for_each_sample(location, |sample| match sample {
        counters::Sample::Taken { start, end, values } => {
            times.extend([start, end]);
            check(values)
        }
        counters::Sample::Dropped(_) => Ok(()),
    });
    spans.and(samples).unwrap();
    times.push(process.end);
    assert!(times.is_sorted());
}

/// Makes the checksum of every frame right again, so that the reader has to judge the values.
fn mend_checksums(bytes: &mut [u8], intact: &[u8]) {
    let word = |at: usize| u32::from_le_bytes(intact[at..at + 4].try_into().unwrap());
    let mut rooms_end = Vec::new();
    let mut at = FILE_HEADER;
    while at < intact.len() {
        let (frame, end) = (at, at + FRAME_HEADER + word(at + 4) as usize);
        let crc = crc32fast::hash(&bytes[frame + 4..end]);
        bytes[frame..frame + 4].copy_from_slice(&crc.to_le_bytes());
        at = rooms_end.pop().unwrap_or(end);
        if word(frame + 8) == ROOM {
            let size: usize = postcard::from_bytes(&intact[frame + FRAME_HEADER..]).unwrap();
            rooms_end.push(end + size);
        }
    }
}

#[test]
fn a_cut_journal_is_valid_and_incomplete() {
    let cut = |bytes: &mut Vec<u8>, at: Index| bytes.truncate(at.index(bytes.len()));
    check(any::<Index>(), cut, |recording| {
        assert!(!recording.is_complete() && recording.accounting().adds_up())
    });
}

#[test]
fn a_damaged_journal_is_valid_and_complete_only_if_nothing_is_missing() {
    let overwrite = |bytes: &mut Vec<u8>, (at, noise): (Index, [u8; 4])| {
        let at = at.index(bytes.len() - noise.len());
        bytes[at..at + noise.len()].copy_from_slice(&noise);
    };
    check(any::<(Index, [u8; 4])>(), overwrite, |recording| {
        assert!(!recording.is_complete() || recording.accounting().recorded == RECORDED + 3);
        assert!(recording.accounting().adds_up());
    });
}

#[test]
fn wrong_values_behind_right_checksums_leave_a_journal_valid() {
    let falsify = |bytes: &mut Vec<u8>, changes: [(Index, u8); 3]| {
        let intact = bytes.clone();
        for (at, value) in changes {
            bytes[at.index(intact.len())] = value;
        }
        mend_checksums(bytes, &intact);
    };
    check(any::<[(Index, u8); 3]>(), falsify, |_| {});
}

#[test]
fn a_useless_journal_does_not_spoil_the_others() {
    let sample = Sample::of(&[tracing()]);
    fs::write(sample.journal().with_file_name("empty.zsj"), "").unwrap();
    let recording = sample.read();
    assert!(!recording.is_complete());
    assert_eq!(recording.unreadable.len(), 1);
    assert_eq!(recording.accounting().recorded, RECORDED);
}
