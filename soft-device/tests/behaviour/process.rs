//! Runs each test in a process of its own, since the driver reads its settings once.

use serde_json::{Map, Value};
use std::path::Path;
use std::process::{Command, Output};

const LOADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.deps/loader/1.33");
const CHILD: &str = "IS_SOFT_DEVICE_TEST_CHILD";

/// A child that takes longer has hung. This bounds every wait and loop in the body of a test.
const DEADLINE_SECONDS: &str = "180";

/// Declares a test whose body runs in a child process with the given variables. It must succeed in
/// silence, unless a `then` clause checks its output, and the file that `FILE` as a value names.
macro_rules! case {
    (fn $name:ident($($variable:ident = $value:literal),*) $body:block) => {
        case!(fn $name($($variable = $value),*) $body then |output, _| {
            assert_eq!(crate::process::messages(output), "")
        });
    };
    (fn $name:ident($($variable:ident = $value:literal),*) $body:block then $check:expr) => {
        #[test]
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            crate::process::run(path, &[$((stringify!($variable), $value)),*], || $body, $check);
        }
    };
}

pub fn run(path: &str, variables: &[(&str, &str)], body: fn(), check: fn(&Output, &str)) {
    if std::env::var_os(CHILD).is_some() {
        return body();
    }
    if !Path::new(LOADER).exists() {
        return eprintln!("skipped: {LOADER} is missing");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let tests = std::env::current_exe().unwrap();
    let (_crate, test) = path.split_once("::").unwrap();
    let mut child = Command::new("timeout");
    child
        .args(["--signal=KILL", DEADLINE_SECONDS])
        .arg(&tests)
        .args(["--exact", "--nocapture", test]);
    child.env(CHILD, "1").env("LD_LIBRARY_PATH", LOADER);
    child.env(
        "ZE_ENABLE_ALT_DRIVERS",
        tests.with_file_name("libzescore_soft_device.so"),
    );
    for &(variable, value) in variables {
        child.env(
            variable,
            if value == "FILE" {
                file.path()
            } else {
                Path::new(value)
            },
        );
    }
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    check(&output, &std::fs::read_to_string(file.path()).unwrap());
}

/// The counts of the calls that were refused, blocked, tolerated or misused.
pub fn notices(counts: &str) -> Value {
    let mut counts: Map<_, _> = serde_json::from_str(counts).unwrap();
    counts.retain(|key, _| key.contains(':'));
    Value::Object(counts)
}

/// The standard error of a child that must have succeeded.
pub fn messages(output: &Output) -> String {
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {messages}", output.status);
    messages
}
