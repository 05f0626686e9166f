//! Cards and tiles, in every hierarchy, are known by their UUIDs.

use std::collections::BTreeSet;

use zescore_tests::trace::Trace;
use zescore_tests::ze::EventKind::{Plain, Timestamp};
use zescore_tests::ze::*;
use zescore_tests::{MS, Program, cases, check_each, program, verify_each, ze_get};

use crate::support::pairs;

/// The UUID that the driver gives, in hexadecimal digits.
pub fn uuid(gpu: Gpu) -> String {
    gpu.properties()
        .uuid
        .id
        .map(|byte| format!("{byte:02x}"))
        .concat()
}

/// Launches a kernel that is named for its device.
fn sign(gpu: Gpu) {
    gpu.synchronous(IN_ORDER).launch(gpu.kernel(uuid(gpu)), ());
}

/// The last byte of the UUID of each kernel's device, which is its tile plus 1, or 0 for a card.
#[track_caller]
fn signed_tiles(trace: &Trace) -> Vec<u8> {
    let tiles = trace.kernels().map(|kernel| {
        let (_, uuid) = kernel.location.device.as_ref().unwrap();
        assert_eq!(uuid.replace('-', ""), kernel.name());
        kernel.name()[30..].parse().unwrap()
    });
    tiles.collect()
}

fn on_two_cards_of_two_tiles(program: Program, hierarchy: &str) -> Program {
    let program = program.soft("CARDS", 2).soft("TILES", 2);
    program.env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy)
}

#[test]
fn work_is_on_its_own_device_in_every_hierarchy_and_under_masks() {
    let setups: [(&str, Option<&str>, &[u8]); 7] = [
        ("FLAT", None, &[1, 2, 1, 2]),
        ("COMBINED", None, &[1, 2, 1, 2]),
        ("COMPOSITE", None, &[0, 1, 2, 0, 1, 2]),
        ("FLAT", Some("3"), &[2]),
        ("COMBINED", Some("1,2"), &[2, 1]),
        ("COMPOSITE", Some("1"), &[0, 1, 2]),
        ("COMPOSITE", Some("1.1"), &[2]),
    ];
    let programs = cases(setups, |_| {
        for gpu in Gpu::open().all() {
            sign(gpu);
            gpu.tiles().for_each(sign);
        }
    });
    check_each(programs, |(hierarchy, mask, tiles), program| {
        let program = on_two_cards_of_two_tiles(program, hierarchy);
        let program = mask
            .into_iter()
            .fold(program, |p, mask| p.env("ZE_AFFINITY_MASK", mask));
        assert_eq!(signed_tiles(&program.verify().trace), tiles);
    });
}

#[test]
fn a_card_that_was_never_enumerated_is_a_device_too() {
    let program = program!(|| {
        let tile = Gpu::open();
        let device = ze_get!(DeviceGetRootDevice(tile.device));
        sign(Gpu { device, ..tile });
    });
    let trace = on_two_cards_of_two_tiles(program, "COMBINED")
        .verify()
        .trace;
    assert_eq!(signed_tiles(&trace), [0]);
}

#[test]
fn processes_share_a_device_only_if_it_is_the_same_one() {
    let script = r#"for tile in 0 3 3; do ZE_AFFINITY_MASK=$tile "$@" || exit; done"#;
    let program = program!(|| sign(Gpu::open())).started_by("sh", &["-c", script, "sh"]);
    let trace = on_two_cards_of_two_tiles(program, "FLAT").verify().trace;
    assert_eq!(signed_tiles(&trace), [1, 2, 2]);
    let nodes: BTreeSet<_> = trace.kernels().map(|k| &k.location.device).collect();
    assert_eq!(nodes.len(), 2, "{nodes:?}");
}

#[test]
fn a_kernel_that_is_split_over_two_tiles_counts_once() {
    let program = program!(|| {
        let card = Gpu::open();
        card.synchronous(IN_ORDER)
            .launch(card.kernel("split").lasting(5 * MS), ());
    });
    let measured = on_two_cards_of_two_tiles(program, "COMPOSITE").verify();
    assert!(measured.trace.only("split").duration() > 4 * MS);
    assert_eq!(measured.report.kernels[0].count, 1);
}

#[test]
fn an_event_that_only_one_tile_has_rewritten_is_not_read() {
    let lists = pairs([IN_ORDER, OUT_OF_ORDER], [Plain, Timestamp]);
    let programs = cases(lists, |(style, kind)| {
        let card = Gpu::open();
        let (list, queue) = (card.regular(style), card.queue(style));
        list.launch(card.kernel("split").lasting(50 * MS), card.event(kind));
        list.close();
        (0..4).for_each(|_| queue.run(list));
    });
    verify_each(programs.map(|(case, it)| (case, on_two_cards_of_two_tiles(it, "COMPOSITE"))));
}
