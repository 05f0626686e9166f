//! What tells this host from others.

/// The host's name.
pub fn name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is valid for writing, and one byte longer than the call is told.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Names the running kernel. Containers on it agree on that, whatever they call themselves.
pub fn boot() -> String {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    id.map_or_else(|_| name(), |id| id.trim().to_owned())
}
