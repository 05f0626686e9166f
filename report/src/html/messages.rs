//! Pairs the two ends of MPI's messages, for the timeline.

use std::collections::HashMap;

use zescore_analysis::read::{Communicators, Process};
use zescore_analysis::trace::Nanos;
use zescore_journal::communication::Communication;
use zescore_journal::definitions::LocationId;

/// The communicator, the sender, the receiver and the tag. Messages with all four equal arrive in
/// the order in which they were sent.
type Channel = (usize, u32, u32, u32);

#[derive(Clone, Copy)]
pub struct MessageEnd {
    pub process: usize,
    pub thread: LocationId,
    pub time: Nanos,
    pub bytes: u64,
}

/// The ends that one process has, each with its channel and its number there.
#[derive(Default)]
pub struct MessageEnds {
    counts: HashMap<(bool, Channel), u64>,
    /// The receives, and then the sends.
    kept: [Vec<((Channel, u64), MessageEnd)>; 2],
    /// Whether there was no room for some ends.
    pub is_cut: bool,
}

impl MessageEnds {
    /// Counts a record, and keeps it if it `is_shown` and there are fewer than `most` of its kind.
    pub fn add(
        &mut self,
        communicators: &Communicators,
        process: &Process,
        record: Communication,
        end: MessageEnd,
        is_shown: bool,
        most: usize,
    ) -> Option<()> {
        let (is_send, message) = match record {
            Communication::Send(message) => (true, message),
            Communication::Receive(message) => (false, message),
            _ => return None,
        };
        let communicator = communicators.index(end.process, message.communicator)?;
        let own = process.communicators[message.communicator.index()].rank;
        let (from, to) = if is_send {
            (own, message.peer)
        } else {
            (message.peer, own)
        };
        let channel = (communicator, from, to, message.tag);
        let kept = &mut self.kept[usize::from(is_send)];
        // A program that uses each tag once would fill the table of counts.
        self.is_cut |= self.counts.len() >= 8 * most || (is_shown && kept.len() >= most);
        (!self.is_cut).then_some(())?;
        let number = self.counts.entry((is_send, channel)).or_default();
        *number += 1;
        kept.extend(is_shown.then_some((
            (channel, *number),
            MessageEnd {
                bytes: message.bytes,
                ..end
            },
        )));
        Some(())
    }
}

/// Gives the send and the receive of each message that has both among `all`.
pub fn pairs<'a>(all: impl Iterator<Item = &'a MessageEnds> + Clone) -> Vec<[MessageEnd; 2]> {
    let receives: HashMap<_, _> = all
        .clone()
        .flat_map(|it| it.kept[0].iter().copied())
        .collect();
    let sends = all.flat_map(|it| &it.kept[1]);
    sends
        .filter_map(|(key, send)| Some([*send, *receives.get(key)?]))
        .collect()
}
