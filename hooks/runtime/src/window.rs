//! Switches recording on at `ZESCORE_FROM`, and off at `ZESCORE_TO`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use zescore_adapter::config::{Config, FROM, TO};
use zescore_adapter::record::Measurement;

use crate::environment::set_variable;
use crate::shield::shield;
use crate::worker::Worker;

/// The nanoseconds since 1970 at which the run's first process started. The times count from there
/// in all its descendants, also on other hosts.
const ORIGIN: &str = "ZESCORE_START";

fn date() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) fn note_origin() {
    let is_set = |name| std::env::var_os(name).is_some();
    if (is_set(FROM) || is_set(TO)) && !is_set(ORIGIN) {
        set_variable(ORIGIN, date().as_nanos().to_string().as_ref());
    }
}

pub(crate) fn start(config: &Config, measurement: Arc<Measurement>) {
    let origin = std::env::var(ORIGIN).ok().and_then(|it| it.parse().ok());
    let origin = origin.map_or_else(date, Duration::from_nanos);
    let opening = config.from.map(|from| (from, true));
    let mut edges: Vec<_> = config
        .to
        .map(|to| (to, false))
        .into_iter()
        .chain(opening)
        .collect();
    if opening.is_some() {
        measurement.set_window(false, date().saturating_sub(origin));
    }
    // This passes the edges that are due, and gives the time until the next.
    let mut step = move || {
        while let Some(&(edge, is_inside)) = edges.last() {
            let now = date().saturating_sub(origin);
            let Some(ago) = now.checked_sub(edge) else {
                return edge - now;
            };
            measurement.set_window(is_inside, ago);
            edges.pop();
        }
        Duration::MAX
    };
    let pause = step();
    let shielded = move || shield(&mut step).unwrap_or(Duration::MAX);
    if pause < Duration::MAX
        && let Err(error) = Worker::start("zescore-window", pause, shielded)
    {
        log::error!("cannot start a thread: {error}; {FROM} and {TO} will not switch recording");
    }
}
