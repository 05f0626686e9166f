//! Submitted, recorded, filtered and lost operations are counted independently.

use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::Timestamp;
use zescore_adapter::record::QueueRecorder;

use crate::sample::*;

#[test]
fn a_mismatch_in_an_intact_journal_is_an_internal_error() {
    type Mistake = fn(&mut QueueRecorder);
    let mistakes: [(Mistake, [u64; 3]); 4] = [
        (|queue| queue.submit(), [4, 0, 0]),
        (|queue| queue.withdraw(), [2, 0, 0]),
        (|queue| queue.filter(), [3, 1, 0]),
        (|queue| queue.lose(Loss::Untimed), [3, 0, 1]),
    ];
    for config in [tracing(), profiling()] {
        for (mistake, [submitted, filtered, lost]) in mistakes {
            let sample = Sample::empty();
            let mut program = sample.start(&config);
            (0..3).for_each(|_| program.launch(1));
            mistake(&mut program.queue);
            program.end();

            let recording = sample.read();
            let sum = recording.accounting();
            let counts = [sum.submitted, sum.recorded, sum.filtered, sum.lost()];
            assert_eq!(counts, [submitted, 3, filtered, lost]);
            assert!(!recording.is_complete());
            let flaw = recording.processes[0].flaw.as_deref().unwrap();
            let start = "internal error: the operations of Toy[0:0] do not add up";
            assert!(flaw.starts_with(start), "{flaw}");
        }
    }
}

#[test]
fn what_an_interrupted_journal_had_in_flight_is_lost() {
    for config in [tracing(), profiling()] {
        let sample = Sample::empty();
        let mut program = sample.start(&config);
        program.launch(1);
        program.queue.submit();
        program.flush();
        program.die();

        let recording = sample.read();
        let sum = recording.accounting();
        assert_eq!((sum.submitted, sum.recorded), (2, 1));
        assert_eq!(sum.losses, [(Loss::Interrupted, 1)].into());
        let flaw = recording.processes[0].flaw.as_deref().unwrap();
        assert!(flaw.starts_with("it was killed"), "{flaw}");
    }
}

#[test]
fn a_thread_that_submits_while_the_measurement_ends_causes_no_mismatch() {
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    program.launch(1);
    program.measurement.begin_shutdown();
    program.flush();
    program.queue.submit();
    program.queue.advance(Timestamp::MAX);
    program.measurement.end();

    let recording = sample.read();
    assert_eq!(recording.processes[0].flaw, None);
    assert_eq!(recording.accounting().recorded, 1);
}
