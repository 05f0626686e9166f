//! `zescore report`: its findings, its CSV, and its page in a real browser.

mod browser;
mod findings;
mod made_up;
mod names;
mod page;
mod places;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use zescore_tests::parts::product;
use zescore_tests::quiet_output;

fn command(directory: &Path, options: &[&str]) -> Command {
    let mut command = Command::new(product("zescore"));
    command.arg("report").args(options).arg(directory);
    command
}

/// What a report prints that has nothing to remark.
#[track_caller]
fn printed(directory: &Path, options: &[&str]) -> String {
    quiet_output(&mut command(directory, options))
}

#[track_caller]
fn json(directory: &Path) -> Value {
    serde_json::from_str(&printed(directory, &["--json"])).unwrap()
}

/// The exit status and the messages.
fn said(command: &mut Command) -> (i32, String) {
    let Output { status, stderr, .. } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8(stderr).unwrap())
}
