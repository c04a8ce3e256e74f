//! What the launcher maps around the interpreter, for debuggers and profilers to find.
//!
//! ```text
//! anchor | interpreter | guard | hooks, the interpreter's new tables, symbol files
//! ```
//!
//! py-spy takes the lowest executable mapping of a program's file for its code, and finds CPython's
//! state at a fixed distance from there. The *anchor* is that mapping: one page of the launcher.

use zerocopy::{FromBytes, IntoBytes, KnownLayout};

use super::file::Elf;

/// Added by the launcher to the interpreter's program headers, to say where the [`Hooks`] are.
pub const PT_HOOKS: u32 = 0x6070_7963;

/// Where those parts are, in the interpreter's own addresses.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub anchor: u64,
    pub hooks: u64,
}

impl Surroundings {
    /// The memory from the hooks on, which costs nothing until it is used. It has room for about a
    /// thousand libraries, and is too small for the kernel to give it a huge page.
    pub const SPACE: u64 = 1792 << 10;

    /// The places are the same on every kernel, because the build writes them into symbols.
    pub fn of(interpreter: &Elf) -> Self {
        let machine = interpreter.machine;
        let (first, last) = (interpreter.loads().next(), interpreter.loads().last());
        let start = first.map_or(0, |load| machine.floor(load.address.get()));
        let end = last.map_or(0, |load| machine.ceiling(load.memory_end()));
        Self {
            anchor: start.wrapping_sub(machine.largest_page()),
            hooks: end + machine.largest_page(),
        }
    }
}

/// The addresses through which the runtime reaches a debugger. A debugger knows only the file that
/// was started, so what it watches must be part of the launcher.
#[derive(FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Hooks {
    /// A copy of `Py_Version`, for py-spy. It cannot find a `libpython` that has no file.
    pub python_version: u64,
    /// The main `PyInterpreterState`, for the same reason.
    pub python_state: u64,
    /// The value of the launcher's `DT_DEBUG`, which leads a debugger to the loaded libraries.
    pub link_map_slot: u64,
    /// A function to call when those have changed.
    pub libraries_changed: u64,
    /// The `jit_descriptor` of gdb's interface for code that has no file.
    pub symbol_files: u64,
    /// A function to call when that has changed.
    pub symbol_files_changed: u64,
    /// The memory for symbol files, which lies below the bundle.
    pub space_start: u64,
    pub space_used: u64,
    pub space_length: u64,
}
