//! What `make dist` builds works with the C library 2.28, and with this machine's.
//!
//! Before 2.34, the functions for threads and for dynamic linking are in libraries of their own.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use zescore_tests::parts::{loader, namespaces, optional, repository};
use zescore_tests::report::Report;
use zescore_tests::{Program, need, quiet_output};

use crate::assert_command_measures;
use crate::licenses::assert_has_licenses;
use crate::make::DIST;
use crate::source::{Source, UNOPTIMISED, scratch, succeed};

const FILES: [&str; 3] = [
    "bin/zescore",
    "lib/libzescore.so",
    "lib/libzescore_soft_device.so",
];

/// The unpacked tarball, and programs that are linked for the old C library too.
struct Site {
    folder: TempDir,
    old_glibc: PathBuf,
    loader: PathBuf,
    unshare: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
enum Glibc {
    Old,
    Own,
}

impl Site {
    fn new() -> Option<Self> {
        let site = Self {
            folder: scratch(),
            old_glibc: optional(".deps/old-glibc")?,
            loader: loader("1.33")?,
            unshare: namespaces()?,
        };
        let source = Source::fetched();
        let mut make = source.command("make");
        make.env("ZESCORE_DEPS", repository(".deps"));
        succeed(
            make.arg("dist")
                .envs(UNOPTIMISED)
                .env_remove("CARGO_TARGET_DIR"),
        );
        source.unpack(DIST, site.folder.path());
        Some(site)
    }

    fn installed(&self, file: &str) -> PathBuf {
        self.folder.path().join(DIST).join(file)
    }

    /// Compiles a source in `tests/programs/`, and gives the output's path.
    fn compile(&self, source: &str, options: &[&str]) -> String {
        let name = format!("{source}{}", options.concat()).replace('/', "-");
        let output = self.folder.path().join(name);
        let mut cc = Command::new(self.old_glibc.join("cc"));
        cc.arg(repository("tests/programs").join(source));
        cc.args(options).arg("-I").arg(repository(".deps/include"));
        cc.args([
            "-pthread",
            "-Wl,--as-needed,--allow-shlib-undefined",
            "-ldl",
            "-lm",
        ]);
        cc.arg(self.loader.join("libze_loader.so.1"));
        succeed(cc.arg("-o").arg(&output));
        output.to_str().unwrap().to_owned()
    }

    /// A program all of whose processes have that C library. The old dynamic linker is mounted over
    /// the system's, so that it also starts the processes that zescore starts.
    fn program(&self, glibc: Glibc, executable: &Path) -> Option<Program> {
        let program = Program::new(executable)?.libraries(&[&self.loader]);
        let old = self.old_glibc.join("lib");
        let script = r#"mount --bind "$0/ld-linux-x86-64.so.2" /lib64/ld-linux-x86-64.so.2 &&
            LD_LIBRARY_PATH=$0:$LD_LIBRARY_PATH LD_PRELOAD=$PRELOAD exec "$@""#;
        let shell = ["sh", "-c", script, old.to_str().unwrap()];
        Some(match glibc {
            Glibc::Old => program.started_by("unshare", &[self.unshare, &shell].concat()),
            Glibc::Own => {
                program.started_by("sh", &["-c", r#"LD_PRELOAD=$PRELOAD exec "$@""#, "sh"])
            }
        })
    }
}

#[track_caller]
fn assert_needs_only_glibc_2_28(file: &Path) {
    let mut readelf = Command::new("readelf");
    let text = quiet_output(readelf.args(["--dynamic", "--version-info"]).arg(file));
    assert!(
        !text.contains("RPATH") && !text.contains("RUNPATH"),
        "{text}"
    );
    let of_glibc = [
        "libc",
        "ld-linux-x86-64",
        "libm",
        "libdl",
        "libpthread",
        "librt",
        "libutil",
    ];
    for line in text.lines().filter(|line| line.contains("(NEEDED)")) {
        let name = line.split(['[', '.']).nth(1).unwrap();
        assert!(of_glibc.contains(&name), "{file:?} needs {name}");
    }
    let versions: Vec<_> = text.split("Name: GLIBC_").skip(1).collect();
    assert!(!versions.is_empty(), "{text}");
    for version in versions {
        let minor = version
            .strip_prefix("2.")
            .and_then(|it| it.split(['.', ' ']).next());
        let minor = minor.and_then(|it| it.parse::<u32>().ok());
        assert!(minor.is_some_and(|it| it <= 28), "{file:?}:\n{text}");
    }
}

/// Measures programs that meet our `dlsym`, `dlopen`, `exec`, threads and heap. Each launches ten
/// kernels. No launcher is there, so the library has to start the command itself.
fn assert_interposes(site: &Site, glibc: Glibc) -> Option<()> {
    let compile = |name, options| site.compile(&format!("safety/{name}.c"), options);
    let (shared, instrumented) = (&["-shared", "-fPIC"][..], &["-finstrument-functions"][..]);
    let (work, open) = (compile("work", &[]), compile("open", &[]));
    let (plugin, tool) = (compile("work", shared), compile("other-dlsym", shared));
    let (cancel, handler) = (
        compile("cancel", instrumented),
        compile("handler", instrumented),
    );
    let execveat = site.compile("install/execveat.c", &[]);
    let ours = site.installed(FILES[1]).display().to_string();
    let cases: [(&String, &[&str], &String); 8] = [
        (&open, &["local", &plugin], &ours),
        (&open, &["deepbind", &plugin], &ours),
        (&work, &[], &format!("{tool}:{ours}")),
        (&work, &[], &format!("{ours}:{tool}")),
        (&cancel, &["launching"], &ours),
        (&cancel, &["asynchronous"], &ours),
        (&handler, &[], &ours),
        (&execveat, &[&work], &ours),
    ];
    for (executable, arguments, preload) in cases {
        let program = site.program(glibc, executable.as_ref())?.args(arguments);
        let program = program
            .driver(site.installed(FILES[2]))
            .env("PRELOAD", preload);
        let outcome = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results").bare();
        let case = format!("{glibc:?} {executable} {arguments:?} {preload}");
        assert!(outcome.directory().join("profile.cubex").exists(), "{case}");
        let report = Report::read(&outcome.directory());
        let steps = report.kernels.iter().find(|it| it.name == "step");
        assert_eq!(steps.map(|it| it.count), Some(10), "{case}");
        assert!(report.complete, "{case}: {:?}", report.notices);
    }
    Some(())
}

/// This is one test, since the build takes most of its time.
#[test]
fn the_tarball_measures_with_an_old_and_a_new_c_library() {
    let site = need!(Site::new());
    for file in FILES {
        assert_needs_only_glibc_2_28(&site.installed(file));
    }
    assert_has_licenses(&site.installed("share"));

    let (zescore, version) = (
        site.installed(FILES[0]),
        site.compile("install/glibc.c", &[]),
    );
    let run = need!(site.program(Glibc::Old, &zescore)).args(["run", &version]);
    assert_eq!(run.bare().stdout, "2.28\n");

    let heat = site.compile("c/heat.c", &[]);
    for glibc in [Glibc::Old, Glibc::Own] {
        assert_command_measures(need!(site.program(glibc, &zescore)), heat.as_ref());
        need!(assert_interposes(&site, glibc));
    }
}
