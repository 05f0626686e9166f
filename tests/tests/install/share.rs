//! The files that other programs read, from an install that has been moved.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use zescore_tests::parts::{optional, repository};
use zescore_tests::{Program, need, quiet_output};

use crate::source::{Source, scratch};

struct Site {
    prefix: PathBuf,
    scratch: TempDir,
}

impl Site {
    fn new() -> Self {
        let scratch = scratch();
        let root = scratch.path().canonicalize().unwrap();
        let (first, prefix) = (root.join("first"), root.join("moved"));
        Source::built().make(&["install", &format!("PREFIX={}", first.display())]);
        fs::rename(first, &prefix).unwrap();
        Self { prefix, scratch }
    }

    /// What a script prints that has the prefix as `$P`, and no variable of this shell.
    #[track_caller]
    fn bash(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.current_dir(&self.scratch).env_clear();
        bash.env("PATH", "/usr/bin:/bin").env("P", &self.prefix);
        quiet_output(bash.args(["-ec", script]))
    }

    /// The first words of the lines under a heading of `--help`, without a short option's.
    fn help(&self, subcommand: &str, heading: &str) -> Vec<String> {
        let help = self.bash(&format!("$P/bin/zescore {subcommand} --help"));
        let (_, section) = help.split_once(heading).unwrap();
        let lines = section.lines().skip(1);
        let lines = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
        let entries = lines.filter(|line| !line.starts_with("        "));
        let names = entries.filter_map(|line| line.split_whitespace().find(|w| !w.ends_with(',')));
        let names: Vec<_> = names
            .filter(|&name| name != "help")
            .map(String::from)
            .collect();
        assert!(!names.is_empty(), "{help}");
        names
    }
}

#[test]
fn pkg_config_builds_a_program_that_measures_itself() {
    let (pkg_config, site) = (need!(optional(".deps/bin/pkg-config")), Site::new());
    let source = repository("tests/programs/user/macros.c");
    site.bash(&format!(
        "export PKG_CONFIG_PATH=$P/lib/pkgconfig
         cc -pthread {source:?} $({pkg_config:?} --cflags --libs zescore) -o app"
    ));
    let program = need!(Program::new(site.scratch.path().join("app")));
    let program = program.env("SCOREP_ENABLE_TRACING", true);
    let outcome = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results").bare();
    let trace = outcome.results().trace;
    assert!(trace.calls().any(|call| call.name() == "solve"));
}

#[test]
fn the_man_pages_have_all_that_the_help_has() {
    let (mandoc, site) = (need!(optional(".deps/bin/mandoc")), Site::new());
    let assert_has = |page: &str, words: &[String]| {
        // Bold and italic letters are typed over, with a backspace.
        let text = site.bash(&format!(
            "{mandoc:?} -W error -T ascii $P/share/man/man1/{page}.1 | sed 's/.\\x08//g'"
        ));
        for word in words {
            assert!(text.contains(word), "{word} is missing:\n{text}");
        }
    };
    let subcommands = site.help("", "Commands:");
    assert_has("zescore", &subcommands);
    assert_has("zescore-run", &site.help("run", "Variables"));
    for name in &subcommands {
        assert_has(&format!("zescore-{name}"), &site.help(name, "Options:"));
    }
    let pages = site.bash("ls $P/share/man/man1");
    assert_eq!(pages.lines().count(), 1 + subcommands.len(), "{pages}");
}

#[test]
fn bash_completes_what_is_public() {
    let site = Site::new();
    let offers = |words: &str| {
        site.bash(&format!(
            "source $P/share/bash-completion/completions/zescore
             COMP_WORDS=(zescore {words}) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             complete -p zescore | grep -q -- '-F _zescore'
             _zescore zescore ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}} || true
             echo \"${{COMPREPLY[@]}}\""
        ))
    };
    assert_eq!(offers("fin"), "finalize\n");
    assert_eq!(offers("run --so"), "--soft-device\n");
    assert_eq!(offers("gen"), "\n");
    assert_eq!(offers("doctor --pro"), "\n");
    site.bash("grep -q finalize $P/share/zsh/*/_zescore && grep -q finalize $P/share/fish/*/*");
}

#[test]
fn the_module_finds_its_prefix_through_a_link() {
    let (modulecmd, site) = (need!(optional(".deps/bin/modulecmd")), Site::new());
    let module = concat!("zescore/", env!("CARGO_PKG_VERSION"));
    let (own, linked) = (site.prefix.join("share/modulefiles"), site.scratch.path());
    fs::create_dir(linked.join("zescore")).unwrap();
    symlink(own.join(module), linked.join(module)).unwrap();
    for folder in [&own, linked] {
        let output = site.bash(&format!(
            "export MODULEPATH={folder:?}
             eval \"$({modulecmd:?} bash load zescore)\"
             echo $(command -v zescore) $PKG_CONFIG_PATH $MANPATH
             eval \"$({modulecmd:?} bash unload zescore)\"
             echo $PATH $PKG_CONFIG_PATH $MANPATH"
        ));
        assert_eq!(
            output.replace(site.prefix.to_str().unwrap(), "P"),
            "P/bin/zescore P/lib/pkgconfig P/share/man:\n/usr/bin:/bin\n"
        );
    }
}
