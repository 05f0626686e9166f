//! The ways to install, each from a copy of the sources that is deleted before the first use.

mod cargo;
mod licenses;
mod lone;
mod make;
mod old_glibc;
mod old_system;
mod share;
mod source;

use std::path::Path;

use zescore_tests::parts::optional;
use zescore_tests::{Launch, Program};

/// Measures a program on the soft device, with nothing of zescore's but this command.
#[track_caller]
fn assert_measures(zescore: &Path) -> Option<()> {
    assert_command_measures(Program::new(zescore)?, &optional("target/programs/heat")?);
    Some(())
}

#[track_caller]
fn assert_command_measures(zescore: Program, heat: &Path) {
    let command = zescore.driver("not-the-soft-device.so");
    let run = command.clone().args(["run", "--soft-device", "--trace"]);
    let run = run.args(["-o", "results", "--", heat.to_str().unwrap()]);
    let measured = run.bare().results();
    measured.assert_agrees();
    assert_eq!(measured.trace.kernels().count(), 300);
    assert!(measured.outcome.directory().join("profile.cubex").exists());

    let doctor = command.args(["doctor", "--soft-device"]).run(Launch::Bare);
    assert!(doctor.status.success(), "{}", doctor.stdout);
}
