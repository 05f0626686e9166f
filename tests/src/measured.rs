//! The results of a measured run, and what has to hold for them.

use std::collections::HashMap;

use crate::agreement::{self, Comparison};
use crate::log::Kind;
use crate::report::Report;
use crate::trace::Trace;
use crate::{Driver, Outcome};

pub struct Measured {
    pub outcome: Outcome,
    pub trace: Trace,
    pub report: Report,
}

impl Outcome {
    /// Reads the results, which have to be valid.
    #[track_caller]
    pub fn results(self) -> Measured {
        let directory = self.directory();
        let anchor = directory.join("traces.otf2");
        assert!(anchor.exists(), "there is no trace:\n{}", self.stderr);
        let measured = Measured {
            trace: Trace::read(&anchor),
            report: Report::read(&directory),
            outcome: self,
        };
        measured.assert_accounting_adds_up();
        measured.assert_work_follows_its_call();
        measured
    }
}

impl Measured {
    /// Checks that every kernel, copy and fill of the log is in the trace once, to
    /// [`Driver::tolerance`], and nothing else is. Nothing is lost.
    #[track_caller]
    pub fn assert_agrees(&self) {
        self.assert_agrees_within(self.outcome.driver.tolerance());
    }

    #[track_caller]
    pub fn assert_agrees_within(&self, nanoseconds: u64) {
        let losses = &self.report.losses;
        assert!(losses.is_empty(), "{losses:?}");
        self.assert_has_all_that_ran(nanoseconds);
    }

    /// Checks the same as [`Self::assert_agrees_within`], but allows the loss of work that never
    /// ran.
    #[track_caller]
    pub fn assert_has_all_that_ran(&self, nanoseconds: u64) {
        let comparison = self.compare(nanoseconds);
        comparison.assert_within(nanoseconds);
        comparison.assert_nothing_is_missing();
    }

    /// Checks that all that is in the trace has run, at those times.
    #[track_caller]
    pub fn assert_nothing_is_made_up(&self, nanoseconds: u64) {
        self.compare(nanoseconds).assert_within(nanoseconds);
    }

    /// Checks that all that is in the trace has run, at those times, and all else that has run is
    /// counted as lost.
    #[track_caller]
    pub fn assert_agrees_but_for_losses(&self) {
        let tolerance = self.outcome.driver.tolerance();
        let comparison = self.compare(tolerance);
        comparison.assert_within(tolerance);
        let (missing, lost) = (comparison.missing(), self.report.operations.lost);
        assert!(
            missing.len() as u64 <= lost,
            "{lost} are counted as lost, but the trace lacks {missing:#?}"
        );
    }

    /// Checks that nothing is lost, and each operation's span has the true one within it. That is
    /// all that barriers around a command can give, and the report has to say so if a span is
    /// longer.
    #[track_caller]
    pub fn assert_spans_enclose_the_truth(&self) {
        let (tolerance, losses) = (self.outcome.driver.tolerance(), &self.report.losses);
        assert!(losses.is_empty(), "{losses:?}");
        let comparison = self.compare(tolerance);
        comparison.assert_enclosing(tolerance);
        comparison.assert_nothing_is_missing();
        let notices = &self.report.notices;
        if !notices.iter().any(|it| it.contains("timed by barriers")) {
            comparison.assert_within(tolerance);
        }
    }

    /// Gives the error of each operation whose start or end is off by more than `nanoseconds`.
    #[track_caller]
    pub fn errors_beyond(&self, nanoseconds: u64) -> Vec<u64> {
        let comparison = self.compare(nanoseconds);
        comparison.assert_nothing_is_missing();
        comparison.errors().filter(|&e| e > nanoseconds).collect()
    }

    /// Checks that the trace has as many commands of each kind as the program runs by itself. The
    /// log of a measured run cannot tell, since zescore adds some. The card's log can tell only of
    /// kernels.
    #[track_caller]
    pub fn assert_same_commands_as(&self, bare: &Outcome) {
        use Kind::*;
        let kinds: &[_] = match bare.driver {
            Driver::Soft => &[Kernel, Copy, Fill, Host, Barrier, Timestamp, Query],
            Driver::Packaged | Driver::Lts => &[Kernel],
        };
        for &kind in kinds {
            let traced = self.trace.operations_of(kind).count();
            let own = bare.log.iter().filter(|entry| entry.kind == kind).count();
            assert_eq!(traced, own, "{kind:?} commands, traced and bare");
        }
    }

    /// Checks that no query has blocked, unless the program's own queries block in a bare run too.
    #[track_caller]
    pub fn assert_blocks_no_more_than(&self, bare: &Outcome) {
        for (key, count) in self.outcome.counts.with_prefix("blocked:zeEventQuery") {
            assert!(bare.counts.of(&key) > 0, "{key}: {count}, but not bare");
        }
    }

    #[track_caller]
    fn compare(&self, tolerance: u64) -> Comparison<'_> {
        let Outcome { log, driver, .. } = &self.outcome;
        if *driver != Driver::Soft {
            agreement::assert_transfers_span_their_commands(&self.trace, log, tolerance);
        }
        agreement::compare(&self.trace, log, *driver)
    }

    #[track_caller]
    fn assert_accounting_adds_up(&self) {
        let all = self.report.operations;
        assert_eq!(all.submitted, all.recorded + all.filtered + all.lost);
        let explained: u64 = self.report.losses.iter().map(|loss| loss.count).sum();
        assert_eq!(all.lost, explained, "losses, and those with a reason");
        let traced = self.trace.operations().count() as u64;
        assert_eq!(all.recorded, traced, "operations, recorded and traced");
    }

    #[track_caller]
    fn assert_work_follows_its_call(&self) {
        let mut calls = HashMap::new();
        for call in self.trace.calls() {
            let duplicate = call.submission().and_then(|id| calls.insert(id, call));
            assert!(duplicate.is_none(), "{call:?} has the id of {duplicate:?}");
        }
        let mut without_work = calls.clone();
        for work in self.trace.operations() {
            let Some(id) = work.submission() else {
                assert!(!self.report.complete, "no call has submitted {work:?}");
                continue;
            };
            let call = calls.get(&id);
            let call = call.unwrap_or_else(|| panic!("no call has the id of {work:?}"));
            assert!(call.start <= work.start, "{work:?} precedes {call:?}");
            without_work.remove(&id);
        }
        assert!(
            without_work.is_empty(),
            "no work has the ids of {without_work:?}"
        );
    }
}
