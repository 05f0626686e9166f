//! Holds a run back until work on other queues has been read, whose timestamps it would overwrite.
//!
//! ```text
//! barrier ─► `arrived`    wait for `gate`    the run's interlude    the run
//! ```
//!
//! That earlier work may in turn be waiting for this run, which we cannot see. So the gate also
//! opens once the run has stood there for a while and nothing has moved: soon if that work is behind
//! a wait, and much later if it can only be a long command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use zescore_adapter::clock::HostClock;
use zescore_adapter::record::Measurement;

use super::progress::Milestone;
use super::reading::Reading;
use super::snapshot::Spot;
use super::stock::OwnEvent;
use super::tenure::Tenure;
use crate::counters::{Gap, Run};
use crate::driver::{self, Result};

const NOTICE: &str = "runs that share their events, such as a list and its clone or two instances \
    of a graph, were put one after the other in order to time them";

pub(super) struct Turnstile {
    arrived: OwnEvent,
    gate: OwnEvent,
}

impl Turnstile {
    pub fn append(spot: &Spot) -> Result<Self> {
        let event = || spot.engine.site.stock.event(spot.shelf);
        let (arrived, gate) = (event()?, event()?);
        driver::append_barrier(spot.list, arrived.handle, &[])?;
        driver::append_wait(spot.list, gate.handle)?;
        Ok(Self { arrived, gate })
    }

    /// Makes it ready for another run. The last must have passed.
    pub fn rearm(&self) -> Result {
        self.arrived.reset().and_then(|()| self.gate.reset())
    }
}

/// A reading that a run has to wait for.
pub(super) struct Obstacle {
    reading: Arc<Reading>,
    tenure: Arc<Tenure>,
    obstruction: Option<Milestone>,
}

impl Obstacle {
    /// `reading` must be that of the last use in `tenure`.
    pub fn new(reading: Arc<Reading>, tenure: &Arc<Tenure>) -> Self {
        Self {
            reading,
            tenure: tenure.clone(),
            obstruction: tenure.obstruction(),
        }
    }

    fn is_running(&self) -> bool {
        self.obstruction
            .as_ref()
            .is_some_and(Milestone::seems_passed)
    }
}

/// One run's wait at a turnstile.
pub(super) struct Turn {
    turnstile: Arc<Turnstile>,
    /// The earliest comes last.
    obstacles: Vec<Obstacle>,
    /// Likewise. These hold a run back on their own queue too, since no device can copy them.
    queries: Vec<Run>,
    /// Tells the run's recording that waiting was in vain.
    jammed: Arc<AtomicBool>,
    /// Once the run has arrived: what [`Self::movement`] gave, and since when.
    standstill: Option<((usize, u32), Instant)>,
}

impl Turn {
    const PATIENCE: Duration = Duration::from_millis(250);
    /// Even running work may wait for us, by spinning on memory.
    const PATIENCE_WITH_RUNNING_WORK: Duration = Duration::from_secs(30);

    pub fn new(
        turnstile: Arc<Turnstile>,
        mut obstacles: Vec<Obstacle>,
        mut queries: Vec<Run>,
        jammed: Arc<AtomicBool>,
    ) -> Self {
        obstacles.reverse();
        queries.reverse();
        Self {
            turnstile,
            obstacles,
            queries,
            jammed,
            standstill: None,
        }
    }

    /// Whether the gate is to be opened now.
    pub fn is_due(&mut self, measurement: &Measurement) -> bool {
        // This comes first, so that a run which the program has ordered never seems held up.
        let has_arrived = self.turnstile.arrived.is_signalled().unwrap_or(true);
        let is_read = |it: &mut Obstacle| it.reading.poll(measurement.clock()).is_some();
        while self.obstacles.pop_if(is_read).is_some() {}
        while self.queries.pop_if(|run| run.is_over()).is_some() {}
        let is_clear = self.obstacles.is_empty() && self.queries.is_empty();
        if is_clear || !has_arrived {
            return is_clear;
        }

        let movement = self.movement();
        match self.standstill {
            Some((last, since)) if last == movement && since.elapsed() >= self.patience() => {
                self.jammed.store(true, Relaxed);
                return true;
            }
            Some((last, _)) if last == movement => return false,
            Some(_) => {}
            None => measurement.notice(NOTICE),
        }
        self.standstill = Some((movement, Instant::now()));
        false
    }

    fn patience(&self) -> Duration {
        match self.queries.is_empty() && self.obstacles.iter().all(Obstacle::is_running) {
            true => Self::PATIENCE_WITH_RUNNING_WORK,
            false => Self::PATIENCE,
        }
    }

    /// Changes with each reading of the gauges, also of runs that are further ahead in the line.
    fn movement(&self) -> (usize, u32) {
        let counts = self
            .obstacles
            .iter()
            .map(|it| it.tenure.finished_readings());
        (
            counts.len() + self.queries.len(),
            counts.fold(0, u32::wrapping_add),
        )
    }

    /// Opens the gate, at the cost of what is still unread.
    pub fn let_through(&self, clock: &HostClock) {
        for Obstacle {
            reading, tenure, ..
        } in &self.obstacles
        {
            if reading.poll(clock).is_none() {
                tenure.dispute();
            }
        }
        let unread = self.queries.iter().filter(|run| !run.is_over());
        unread.for_each(|run| run.give_up(Gap::Overwritten));
        let _ = self.turnstile.gate.signal();
    }
}
