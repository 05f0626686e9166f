//! A copy of the sources, which is deleted when it is dropped.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use zescore_tests::parts::{product, repository};

/// Cargo's variables for a build of a test's own. Optimising would take minutes, and show nothing
/// that the other tests do not.
pub const UNOPTIMISED: [(&str, &str); 2] = [
    ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
    ("CARGO_PROFILE_RELEASE_LTO", "off"),
];

pub struct Source(TempDir);

impl Source {
    /// Copies the sources, with nothing built and nothing fetched.
    pub fn fresh() -> Self {
        let source = Self(scratch());
        let entries = fs::read_dir(repository("")).unwrap().map(Result::unwrap);
        let is_source = |name: &str| !name.starts_with('.') && name != "target";
        let entries = entries.filter(|entry| is_source(&entry.file_name().to_string_lossy()));
        let mut copy = source.command("cp");
        succeed(copy.arg("-R").args(entries.map(|e| e.path())).arg("."));
        source
    }

    /// Copies the sources without what `configure` may have recorded.
    pub fn unconfigured() -> Self {
        let source = Self::fresh();
        succeed(source.command("rm").args(["-f", "config.mk"]));
        source
    }

    /// Copies the sources, and lends them what the checkout has fetched.
    pub fn fetched() -> Self {
        let source = Self::fresh();
        symlink(repository(".deps"), source.path().join(".deps")).unwrap();
        source
    }

    /// Copies the sources as after `make` and `make dist-build`, with the product under test as
    /// both builds.
    pub fn built() -> Self {
        let source = Self::fetched();
        let release = product("zescore").with_file_name("");
        fs::create_dir_all(source.path().join("target/dist/build")).unwrap();
        for build in ["target/release", "target/dist/build/release"] {
            symlink(&release, source.path().join(build)).unwrap();
        }
        source
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir(self.path());
        command
    }

    /// Makes the copy a Git repository.
    pub fn commit(&self) {
        let git = |arguments: &str| succeed(self.command("git").args(arguments.split(' ')));
        git("init");
        git("add --all");
        git("-c user.name=test -c user.email=test -c commit.gpgsign=false commit --message=Test");
    }

    /// Unpacks a tarball that make has packed.
    pub fn unpack(&self, name: &str, folder: &Path) {
        let mut tar = self.command("tar");
        tar.args(["-xf", &format!("target/dist/{name}.tar.gz")]);
        succeed(tar.arg("-C").arg(folder));
    }

    pub fn configure(&self, prefix: &Path) {
        // A checkout that was pointed to an OTF2 may have no other.
        let record = fs::read_to_string(repository("config.mk")).unwrap_or_default();
        let mut words = record.split_whitespace();
        let otf2 = words.find_map(|word| word.strip_prefix("-L")?.rsplit_once("/lib"));
        let mut configure = self.command(self.path().join("configure"));
        configure.args(otf2.map(|(prefix, _)| format!("--with-otf2={prefix}")));
        succeed(configure.arg(format!("--prefix={}", prefix.display())));
    }

    /// Takes the builds as they are. The strict umask must not keep other users out.
    pub fn make(&self, arguments: &[&str]) {
        let mut make = self.command("sh");
        make.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        make.args(["-c", r#"umask 077 && make --assume-old=all "$@""#, "sh"]);
        succeed(make.arg("--assume-old=dist-build").args(arguments));
    }
}

/// Makes a temporary folder outside the checkout.
pub fn scratch() -> TempDir {
    TempDir::with_prefix("zescore-test-").unwrap()
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{command:?}:\n{out}{err}");
}
