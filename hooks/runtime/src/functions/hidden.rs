//! What lies between a program and the driver, or above `main`, is no part of a call path.

use super::debug::Frame;

/// The beginnings of the names of such files.
#[rustfmt::skip]
const FILES: &[&str] = &[
    "libzescore.", "libc.", "libc-", "libpthread", "libstdc++.", "ld-linux",
    "libze_", "libur_", "libsycl.", "libumf.", "libcuda.", "libcudart.", "libcupti.",
    "libkokkos", "libomp", "libiomp5.", "libgomp.", "libittnotify", "libnvToolsExt",
    "libmpi", "libopen-pal.", "libfabric.", "libuc",
    "python", "libpython", "_ctypes.", "libffi.",
];

/// The namespaces of headers that are compiled into the program, as they are mangled.
const NAMESPACES: [&str; 3] = ["4sycl", "6Kokkos", "St"];

/// Parts of the paths of those headers, and of the stubs that nvcc makes for a launch.
/// A function that is inlined may have no mangled name.
#[rustfmt::skip]
const HEADERS: &[&str] = &[
    "/include/sycl/", "/Kokkos_", "/include/c++/", "/nvtx3/",
    "/include/crt/", "/cuda_runtime.h", ".cudafe1.stub.c",
];

pub fn is_hidden_file(name: &str) -> bool {
    FILES.iter().any(|start| name.starts_with(start))
}

pub fn is_hidden(Frame { name, file, .. }: &Frame) -> bool {
    let (name, file) = (name.as_deref().unwrap_or(""), file.as_deref().unwrap_or(""));
    // These letters say that a name is local to a function, nested, or a constant member.
    let scope = name
        .strip_prefix("_Z")
        .map(|it| it.trim_start_matches(['Z', 'N', 'K']));
    name == "_start"
        || scope.is_some_and(|scope| NAMESPACES.iter().any(|it| scope.starts_with(it)))
        || HEADERS.iter().any(|part| file.contains(part))
}

/// Whether a function is a template that has been given a lambda. All kernels that pass through it
/// would have its line, so that of its caller tells more.
pub fn takes_a_lambda(demangled: &str) -> bool {
    let arguments = demangled.split_once('<').map_or("", |(_, rest)| rest);
    ["{lambda", "(lambda at ", "::$_"]
        .iter()
        .any(|it| arguments.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_headers_are_hidden_and_those_of_the_program_are_not() {
        let hides = |name: &str, file: &str| {
            let (name, file) = (Some(name.to_owned()), Some(file.to_owned()));
            is_hidden(&Frame {
                name,
                file,
                line: 1,
            })
        };
        assert!(hides("_ZZN4sycl3_V15queue6submitEvENKUlvE_clEv", ""));
        assert!(hides("_ZNK6Kokkos4SYCL5fenceEv", "") && hides("_ZSt8__invokeIiEvv", ""));
        assert!(hides("stub", "/tmp/tmpxft_0-6_solve.cudafe1.stub.c"));
        assert!(hides("operator()", "/opt/oneapi/include/sycl/queue.hpp"));
        assert!(!hides(
            "_Z5solveRN4sycl3_V15queueE",
            "/home/me/sycl/solve.cpp"
        ));
        assert!(!hides("Step", "step.c") && !hides("_ZN7Stencil5applyEv", "stencil.cpp"));
    }
}
