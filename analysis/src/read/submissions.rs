//! Finds the submissions of which a journal has the call or the device operation, but not both.

use zescore_journal::definitions::LocationId;
use zescore_journal::event::{Detail, Operation};

use super::serial_set::SerialSet;

/// Each thread's submissions that a record names, but that lack their call or their work.
#[derive(Clone, Debug)]
pub(super) struct UnpairedSubmissions(Vec<SerialSet>);

impl UnpairedSubmissions {
    #[inline]
    pub fn contains(&self, thread: LocationId, serial: u64) -> bool {
        self.0
            .get(thread.index())
            .is_some_and(|set| set.contains(serial))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(SerialSet::bytes).sum()
    }
}

/// Each thread's submissions that the records read so far have named.
#[derive(Default)]
pub(super) struct SeenSubmissions(Vec<SeenSerials>);

/// The serials that one thread's calls, their operations and their whole replays have named.
#[derive(Default)]
struct SeenSerials {
    calls: SerialSet,
    operations: SerialSet,
    replays: SerialSet,
}

impl SeenSubmissions {
    #[inline]
    pub fn add_call(&mut self, thread: LocationId, serial: u64) {
        self.of(thread).calls.insert(serial);
    }

    #[inline(always)]
    pub fn add_operation(&mut self, &Operation { origin, detail, .. }: &Operation) {
        let serials = self.of(origin.thread);
        match detail {
            Detail::Replay(_) => serials.replays.insert(origin.serial),
            _ => serials.operations.insert(origin.serial),
        }
    }

    pub fn unpaired(self) -> UnpairedSubmissions {
        let unpaired = |serials: SeenSerials| {
            let sets = [&serials.calls, &serials.operations, &serials.replays];
            SerialSet::combine(sets, |[call, operation, replay]| {
                (call | operation | replay) & !(call & operation)
            })
        };
        let mut threads: Vec<_> = self.0.into_iter().map(unpaired).collect();
        while threads.pop_if(|unpaired| unpaired.bytes() == 0).is_some() {}
        threads.shrink_to_fit();
        UnpairedSubmissions(threads)
    }

    #[inline]
    fn of(&mut self, thread: LocationId) -> &mut SeenSerials {
        if self.0.len() <= thread.index() {
            self.0.resize_with(thread.index() + 1, SeenSerials::default);
        }
        &mut self.0[thread.index()]
    }
}
