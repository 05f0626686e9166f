//! Who samples which tile: of all processes and contexts that use it, the one that has the claim.

use std::sync::Arc;
use std::time::Duration;

use zescore_experiment::SamplingClaim;
use zescore_runtime::device::SamplerElection;

use super::streamer::Streamer;
use super::{ActiveGroups, Counters};
use crate::objects::DeviceContext;

/// At the end, the sample that is under way is waited for if it takes no longer.
const LAST_SAMPLE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct TileSamplers(Vec<(Arc<DeviceContext>, SamplerState)>);

enum SamplerState {
    Waiting(SamplerElection),
    Sampling(Box<ActiveSampler>),
    /// The tile cannot be sampled, and the user has been told why.
    Failed,
}

struct ActiveSampler {
    active_groups: ActiveGroups,
    streamers: Vec<Streamer>,
    _claim: SamplingClaim,
}

impl TileSamplers {
    pub fn want(&mut self, counters: &'static Counters, tile: Arc<DeviceContext>) {
        if !self.0.iter().any(|(known, _)| Arc::ptr_eq(known, &tile)) {
            let mut state = SamplerState::Waiting(SamplerElection::default());
            state.try_to_start(counters, &tile);
            self.0.push((tile, state));
        }
    }

    /// Stores the samples so far, and says how long the next poll may be put off.
    pub fn poll(&mut self, counters: &'static Counters) -> Duration {
        let mut pause = Duration::MAX;
        for (tile, state) in &mut self.0 {
            match state {
                SamplerState::Waiting(_) => state.try_to_start(counters, tile),
                SamplerState::Sampling(active) => {
                    let ActiveSampler {
                        active_groups,
                        streamers,
                        ..
                    } = &mut **active;
                    if !streamers
                        .iter_mut()
                        .all(|streamer| streamer.read(active_groups))
                    {
                        *state = SamplerState::Failed;
                        continue;
                    }
                    pause = streamers
                        .iter()
                        .map(Streamer::longest_pause)
                        .fold(pause, Duration::min);
                }
                SamplerState::Failed => {}
            }
        }
        pause
    }

    /// Stores the last samples of the chosen tiles. Another context takes over at the next poll.
    pub fn stop(&mut self, which: impl Fn(&DeviceContext) -> bool) {
        let stopped = self
            .0
            .extract_if(.., |(device_context, _)| which(device_context));
        let mut samplers: Vec<_> = stopped
            .filter_map(|(_, state)| match state {
                SamplerState::Sampling(active) => Some(active),
                _ => None,
            })
            .collect();
        let periods = samplers
            .iter()
            .flat_map(|active| &active.streamers)
            .map(Streamer::period);
        if let Some(period) = periods.max().filter(|period| *period <= LAST_SAMPLE) {
            std::thread::sleep(period);
        }
        for active in &mut samplers {
            let ActiveSampler {
                active_groups,
                streamers,
                ..
            } = &mut **active;
            streamers
                .iter_mut()
                .for_each(|streamer| _ = streamer.read(active_groups));
        }
        for (_, state) in &mut self.0 {
            if let (SamplerState::Waiting(election), false) = (state, samplers.is_empty()) {
                election.retry_now();
            }
        }
    }
}

impl SamplerState {
    fn try_to_start(&mut self, counters: &'static Counters, tile: &Arc<DeviceContext>) {
        let Self::Waiting(election) = self else {
            return;
        };
        let Some(claim) = election.try_to_win(counters.journal_folder, &tile.device.uuid) else {
            return;
        };
        let active = ActiveGroups::activate(counters, tile).and_then(|active_groups| {
            let mut active = ActiveSampler {
                active_groups,
                streamers: Vec::new(),
                _claim: claim,
            };
            for group in 0..active.active_groups.groups.len() {
                active
                    .streamers
                    .push(Streamer::open(&active.active_groups, group)?);
            }
            if election.is_takeover() {
                active
                    .streamers
                    .iter_mut()
                    .take(1)
                    .for_each(Streamer::note_gap);
            }
            Some(Box::new(active))
        });
        *self = active.map_or(Self::Failed, Self::Sampling);
    }
}

impl Drop for ActiveSampler {
    fn drop(&mut self) {
        self.streamers
            .drain(..)
            .for_each(|streamer| streamer.close(&self.active_groups));
        self.active_groups.deactivate();
    }
}
