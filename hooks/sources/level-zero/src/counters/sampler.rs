//! Who samples which tile: of all processes and contexts that use it, the one that has the claim.

use std::sync::Arc;
use std::time::Duration;

use zescore_experiment::SamplingClaim;
use zescore_runtime::device::SamplerElection;

use super::stream::Stream;
use super::{Counters, Setup};
use crate::objects::Site;

/// At the end, the sample that is under way is waited for if it takes no longer.
const LAST_SAMPLE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Sampler(Vec<(Arc<Site>, SamplerState)>);

enum SamplerState {
    Waiting(SamplerElection),
    Sampling(Box<ActiveSampler>),
    /// The user has been told why.
    Failed,
}

struct ActiveSampler {
    setup: Setup,
    streams: Vec<Stream>,
    _claim: SamplingClaim,
}

impl Sampler {
    pub fn want(&mut self, counters: &'static Counters, tile: Arc<Site>) {
        if !self.0.iter().any(|(known, _)| Arc::ptr_eq(known, &tile)) {
            let mut state = SamplerState::Waiting(SamplerElection::default());
            state.try_to_start(counters, &tile);
            self.0.push((tile, state));
        }
    }

    /// Says how long the next poll may be put off.
    pub fn poll(&mut self, counters: &'static Counters) -> Duration {
        let mut pause = Duration::MAX;
        for (tile, state) in &mut self.0 {
            match state {
                SamplerState::Waiting(_) => state.try_to_start(counters, tile),
                SamplerState::Sampling(active) => {
                    let ActiveSampler { setup, streams, .. } = &mut **active;
                    if !streams.iter_mut().all(|stream| stream.read(setup)) {
                        *state = SamplerState::Failed;
                        continue;
                    }
                    pause = streams
                        .iter()
                        .map(Stream::patience)
                        .fold(pause, Duration::min);
                }
                SamplerState::Failed => {}
            }
        }
        pause
    }

    /// Stores the last samples of some sites. Another context takes over at the next poll.
    pub fn stop(&mut self, which: impl Fn(&Site) -> bool) {
        let stopped = self.0.extract_if(.., |(site, _)| which(site));
        let mut samplers: Vec<_> = stopped
            .filter_map(|(_, state)| match state {
                SamplerState::Sampling(active) => Some(active),
                _ => None,
            })
            .collect();
        let periods = samplers
            .iter()
            .flat_map(|active| &active.streams)
            .map(Stream::period);
        if let Some(period) = periods.max().filter(|period| *period <= LAST_SAMPLE) {
            std::thread::sleep(period);
        }
        for active in &mut samplers {
            let ActiveSampler { setup, streams, .. } = &mut **active;
            streams.iter_mut().for_each(|stream| _ = stream.read(setup));
        }
        for (_, state) in &mut self.0 {
            if let (SamplerState::Waiting(election), false) = (state, samplers.is_empty()) {
                election.hurry();
            }
        }
    }
}

impl SamplerState {
    fn try_to_start(&mut self, counters: &'static Counters, tile: &Arc<Site>) {
        let Self::Waiting(election) = self else {
            return;
        };
        let Some(claim) = election.try_to_win(counters.journal_folder, &tile.device.uuid) else {
            return;
        };
        let active = Setup::activate(counters, tile).and_then(|setup| {
            let mut active = ActiveSampler {
                setup,
                streams: Vec::new(),
                _claim: claim,
            };
            for group in 0..active.setup.groups.len() {
                active.streams.push(Stream::open(&active.setup, group)?);
            }
            if election.is_takeover() {
                active.streams.iter_mut().take(1).for_each(Stream::note_gap);
            }
            Some(Box::new(active))
        });
        *self = active.map_or(Self::Failed, Self::Sampling);
    }
}

impl Drop for ActiveSampler {
    fn drop(&mut self) {
        self.streams
            .drain(..)
            .for_each(|stream| stream.close(&self.setup));
        self.setup.deactivate();
    }
}
