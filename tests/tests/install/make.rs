//! `make install`, `make uninstall` and `make dist`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use zescore_tests::parts::repository;
use zescore_tests::{need, quiet_output};

use crate::assert_measures;
use crate::licenses::assert_has_licenses;
use crate::source::{Source, scratch, succeed};

/// The name of the tarball that `make dist` packs.
pub const DIST: &str = concat!("zescore-", env!("CARGO_PKG_VERSION"), "-x86_64-linux");

/// The paths below `folder` that meet a condition of `find`, in order.
fn find(folder: &Path, condition: &str) -> Vec<String> {
    let mut find = Command::new("find");
    find.arg(folder).args(condition.split(' '));
    let output = quiet_output(find.args(["-printf", "%P\n"]));
    let mut paths: Vec<_> = output.lines().map(String::from).collect();
    paths.sort();
    paths
}

#[test]
fn an_install_measures() {
    let (source, site) = (Source::built(), scratch());
    let prefix = site.path().join("my tools");
    source.configure(&prefix);
    source.make(&["install"]);
    drop(source);

    let libraries = ["libzescore.so", "libzescore_soft_device.so"];
    assert_eq!(find(&prefix.join("lib"), "-name *.so"), libraries);
    let manual = prefix.join("share/doc/zescore/doc");
    assert!(manual.join("user/commands.md").exists());
    assert!(manual.join("internals/architecture.md").exists());
    let private = find(&prefix, "! -perm -o=r");
    assert!(private.is_empty(), "others cannot read {private:?}");
    need!(assert_measures(&prefix.join("bin/zescore")));
}

#[test]
fn uninstall_removes_ours_and_no_more() {
    let (source, stage) = (Source::built(), scratch());
    let destdir = format!("DESTDIR={}", stage.path().display());
    source.make(&["install", "PREFIX=/opt/tools", &destdir]);
    let theirs = ["opt/tools/include/scorep/other.h", "opt/tools/lib/other.so"];
    for file in theirs {
        fs::write(stage.path().join(file), "").unwrap();
    }
    source.make(&["uninstall", "PREFIX=/opt/tools", &destdir]);
    assert_eq!(find(stage.path(), "! -type d"), theirs);
}

#[test]
fn the_tarball_is_an_install_that_works_anywhere() {
    let (source, site) = (Source::built(), scratch());
    let [installed, unpacked, link] =
        ["installed", "unpacked", "link"].map(|n| site.path().join(n));
    let prefix = format!("PREFIX={}", installed.display());
    source.make(&["install", "dist", &prefix]);
    source.unpack(DIST, site.path());
    fs::rename(site.path().join(DIST), &unpacked).unwrap();
    succeed(Command::new("diff").arg("-r").args([&installed, &unpacked]));
    fs::remove_dir_all(installed).unwrap();

    // The product was built in the real checkout, which a test cannot delete.
    let mut grep = Command::new("grep");
    grep.args(["-rlF", "-e"]).arg(source.path());
    for entry in fs::read_dir(repository("")).unwrap() {
        let path = entry.unwrap().path();
        grep.arg("-e").arg(path.canonicalize().unwrap_or(path));
    }
    let references = grep.arg(&unpacked).output().unwrap();
    assert_eq!(references.status.code(), Some(1), "{references:?}");
    drop(source);

    symlink(unpacked.join("bin/zescore"), &link).unwrap();
    assert_has_licenses(&unpacked.join("share"));
    need!(assert_measures(&link));
}
