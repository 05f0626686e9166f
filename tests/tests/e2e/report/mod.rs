//! `zescore report`: its findings, its CSV, and its page in a real browser.

mod browser;
mod devices;
mod diff;
mod findings;
mod kernels;
mod made_up;
mod names;
mod page;
mod page_search;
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

/// The finding of one kind, if the report has it.
fn advice<'a>(findings: &'a Value, kind: &str) -> Option<&'a Value> {
    let mut all = findings["advice"].as_array().unwrap().iter();
    all.find(|advice| advice["kind"] == kind)
}

/// The row of a table that has this name.
#[track_caller]
fn row<'a>(table: &'a Value, name: &str) -> &'a Value {
    let found = table
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {table}"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The exit status and the messages.
fn said(command: &mut Command) -> (i32, String) {
    let Output { status, stderr, .. } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8(stderr).unwrap())
}
