//! Links the launcher as a static position-independent program without libc.

fn main() {
    // Cargo corrects paths under `OUT_DIR`, and no others, when the checkout has been moved.
    let script = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR") + "/launcher.ld";
    std::fs::write(&script, include_str!("launcher.ld")).expect("cannot write the linker script");
    println!("cargo::rerun-if-changed=launcher.ld");
    // Older linkers would choose 2 MiB for x86-64.
    let largest_page = match std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
        Ok("aarch64") => "-Wl,-z,max-page-size=65536",
        _ => "-Wl,-z,max-page-size=4096",
    };
    for argument in [
        largest_page,
        "-nostdlib",
        "-static-pie",
        "-Wl,--build-id=none",
        "-Wl,-z,norelro",
        // What gdb looks for. As dynamic symbols, they outlast `strip`.
        "-Wl,--export-dynamic-symbol=_dl_debug_state",
        "-Wl,--export-dynamic-symbol=__jit_debug_register_code",
        "-Wl,--export-dynamic-symbol=__jit_debug_descriptor",
        "-T",
        &script,
    ] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
