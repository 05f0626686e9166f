//! Finds the submissions of which a journal has the call or the device operation, but not both.

use zescore_journal::definitions::LocationId;
use zescore_journal::event::{Detail, Operation};

use super::serials::Serials;

/// By thread, the submissions that a record names, but that lack their call or their work.
#[derive(Clone, Debug)]
pub(super) struct Unpaired(Vec<Serials>);

impl Unpaired {
    #[inline]
    pub fn contains(&self, thread: LocationId, serial: u64) -> bool {
        self.0
            .get(thread.index())
            .is_some_and(|set| set.contains(serial))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Serials::bytes).sum()
    }
}

/// By thread, the submissions that have been met so far.
#[derive(Default)]
pub(super) struct Sightings(Vec<Sighted>);

#[derive(Default)]
struct Sighted {
    calls: Serials,
    operations: Serials,
    replays: Serials,
}

impl Sightings {
    #[inline]
    pub fn call(&mut self, thread: LocationId, serial: u64) {
        self.of(thread).calls.insert(serial);
    }

    #[inline]
    pub fn work(&mut self, &Operation { origin, detail, .. }: &Operation) {
        let sighted = self.of(origin.thread);
        match detail {
            Detail::Replay(_) => sighted.replays.insert(origin.serial),
            _ => sighted.operations.insert(origin.serial),
        }
    }

    pub fn unpaired(self) -> Unpaired {
        let lone = |sighted: Sighted| {
            let sets = [&sighted.calls, &sighted.operations, &sighted.replays];
            Serials::combine(sets, |[call, operation, replay]| {
                (call | operation | replay) & !(call & operation)
            })
        };
        let mut threads: Vec<_> = self.0.into_iter().map(lone).collect();
        while threads.pop_if(|lone| lone.bytes() == 0).is_some() {}
        threads.shrink_to_fit();
        Unpaired(threads)
    }

    #[inline]
    fn of(&mut self, thread: LocationId) -> &mut Sighted {
        if self.0.len() <= thread.index() {
            self.0.resize_with(thread.index() + 1, Sighted::default);
        }
        &mut self.0[thread.index()]
    }
}
