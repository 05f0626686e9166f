//! Runs the command, without the real libraries and without this shell's variables.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod waiting;

pub use zescore_sample as sample;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const BUILT: &str = env!("CARGO_BIN_EXE_zescore");

/// A script that stands for a GPU program, by bringing the ready journal `$JOURNAL`.
pub const BRING_JOURNAL: &str = r#"cp "$JOURNAL" "$ZESCORE_DIRECTORY/journal-$ZESCORE_RUN/$$.zsj""#;

pub fn zescore() -> Command {
    bare(BUILT.as_ref())
}

fn bare(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command
}

/// `zescore` in `<prefix>/bin`, empty libraries in `<prefix>/lib`, and a folder to work in.
pub struct Installation {
    pub prefix: PathBuf,
    pub work: PathBuf,
    _scratch: TempDir,
}

impl Installation {
    pub fn new() -> Self {
        Self::named("prefix")
    }

    pub fn named(name: &str) -> Self {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (prefix, work) = (root.join(name), root.join("work"));
        let (bin, lib) = (prefix.join("bin"), prefix.join("lib"));
        for folder in [&bin, &lib, &work] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::hard_link(BUILT, bin.join("zescore")).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-xc", "/dev/null", "-o"]);
        sample::quiet_output(compiler.arg(lib.join("libzescore.so")));
        fs::write(lib.join("libzescore_soft_device.so"), "").unwrap();
        Self {
            prefix,
            work,
            _scratch: scratch,
        }
    }

    /// `zescore run` with these arguments.
    pub fn run(&self, arguments: &[&str]) -> Command {
        let mut command = bare(&self.prefix.join("bin/zescore"));
        command.current_dir(&self.work).arg("run").args(arguments);
        command
    }

    /// `zescore run` with these options, on a shell script.
    pub fn script(&self, options: &[&str], script: &str) -> Command {
        self.run(&[options, &["--", "sh", "-c", script]].concat())
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut names: Vec<_> = entries
        .map(|e| e.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn stdout(output: &Output) -> &str {
    str::from_utf8(&output.stdout).unwrap()
}

pub fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[track_caller]
pub fn assert_one_message(output: &Output, status: i32, part: &str) {
    let text = stderr(output);
    assert!(text.contains(part) && text.lines().count() == 1, "{text}");
    assert_eq!(output.status.code(), Some(status), "{text}");
}
