//! Who samples which tile: of all processes and contexts that use it, the one that has the claim.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zescore_adapter::counters::{SamplingClaim, claim_sampling};

use super::stream::Stream;
use super::{Counters, Setup};
use crate::objects::Site;

/// Between attempts to take over from another process. Each is a look at a shared file system.
const RETRY: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// At the end, the sample that is under way is waited for if it takes no longer.
const LAST_SAMPLE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Sampler(Vec<(Arc<Site>, Post)>);

enum Post {
    /// For the claim: since when, and until when before the next attempt.
    Waiting(Instant, Instant),
    Sampling(Box<Duty>),
    /// The user has been told why.
    Failed,
}

struct Duty {
    setup: Setup,
    streams: Vec<Stream>,
    _claim: SamplingClaim,
}

impl Sampler {
    pub fn want(&mut self, counters: &'static Counters, tile: Arc<Site>) {
        if !self.0.iter().any(|(known, _)| Arc::ptr_eq(known, &tile)) {
            let post = Post::apply(counters, &tile, Instant::now());
            self.0.push((tile, post));
        }
    }

    /// Says how long the next poll may be put off.
    pub fn poll(&mut self, counters: &'static Counters) -> Duration {
        let mut pause = Duration::MAX;
        for (tile, post) in &mut self.0 {
            match post {
                Post::Waiting(since, next) if *next <= Instant::now() => {
                    *post = Post::apply(counters, tile, *since);
                    // Nobody has sampled since the other one stopped.
                    if let Post::Sampling(duty) = post {
                        duty.streams.iter_mut().take(1).for_each(Stream::note_gap);
                    }
                }
                Post::Sampling(duty) => {
                    let Duty { setup, streams, .. } = &mut **duty;
                    if !streams.iter_mut().all(|stream| stream.read(setup)) {
                        *post = Post::Failed;
                        continue;
                    }
                    pause = streams
                        .iter()
                        .map(Stream::patience)
                        .fold(pause, Duration::min);
                }
                _ => {}
            }
        }
        pause
    }

    /// Stores the last samples of some sites. Another context takes over at the next poll.
    pub fn stop(&mut self, which: impl Fn(&Site) -> bool) {
        let stopped = self.0.extract_if(.., |(site, _)| which(site));
        let mut duties: Vec<_> = stopped
            .filter_map(|(_, post)| match post {
                Post::Sampling(duty) => Some(duty),
                _ => None,
            })
            .collect();
        let periods = duties
            .iter()
            .flat_map(|duty| &duty.streams)
            .map(Stream::period);
        if let Some(period) = periods.max().filter(|period| *period <= LAST_SAMPLE) {
            std::thread::sleep(period);
        }
        for duty in &mut duties {
            let Duty { setup, streams, .. } = &mut **duty;
            streams.iter_mut().for_each(|stream| _ = stream.read(setup));
        }
        for (_, post) in &mut self.0 {
            if let (Post::Waiting(_, next), false) = (post, duties.is_empty()) {
                *next = Instant::now();
            }
        }
    }
}

impl Post {
    fn apply(counters: &'static Counters, tile: &Arc<Site>, since: Instant) -> Self {
        let Some(claim) = claim_sampling(counters.journal_folder, &tile.device.uuid) else {
            let pause = (since.elapsed() / 4).clamp(RETRY.0, RETRY.1);
            return Self::Waiting(since, Instant::now() + pause);
        };
        let duty = Setup::activate(counters, tile).and_then(|setup| {
            let mut duty = Duty {
                setup,
                streams: Vec::new(),
                _claim: claim,
            };
            for group in 0..duty.setup.groups.len() {
                duty.streams.push(Stream::open(&duty.setup, group)?);
            }
            Some(Box::new(duty))
        });
        duty.map_or(Self::Failed, Self::Sampling)
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.streams
            .drain(..)
            .for_each(|stream| stream.close(&self.setup));
        self.setup.deactivate();
    }
}
