fn main() {
    // Our thread, our exit handlers and the tracer's callbacks all outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // With its own unwinder it needs no libgcc_s, so the program can bring a newer one.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    // A program that is linked to one copy then takes the preloaded one, and not both.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libzescore.so");
}
