//! Which rank is on which tile, with how much memory, and what energy that takes.

use serde_json::{Value, json};
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, Outcome, Program, program};

use super::{advice, json, number, printed};
use crate::support::{in_script, sleep};

/// Runs three ranks side by side, each on the one of four tiles that `tiles` has for it.
fn on_tiles(program: &Program, tiles: [u32; 3], options: &str) -> Outcome {
    let rank =
        |(rank, tile)| format!("ZE_AFFINITY_MASK={tile} rank {rank} -o results {options} & ");
    let script = tiles.into_iter().enumerate().map(rank).collect::<String>() + "wait";
    let program = program.clone().soft("CARDS", 2).soft("TILES", 2);
    in_script(program, &script).run(Launch::Bare)
}

/// Has 3 MiB allocated at most. It works until all three ranks do, and then some more.
fn work() {
    let gpu = Gpu::open();
    let memory = [1, 2].map(|mebibytes| gpu.device_memory(mebibytes << 20));
    gpu.free(memory[1]);
    gpu.device_memory(1 << 20);
    gpu.host_memory(8 << 20);
    let list = gpu.synchronous(IN_ORDER);
    std::fs::write(
        format!("began-{}", std::env::var("SLURM_PROCID").unwrap()),
        "",
    )
    .unwrap();
    while !(0..3).all(|rank| std::fs::exists(format!("began-{rank}")).unwrap()) {
        sleep(MS);
    }
    list.launch(gpu.kernel("work").lasting(500 * MS), ());
}

#[test]
fn ranks_that_share_a_tile_are_named_only_if_another_is_empty() {
    let program = program!(work);
    let outcome = on_tiles(&program, [3, 3, 0], "");
    let report = json(&outcome.directory());
    let rows = report["placements"].as_array().unwrap();
    let column = |key: &str| Value::from_iter(rows.iter().map(|row| row[key].clone()));
    assert_eq!(
        [column("rank"), column("tile")],
        [json!([0, 1, 2]), json!([1, 1, 0])]
    );
    assert_eq!(column("peak_bytes"), json!([3 << 20; 3].to_vec()));
    assert!(rows[0]["card"] == rows[1]["card"] && rows[1]["card"] != rows[2]["card"]);
    let title = advice(&report["findings"], "shared_device").unwrap()["title"].to_string();
    assert!(
        title.contains("Ranks 0, 1 share tile 1 of card") && title.contains("2 other"),
        "{title}"
    );
    let text = printed(&outcome.directory(), &[]);
    assert_eq!(text.matches("3.00 MiB").count(), 3, "{text}");
    assert!(!text.contains("3 devices"), "{text}");

    for tiles in [[0, 1, 0], [0, 1, 2]] {
        let report = json(&on_tiles(&program, tiles, "").directory());
        assert_eq!(report["shared_devices"], json!([]));
    }
}

#[test]
fn each_device_has_its_energy_once_however_many_ranks_use_it() {
    let program = program!(work);
    let outcome = on_tiles(&program, [1, 1, 2], "--energy");
    let report = json(&outcome.directory());
    let rows = report["energy"].as_array().unwrap();
    assert_eq!((rows.len(), &report["counter_samples"]), (2, &json!([])));
    for row in rows {
        // A tile of the soft device draws 150 W.
        assert!(
            (number(&row["mean_watts"]) / 150.0 - 1.0).abs() < 0.1,
            "{row}"
        );
        assert!(
            (0.2..=number(&report["seconds"])).contains(&number(&row["seconds"])),
            "{row}"
        );
        assert!((number(&row["mean_megahertz"]) - 1600.0).abs() < 1e-6);
    }
    assert!(printed(&outcome.directory(), &[]).contains("1600 MHz  tile 1 of card"));
    let export = zescore_tests::export::Export::read(&outcome.directory());
    assert!(format!("{:?}", export.counters.keys()).contains("Power (W)"));

    let refused = on_tiles(&program.soft("ENERGY", 0), [0, 1, 2], "--energy");
    refused.assert_success();
    assert_eq!(
        refused
            .stderr
            .matches("energy was not measured: Sysman lacks the permission")
            .count(),
        1
    );
    let report = json(&refused.directory());
    assert_eq!(
        (&report["energy"], &report["operations"]["recorded"]),
        (&json!([]), &json!(3))
    );
}
