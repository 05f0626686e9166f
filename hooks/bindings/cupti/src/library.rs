//! Finds and opens CUPTI.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cupti_sys::*;

use crate::Driver;
use crate::dynamic::{Library, text};

/// The variable that names the file of CUPTI.
pub const FILE: &str = "ZESCORE_CUPTI";
const OLDEST_MAJOR: u32 = 12;
const NEWEST_KNOWN_MAJOR: u32 = 13;

pub struct Cupti {
    pub(crate) functions: CuptiFunctions,
    pub(crate) path: PathBuf,
}

/// Why there is no CUPTI.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {}", Self::REMEDY)]
pub struct CuptiMissing {
    pub(crate) cause: String,
}

impl CuptiMissing {
    pub(crate) const REMEDY: &str =
        "set CUDA_HOME to the CUDA toolkit, or ZESCORE_CUPTI to the file of its libcupti.so";
}

/// A call that CUPTI has refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{call} failed with {name}")]
pub struct Failure {
    call: &'static str,
    pub(crate) code: CUptiResult,
    name: String,
}

impl Failure {
    pub fn is_for_another_client(&self) -> bool {
        self.code == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
    }
}

impl Cupti {
    /// Opens the copy that the program has loaded, since a process can use only one. Failing that,
    /// it is the one that belongs to the program's runtime, or the newest that `driver` can run.
    pub fn open(driver: Option<&Driver>) -> Result<&'static Self, CuptiMissing> {
        let library = match env::var_os(FILE).filter(|file| !file.is_empty()) {
            Some(file) => Library::open(file.as_ref()).map_err(|error| format!("{FILE}: {error}")),
            None => search(driver.and_then(Driver::major_version))
                .ok_or_else(|| "CUPTI (libcupti.so.12 or later) was not found".to_owned()),
        };
        let library = library.map_err(|cause| CuptiMissing { cause })?;
        let path = library
            .path(c"cuptiSubscribe")
            .ok_or_else(|| CuptiMissing {
                cause: format!("{FILE} names a library that is not CUPTI"),
            })?;
        log::info!("using {path:?}");
        // SAFETY: CUPTI's functions have these types in all versions.
        let functions = unsafe { CuptiFunctions::load(|name| library.symbol(name)) };
        Ok(Box::leak(Box::new(Self { functions, path })))
    }

    /// Turns a call's `code` into a result. It is `None` where the library lacks the function.
    pub(crate) fn check(&self, call: &'static str, code: Option<u32>) -> Result<(), Failure> {
        let code = code.unwrap_or(CUPTI_ERROR_NOT_SUPPORTED);
        if code == CUPTI_SUCCESS {
            return Ok(());
        }
        let mut name = std::ptr::null();
        // SAFETY: the pointer is valid for writing, and stays null or gets a terminated string.
        let name = unsafe {
            (self.functions.cuptiGetResultString).map(|get| get(code, &mut name));
            text(name).unwrap_or_else(|| format!("error {code}"))
        };
        Err(Failure { call, code, name })
    }
}

fn search(newest: Option<u32>) -> Option<Library> {
    let majors = || (OLDEST_MAJOR..=newest.unwrap_or(NEWEST_KNOWN_MAJOR)).rev();
    let name = |major| format!("libcupti.so.{major}");
    let under = |root: &Path, major| {
        // The last is where Python's packages for CUDA 12 have it.
        let folders = ["lib64", "lib", "extras/CUPTI/lib64", "../cuda_cupti/lib"].into_iter();
        let mut files = folders.map(|folder| root.join(folder).join(name(major)));
        files.find_map(|file| Library::open(&file).ok())
    };
    let beside_runtime = |major| {
        let runtime = Library::loaded(&format!("libcudart.so.{major}"))?.path(c"cudaMalloc")?;
        under(runtime.parent()?.parent()?, major)
    };
    // PyTorch may be imported later, and is then bound to whichever copy we have loaded.
    let of_python = |major| {
        let packages = ["cuda_cupti".to_owned(), format!("cu{major}")];
        let mut roots = python_packages().flat_map(|all| packages.clone().map(|it| all.join(it)));
        roots.find_map(|root| under(&root, major))
    };
    let anywhere = |major| {
        let on_path = Library::open(name(major).as_ref()).ok();
        on_path.or_else(|| toolkits().find_map(|root| under(&root, major)))
    };
    (majors().find_map(|major| Library::loaded(&name(major))))
        .or_else(|| majors().find_map(of_python))
        .or_else(|| majors().find_map(beside_runtime))
        .or_else(|| majors().find_map(anywhere))
}

/// Where NVIDIA's packages are, if this process is Python.
fn python_packages() -> impl Iterator<Item = PathBuf> {
    let is_python = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"python")
    };
    let executable = env::current_exe().ok().filter(is_python);
    let prefixes = executable.into_iter().flat_map(|executable| {
        let prefix = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
        // The executable of a virtual environment is a link to the system's.
        let started_as = env::args_os().next().map(PathBuf::from);
        let environment = env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        [started_as.and_then(prefix), environment, prefix(executable)]
    });
    let folders = prefixes
        .flatten()
        .filter_map(|prefix| prefix.join("lib").read_dir().ok());
    let versions = folders.flatten().flatten().map(|entry| entry.path());
    versions
        .filter(is_python)
        .map(|version| version.join("site-packages/nvidia"))
}

fn toolkits() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDATOOLKIT_HOME"].map(env::var_os);
    let path = env::var_os("PATH").unwrap_or_default();
    let compiler = env::split_paths(&path).find_map(|bin| bin.join("nvcc").canonicalize().ok());
    let of_compiler = compiler.and_then(|nvcc| Some(nvcc.parent()?.parent()?.to_owned()));
    let named = named.into_iter().flatten().map(PathBuf::from);
    let all = named.chain(of_compiler).chain(["/usr/local/cuda".into()]);
    all.filter(|root| root.is_absolute())
}

pub(crate) fn parameters_of<P: Versioned>(_: Option<unsafe extern "C" fn(*mut P) -> u32>) -> P {
    P::empty()
}
