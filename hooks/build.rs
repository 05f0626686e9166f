fn main() {
    // Our thread, our exit handlers and the tracer's callbacks all outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
