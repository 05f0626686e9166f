//! The program's own regions are read back as they were recorded, in the trace and in the tree.

use std::collections::HashMap;
use std::io;

use sample::*;
use zescore_adapter::config::Config;
use zescore_adapter::definitions::Role::{self, Caller, Foreign, Function};
use zescore_adapter::definitions::{LocationId, Region};
use zescore_adapter::event::{Callsite, Note, Number, Parameter, ParameterValue};
use zescore_analysis::read::{FlowEnd, Flows, Recording, TraceReader, TraceRecord};
use zescore_journal::call_tree::{CallNode, CallTree};
use zescore_sample as sample;

/// One thread of a recording's last process.
struct Thread {
    recording: Recording,
    location: LocationId,
    _sample: Sample,
}

impl Thread {
    /// A process with other definitions comes first, so that every id has to be translated.
    fn of(config: &Config, body: impl Fn(&mut Program)) -> Self {
        let sample = Sample::empty();
        let mut other = sample.start(config);
        other.within("other", Function, |other| {
            other.parameter("unrelated", ParameterValue::Signed(0));
            other.report("unrelated", Number::Signed(0));
        });
        other.end();
        let mut program = sample.start(config);
        let location = program.thread.location();
        body(&mut program);
        program.end();
        Self {
            recording: sample.read(),
            location,
            _sample: sample,
        }
    }

    fn tree(&self) -> &CallTree {
        &self.recording.processes[1].profile.trees[self.location.index()]
    }

    /// Gives `path/to/region:visits` for each node.
    fn paths(&self) -> String {
        let mut paths: Vec<String> = Vec::new();
        let mut describe = |CallNode {
                                parent,
                                key,
                                values,
                            }: &CallNode| {
            let name = match key.parameter {
                Some(parameter) => self.parameter(parameter),
                None => self.recording.region(key.region).name.clone(),
            };
            let above = parent.map_or("", |parent| &paths[parent as usize]);
            let path = format!("{above}{name}");
            paths.push(format!("{path}/"));
            format!("{path}:{}", values.visits)
        };
        let nodes: Vec<_> = self.tree().nodes().iter().map(&mut describe).collect();
        nodes.join(" ")
    }

    fn trace(&self) -> String {
        let mut words = Vec::new();
        let describe = |record| {
            words.push(match record {
                TraceRecord::Enter(_, region, _) => {
                    format!("{}(", self.recording.region(region).name)
                }
                TraceRecord::Leave(..) => ")".to_owned(),
                TraceRecord::Parameter(_, parameter) => self.parameter(parameter),
                TraceRecord::Metric(_, metric, value) => {
                    let name = &self.recording.metrics[metric.index()].name;
                    format!("{name}+{}", value.as_f64())
                }
                TraceRecord::Communication(_, record) => format!("{record:?}"),
                TraceRecord::Position(count) => format!("@{count}"),
                TraceRecord::Memory(..) | TraceRecord::Span(_) => unreachable!("this is a thread"),
            });
            io::Result::Ok(())
        };
        let process = &self.recording.processes[1];
        TraceReader::of(process)
            .for_each_record(self.location, describe)
            .unwrap();
        words.join(" ")
    }

    fn parameter(&self, Parameter { name, value }: Parameter) -> String {
        let value = match value {
            ParameterValue::Signed(value) => value.to_string(),
            ParameterValue::Unsigned(value) => value.to_string(),
            ParameterValue::Text(text) => self.recording.text(text).to_owned(),
        };
        format!("{}={value}", self.recording.text(name))
    }

    /// For each operation, the name of its source, if it has one. No source is left over.
    fn sources(&self) -> Vec<&str> {
        let process = &self.recording.processes[1];
        let flows = Flows::of(process).unwrap();
        let (mut names, mut operations) = (HashMap::new(), Vec::new());
        for location in (0..process.locations.len() as u32).map(LocationId) {
            let note = |record| {
                match (record, flows.end(location, &record)) {
                    (TraceRecord::Enter(_, region, _), FlowEnd::Source(id)) => {
                        names.insert(id, self.recording.region(region).name.as_str());
                    }
                    (TraceRecord::Span(_), end) => operations.push(end.id()),
                    (_, end) => assert_eq!(end, FlowEnd::None),
                }
                io::Result::Ok(())
            };
            TraceReader::of(process)
                .for_each_record(location, note)
                .unwrap();
        }
        assert!(names.keys().all(|&id| operations.contains(&Some(id))));
        let name = |id: Option<u64>| id.map_or("", |id| names[&id]);
        operations.into_iter().map(name).collect()
    }

    /// The callsites of the process's device work.
    fn callsites(&self) -> Vec<Callsite> {
        let trees = self.recording.processes[1].profile.trees.iter();
        let nodes = trees.flat_map(CallTree::nodes);
        let work = nodes.filter(|node| self.recording.region(node.key.region).role == Role::Kernel);
        work.filter_map(|node| node.key.callsite).collect()
    }
}

/// Checks the trace, and the tree with and without one. Gives both runs.
#[track_caller]
fn check(max_depth: u32, body: impl Fn(&mut Program), trace: &str, paths: &str) -> [Thread; 2] {
    let threads = [tracing(), profiling()].map(|c| Thread::of(&Config { max_depth, ..c }, &body));
    assert_eq!(threads[0].trace(), trace);
    assert_eq!(threads.each_ref().map(Thread::paths), [paths; 2]);
    threads
}

fn callsite(path: &[&str]) -> Callsite {
    let names = path.iter();
    names.fold(Callsite::default(), |path, name| {
        path.to(&Region::new(name, Role::Call))
    })
}

#[test]
fn parameters_and_metrics_keep_their_values() {
    let body = |program: &mut Program| {
        program.report("m", Number::Signed(-2));
        program.within("f", Function, |program| {
            let text = ParameterValue::Text(program.measurement.text("ü"));
            program.parameter("a", ParameterValue::Signed(i64::MIN));
            program.parameter("b", text);
            program.report("r", Number::real(0.5));
            program.report("r", Number::real(0.25));
        });
    };
    let a = format!("a={}", i64::MIN);
    let trace = format!("m+-2 f( {a} b=ü r+0.5 r+0.25 )");
    for thread in check(9, body, &trace, &format!("f:1 f/{a}:1 f/{a}/b=ü:1")) {
        let sums = thread.tree().metrics().iter().map(|(&(node, id), sum)| {
            (
                node,
                &*thread.recording.metrics[id.index()].name,
                sum.as_f64(),
            )
        });
        let expected = [(2, "r", 0.75), (CallTree::OUTSIDE, "m", -2.0)];
        assert_eq!(sums.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn another_tool_s_regions_are_recorded_only_around_ours() {
    let body = |program: &mut Program| {
        program.within("main", Foreign, |program| {
            program.within("idle", Foreign, |_| {});
            program.within("solve", Foreign, |_| {});
            program.launch_in(&["solve"], Foreign);
            program.within("quiet", Foreign, |program| program.launch_unseen(true));
        });
    };
    let trace = "main( solve( toyLaunch( ) ) quiet( ) )";
    let paths = "main:1 main/solve:1 main/solve/toyLaunch:1 main/quiet:1";
    for thread in check(9, body, trace, paths) {
        let expected = [&["main", "solve", "toyLaunch"][..], &["main", "quiet"]];
        assert_eq!(thread.callsites(), expected.map(callsite));
    }
}

#[test]
fn a_position_is_stored_once_for_the_records_that_follow() {
    let body = |program: &mut Program| {
        program.thread.set_position(3);
        program.thread.set_position(5);
        program.within("f", Function, |_| {});
        program.within("f", Function, |program| program.thread.set_position(8));
    };
    check(9, body, "@5 f( ) f( @8 )", "f:2");
}

#[test]
fn callers_are_left_with_their_call() {
    let body = |program: &mut Program| {
        let region = |name, role| program.measurement.region(Region::new(name, role));
        let callers = [region("main", Caller), region("solve", Caller)];
        let call = region("call", Role::Call);
        program.thread.enter_callers(&callers);
        program.thread.enter_submitting(Some(call), true);
        program.thread.leave(Note::None);
        program.thread.enter_callers(&callers[..1]);
        program.thread.enter_submitting(None, true);
        program.within("next", Role::Call, |_| {});
    };
    let trace = "main( solve( call( ) ) ) main( ) next( )";
    check(
        9,
        body,
        trace,
        "main:2 main/solve:1 main/solve/call:1 next:1",
    );
}

#[test]
fn callers_that_are_open_around_a_region_are_not_entered_again() {
    let body = |program: &mut Program| {
        let region = |name, role| program.measurement.region(Region::new(name, role));
        let [main, solve, begin, step] =
            ["main", "solve", "begin", "step"].map(|it| region(it, Caller));
        let (phase, call) = (region("phase", Role::Range), region("call", Role::Call));
        program.thread.enter_callers(&[main, solve, begin]);
        program.thread.enter(phase, Note::None);
        program.thread.enter_callers(&[main, solve, step]);
        program.thread.enter(call, Note::None);
        program.thread.leave(Note::None);
        program.thread.leave_region(phase.id);
    };
    let paths = "main:1 main/solve:1 main/solve/begin:1 main/solve/begin/phase:1 \
                 main/solve/begin/phase/step:1 main/solve/begin/phase/step/call:1";
    check(
        9,
        body,
        "main( solve( begin( phase( step( call( ) ) ) ) ) )",
        paths,
    );
}

/// Records a runtime call under `callers`, around `body`.
fn in_runtime(program: &mut Program, name: &str, callers: &[&str], body: impl Fn(&mut Program)) {
    let region = |name, role| program.measurement.region(Region::new(name, role));
    let callers: Vec<_> = callers.iter().map(|name| region(name, Caller)).collect();
    let call = region(name, Role::Call);
    program.thread.enter_callers(&callers);
    program.thread.enter_runtime_call(call, true);
    body(program);
    program.thread.leave_call(call, Note::None);
}

#[test]
fn a_runtime_call_is_the_source_of_all_work_inside_it() {
    let body = |program: &mut Program| {
        in_runtime(program, "idle", &[], |_| {});
        in_runtime(program, "enqueue", &["main"], |program| {
            assert!(program.thread.is_in_runtime_call());
            program.launch(1);
            program.launch_unseen(true);
        });
        program.launch(1);
    };
    let trace = "idle( ) main( enqueue( toyLaunch( ) ) ) toyLaunch( )";
    let paths = "idle:1 main:1 main/enqueue:1 main/enqueue/toyLaunch:1 toyLaunch:1";
    let threads = check(9, body, trace, paths);
    assert_eq!(threads[0].sources(), ["enqueue", "enqueue", "toyLaunch"]);
    for thread in threads {
        let enqueue = callsite(&["main", "enqueue"]);
        let expected = [enqueue, enqueue, callsite(&["toyLaunch"])];
        assert_eq!(thread.callsites(), expected);
    }
}

#[test]
fn the_innermost_recorded_call_of_a_runtime_is_the_source_or_else_the_drivers() {
    let thread = Thread::of(&tracing(), |program| {
        let paused = |program: &mut Program| {
            program.measurement.set_recording(false);
            in_runtime(program, "paused", &["main"], |program| {
                program.measurement.set_recording(true);
                program.launch(1);
            });
        };
        in_runtime(program, "outer", &[], |program| {
            in_runtime(program, "inner", &[], |program| program.launch(1));
            paused(program);
        });
        paused(program);
        program.launch_unseen(true);
    });
    assert_eq!(thread.sources(), ["inner", "outer", "toyLaunch", ""]);
}

#[test]
fn with_recording_off_only_the_pause_and_the_ends_of_open_regions_are_recorded() {
    let body = |program: &mut Program| {
        program.within("before", Function, |program| {
            program.measurement.set_recording(false);
            program.within("off", Role::Pause, |program| {
                program.within("hidden", Function, |program| {
                    program.parameter("n", ParameterValue::Unsigned(1));
                    program.report("m", Number::Unsigned(1));
                });
            });
        });
        program.within("hidden", Function, |program| {
            program.measurement.set_recording(true);
            program.launch(1);
        });
    };
    let paths = "before:1 before/off:1 toyLaunch:1";
    for thread in check(9, body, "before( off( ) ) toyLaunch( )", paths) {
        assert_eq!(thread.callsites(), [callsite(&["toyLaunch"])]);
    }
}

#[test]
fn beyond_the_greatest_depth_regions_are_siblings_and_no_time_is_counted_twice() {
    let body = |program: &mut Program| program.launch_in(&["a", "b", "c", "c"], Function);
    let trace = "a( b( c( c( toyLaunch( ) ) ) ) )";
    for thread in check(2, body, trace, "a:1 a/b:1 a/b/c:2 a/b/toyLaunch:1") {
        let time = |node: usize| thread.tree().nodes()[node].values.time;
        assert!(time(2) + time(3) <= time(1));
        assert_eq!(thread.callsites(), [callsite(&["a", "b", "toyLaunch"])]);
    }
}

#[test]
fn the_latest_annotation_of_a_name_and_a_location_counts() {
    let thread = Thread::of(&profiling(), |program| {
        let here = Some(program.thread.location());
        for (location, value) in [(None, "1"), (here, "2"), (None, "3")] {
            program.measurement.annotate(location, "n", value);
        }
    });
    let process = &thread.recording.processes[1];
    let values = [None, Some(thread.location)].map(|location| process.annotation(location, "n"));
    assert_eq!(values, [Some("3"), Some("2")]);
}
