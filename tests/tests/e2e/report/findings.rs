//! The findings, held against the soft device's log and against programs whose faults are known.

use std::fs;

use serde_json::{Value, json};
use zescore_experiment::Experiment;
use zescore_tests::log::Kind;
use zescore_tests::ze::{COPY_IN_ORDER, EventKind, Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, Outcome, US, cases, check_each, program};

use super::{advice, json, number, printed};
use crate::support::{in_script, nanoseconds, run_kernels, sleep};

#[track_caller]
fn assert_near(seconds: &Value, expected: u64, tolerance: u64) {
    let found = nanoseconds(seconds.as_f64().unwrap());
    assert!(
        found.abs_diff(expected) <= tolerance,
        "{found} is not {expected}"
    );
}

/// The start and the end of all that truly ran, by its start.
fn work(outcome: &Outcome) -> Vec<(u64, u64)> {
    let log = outcome.log.iter();
    let log = log.filter(|entry| matches!(entry.kind, Kind::Kernel | Kind::Copy | Kind::Fill));
    let mut work: Vec<_> = log.map(|entry| (entry.start, entry.end)).collect();
    work.sort();
    work
}

fn gaps(work: &[(u64, u64)]) -> Vec<(u64, u64)> {
    let after = |&(start, _): &(u64, u64)| {
        let earlier = work.iter().filter(|other| other.0 < start);
        let end = earlier.map(|other| other.1).max()?;
        (end < start).then_some((end, start))
    };
    work.iter().filter_map(after).collect()
}

#[test]
fn idle_time_is_the_gaps_of_all_queues_and_names_the_calls_in_them() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let lists = [(); 2].map(|()| gpu.immediate(IN_ORDER));
        let (short, long) = (gpu.kernel("short"), gpu.kernel("long").lasting(20 * MS));
        for _ in 0..3 {
            lists[0].launch(long, ());
            lists[1].launch(short, ());
            lists[1].launch(short, ());
            lists.iter().for_each(|list| list.wait());
            sleep(10 * MS);
            gpu.free(gpu.device_memory(64 << 20));
        }
    });
    let measured = program.measure();
    let (directory, work) = (measured.outcome.directory(), work(&measured.outcome));
    let (findings, gaps) = (&json(&directory)["findings"], gaps(&work));
    let lengths = || gaps.iter().map(|(start, end)| end - start);
    let active = work.iter().map(|work| work.1).max().unwrap() - work[0].0;
    let (device, idle, tolerance) = (&findings["devices"][0], lengths().sum(), 20 * US);
    assert_near(&device["idle_seconds"], idle, tolerance);
    assert_near(&device["busy_seconds"], active - idle, tolerance);
    assert_near(
        &device["longest_gap_seconds"],
        lengths().max().unwrap(),
        tolerance,
    );
    let before = work[0].0 - measured.trace.clock.offset;
    assert_near(&device["before_seconds"], before, tolerance);

    let calls = findings["idle_calls"].as_array().unwrap();
    let time_in = |name| &calls.iter().find(|call| call["name"] == name).unwrap()["seconds"];
    assert!(time_in(Value::Null).as_f64().unwrap() >= 0.02);
    // The third allocation comes after the last kernel.
    let allocations = &measured.trace.named("zeMemAllocDevice")[..2];
    let allocating = allocations.iter().map(|call| call.duration()).sum();
    assert_near(time_in("zeMemAllocDevice".into()), allocating, 10);
    let all: f64 = calls
        .iter()
        .map(|call| call["seconds"].as_f64().unwrap())
        .sum();
    assert_near(&device["idle_seconds"], nanoseconds(all), 10);

    let times = calls.iter().map(|call| call["before_seconds"].as_f64());
    let all = times.map(Option::unwrap).sum();
    assert_near(&device["before_seconds"], nanoseconds(all), 10);

    let title = advice(findings, "idle").unwrap()["title"].as_str().unwrap();
    assert!(printed(&directory, &[]).contains(title));
    assert_eq!(findings["limits"], json!([]));
}

#[test]
fn only_work_that_waits_for_its_launch_is_launch_bound() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.synchronous(IN_ORDER);
        let (queued, awaited) = (gpu.kernel("queued"), gpu.kernel("awaited"));
        // All of these are there before the first starts, whatever gaps the device leaves.
        let (queue, recorded) = (gpu.queue(IN_ORDER), gpu.regular(IN_ORDER));
        let gate = gpu.event(EventKind::Plain);
        recorded.wait_for([gate]);
        (0..200).for_each(|_| recorded.launch(queued.lasting(0), ()));
        queue.execute(&[recorded.close()], None);
        gate.signal();
        queue.wait();
        (0..2_000).for_each(|_| list.launch(awaited.lasting(0), ()));
    });
    let findings = &json(&program.measure().outcome.directory())["findings"];
    let stretches = findings["launch_bound"].as_array().unwrap();
    assert!(!stretches.is_empty(), "{findings}");
    assert!(stretches.iter().all(|stretch| stretch["name"] == "awaited"));
    let launches = stretches.iter().map(|s| s["launches"].as_u64().unwrap());
    assert!(launches.sum::<u64>() <= 2_000);
}

#[test]
fn a_copy_is_alone_unless_another_queue_works_meanwhile() {
    const BYTES: usize = 8 << 20;
    let program = program!(|| {
        let gpu = Gpu::open();
        let (compute, copy) = (gpu.immediate(IN_ORDER), gpu.immediate(COPY_IN_ORDER));
        let (device, host) = (gpu.device_memory(BYTES), gpu.host_memory(BYTES));
        copy.copy(device, host, ());
        copy.copy(device, host, ());
        copy.wait();
        compute.launch(gpu.kernel("cover").lasting(300 * MS), ());
        sleep(50 * MS);
        copy.copy(host, device, ());
        copy.wait();
        compute.wait();
    });
    let measured = program.measure();
    let work = work(&measured.outcome);
    // On a crowded machine the last copy may miss the kernel.
    let is_covered = work[3].0 < work[2].1;
    let lone = &json(&measured.outcome.directory())["findings"]["lone_copies"];
    assert_eq!(lone[1].is_null(), is_covered);
    assert_eq!(lone[0]["direction"], "host to device");
    assert_eq!(
        (&lone[0]["count"], &lone[0]["bytes"]),
        (&json!(2), &json!(2 * BYTES))
    );
    let time = work[..2].iter().map(|(start, end)| end - start).sum();
    assert_near(&lone[0]["seconds"], time, 4 * US);
}

#[test]
fn ranks_share_the_idle_time_of_their_device_and_are_compared() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(5 * MS));
        let launches = [1, 30, 5][std::env::var("SLURM_PROCID")
            .unwrap()
            .parse::<usize>()
            .unwrap()];
        (0..launches).for_each(|_| list.launch(kernel, ()));
        list.wait();
    });
    let script = "rank 0 -o results; rank 1 -o results & rank 2 -o results; wait";
    let outcome = in_script(program, script).run(Launch::Bare);
    let report = json(&outcome.directory());
    let (findings, gaps) = (&report["findings"], gaps(&work(&outcome)));
    let device = &findings["devices"][0];
    assert_eq!(
        (&device["processes"], &device["operations"]),
        (&json!(3), &json!(36))
    );
    let idle = gaps.iter().map(|(start, end)| end - start).sum();
    assert_near(&device["idle_seconds"], idle, 72 * US);

    let time_of = |rank: usize| -> u64 {
        let own = outcome
            .log
            .iter()
            .filter(|e| report["processes"][rank]["pid"] == e.pid);
        own.filter(|e| e.kind == Kind::Kernel)
            .map(|e| e.duration())
            .sum()
    };
    let imbalance = &findings["imbalance"][0];
    let busiest = (0..3).max_by_key(|&rank| time_of(rank)).unwrap();
    assert_eq!(imbalance["max_rank"], busiest);
    assert_near(&imbalance["max_seconds"], time_of(busiest), 60 * US);
    let mean = (0..3).map(time_of).sum::<u64>() / 3;
    assert_near(&imbalance["mean_seconds"], mean, 60 * US);
    let title = advice(findings, "imbalance").unwrap()["title"].to_string();
    assert!(
        title.contains(&format!("kernels of rank {busiest}")),
        "{title}"
    );

    let journals = Experiment::open(&outcome.directory()).unwrap();
    fs::remove_file(&journals.journals().unwrap()[0]).unwrap();
    let limits = json(&outcome.directory())["findings"]["limits"].to_string();
    assert!(limits.contains("2 of 3 processes"), "{limits}");
    fs::remove_dir_all(journals.journal_folder()).unwrap();
    let rest = &json(&outcome.directory())["findings"];
    assert_eq!(
        (&rest["imbalance"][0], &rest["devices"]),
        (imbalance, &json!([]))
    );
    assert!(rest["limits"][0].to_string().contains("have been deleted"));
}

#[test]
fn every_share_is_of_the_run_time_and_small_findings_are_left_out() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.synchronous(IN_ORDER), gpu.kernel("work"));
        // Nearly all of the time from the first operation to the last is a lone copy.
        list.launch(kernel, ());
        list.copy(gpu.device_memory(1 << 16), gpu.host_memory(1 << 16), ());
        sleep(3_000 * MS);
    });
    let directory = &program.measure().outcome;
    let report = json(&directory.directory());
    let (findings, run) = (&report["findings"], number(&report["seconds"]));
    let copying = number(&findings["lone_copies"][0]["seconds"]);
    assert_eq!(
        advice(findings, "lone_copies").is_some(),
        copying >= run / 100.0
    );
    let device = &findings["devices"][0];
    let unused = number(&device["before_seconds"]) + number(&device["after_seconds"]);
    assert!((number(&advice(findings, "unused").unwrap()["share"]) - unused / run).abs() < 1e-9);
    let text = printed(&directory.directory(), &[]);
    assert!(
        text.find("What to look at") < text.find("Kernel\n"),
        "{text}"
    );
}

#[test]
fn a_stretch_is_mostly_of_a_kernel_only_if_that_has_more_than_half() {
    let programs = cases([1, 3], |kinds| {
        let gpu = Gpu::open();
        let list = gpu.synchronous(IN_ORDER);
        let kernels: Vec<_> = (0..kinds)
            .map(|it| gpu.kernel(format!("k{it}")).lasting(0))
            .collect();
        kernels
            .iter()
            .cycle()
            .take(30_000)
            .for_each(|&it| list.launch(it, ()));
    });
    check_each(programs, |kinds, program| {
        let findings = &json(&program.run(Launch::Launcher).directory())["findings"];
        let text = advice(findings, "launch_bound").unwrap()["text"].to_string();
        assert_eq!(text.contains("mostly of `k0`"), kinds == 1, "{text}");
    });
}

#[test]
fn damage_to_the_journals_costs_only_the_findings_and_is_named() {
    let outcome = program!(|| run_kernels(3)).run(Launch::Launcher);
    let journals = Experiment::open(&outcome.directory()).unwrap().journals();
    let path = journals.unwrap().remove(0);
    let whole = fs::read(&path).unwrap();
    let cases = [(whole.len() - 1, "have been damaged"), (5, "is unusable")];
    for (length, part) in cases {
        fs::write(&path, &whole[..length]).unwrap();
        let report = json(&outcome.directory());
        assert_eq!(report["kernels"][0]["count"], 3);
        let limits = report["findings"]["limits"].to_string();
        assert!(limits.contains(part), "{limits}");
    }
}

#[test]
fn a_profile_says_what_needs_a_trace() {
    let outcome = program!(|| run_kernels(3))
        .profile_only()
        .run(Launch::Launcher);
    let limits = json(&outcome.directory())["findings"]["limits"].to_string();
    assert!(limits.contains("need a trace: measure with `zescore run --trace`"));
    assert!(printed(&outcome.directory(), &[]).contains("need a trace"));
}
