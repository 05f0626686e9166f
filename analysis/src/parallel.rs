//! Works on several processes' records at once.
//!
//! There is no pool of threads: the command forks between stages, and a child would lack them.
//! Rayon's scoped pool would not be less code: it fails if one thread cannot be started, and gives
//! any error in place of the first.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread::{self, Builder};

use parking_lot::Mutex;

use crate::progress::Stage;

/// The limit on threads is low, since the node may be a login node, which others use too.
const MOST_THREADS: usize = 16;

/// Maps `items` in parallel, and gives what mapping them one by one would: their results in order,
/// or the first error. No thread outlives the call. `stage` names the work in the progress line.
pub fn par_map<T, R: Send, E: Send>(
    stage: &'static str,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let count = items.len();
    let stage = Stage::begin(stage, count);
    let mut results: Vec<_> = (0..count).map(|_| None).collect();

    let pending = Mutex::new(Some(items.zip(&mut results)));
    let next = || pending.lock().as_mut()?.next();
    let worker = || {
        while let Some((item, result)) = next() {
            if result.insert(work(item)).is_err() {
                *pending.lock() = None;
            }
            stage.advance();
        }
    };
    on_threads(count, worker);
    drop(pending);
    results.into_iter().map_while(|result| result).collect()
}

/// Runs `worker` on as many threads as [`par_map`] would use.
pub fn on_all_threads(worker: impl Fn() + Sync) {
    on_threads(MOST_THREADS, worker);
}

fn on_threads(wanted: usize, worker: impl Fn() + Sync) {
    let threads = match wanted {
        0 | 1 => 1,
        _ => thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(wanted)
            .min(MOST_THREADS),
    };
    thread::scope(|scope| {
        // A thread that cannot be started only costs time.
        let start = |_| Builder::new().spawn_scoped(scope, &worker).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        worker();
        for other in others {
            other.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_first_error_wins() {
        let below = |limit| {
            let work = |n| if n < limit { Ok(n) } else { Err(n) };
            par_map("counting", 0..10_000, work)
        };
        assert_eq!(below(10_000), Ok((0..10_000).collect()));
        assert_eq!(below(7_000), Err(7_000));
    }
}
