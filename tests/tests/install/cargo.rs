//! `cargo install --git`, which installs only the executable.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use zescore_tests::parts::optional;
use zescore_tests::{Launch, Program, need};

use crate::assert_measures;
use crate::licenses::assert_has_licenses;
use crate::source::{Source, UNOPTIMISED, scratch, succeed};

/// Installs into `root`, and leaves nothing else: no repository, no clone and no build folder.
fn install(root: &Path) {
    let source = Source::fresh();
    source.commit();

    // The clone goes into Cargo's home. This one borrows the user's settings and downloads.
    let (home, target) = (scratch(), scratch());
    let users = env::var_os("CARGO_HOME").map(Into::into);
    let users = users.unwrap_or_else(|| env::home_dir().unwrap().join(".cargo"));
    for name in ["config.toml", "registry"] {
        if users.join(name).exists() {
            symlink(users.join(name), home.path().join(name)).unwrap();
        }
    }
    let url = format!("file://{}", source.path().display());
    let mut cargo = source.command(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &url, "zescore", "--root"]);
    cargo.arg(root).env("CARGO_HOME", home.path());
    cargo.env("CARGO_TARGET_DIR", target.path());
    succeed(cargo.envs(UNOPTIMISED));
}

/// The library that a run preloads, which has to be the same for many that start at once.
fn preloaded(zescore: &Program) -> String {
    let run = zescore.clone().args(["run", "printenv", "LD_PRELOAD"]);
    let ranks = [(); 32].map(|()| run.start(Launch::Bare));
    let mut libraries = Vec::from(ranks.map(|rank| {
        let outcome = rank.wait();
        outcome.assert_success();
        assert!(!outcome.stderr.contains("ld.so"), "{}", outcome.stderr);
        outcome.stdout
    }));
    libraries.dedup();
    assert_eq!(libraries.len(), 1, "{libraries:?}");
    libraries[0].trim().to_owned()
}

/// This is one test, since the build takes most of its time.
#[test]
fn the_executable_brings_its_libraries() {
    let (heat, site) = (need!(optional("target/programs/heat")), scratch());
    let root = site.path().canonicalize().unwrap();
    let (executable, lib) = (root.join("bin/zescore"), root.join("lib"));
    let zescore = need!(Program::new(&executable));
    install(&root);

    let share = root.join("share");
    succeed(Command::new(&executable).arg("generate").arg(&share));
    assert_has_licenses(&share);

    let library = preloaded(&zescore);
    assert!(Path::new(&library).starts_with(&lib), "{library}");
    need!(assert_measures(&executable));

    // A copy of the command, as PALS makes one, needs no installation.
    let spool = scratch();
    fs::create_dir(spool.path().join("files")).unwrap();
    let mut copy = Command::new("cp");
    succeed(copy.arg(&executable).arg(spool.path().join("files")));
    need!(assert_measures(&spool.path().join("files/zescore")));

    // Without the launcher, the library finds the command although it is not on the PATH.
    let program = need!(Program::new(heat)).env("LD_PRELOAD", &library);
    let outcome = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results").bare();
    assert!(outcome.directory().join("profile.cubex").exists());

    // Permissions would not stop root from writing there, but a file in the way does.
    fs::remove_dir_all(&lib).unwrap();
    fs::write(&lib, "").unwrap();
    let library = preloaded(&zescore.env("HOME", root.display()));
    let cache = root.join(".cache/zescore");
    assert!(Path::new(&library).starts_with(cache), "{library}");
}
