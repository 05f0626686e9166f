//! What Intel's compiler makes of kernels, and where Intel's driver says that they run.

use std::process::Command;

use serde_json::{Value, json};
use zescore_tests::parts::product;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{
    Driver, Launch, Outcome, Program, check_each, need, on_each, program, quiet_output,
};

fn report(outcome: &Outcome) -> Value {
    outcome.assert_success();
    let mut command = Command::new(product("zescore"));
    quiet_output(command.args(["report", "--json"]).arg(outcome.directory()))
        .parse()
        .unwrap()
}

#[test]
fn resources_are_the_compilers_and_its_time_is_jit() {
    let program =
        need!(Program::built("card-resources")).env("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu");
    let program = program
        .env("SCOREP_ENABLE_UNWINDING", "true")
        .env("NEO_CACHE_PERSISTENT", 0);
    check_each(on_each(Driver::INTELS, [((), program)]), |_, program| {
        let outcome = program.run(Launch::Launcher);
        let report = report(&outcome);
        let kernel = |name: &str| {
            let mut all = report["kernels"].as_array().unwrap().iter();
            all.find(|it| it["short_name"] == name).unwrap()
        };
        assert_eq!(outcome.stdout.lines().count(), 3);
        for line in outcome.stdout.lines() {
            let (name, expected) = line.split_once(' ').unwrap();
            let found = ["simd_width", "spill_bytes", "private_bytes"]
                .map(|key| kernel(name)[key].to_string());
            assert_eq!(found.join(" "), expected, "{name}");
            assert!(
                kernel(name)["file"]
                    .as_str()
                    .unwrap()
                    .ends_with("card/resources.cpp")
            );
        }
        let facts = |name| json!(["simd_width", "registers"].map(|key| &kernel(name)[key]));
        assert_eq!(
            [facts("Mix<4>"), facts("Mix<96>")],
            [json!([16, 256]), json!([32, 128])]
        );
        assert!(kernel("Mix<96>")["spill_bytes"] != 0 && kernel("Mix<4>")["spill_bytes"] == 0);
        assert!(kernel("Lookup")["private_bytes"] != 0);
        assert_eq!(kernel("Lookup")["local_bytes"], 2048);

        let advice = report["findings"]["advice"].to_string();
        assert!(
            advice.contains("`Mix<96>` spills") && advice.contains("Ahead-of-time"),
            "{advice}"
        );
        let paths = report["call_paths"].as_array().unwrap();
        let callers = paths.iter().filter(|it| it["kind"] == "caller");
        assert!(
            callers
                .clone()
                .all(|it| !it["name"].as_str().unwrap().starts_with("sycl::"))
        );
        let compiling = paths.iter().filter(|it| it["name"] == "zeModuleCreate");
        assert!(
            compiling.clone().count() > 0 && compiling.clone().all(|it| !it["parent"].is_null())
        );
    });
}

#[test]
fn a_tile_has_its_number_however_the_driver_shows_it() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.synchronous(IN_ORDER).launch(gpu.kernel("work"), ());
    });
    let cases = [
        ("FLAT", "0", json!(0)),
        ("FLAT", "1", json!(1)),
        ("COMPOSITE", "0.1", json!(1)),
        ("COMPOSITE", "0", Value::Null),
    ];
    let programs = cases.map(|case| {
        let program = program
            .clone()
            .card("TILES", 2)
            .env("ZE_FLAT_DEVICE_HIERARCHY", case.0);
        (case.2, program.env("ZE_AFFINITY_MASK", case.1))
    });
    check_each(on_each(Driver::INTELS, programs), |(_, tile), program| {
        assert_eq!(
            report(&program.run(Launch::Launcher))["placements"][0]["tile"],
            tile
        );
    });
}
