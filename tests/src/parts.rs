//! Where the product and the tests' optional parts are, and how a test without one is skipped.

use std::path::{Path, PathBuf};
use std::process::Command;

use zescore_sample::{skip, skip_unless_in_ci};

/// Unwraps an optional part, or ends the test. The function that gave `None` has reported the skip.
#[macro_export]
macro_rules! need {
    ($part:expr) => {
        match $part {
            Some(part) => part,
            None => return,
        }
    };
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap().join(path)
}

/// A file of the product: in `ZESCORE_TEST_PRODUCT`, or else built with this test's profile.
pub fn product(name: &str) -> PathBuf {
    let folder = match std::env::var_os("ZESCORE_TEST_PRODUCT") {
        Some(folder) => repository("").join(folder),
        None => {
            let test = std::env::current_exe().unwrap();
            test.ancestors().nth(2).unwrap().to_owned()
        }
    };
    let path = folder.join(name);
    assert!(path.exists(), "{path:?} is missing: `make test` builds it");
    path
}

/// Finds a file that `make test` fetches or builds. Without it a test is skipped, except in CI.
pub fn optional(path: &str) -> Option<PathBuf> {
    let found = repository(path);
    if found.exists() {
        return Some(found);
    }
    skip_unless_in_ci(&format!("{path} is missing; `make test` provides it"));
    None
}

/// Public sample files, which are not part of the project. Without them a test is skipped, also in
/// CI.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = Some(repository("../shared").join(path)).filter(|it| it.exists());
    if found.is_none() {
        skip(&format!("../shared/{path} is missing"));
    }
    found
}

/// The options with which `unshare` makes this user root over the namespaces that it adds.
pub fn namespaces() -> Option<&'static [&'static str]> {
    let works = |options: &&[&str]| {
        let mut unshare = Command::new("unshare");
        unshare
            .args(*options)
            .args(["--uts", "--time", "--fork", "true"]);
        unshare.output().is_ok_and(|output| output.status.success())
    };
    let ways: [&[&str]; 2] = [&["--mount"], &["--map-root-user", "--mount"]];
    let found = ways.into_iter().find(works);
    if found.is_none() {
        skip_unless_in_ci("`unshare` cannot make namespaces");
    }
    found
}

/// The folder of a Level Zero loader: `1.8`, `1.21`, `1.33` or `default`.
pub fn loader(version: &str) -> Option<PathBuf> {
    optional(&format!(".deps/loader/{version}"))
}

pub(crate) const OTF2_PRINT: &str = ".deps/bin/otf2-print";
