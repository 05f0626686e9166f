//! The calls that start, complete and free requests.

use smallvec::SmallVec;
use zescore_adapter::communication::Communication;

use crate::abi::MpiHandle;
use crate::action::Which;
use crate::arguments::Arguments;
use crate::requests::{Operation, Request, State};
use crate::world::World;

/// The handles in the argument that holds a call's requests: the first, or the one behind a count.
#[inline(always)]
fn handles<'a>(arguments: &'a Arguments, is_array: bool) -> impl Iterator<Item = MpiHandle> + 'a {
    let count = if is_array { arguments.int(0).max(0) } else { 1 };
    (0..count as usize).map(move |index| arguments.handle_in(is_array.into(), index))
}

pub fn start(world: &World, arguments: &Arguments, is_array: bool) {
    for handle in handles(arguments, is_array) {
        let id = world.request_id();
        if let Some((operation, id)) = world.requests.start(handle, id).zip(id) {
            world.record(operation.start(id));
        }
    }
}

/// Gives the requests of a wait or a test, which the call will overwrite, and asks for statuses.
#[inline(always)]
pub fn prepare(arguments: &mut Arguments, which: Which) -> SmallVec<[MpiHandle; 8]> {
    let before: SmallVec<_> = handles(arguments, which != Which::One).collect();
    arguments.ask_for_statuses(match which {
        Which::One | Which::Any => 1,
        Which::All | Which::Some => before.len(),
    });
    before
}

/// Records the completions of a wait or a test that has succeeded.
#[inline(always)]
pub fn complete(
    world: &World,
    arguments: &Arguments,
    before: &[MpiHandle],
    which: Which,
    is_test: bool,
) {
    let has_found = match which {
        _ if !is_test => true,
        Which::Some => arguments.int_in(2, 0) != 0,
        _ => arguments.int_in(arguments.last() - 1, 0) != 0,
    };
    if !has_found {
        return;
    }
    // A test of null requests succeeds too. A persistent request stays, but has a record.
    if is_test && !handles(arguments, which != Which::One).eq(before.iter().copied()) {
        world.found();
    }
    // An index or a count is `MPI_UNDEFINED`, which is negative, if no request was active.
    let index = |at, place| usize::try_from(arguments.int_in(at, place)).ok();
    let completed = match which {
        Which::One | Which::All => before.len(),
        Which::Any => 1,
        Which::Some => index(2, 0).unwrap_or(0),
    };
    for place in 0..completed {
        let request = match which {
            Which::One | Which::All => Some(place),
            Which::Any => index(2, 0),
            Which::Some => index(3, place),
        };
        let request = request.and_then(|it| world.requests.end(*before.get(it)?, false));
        if let Some(Request {
            operation,
            state: State::Active(id),
            ..
        }) = request
            && let Some(record) = operation.completion(id, &arguments.status(place))
        {
            world.record(record);
        }
    }
}

/// Ends the requests that a wait or a test has freed although it failed. Of several, some may have
/// succeeded.
#[cold]
pub fn fail(world: &World, arguments: &Arguments, before: &[MpiHandle], which: Which) {
    world.found();
    let now = handles(arguments, which != Which::One);
    for (place, (&old, new)) in before.iter().zip(now).enumerate() {
        if old != new
            && let Some(Request {
                operation,
                state: State::Active(id),
                ..
            }) = world.requests.end(old, true)
            && which == Which::All
            && let status = arguments.status(place)
            && !status.has_failed
        {
            operation
                .completion(id, &status)
                .into_iter()
                .for_each(|it| world.record(it));
        }
    }
}

/// OTF2 counts a send as complete when its request is freed.
pub fn free(world: &World, handle: MpiHandle) {
    if let Some(Request {
        operation: Operation::Send(_),
        state: State::Active(Some(id)),
        ..
    }) = world.requests.end(handle, true)
    {
        world.record(Communication::SendCompleted(id));
    }
}
