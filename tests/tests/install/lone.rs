//! PALS copies the executable that it starts, and nothing else, into a spool folder on each node.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use zescore_tests::parts::optional;
use zescore_tests::{Launch, Program, need, quiet_output};

use crate::assert_command_measures;
use crate::source::{Source, scratch, succeed};

/// A folder with the installation `own`, and a copy of its command in `spool`.
struct Node(TempDir);

impl Node {
    fn new() -> Self {
        let node = Self(scratch());
        let prefix = format!("PREFIX={}", node.path("own").display());
        Source::built().make(&["install", &prefix]);
        fs::create_dir(node.path("spool")).unwrap();
        node.run("cp", &["own/bin/zescore", "spool"]);
        node
    }

    /// Adds the installation `other`, whose command has another build ID.
    fn with_another_build(self) -> Self {
        self.run("cp", &["-R", "own", "other"]);
        let command = self.path("other/bin/zescore");
        let notes = quiet_output(Command::new("readelf").arg("-n").arg(&command));
        let (_, id) = notes.split_once("Build ID: ").unwrap();
        let byte = |index: usize| u8::from_str_radix(&id[2 * index..][..2], 16).unwrap();
        let id: Vec<_> = (0..20).map(byte).collect();
        let mut contents = fs::read(&command).unwrap();
        let start = contents.windows(id.len()).position(|it| it == id).unwrap();
        contents[start] ^= 1;
        fs::write(command, contents).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        succeed(Command::new(program).current_dir(&self.0).args(arguments));
    }

    /// The copy, with these folders of the node first on its PATH.
    fn copy(&self, folders: &[&str]) -> Option<Program> {
        let folders = folders.iter().map(|folder| self.path(folder));
        let path = std::env::join_paths(folders.chain(["/usr/bin".into()])).unwrap();
        Some(Program::new(self.path("spool/zescore"))?.env("PATH", path.display()))
    }

    #[track_caller]
    fn assert_takes_its_own_library(&self, copy: &Program) {
        let outcome = copy.clone().args(["run", "printenv", "LD_PRELOAD"]).bare();
        let library = Path::new(outcome.stdout.trim());
        assert_eq!(library, self.path("own/lib/libzescore.so"));
    }
}

#[test]
fn a_copy_finds_its_own_build_on_the_path() {
    let node = Node::new().with_another_build();
    fs::create_dir(node.path("links")).unwrap();
    symlink("../own/bin/zescore", node.path("links/zescore")).unwrap();
    let copy = need!(node.copy(&["spool", "absent", "other/bin", "links"]));
    node.assert_takes_its_own_library(&copy);
    assert_command_measures(copy, &need!(optional("target/programs/heat")));
}

#[test]
fn a_copy_finds_the_prefix_that_the_module_names() {
    let node = Node::new();
    let copy = need!(node.copy(&["spool"])).env("ZESCORE_ROOT", node.path("own").display());
    node.assert_takes_its_own_library(&copy);
    assert_command_measures(copy, &need!(optional("target/programs/heat")));
}

#[test]
fn a_copy_without_its_own_build_names_the_cure() {
    let node = Node::new().with_another_build();
    let (alone, other) = (need!(node.copy(&["spool"])), node.path("other"));
    let refusal = format!("{:?} is another build", other.join("bin/zescore"));
    for (copy, cause) in [
        (alone.clone(), "no installation is on the PATH"),
        (alone.env("ZESCORE_ROOT", other.display()), &refusal),
        (need!(node.copy(&["other/bin"])), &refusal),
    ] {
        let outcome = copy.args(["run", "echo", "started"]).run(Launch::Bare);
        assert!(!outcome.status.success() && outcome.stdout.is_empty());
        for phrase in [cause, "set ZESCORE_ROOT", "mpiexec --no-transfer"] {
            assert!(outcome.stderr.contains(phrase), "{}", outcome.stderr);
        }
    }
}
