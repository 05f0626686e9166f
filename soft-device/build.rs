fn main() {
    // The loader closes the driver at exit, while its worker threads may still run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
