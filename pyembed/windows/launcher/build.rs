//! Tells the linker what a program that runs CPython needs.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for argument in [
        // CPython overflows the default of 1 MiB before its recursion limit. Threads get this too.
        "/STACK:8388608",
        // Its own DLLs come from System32 alone, and not from beside it, which is often Downloads.
        "/DEPENDENTLOADFLAG:0x800",
        // Sections start at whole pages, as the bundle must, and there is room to list two more.
        "/FILEALIGN:4096",
        "/MANIFEST:NO",
    ] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
