//! Links the launcher as a static position-independent program without libc.

fn main() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/launcher.ld");
    println!("cargo::rerun-if-changed=launcher.ld");
    for argument in ["-nostdlib", "-static-pie", "-Wl,--build-id=none", "-Wl,-z,norelro", "-T", script] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
