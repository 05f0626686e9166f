use super::*;
use crate::definitions::TextId;
use crate::event::ParameterValue;

const LEAVE: EventKind = EventKind::Leave(Note::None);

fn enter(region: u32) -> EventKind {
    EventKind::Enter(RegionId(region), Note::None)
}

fn tree(max_depth: u32, events: &[(u64, EventKind)], end: u64) -> CallTree {
    grown(max_depth, events, end, &mut GrowthLimit::default())
}

fn grown(
    max_depth: u32,
    events: &[(u64, EventKind)],
    end: u64,
    limit: &mut GrowthLimit,
) -> CallTree {
    let mut tree = CallTree::default();
    for &(time, kind) in events {
        let time = Timestamp(time);
        tree.add_event(&Event { time, kind }, max_depth, limit);
    }
    tree.close(Timestamp(end));
    tree
}

/// Each node's parent and region, and its visits, time, least time and greatest time.
fn rows(tree: &CallTree) -> Vec<(Option<u32>, u32, [u64; 4])> {
    let row = |&CallNode {
                   parent,
                   key,
                   values: v,
               }: &CallNode| {
        (
            parent,
            key.region.0,
            [v.visits, v.time, v.min_time, v.max_time],
        )
    };
    tree.nodes().iter().map(row).collect()
}

#[test]
fn visits_are_summed_by_path_and_open_ones_can_be_closed() {
    let events = [
        (0, enter(1)),
        (1, enter(2)),
        (4, LEAVE),
        (5, enter(2)),
        (10, LEAVE),
        (12, LEAVE),
        (20, enter(2)),
    ];
    let expected = [
        (None, 1, [1, 12, 12, 12]),
        (Some(0), 2, [2, 8, 3, 5]),
        (None, 2, [1, 7, 7, 7]),
    ];
    assert_eq!(rows(&tree(100, &events, 27)), expected);
}

#[test]
fn beyond_the_greatest_depth_regions_lie_side_by_side_with_their_own_time() {
    let events = [
        (0, enter(1)),
        (1, enter(2)),
        (3, enter(2)),
        (6, enter(3)),
        (10, LEAVE),
        (11, LEAVE),
        (12, LEAVE),
    ];
    let expected = [
        (None, 1, [1, 20, 20, 20]),
        (Some(0), 2, [2, 7, 3, 4]),
        (Some(0), 3, [1, 4, 4, 4]),
    ];
    assert_eq!(rows(&tree(1, &events, 20)), expected);
}

#[test]
fn a_parameter_holds_the_rest_of_its_visit_and_the_metrics_in_that() {
    let size = |size| {
        EventKind::Parameter(Parameter {
            name: TextId(0),
            value: ParameterValue::Signed(size),
        })
    };
    let metric = EventKind::Metric(MetricId(0), Number::Signed(-2));
    let events = [
        (0, enter(1)),
        (1, size(5)),
        (2, metric),
        (3, metric),
        (4, LEAVE),
        (4, enter(1)),
        (5, size(6)),
        (6, enter(2)),
    ];
    let tree = tree(100, &events, 9);
    let expected = [
        (None, 1, [2, 9, 4, 5]),
        (Some(0), 1, [1, 3, 3, 3]),
        (Some(0), 1, [1, 4, 4, 4]),
        (Some(2), 2, [1, 3, 3, 3]),
    ];
    assert_eq!(rows(&tree), expected);
    assert_eq!(
        tree.metrics(),
        &[((1, MetricId(0)), Number::Signed(-4))].into()
    );
}

#[test]
fn new_paths_without_room_go_to_the_top_and_no_time_is_counted_twice() {
    let mut limit = GrowthLimit {
        nodes: GrowthLimit::MOST_NODES - 2,
        ..GrowthLimit::default()
    };
    let events = [
        (0, enter(0)),
        (10, enter(1)),
        (20, enter(2)),
        (23, enter(3)),
        (27, LEAVE),
        (30, LEAVE),
        (40, LEAVE),
    ];
    let tree = grown(9, &events, 100, &mut limit);
    let expected = [
        (None, 0, [1, 90, 90, 90]),
        (Some(0), 1, [1, 20, 20, 20]),
        (None, 2, [1, 6, 6, 6]),
        (None, 3, [1, 4, 4, 4]),
    ];
    assert_eq!(rows(&tree), expected);
    assert!(limit.has_folded_paths && !limit.has_folded_parameters);
}

#[test]
fn further_values_of_a_parameter_are_counted_in_their_region() {
    let visit = |step: u64| {
        let (name, value) = (TextId(0), ParameterValue::Unsigned(step));
        let parameter = EventKind::Parameter(Parameter { name, value });
        [
            (2 * step, enter(0)),
            (2 * step, parameter),
            (2 * step + 1, LEAVE),
        ]
    };
    let (events, mut limit) = (
        (0..3_000).flat_map(visit).collect::<Vec<_>>(),
        GrowthLimit::default(),
    );
    let rows = rows(&grown(9, &events, 0, &mut limit));
    assert_eq!((rows.len(), rows[0].2), (1_001, [3_000, 3_000, 1, 1]));
    assert!(limit.has_folded_parameters && !limit.has_folded_paths);
}
