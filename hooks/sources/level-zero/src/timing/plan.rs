//! Decides how a command is timed. Nothing here calls the driver or keeps any state.

use zescore_adapter::accounting::Loss;

use crate::objects::Timestamps;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The program passes no event, so we pass one of ours.
    Own,
    /// An event of ours takes the place of the program's, which a further command then signals. On
    /// an out-of-order list that takes a barrier.
    Substitute,
    /// The program's event stays, and we read its timestamps.
    Borrow,
    /// The program's event stays, and barriers before and behind the command signal events of ours.
    Enclose,
    /// The command stays as it is. If it was to be timed, it is lost for this reason.
    Leave(Loss),
}

#[derive(Clone, Copy, Debug)]
pub struct ListFacts {
    pub is_immediate: bool,
    pub in_order: bool,
    pub is_copy_only: bool,
    /// A barrier behind the command cannot keep the list from a signal that it waits for.
    pub allows_barrier: bool,
    /// Neither the command nor an unfinished one before it has events to wait for.
    pub is_free_of_waits: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct CommandFacts {
    pub is_timed: bool,
    /// A query for hardware counters surrounds the command.
    pub is_counted: bool,
    pub mutability: Mutability,
    /// The command goes into a graph capture, where it may be the end of a fork.
    pub is_captured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    Fixed,
    /// The command has an id, which binds to the next command. So nothing may be appended before it.
    Mutable,
    /// An update may also replace its signal event.
    MutableSignal,
}

#[derive(Clone, Copy, Debug)]
pub struct EventFacts {
    pub timestamps: Timestamps,
    /// We can read its timestamps, and no other process can reset them.
    pub is_readable: bool,
    pub mode: Mode,
    /// A regular list queries its timestamps, and looks for them in the event itself.
    pub is_queried_in_place: bool,
    /// The event has been reset, no earlier signal can be taken for the next one, and no list resets it
    /// that cannot copy its timestamps first.
    pub is_free: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Ordinary,
    /// The driver makes it counter-based if an in-order immediate list signals it.
    Convertible,
    CounterBased,
}

impl Mode {
    /// Whether the event is counter-based once `list` signals it. It then always stands for the
    /// signal that was appended last, so the program's queries can be pointed at a substitute.
    pub fn counts_on(self, list: ListFacts) -> bool {
        match self {
            Self::Ordinary => false,
            Self::Convertible => list.in_order && list.is_immediate,
            Self::CounterBased => true,
        }
    }
}

/// Gives the method, and the reason for it as a clause for the log.
pub fn plan(
    list: ListFacts,
    command: CommandFacts,
    event: Option<EventFacts>,
) -> (Method, &'static str) {
    let untimed = (Method::Leave(Loss::Untimed), "it is not to be timed");
    let Some(event) = event else {
        return match command.is_timed {
            true => (Method::Own, "it has no event"),
            false => untimed,
        };
    };
    let counts = event.mode.counts_on(list);
    let borrow_or_lose = |loss, reason| match (command.is_timed, event.is_readable) {
        (true, true) => (Method::Borrow, reason),
        (true, false) => (Method::Leave(loss), reason),
        (false, _) => untimed,
    };

    if counts && !list.in_order {
        let reason = "the driver refuses a counter-based event on an out-of-order list";
        return (Method::Leave(Loss::Untimed), reason);
    }
    if command.mutability == Mutability::MutableSignal {
        return borrow_or_lose(Loss::MutableSignal, "an update may replace its event");
    }
    if counts && event.timestamps == Timestamps::Added {
        let reason = "a converted event with our timestamps needs one of ours to answer for it";
        return (Method::Substitute, reason);
    }
    if !command.is_timed {
        return untimed;
    }
    if event.timestamps == Timestamps::Asked {
        return plan_for_asked_timestamps(list, command, event);
    }
    if list.in_order {
        return (Method::Substitute, "the list is in order");
    }
    let is_barrier_free = command.is_counted || (list.is_copy_only && list.is_free_of_waits);
    let reason = match () {
        _ if !list.allows_barrier => {
            return borrow_or_lose(Loss::NoBarrier, "a barrier could block the list");
        }
        _ if is_barrier_free => "its commands run one by one anyway",
        _ if command.is_captured => "a graph could not copy its event's times before a reset",
        _ if !event.is_readable => "its event has no timestamps",
        _ if !event.is_free => "its event might not keep its times until they are read",
        _ => return (Method::Borrow, "the list is out of order"),
    };
    (Method::Substitute, reason)
}

/// The program's queries must give the times of its own command.
fn plan_for_asked_timestamps(
    list: ListFacts,
    command: CommandFacts,
    event: EventFacts,
) -> (Method, &'static str) {
    let can_redirect = event.mode == Mode::CounterBased || !event.is_queried_in_place;
    let can_enclose = (list.in_order || list.allows_barrier)
        && command.mutability == Mutability::Fixed
        && !command.is_captured;
    match () {
        _ if event.mode.counts_on(list) && can_redirect => {
            (Method::Substitute, "its event is counter-based")
        }
        _ if event.is_readable => (Method::Borrow, "the program has asked for timestamps"),
        _ if can_enclose => (Method::Enclose, "we cannot read its event's timestamps"),
        _ => (
            Method::Leave(Loss::NoBarrier),
            "we can neither read its event's timestamps nor add barriers",
        ),
    }
}

#[cfg(test)]
mod tests;
