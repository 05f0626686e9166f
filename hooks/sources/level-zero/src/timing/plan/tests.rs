//! Goes through every situation, and holds each decision against the priorities.

use super::*;

type Situation = (ListFacts, CommandFacts, Option<EventFacts>);

fn bits<const N: usize>() -> impl Iterator<Item = [bool; N]> + Clone {
    (0..1 << N).map(|all: u32| std::array::from_fn(|bit| all >> bit & 1 == 1))
}

fn lists() -> impl Iterator<Item = ListFacts> {
    bits().map(|[a, b, c, d, e]| ListFacts {
        is_immediate: a,
        in_order: b,
        is_copy_only: c,
        allows_barrier: d,
        is_free_of_waits: e,
    })
}

fn commands() -> impl Iterator<Item = CommandFacts> {
    use Mutability::*;
    bits().flat_map(|[is_timed, is_counted, is_captured]| {
        [Fixed, Mutable, MutableSignal].map(|mutability| CommandFacts {
            is_timed,
            is_counted,
            mutability,
            is_captured,
        })
    })
}

fn events() -> impl Iterator<Item = EventFacts> {
    let modes = [Mode::Ordinary, Mode::Convertible, Mode::CounterBased];
    let kinds = [
        (Timestamps::None, false),
        (Timestamps::Added, true),
        (Timestamps::Asked, true),
        (Timestamps::Asked, false),
    ];
    let pairs = modes.map(|mode| kinds.map(|kind| (mode, kind)));
    let pairs = pairs.into_iter().flatten();
    pairs.flat_map(|(mode, (timestamps, is_readable))| {
        bits().map(move |[is_queried_in_place, is_free]| EventFacts {
            timestamps,
            is_readable,
            mode,
            is_queried_in_place,
            is_free,
        })
    })
}

fn situations() -> impl Iterator<Item = Situation> {
    let with_events = |(list, command)| {
        let events = events().map(Some).chain([None]);
        events.map(move |event| (list, command, event))
    };
    let pairs = lists().flat_map(|list| commands().map(move |command| (list, command)));
    pairs.flat_map(with_events)
}

/// Checks that `holds` is true of the method in each situation that `applies`, and that there is one.
fn check(
    applies: impl Fn(ListFacts, CommandFacts, EventFacts) -> bool,
    holds: impl Fn(Method) -> bool,
) {
    let mut count = 0;
    for situation @ (list, command, event) in situations() {
        if event.is_some_and(|event| applies(list, command, event)) {
            let (method, _) = plan(list, command, event);
            assert!(holds(method), "{method:?} for {situation:#?}");
            count += 1;
        }
    }
    assert!(count > 0);
}

fn adds_no_command(method: Method) -> bool {
    matches!(method, Method::Borrow | Method::Leave(_))
}

fn is_refused(list: ListFacts, event: EventFacts) -> bool {
    event.mode == Mode::CounterBased && !list.in_order
}

#[test]
fn a_command_without_an_event_gets_ours_if_it_is_timed() {
    for (list, command, _) in situations().filter(|(.., event)| event.is_none()) {
        let (method, _) = plan(list, command, None);
        assert_eq!(method == Method::Own, command.is_timed);
    }
}

#[test]
fn no_barrier_is_added_that_could_block_the_list() {
    check(
        |list, _, _| !list.in_order && !list.allows_barrier,
        adds_no_command,
    );
}

#[test]
fn an_out_of_order_compute_list_keeps_its_overlap_with_a_free_event() {
    check(
        |list, command, event| {
            let overlaps = !list.in_order && !list.is_copy_only && !command.is_counted;
            overlaps && !command.is_captured && event.is_readable && event.is_free
        },
        adds_no_command,
    );
}

#[test]
fn an_ordinary_event_keeps_the_timestamps_that_the_program_has_asked_for() {
    check(
        |list, _, event| event.timestamps == Timestamps::Asked && !event.mode.counts_on(list),
        |method| method != Method::Substitute,
    );
    check(
        |_, _, event| {
            let is_queried = event.timestamps == Timestamps::Asked && event.is_queried_in_place;
            is_queried && event.mode == Mode::Convertible
        },
        |method| method != Method::Substitute,
    );
}

#[test]
fn an_event_that_an_update_may_replace_stays() {
    check(
        |_, command, _| command.mutability == Mutability::MutableSignal,
        adds_no_command,
    );
}

#[test]
fn nothing_comes_before_a_mutable_command_or_behind_a_captured_one_that_signals() {
    check(
        |_, command, _| command.mutability == Mutability::Mutable || command.is_captured,
        |method| method != Method::Enclose,
    );
}

#[test]
fn the_driver_gets_to_refuse_a_counter_based_event_on_an_out_of_order_list() {
    check(
        |list, _, event| is_refused(list, event),
        |method| matches!(method, Method::Leave(_)),
    );
}

#[test]
fn only_a_readable_event_is_borrowed() {
    check(
        |_, _, event| !event.is_readable,
        |method| method != Method::Borrow,
    );
}

#[test]
fn a_converted_event_with_added_timestamps_always_has_a_substitute() {
    check(
        |list, command, event| {
            let converts = event.mode == Mode::Convertible && event.mode.counts_on(list);
            let is_fixed = command.mutability == Mutability::Fixed;
            converts && is_fixed && event.timestamps == Timestamps::Added
        },
        |method| method == Method::Substitute,
    );
}

#[test]
fn a_command_that_is_not_timed_is_otherwise_left_alone() {
    check(
        |_, command, event| !command.is_timed && event.timestamps != Timestamps::Added,
        |method| matches!(method, Method::Leave(_)),
    );
}

#[test]
fn a_fixed_command_is_given_up_only_where_a_barrier_could_block() {
    check(
        |list, command, event| {
            let is_plain = command.mutability == Mutability::Fixed && !command.is_captured;
            let has_room = list.in_order || list.allows_barrier || event.is_readable;
            command.is_timed && is_plain && has_room && !is_refused(list, event)
        },
        |method| !matches!(method, Method::Leave(_)),
    );
}
