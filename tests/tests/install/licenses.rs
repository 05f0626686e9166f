//! The notices of the third-party code, which every way to install has to offer.

use std::fs;
use std::path::Path;
use std::process::Command;

use zescore_tests::parts::repository;

/// Gives `NAME-VERSION` of each crate of others that `cargo tree` finds linked into the product.
fn linked_crates() -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository(""));
    cargo.args(["tree", "--edges=normal,no-proc-macro", "--prefix=none"]);
    cargo.args(["-pzescore", "-pzescore-hooks", "-pzescore-soft-device"]);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    // Our own crates have their folder in parentheses, and repeated ones a star.
    let first_mentions = tree
        .lines()
        .filter(|it| !it.is_empty() && !it.contains('('));
    first_mentions.map(|it| it.replace(" v", "-")).collect()
}

pub fn assert_has_licenses(share: &Path) {
    let licenses = share.join("doc/zescore/licenses");
    let index = fs::read_to_string(licenses.join("README")).unwrap();
    let assert_has = |work: &str, phrases: &[&str]| {
        assert!(index.contains(&format!("\n{work}: ")), "{work}:\n{index}");
        let files = fs::read_dir(licenses.join(work)).expect(work);
        let texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        let text: String = texts.collect();
        let has_one = phrases.iter().any(|phrase| text.contains(phrase));
        assert!(has_one, "{work} lacks {phrases:?}:\n{text}");
    };
    assert_has("otf2", &["Technische Universitaet Dresden"]);
    assert_has("libgcc", &["GCC RUNTIME LIBRARY EXCEPTION"]);
    assert_has("rust-standard-library", &["The Rust Project Developers"]);

    let crates = linked_crates();
    assert!(crates.iter().any(|it| it.starts_with("dlmalloc-")));
    for name in crates {
        assert_has(&name, &["Permission", "Apache License", "Redistribution"]);
    }
    assert!(!index.contains("proptest"), "only tests use it:\n{index}");
}
