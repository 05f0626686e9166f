//! Compiles the programs in `programs/user/` and `programs/safety/`, against the library that is
//! under test.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::parts::{loader, optional, product, repository};
use crate::{Program, quiet_output};

#[derive(Clone, Copy, Debug)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

/// A compiler's command line. Any warning fails the test.
pub struct Build(Command);

/// The compiler's output, which is deleted when this value is dropped.
pub struct Built(TempDir);

impl Build {
    /// Compiles a source in `programs/user/`, with no further options. Gives `None` if the test has
    /// to be skipped.
    pub fn of(language: Language, source: &str) -> Option<Self> {
        let (compiler, dialect): (PathBuf, &[&str]) = match language {
            Language::C => ("cc".into(), &["-std=c99", "-pthread"]),
            Language::Cxx => (optional(".deps/bin/g++")?, &["-std=c++11", "-xc++"]),
            Language::Fortran => (optional(".deps/bin/gfortran")?, &["-std=f2008"]),
        };
        let build = Self(Command::new(compiler)).args(dialect);
        let build = build.args(["-Wall", "-Wextra", "-pedantic", "-Wshadow"]);
        Some(build.args([repository("tests/programs/user").join(source)]))
    }

    /// Compiles a source in `programs/user/` with Score-P's macros on, and links it to the library.
    pub fn enabled(language: Language, source: &str) -> Option<Self> {
        Some(Self::of(language, source)?.with_macros())
    }

    /// Compiles a source in `programs/safety/`, linked to the loader if it calls Level Zero.
    pub fn for_safety(source: &str) -> Option<Self> {
        let compiler = match source.ends_with(".c") {
            true => "cc".into(),
            false => optional(".deps/bin/gfortran")?,
        };
        let build = Self(Command::new(compiler)).args(["-g", "-Wall", "-Wextra", "-pthread"]);
        let build = build.args(["-isystem".as_ref(), &*repository(".deps/include")]);
        let build = build.args([repository("tests/programs/safety").join(source)]);
        let build = build.args(["-Wl,--as-needed,--allow-shlib-undefined", "-ldl"]);
        Some(build.args([loader("default")?.join("libze_loader.so.1")]))
    }

    pub fn with_macros(self) -> Self {
        let library = product("libzescore.so");
        let build = self
            .own_headers()
            .link(library.parent().unwrap(), "zescore");
        build.args(["-DSCOREP_USER_ENABLE"])
    }

    pub fn shared(self) -> Self {
        self.args(["-shared", "-fPIC"])
    }

    pub fn instrumented(self) -> Self {
        self.args(["-finstrument-functions"])
    }

    pub fn own_headers(self) -> Self {
        self.headers(&repository("include"))
    }

    pub fn headers(self, folder: &Path) -> Self {
        self.args(["-I".as_ref(), folder])
    }

    pub fn link(self, folder: &Path, library: &str) -> Self {
        let folder = folder.display();
        let search = [format!("-L{folder}"), format!("-Wl,-rpath,{folder}")];
        self.args(search).args([format!("-l{library}")])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    #[track_caller]
    pub fn finish(self) -> Built {
        self.finish_as(Built::PROGRAM)
    }

    #[track_caller]
    pub fn finish_as(mut self, name: &str) -> Built {
        let folder = tempfile::tempdir().unwrap();
        // Fortran's module files go into the working directory.
        self.0.current_dir(&folder);
        quiet_output(self.0.arg("-o").arg(folder.path().join(name)));
        Built(folder)
    }
}

impl Built {
    const PROGRAM: &str = "program";

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn executable(&self) -> PathBuf {
        self.folder().join(Self::PROGRAM)
    }

    pub fn program(&self) -> Option<Program> {
        Program::new(self.executable())
    }
}
