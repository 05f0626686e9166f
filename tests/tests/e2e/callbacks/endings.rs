//! No callback meets a tool's destroyed objects, however the process exits.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use zescore_client::{Domain, Record, subscribe};
use zescore_tests::{MS, cases, check_each, program, ze_try};

use crate::support::{run_kernels, sleep};

#[test]
fn subscribers_are_released_before_the_exit_handlers_run() {
    static IS_RELEASED: AtomicBool = AtomicBool::new(false);
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    thread_local!(static BUFFER: RefCell<Vec<Domain>> = RefCell::default());

    struct Tool;
    impl Drop for Tool {
        fn drop(&mut self) {
            IS_RELEASED.store(true, SeqCst);
        }
    }
    extern "C" fn handler() {
        println!("released: {}", IS_RELEASED.load(SeqCst));
    }

    let endings = [
        "the launching thread",
        "a strange thread",
        "during a callback",
    ];
    let programs = cases(endings, |ending| {
        let tool = Tool;
        let subscription = subscribe(move |record, _| {
            let _ = &tool;
            BUFFER.with_borrow_mut(|buffer| buffer.push(record.head().domain));
            if std::thread::current().name() == Some("slow") && !IS_BUSY.swap(true, SeqCst) {
                sleep(300 * MS);
            }
        });
        let subscription = subscription.unwrap();
        subscription.enable(Domain::ALL).unwrap();
        subscription.detach();
        run_kernels(3);
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(handler) };
        match ending {
            "a strange thread" => _ = std::thread::spawn(|| std::process::exit(0)).join(),
            "during a callback" => {
                let slow = std::thread::Builder::new().name("slow".into());
                // The driver may be gone by the time that the call reaches it.
                let call = || _ = ze_try!(DriverGet(&mut 0, std::ptr::null_mut()));
                slow.spawn(call).unwrap();
                while !IS_BUSY.load(SeqCst) {
                    std::thread::yield_now();
                }
            }
            _ => {}
        }
    });
    check_each(programs, |_, program| {
        let stdout = program.measure().outcome.stdout;
        assert!(stdout.contains("released: true"), "{stdout}");
    });
}

#[test]
fn an_exit_from_a_callback_costs_the_measurement_nothing() {
    let program = program!(|| {
        let subscription = subscribe(|record, _| {
            if let Record::Completion(_) = record {
                std::process::exit(0);
            }
        });
        let subscription = subscription.unwrap();
        subscription.enable(Domain::OPERATION_COMPLETED).unwrap();
        run_kernels(1);
        sleep(60_000 * MS);
    });
    assert_eq!(program.measure().report.operations.recorded, 1);
}
