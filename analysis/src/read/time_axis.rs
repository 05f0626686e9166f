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

use super::scan::JournalScan;
use super::world_time::WorldTimeMap;

/// The time axis that all processes share.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceClock {
    pub ticks_per_second: u64,
    pub start: Timestamp,
    pub end: Timestamp,
    /// The date at `start`, in nanoseconds since 1970.
    pub start_date: u64,
}

impl TraceClock {
    pub fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64 / self.ticks_per_second.max(1) as f64
    }
}

/// How the processes' clocks were aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockAlignment {
    /// All processes have read the same clock.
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

    /// Undoes [`Self::time`].
    pub fn reading(&self, time: Timestamp) -> Timestamp {
        if self.factor == 1.0 {
            return Timestamp(time.0.wrapping_sub(self.to.0).wrapping_add(self.from.0));
        }
        let ahead = time.0.wrapping_sub(self.to.0).cast_signed() as f64 / self.factor;
        Timestamp(self.from.0.saturating_add_signed(ahead as i64))
    }

    pub fn values(&self, values: &mut VisitTotals) {
        for ticks in [&mut values.time, &mut values.min_time, &mut values.max_time] {
            *ticks = self.ticks(*ticks);
        }
    }
}

/// The rate and the origin of a timer, measured against `CLOCK_MONOTONIC_RAW`.
#[derive(Clone, Copy)]
struct TimerRate {
    timer: Timer,
    origin: Anchor,
    /// The timer's ticks per nanosecond.
    rate: f64,
}

impl TimerRate {
    fn of(scan: &JournalScan) -> Self {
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
struct ClockDomain<'a> {
    /// The map to world time that the wall clock gives.
    wall: WorldTimeMap,
    /// The processes that have measured their offset, in the order of their starts.
    measured: Vec<&'a JournalScan>,
}

impl<'a> ClockDomain<'a> {
    fn of(mut scans: Vec<&'a JournalScan>) -> Self {
        scans.sort_by_key(|scan| scan.identity.start.nanos);
        let first = scans[0].dates()[0];
        let last = scans
            .iter()
            .map(|scan| scan.dates()[1])
            .max_by_key(|date| date.nanos);
        scans.retain(|scan| !scan.contents.alignments.is_empty());
        Self {
            wall: WorldTimeMap::between(first, last.unwrap_or(first)),
            measured: scans,
        }
    }

    /// Gives a process's map to world time. One that has measured no offset uses that of the latest
    /// process in its domain that has.
    fn world_map(&self, scan: &JournalScan) -> WorldTimeMap {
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
            [first, .., last] => WorldTimeMap::between(first, last),
        }
    }
}

/// The shared time axis, and each process's way onto it.
pub(super) struct TimeAxis {
    pub clock: TraceClock,
    pub clocks: ClockAlignment,
    /// Each process's rescaling and clock offsets.
    pub placements: Vec<(Rescale, Option<[ClockOffset; 2]>)>,
}

impl TimeAxis {
    pub fn of(scans: Vec<&JournalScan>) -> Option<Self> {
        let mut members = HashMap::<_, Vec<_>>::new();
        for &scan in &scans {
            members.entry(domain_of(scan)).or_default().push(scan);
        }
        let first_domain = domain_of(scans.first()?);
        // The longest run knows its timer's rate best.
        let length =
            |scan: &&&JournalScan| scan.last_anchor().ticks.since(scan.identity.start.ticks);
        let timer = TimerRate::of(members[first_domain].iter().max_by_key(length)?);
        let domains = members
            .into_iter()
            .map(|(name, scans)| (name, ClockDomain::of(scans)));
        let domains: HashMap<_, _> = domains.collect();
        let reference = domains[first_domain].world_map(scans[0]);

        let measured = scans.iter().flat_map(|scan| &scan.contents.alignments);
        let error = measured.map(|alignment| alignment.error).max();
        let clocks = match error {
            _ if domains.len() == 1 => ClockAlignment::Shared,
            Some(error) if domains.values().all(|d| !d.measured.is_empty()) => {
                ClockAlignment::Measured { error }
            }
            _ => ClockAlignment::WallTime,
        };

        let mut placements: Vec<_> = scans
            .iter()
            .map(|scan| {
                let (domain, world_map) =
                    (domain_of(scan), domains[domain_of(scan)].world_map(scan));
                let is_exact = domain == first_domain
                    && (clocks == ClockAlignment::Shared || world_map == reference);
                let maps = (!is_exact).then_some((world_map, reference));
                AxisPlacement::of(scan, timer, domain == first_domain, maps)
            })
            .collect();

        // A host that was started a moment ago has no readings for what others did before that.
        let start = placements
            .iter()
            .map(|placement| placement.on_axis[0])
            .min()?;
        for placement in &mut placements {
            placement.on_axis = placement.on_axis.map(|time| time - start.min(0));
        }
        let (first, scan) = placements
            .iter()
            .zip(&scans)
            .min_by_key(|(placement, _)| placement.on_axis[0])?;
        let end = placements
            .iter()
            .map(|placement| placement.on_axis[1])
            .max()?;
        let has_offsets = domains.len() > 1 || error.is_some();
        let timestamp = |time: i128| Timestamp(time.try_into().unwrap_or(u64::MAX));
        Some(Self {
            clock: TraceClock {
                ticks_per_second: (timer.rate * 1e9).round() as u64,
                start: timestamp(first.on_axis[0]),
                end: timestamp(end),
                start_date: scan.identity.start_date,
            },
            clocks,
            placements: placements
                .iter()
                .map(|placement| (placement.rescale, has_offsets.then(|| placement.offsets())))
                .collect(),
        })
    }
}

/// Names a process's clock domain. For a journal that has none, the host's name stands in.
fn domain_of(scan: &JournalScan) -> &str {
    let domain = scan.annotation(Annotation::DOMAIN);
    domain.unwrap_or(&scan.identity.host)
}

/// Where a process's start and end lie on the axis.
struct AxisPlacement {
    rescale: Rescale,
    rescaled: [Timestamp; 2],
    on_axis: [i128; 2],
    error: u64,
}

impl AxisPlacement {
    /// `maps` take the process's clock and the axis's to world time. They are `None` if they are
    /// the same.
    fn of(
        scan: &JournalScan,
        axis: TimerRate,
        is_in_first_domain: bool,
        maps: Option<(WorldTimeMap, WorldTimeMap)>,
    ) -> Self {
        let own = TimerRate::of(scan);
        let rescale = match is_in_first_domain {
            true if own.timer == axis.timer => Rescale::NONE,
            _ => Rescale {
                from: own.origin.ticks,
                to: match is_in_first_domain {
                    true => axis.origin.ticks_at(own.origin.nanos, axis.rate),
                    false => own.origin.ticks,
                },
                factor: axis.rate / own.rate,
            },
        };
        let extent: [Timestamp; 2] = scan.extent().into();
        let rescaled = extent.map(|time| rescale.time(time));
        let (on_axis, error) = match maps {
            None => (rescaled.map(|time| time.0.into()), 0),
            Some((world_map, reference)) => (
                extent.map(|time| axis.ticks(reference.nanos(world_map.world(own.nanos(time))))),
                (world_map.through.error as f64 * axis.rate) as u64,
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
