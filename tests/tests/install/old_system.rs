//! Building on a system such as SLES 15 or RHEL 8, with a network and without one.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use zescore_tests::parts::{namespaces, optional};
use zescore_tests::{need, quiet_output};

use crate::assert_measures;
use crate::licenses::assert_has_licenses;
use crate::source::{Source, UNOPTIMISED, scratch, succeed};

/// A folder with this machine's commands, but for the package managers, Python and OTF2.
struct Commands(TempDir);

impl Commands {
    fn new() -> Self {
        const ABSENT: &str = "apt dpkg micromamba python pip otf2 pkg-config";
        let commands = Self(scratch());
        let toolchain = Path::new(env!("CARGO")).with_file_name("");
        let path = env::var_os("PATH").unwrap();
        let folders = [toolchain].into_iter().chain(env::split_paths(&path));
        for entry in folders.flat_map(fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let link = commands.0.path().join(&name);
            if !ABSENT.split(' ').any(|it| name.starts_with(it)) && !link.is_symlink() {
                symlink(entry.path(), link).unwrap();
            }
        }
        commands
    }

    /// The PATH of a system that has the Python of this prefix.
    fn with_python(&self, prefix: &Path) -> PathBuf {
        let path = env::join_paths([self.0.path(), &prefix.join("bin")]);
        path.unwrap().into()
    }
}

#[test]
fn make_fetches_otf2_with_python_3_6_and_no_pip() {
    let python = need!(optional(".deps/old-python")).join("bin/python3");
    let (source, commands, without_pip) = (Source::unconfigured(), Commands::new(), scratch());
    let mut venv = Command::new(python);
    succeed(
        venv.args(["-m", "venv", "--without-pip"])
            .arg(without_pip.path()),
    );

    // The test below compiles the Rust code with such an OTF2.
    let mut shell = source.command("sh");
    shell.env("PATH", commands.with_python(without_pip.path()));
    succeed(shell.args(["-c", "make CARGO=true && ./configure"]));
    let record = fs::read_to_string(source.path().join("config.mk")).unwrap();
    assert!(record.contains("OTF2_VERSION = 3.2\n"), "{record}");
    let symbols = quiet_output(source.command("nm").arg(".deps/otf2/lib/libotf2.a"));
    assert!(symbols.contains(" T OTF2_Archive_Open\n"));
}

/// This is one test, since the build takes most of its time.
#[test]
fn the_source_tarball_builds_without_a_network() {
    let (python, unshare) = (need!(optional(".deps/old-python")), need!(namespaces()));
    let (source, commands, site) = (Source::unconfigured(), Commands::new(), scratch());
    source.commit();
    fs::write(source.path().join("untracked"), "").unwrap();
    let mut make = source.command("make");
    make.env("PATH", commands.with_python(&python));
    succeed(make.arg("dist-source").env_remove("CARGO_TARGET_DIR"));
    let name = concat!("zescore-", env!("CARGO_PKG_VERSION"));
    source.unpack(name, site.path());
    drop(source);
    let (unpacked, prefix) = (site.path().join(name), site.path().join("prefix"));
    assert!(!unpacked.join("untracked").exists());

    // This machine has no Python at all, and its Cargo has never downloaded a crate.
    let mut offline = Command::new("unshare");
    offline.current_dir(&unpacked).env_clear().envs(UNOPTIMISED);
    offline.env("PATH", commands.0.path());
    offline.env("CARGO_HOME", site.path().join("cargo"));
    offline.args(unshare).args(["--net", "sh", "-c"]);
    offline.arg(r#"./configure --prefix="$0" && make && make install"#);
    succeed(offline.arg(&prefix));
    fs::remove_dir_all(unpacked).unwrap();

    assert_has_licenses(&prefix.join("share"));
    need!(assert_measures(&prefix.join("bin/zescore")));
}
