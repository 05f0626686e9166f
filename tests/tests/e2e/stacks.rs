//! Old and new loaders and drivers, and machines that lack a part.

use std::ffi::c_void;
use std::fs;
use std::ptr::null_mut;

use zescore_tests::parts::{loader, optional};
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{Launch, Program, cases, check_each, need, program, verify_each, ze_try};

use crate::support::{Route, Stream, names, pairs};

#[test]
fn c_programs_are_measured_on_old_and_new_loaders() {
    let programs = pairs(["1.8", "1.21", "1.33"], ["heat", "endings"]).filter_map(|case| {
        let program = Program::built(case.1)?.libraries(&[&loader(case.0)?]);
        Some((case, program.args(["destructor"])))
    });
    verify_each(programs);
}

#[test]
fn the_long_term_stack_is_measured_in_full() {
    let programs = cases(
        pairs(Route::ALL, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open_by_init_drivers();
            let counter_based = [CounterPool, ZexTimestamp]
                .into_iter()
                .filter(|_| style.in_order);
            Stream::open(gpu, route, style).run(|list| {
                for kind in [Plain, Timestamp].into_iter().chain(counter_based) {
                    let event = gpu.event(kind);
                    list.launch(gpu.kernel("work"), event);
                    list.copy(gpu.device_memory(64), gpu.host_memory(64), after([event]));
                }
            });
        },
    );
    let loader = need!(loader("1.21"));
    check_each(programs, |_, program| {
        program.libraries(&[&loader]).soft("API", "1.12").verify();
    });
}

#[test]
fn either_init_call_starts_the_measurement_and_is_in_it() {
    let programs = cases(["zeInit", "zeInitDrivers"], |call| {
        let gpu = match call {
            "zeInit" => Gpu::open(),
            _ => Gpu::open_by_init_drivers(),
        };
        gpu.synchronous(IN_ORDER).launch(gpu.kernel("work"), ());
    });
    check_each(programs, |call, program| {
        assert_eq!(names(program.verify().trace.calls())[0], call);
    });
}

#[test]
fn the_drivers_default_context_is_measured() {
    let program = program!(|| {
        let gpu = Gpu::open_by_init_drivers();
        let context = ze_try!(DriverGetDefaultContext(gpu.driver));
        let gpu = Gpu { context, ..gpu };
        gpu.synchronous(IN_ORDER)
            .launch(gpu.kernel("work"), gpu.event(Zex));
    });
    assert_eq!(names(program.verify().trace.operations()), ["work"]);
}

#[test]
fn handles_may_be_the_loaders_wrappers() {
    let program = need!(Program::built("endings")).args(["return"]);
    let program = program.env("ZE_ENABLE_LOADER_INTERCEPT", 1);
    let versions = ["1.8", "1.21", "1.33"].into_iter();
    verify_each(versions.filter_map(|v| Some((v, program.clone().libraries(&[&loader(v)?])))));
}

#[test]
fn the_class_all_records_the_calls_that_the_default_leaves_out() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.kernel("work");
        gpu.event(Plain).is_signalled();
    });
    for (classes, count) in [("default", 0), ("all", 1)] {
        let trace = program
            .clone()
            .env("SCOREP_LEVEL_ZERO_ENABLE", classes)
            .measure()
            .trace;
        assert_eq!(trace.named("zeKernelSetGroupSize").len(), count);
        assert_eq!(trace.named("zeEventQueryStatus").len(), count);
        assert_eq!(trace.named("zeKernelCreate").len(), 1);
    }
}

#[test]
fn no_kernel_is_lost_when_the_program_toggles_the_layer_and_initialises_again() {
    let program = program!(|| {
        type Toggle = extern "C" fn() -> ze_result_t;
        type SysmanInit = extern "C" fn(u32) -> ze_result_t;
        // SAFETY: these are the functions' types, and they take no pointers.
        let (enable, disable, sysman_init): (Toggle, Toggle, SysmanInit) = unsafe {
            (
                symbol("zelEnableTracingLayer"),
                symbol("zelDisableTracingLayer"),
                symbol("zesInit"),
            )
        };
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.synchronous(IN_ORDER), gpu.kernel("work"));
        let steps: [&dyn Fn(); 6] = [
            &|| _ = enable(),
            &|| _ = disable(),
            &|| _ = enable(),
            &|| assert_eq!(sysman_init(0), ZE_RESULT_SUCCESS),
            &|| _ = Gpu::open_by_init_drivers(),
            &|| _ = disable(),
        ];
        for step in steps {
            step();
            list.launch(kernel, ());
        }
    });
    for loader in ["1.21", "1.33"].into_iter().filter_map(loader) {
        let measured = program.clone().libraries(&[&loader]).verify();
        assert_eq!(measured.trace.kernels().count(), 6);
    }
}

#[test]
fn a_driver_that_refuses_the_old_tracer_calls_is_measured() {
    let program = program!(|| {
        type Create = unsafe extern "C" fn(
            ze_context_handle_t,
            *const [usize; 3],
            *mut *mut c_void,
        ) -> ze_result_t;
        let gpu = Gpu::open();
        // SAFETY: this is the function's type, and the descriptor has three words.
        let result = unsafe {
            symbol::<Create>("zetTracerExpCreate")(gpu.context, &[0, 0, 1], &mut null_mut())
        };
        assert_ne!(result, ZE_RESULT_SUCCESS);
        gpu.synchronous(IN_ORDER).launch(gpu.kernel("work"), ());
    });
    assert_eq!(names(program.verify().trace.operations()), ["work"]);
}

/// The program does what it does bare, and there is no trace. Gives zescore's message, if any.
#[track_caller]
fn run_unmeasured(program: &Program, launch: Launch) -> String {
    let (bare, outcome) = (program.run(Launch::Bare), program.run(launch));
    assert_eq!(
        (outcome.status, &outcome.stdout),
        (bare.status, &bare.stdout)
    );
    let own = outcome
        .stderr
        .lines()
        .filter(|line| !line.starts_with("zescore:"));
    assert!(own.eq(bare.stderr.lines()), "{}", outcome.stderr);
    assert!(!outcome.directory().join("traces.otf2").exists());
    assert!(outcome.messages().len() <= 1, "{}", outcome.stderr);
    outcome.messages().concat()
}

/// The program would have had a trace, so its user is always told why there is none.
#[track_caller]
fn assert_is_told(program: &Program, cause: &str) {
    for launch in [Launch::Launcher, Launch::Preload] {
        let message = run_unmeasured(program, launch);
        assert!(message.contains(cause), "{launch:?}: {message:?}");
    }
}

/// A library that is merely preloaded may keep quiet in a process that gets no device.
#[track_caller]
fn assert_is_told_by_the_launcher(program: &Program, cause: &str) {
    let message = run_unmeasured(program, Launch::Launcher);
    assert!(message.contains(cause), "{message:?}");
    run_unmeasured(program, Launch::Preload);
}

/// The default loader's folder, in which one library cannot be loaded and hides the system's.
fn loader_without(library: &str) -> Option<tempfile::TempDir> {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(loader("default")?)
        .unwrap()
        .map(Result::unwrap)
    {
        if file.file_name().to_string_lossy().ends_with(".so.1")
            || file.file_name() == "libstdc++.so.6"
        {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
    }
    fs::write(folder.path().join(library), "").unwrap();
    Some(folder)
}

#[test]
fn without_the_tracing_layer_the_program_runs_and_one_message_says_why() {
    let folder = need!(loader_without("libze_tracing_layer.so.1"));
    let program = need!(Program::built("heat")).libraries(&[folder.path()]);
    program.bare();
    assert_is_told(&program, "libze_tracing_layer.so.1");
}

#[test]
fn without_the_layers_variable_the_program_runs_and_one_message_says_why() {
    let program = program!(|| {
        // SAFETY: the only other thread is waiting for this one.
        unsafe { std::env::remove_var("ZE_ENABLE_TRACING_LAYER") };
        let gpu = Gpu::open();
        gpu.synchronous(IN_ORDER).launch(gpu.kernel("work"), ());
    });
    assert_is_told(&program, "ZE_ENABLE_TRACING_LAYER");
}

#[test]
fn without_a_loader_the_program_fails_in_its_own_way() {
    let folder = need!(loader_without("libze_loader.so.1"));
    let plug_in = need!(optional("target/programs/heat.so"));
    let program = need!(Program::built("open-late")).args([plug_in.display()]);
    assert_is_told_by_the_launcher(&program.libraries(&[folder.path()]), "loader");
}

#[test]
fn without_a_driver_the_program_fails_in_its_own_way() {
    let program = need!(Program::built("heat")).driver("libze_no_such_driver.so");
    assert_is_told_by_the_launcher(&program, "driver");
}

#[test]
fn a_program_that_uses_no_gpu_keeps_its_output_and_status() {
    let script = "echo out; ls / > /dev/null; echo error >&2; exit 3";
    assert_is_told_by_the_launcher(
        &need!(Program::new("sh")).args(["-c", script]),
        "no Level Zero call",
    );
}

#[test]
fn the_program_s_own_tracer_sees_a_call_that_zescore_has_taken_past_the_layer() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    let program = program!(|| {
        static SEEN: AtomicU32 = AtomicU32::new(0);
        extern "C" fn count() {
            SEEN.fetch_add(1, SeqCst);
        }
        let gpu = Gpu::open();
        let before = gpu.properties().uuid.id;
        trace("DeviceGetProperties", [count as _, std::ptr::null()]);
        assert_eq!((gpu.properties().uuid.id, SEEN.load(SeqCst)), (before, 1));
        gpu.synchronous(OUT_OF_ORDER).launch(gpu.kernel("work"), ());
    });
    let program = program.env("SCOREP_LEVEL_ZERO_ENABLE", "default,~api");
    for loader in ["1.8", "1.21", "1.33"].into_iter().filter_map(loader) {
        let measured = program.clone().libraries(&[&loader]).measure();
        measured.assert_agrees();
        assert!(measured.trace.named("zeDeviceGetProperties").is_empty());
    }
}
