//! Puts all processes on one time axis, which is the timer of the first one's host.
//!
//! A process's times are only [rescaled](Rescale) to that timer's rate, and keep their own origin.
//! Two [`ClockOffset`]s lead from there to the axis:
//!
//! ```text
//! own ticks ─ own nanoseconds ─ world time ─ first host's nanoseconds ─ its ticks
//! ```

use hashbrown::HashMap;
use zescore_journal::call_tree::VisitTotals;
use zescore_journal::clock::{Alignment, Anchor, Timer, Timestamp};
use zescore_journal::definitions::Annotation;

use super::scan::Scan;
use super::world::Line;

/// The time axis that all processes share.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceClock {
    pub ticks_per_second: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    /// Nanoseconds since 1970 at `start`.
    pub start_date: u64,
}

impl TraceClock {
    pub fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64 / self.ticks_per_second.max(1) as f64
    }
}

/// What puts the processes on one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockAlignment {
    /// All have read the same clock.
    #[default]
    Shared,
    /// Offsets were measured between ranks. None was off by more than this many nanoseconds.
    Measured { error: u64 },
    /// For at least one host there is only its wall clock.
    WallTime,
}

/// A process's `time` plus `ticks` is on the axis, give or take `error` ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockOffset {
    pub time: Timestamp,
    pub ticks: i64,
    pub error: u64,
}

/// Takes the readings of one timer to another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rescale {
    from: Timestamp,
    to: Timestamp,
    factor: f64,
}

impl Rescale {
    const NONE: Self = Self {
        from: Timestamp(0),
        to: Timestamp(0),
        factor: 1.0,
    };

    #[inline]
    pub fn ticks(&self, ticks: u64) -> u64 {
        if self.factor == 1.0 {
            ticks
        } else {
            (ticks as f64 * self.factor) as u64
        }
    }

    #[inline]
    pub fn time(&self, time: Timestamp) -> Timestamp {
        Timestamp(self.to.0.saturating_add(self.ticks(time.since(self.from))))
    }

    pub fn values(&self, values: &mut VisitTotals) {
        for ticks in [&mut values.time, &mut values.min_time, &mut values.max_time] {
            *ticks = self.ticks(*ticks);
        }
    }
}

/// A timer against `CLOCK_MONOTONIC_RAW`.
#[derive(Clone, Copy)]
struct Pace {
    timer: Timer,
    origin: Anchor,
    /// Ticks for each nanosecond.
    rate: f64,
}

impl Pace {
    fn of(scan: &Scan) -> Self {
        let origin = scan.identity.start;
        let rate = origin.rate_until(scan.last_anchor());
        Self {
            timer: scan.identity.timer,
            origin,
            // Only a damaged journal is out of these bounds.
            rate: rate.clamp(1e-3, 1e3),
        }
    }

    fn nanos(&self, ticks: Timestamp) -> u64 {
        let ahead = ticks.since(self.origin.ticks) as f64 / self.rate;
        self.origin.nanos.saturating_add(ahead.round() as u64)
    }

    fn ticks(&self, nanos: i128) -> i128 {
        let ahead = (nanos - i128::from(self.origin.nanos)) as f64 * self.rate;
        i128::from(self.origin.ticks.0) + ahead.round() as i128
    }
}

/// The processes that read the same clocks.
struct Domain<'a> {
    wall: Line,
    /// Those that have measured their offset, by start.
    measured: Vec<&'a Scan>,
}

impl<'a> Domain<'a> {
    fn of(mut scans: Vec<&'a Scan>) -> Self {
        scans.sort_by_key(|scan| scan.identity.start.nanos);
        let first = scans[0].dates()[0];
        let last = scans
            .iter()
            .map(|scan| scan.dates()[1])
            .max_by_key(|date| date.nanos);
        scans.retain(|scan| !scan.contents.alignments.is_empty());
        Self {
            wall: Line::between(first, last.unwrap_or(first)),
            measured: scans,
        }
    }

    /// A process that has measured nothing goes by the latest one here that has.
    fn line(&self, scan: &Scan) -> Line {
        let start = scan.identity.start.nanos;
        let earlier = self
            .measured
            .partition_point(|s| s.identity.start.nanos <= start);
        let neighbour = self.measured.get(earlier.saturating_sub(1));
        let measured: &[Alignment] = match (&scan.contents.alignments[..], neighbour) {
            ([], Some(neighbour)) => &neighbour.contents.alignments,
            (own, _) => own,
        };
        match *measured {
            [] => self.wall,
            // The job was killed before its second measurement.
            [only] => self.wall.moved_to(only),
            [first, .., last] => Line::between(first, last),
        }
    }
}

pub(super) struct Axis {
    pub clock: TraceClock,
    pub clocks: ClockAlignment,
    /// By process.
    pub placements: Vec<(Rescale, Option<[ClockOffset; 2]>)>,
}

impl Axis {
    pub fn of(scans: Vec<&Scan>) -> Option<Self> {
        let mut members = HashMap::<_, Vec<_>>::new();
        for &scan in &scans {
            members.entry(domain_of(scan)).or_default().push(scan);
        }
        let home = domain_of(scans.first()?);
        // The longest run knows its timer's rate best.
        let length = |scan: &&&Scan| scan.last_anchor().ticks.since(scan.identity.start.ticks);
        let pace = Pace::of(members[home].iter().max_by_key(length)?);
        let domains = members
            .into_iter()
            .map(|(name, scans)| (name, Domain::of(scans)));
        let domains: HashMap<_, _> = domains.collect();
        let reference = domains[home].line(scans[0]);

        let measured = scans.iter().flat_map(|scan| &scan.contents.alignments);
        let error = measured.map(|alignment| alignment.error).max();
        let clocks = match error {
            _ if domains.len() == 1 => ClockAlignment::Shared,
            Some(error) if domains.values().all(|d| !d.measured.is_empty()) => {
                ClockAlignment::Measured { error }
            }
            _ => ClockAlignment::WallTime,
        };

        let mut paths: Vec<_> = scans
            .iter()
            .map(|scan| {
                let (domain, line) = (domain_of(scan), domains[domain_of(scan)].line(scan));
                let is_exact =
                    domain == home && (clocks == ClockAlignment::Shared || line == reference);
                let lines = (!is_exact).then_some((line, reference));
                Path::of(scan, pace, domain == home, lines)
            })
            .collect();

        // A host that was started a moment ago has no readings for what others did before that.
        let start = paths.iter().map(|path| path.on_axis[0]).min()?;
        for path in &mut paths {
            path.on_axis = path.on_axis.map(|time| time - start.min(0));
        }
        let (first, scan) = paths
            .iter()
            .zip(&scans)
            .min_by_key(|(path, _)| path.on_axis[0])?;
        let end = paths.iter().map(|path| path.on_axis[1]).max()?;
        let has_offsets = domains.len() > 1 || error.is_some();
        let timestamp = |time: i128| Timestamp(time.try_into().unwrap_or(u64::MAX));
        Some(Self {
            clock: TraceClock {
                ticks_per_second: (pace.rate * 1e9).round() as u64,
                start: timestamp(first.on_axis[0]),
                end: timestamp(end),
                start_date: scan.identity.start_date,
            },
            clocks,
            placements: paths
                .iter()
                .map(|path| (path.rescale, has_offsets.then(|| path.offsets())))
                .collect(),
        })
    }
}

/// A journal without a domain goes by its host's name.
fn domain_of(scan: &Scan) -> &str {
    let domain = scan.annotation(Annotation::DOMAIN);
    domain.unwrap_or(&scan.identity.host)
}

/// The way of a process's start and end to the axis.
struct Path {
    rescale: Rescale,
    rescaled: [Timestamp; 2],
    on_axis: [i128; 2],
    error: u64,
}

impl Path {
    /// `lines` are the process's and the axis's, if they differ.
    fn of(scan: &Scan, axis: Pace, is_at_home: bool, lines: Option<(Line, Line)>) -> Self {
        let own = Pace::of(scan);
        let rescale = match is_at_home {
            true if own.timer == axis.timer => Rescale::NONE,
            _ => Rescale {
                from: own.origin.ticks,
                to: match is_at_home {
                    true => axis.origin.ticks_at(own.origin.nanos, axis.rate),
                    false => own.origin.ticks,
                },
                factor: axis.rate / own.rate,
            },
        };
        let extent: [Timestamp; 2] = scan.extent().into();
        let rescaled = extent.map(|time| rescale.time(time));
        let (on_axis, error) = match lines {
            None => (rescaled.map(|time| time.0.into()), 0),
            Some((line, reference)) => (
                extent.map(|time| axis.ticks(reference.nanos(line.world(own.nanos(time))))),
                (line.through.error as f64 * axis.rate) as u64,
            ),
        };
        Self {
            rescale,
            rescaled,
            on_axis,
            error,
        }
    }

    fn offsets(&self) -> [ClockOffset; 2] {
        let [start, mut end] = [0, 1].map(|at| ClockOffset {
            time: self.rescaled[at],
            ticks: (self.on_axis[at] - i128::from(self.rescaled[at].0)) as i64,
            error: self.error,
        });
        // Readers divide by the time between the two.
        end.time.0 = end.time.0.max(start.time.0.saturating_add(1));
        [start, end]
    }
}
