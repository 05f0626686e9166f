//! `zescore diff`.

use std::process::Command;

use serde_json::Value;
use zescore_tests::parts::product;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, cases, quiet_output};

use super::{number, row, said};

#[test]
fn what_is_faster_new_or_gone_is_told_from_what_is_the_same() {
    let programs = cases([false, true], |is_changed| {
        let gpu = Gpu::open();
        let list = gpu.synchronous(IN_ORDER);
        let kernels = match is_changed {
            false => [("solve", 600), ("same_a1b2c3d4", 300), ("old", 1)],
            true => [("solve", 100), ("same_99f00e17", 300), ("fresh", 1)],
        };
        for (name, milliseconds) in kernels {
            list.launch(gpu.kernel(name).lasting(milliseconds * MS), ());
        }
    });
    let outcomes: Vec<_> = programs
        .map(|(_, it)| it.profile_only().run(Launch::Launcher))
        .collect();
    let diff = |options: &[&str]| {
        let mut command = Command::new(product("zescore"));
        command
            .arg("diff")
            .args(options)
            .args(outcomes.iter().map(|it| it.directory()));
        command
    };
    let json: Value = quiet_output(&mut diff(&["--json"])).parse().unwrap();
    let kernels = &json["kernels"];
    assert_eq!(
        (&kernels[0]["name"], kernels.as_array().unwrap().len()),
        (&"solve".into(), 4)
    );
    let verdicts = ["solve", "old", "fresh"].map(|name| &row(kernels, name)["verdict"]);
    assert_eq!(verdicts, ["faster", "gone", "new"]);
    let same = row(kernels, "same_a1b2c3d4");
    let ratio = number(&same["b"]["seconds"]) / number(&same["a"]["seconds"]);
    assert!(
        same["verdict"] == "within_spread" || (ratio - 1.0).abs() > 0.05,
        "{same}"
    );
    let path = row(
        &json["call_paths"],
        "zeCommandListAppendLaunchKernel / solve",
    );
    assert_eq!(path["change_seconds"], kernels[0]["change_seconds"]);
    let text = quiet_output(&mut diff(&[]));
    assert!(
        text.contains("faster  solve\n") && text.contains("new  fresh\n"),
        "{text}"
    );

    let (status, message) = said(Command::new(product("zescore")).args(["diff", "/", "/"]));
    assert!(status == 1 && message.contains("\"/\""), "{message}");
}
