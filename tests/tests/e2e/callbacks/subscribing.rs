//! Several subscribers, and what they may do, and when.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zescore_client::{Cause, Domain, Phase, Record, Status, Subscription, flush, subscribe};
use zescore_tests::ze::*;
use zescore_tests::{Launch, MS, program, ze};

use super::witness::{Witness, assert_witnessed};
use crate::support::{run_kernels, sleep};

fn listen(domain: Domain, callback: impl Fn(Record) + Send + Sync + 'static) -> Subscription {
    let subscription = subscribe(move |record, _| callback(record)).unwrap();
    subscription.enable(domain).unwrap();
    subscription
}

fn call(gpu: Gpu) {
    ze!(DriverGetApiVersion(gpu.driver, &mut 0));
}

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn note(who: &str, record: Record) {
    let line = format!("{who} {:?}", record.head().phase);
    LOG.lock().unwrap().push(line);
}

fn taken() -> String {
    std::mem::take(&mut *LOG.lock().unwrap()).join(", ")
}

#[test]
fn subscribers_are_entered_in_their_order_and_left_in_reverse() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let [a, b, _c] = ["a", "b", "c"].map(|who| listen(Domain::DRIVER_CALL, |it| note(who, it)));
        call(gpu);
        assert_eq!(taken(), "a ENTER, b ENTER, c ENTER, c EXIT, b EXIT, a EXIT");
        drop(a);
        b.disable(Domain::ALL).unwrap();
        call(gpu);
        assert_eq!(taken(), "c ENTER, c EXIT");
        assert_eq!(b.enable(Domain(19)), Err(Status::BAD_DOMAIN));
    });
    program.measure();
}

#[test]
fn a_callback_may_subscribe_disable_and_unsubscribe() {
    let program = program!(|| {
        static OWN: Mutex<Option<Subscription>> = Mutex::new(None);
        let gpu = Gpu::open();
        *OWN.lock().unwrap() = Some(listen(Domain::DRIVER_CALL, |record| {
            note("old", record);
            assert_eq!(flush(), Err(Status::IN_CALLBACK));
            let mut own = OWN.lock().unwrap();
            if record.head().phase == Phase::ENTER {
                own.as_ref().unwrap().disable(Domain::DRIVER_CALL).unwrap();
                listen(Domain::DRIVER_CALL, |it| note("new", it)).detach();
                // It must not come back into this callback, which holds a lock.
                let quiet = listen(Domain::THREAD_STARTED, |_| drop(OWN.lock()));
                quiet.detach();
            } else {
                *own = None;
            }
        }));
        call(gpu);
        call(gpu);
        assert_eq!(taken(), "old ENTER, old EXIT, new ENTER, new EXIT");
    });
    program.measure();
}

#[test]
fn a_callback_may_call_level_zero() {
    let program = program!(|| {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let gpu = Gpu::open();
        let subscription = listen(Domain::ALL, move |record| {
            gpu.properties();
            if let Record::Dispatch(_) | Record::Completion(_) = record {
                let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("the tool's"));
                list.launch(kernel, ());
                list.wait();
                list.destroy();
                LAUNCHES.fetch_add(1, SeqCst);
            }
        });
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("the program's"));
        (0..10).for_each(|_| list.launch(kernel, ()));
        list.wait();
        drop(subscription);
        assert_eq!(LAUNCHES.load(SeqCst), 30);
    });
    let trace = program.measure().trace;
    assert_eq!(
        crate::support::names(trace.kernels()),
        ["the program's"; 10]
    );
}

#[test]
fn a_late_subscriber_is_told_of_an_object_before_its_use() {
    assert_witnessed(&program!(|| {
        let gpu = Gpu::open();
        let (queue, list) = (gpu.queue(IN_ORDER), gpu.regular(IN_ORDER));
        list.launch(gpu.kernel("early"), ());
        queue.run(list.close());
        Witness::until_exit(|records| {
            for domain in [1, 3, 5, 7, 9].map(Domain) {
                let causes: Vec<_> = records.of(domain).iter().map(|it| it.cause).collect();
                assert_eq!(causes, [Cause::FOUND], "{domain:?}");
            }
            let done = records.of(Domain::OPERATION_COMPLETED);
            assert!(done.len() == 2 && done[0].id == done[1].id && done[0].id != 0);
        });
        queue.run(list);
        queue.run(list);
    }));
}

#[test]
fn subscribers_come_and_go_while_threads_launch() {
    struct Guard(Arc<AtomicBool>);
    impl Drop for Guard {
        fn drop(&mut self) {
            assert!(!self.0.swap(true, SeqCst));
        }
    }
    let measured = assert_witnessed(&program!(|| {
        Witness::until_exit(|records| {
            assert_eq!(records.of(Domain::OPERATION_COMPLETED).len(), 3 * 2_000);
        });
        let gpu = Gpu::open();
        let threads = [IN_ORDER; 3].map(|style| {
            let (list, kernel) = (gpu.immediate(style), gpu.kernel("k").lasting(0));
            std::thread::spawn(move || {
                (0..2_000).for_each(|_| list.launch(kernel, ()));
                list.wait();
            })
        });
        while !threads.iter().all(|thread| thread.is_finished()) {
            let (is_released, known) = (Arc::new(AtomicBool::new(false)), Mutex::new(Vec::new()));
            let guard = Guard(is_released.clone());
            drop(listen(Domain::ALL, move |record| {
                let Guard(is_released) = &guard;
                std::thread::yield_now();
                assert!(!is_released.load(SeqCst));
                match record {
                    Record::Queue(it) => known.lock().unwrap().push(it.queue_id),
                    Record::Dispatch(it) => assert!(known.lock().unwrap().contains(&it.queue_id)),
                    _ => {}
                }
            }));
            assert!(is_released.load(SeqCst));
        }
    }));
    measured.assert_agrees();
}

#[test]
fn a_subscriber_that_is_slow_or_panics_costs_the_trace_nothing() {
    let program = program!(|| {
        let subscription = listen(Domain::OPERATION_COMPLETED, |_| {
            sleep(20 * MS);
            std::panic::resume_unwind(Box::new("quietly"));
        });
        subscription.detach();
        run_kernels(20);
    });
    // The counter wraps every 54 ms.
    program.soft("KERNEL_BITS", 20).measure().assert_agrees();
}

#[test]
fn the_child_of_a_fork_has_no_subscribers() {
    let program = program!(|| {
        let subscription = listen(Domain::ALL, |_| ());
        run_kernels(1);
        // SAFETY: the child only makes calls of ours, and exits.
        unsafe {
            let (child, mut status) = (libc::fork(), 1);
            if child == 0 {
                let _own = subscribe(|_, _| ());
                let is_gone = subscription.enable(Domain::ALL) == Err(Status::BAD_SUBSCRIBER);
                drop(subscription);
                libc::exit(i32::from(!is_gone));
            }
            libc::waitpid(child, &mut status, 0);
            assert_eq!(status, 0);
        }
    });
    program.measure();
}

/// Forks a child that exits at once, and gives what `in_child` was there.
fn fork_and_ask(in_child: &AtomicBool) -> bool {
    // SAFETY: the child only reads a flag and exits, and `status` is valid for writing.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::_exit(in_child.load(SeqCst).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status != 0
    }
}

#[test]
fn a_fork_waits_until_the_delivering_thread_has_left_the_driver() {
    let program = program!(|| {
        static IS_IN_DRIVER: AtomicBool = AtomicBool::new(false);
        static IS_FORKING: AtomicBool = AtomicBool::new(false);
        let gpu = Gpu::open();
        let _subscription = listen(Domain::OPERATION_COMPLETED, move |_| {
            IS_IN_DRIVER.store(true, SeqCst);
            while !IS_FORKING.load(SeqCst) {
                sleep(MS);
            }
            let began = Instant::now();
            while began.elapsed() < Duration::from_millis(30) {
                call(gpu);
            }
            IS_IN_DRIVER.store(false, SeqCst);
        });
        run_kernels(1);
        while !IS_IN_DRIVER.load(SeqCst) {
            sleep(MS);
        }
        IS_FORKING.store(true, SeqCst);
        assert!(!fork_and_ask(&IS_IN_DRIVER));
    });
    program.measure();
}

#[test]
fn a_stuck_callback_delays_only_one_fork() {
    let program = program!(|| {
        static IS_STUCK: AtomicBool = AtomicBool::new(false);
        static LOCK: Mutex<()> = Mutex::new(());
        let _subscription = listen(Domain::OPERATION_COMPLETED, |_| {
            IS_STUCK.store(true, SeqCst);
            drop(LOCK.lock());
        });
        let _held = LOCK.lock();
        run_kernels(1);
        while !IS_STUCK.load(SeqCst) {
            sleep(MS);
        }
        // If each of them waited for its 200 ms, they would take 10 s.
        let began = Instant::now();
        assert!((0..50).all(|_| fork_and_ask(&IS_STUCK)));
        assert!(began.elapsed() < Duration::from_secs(5));
    });
    program.measure();
}

#[test]
fn without_the_library_subscribing_fails() {
    let program = program!(|| assert_eq!(subscribe(|_, _| ()).err(), Some(Status::NOT_LOADED)));
    program.run(Launch::Bare).assert_success();
}
