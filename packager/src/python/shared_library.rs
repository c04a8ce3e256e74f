//! Finds a distribution's shared libpython, which is the interpreter inside a library.

use std::path::PathBuf;

use anyhow::Result;

use crate::interpreter::{TargetPython, Unusable};

impl TargetPython {
    /// The executable cannot stand in: `ld.so` loads none into a running program.
    pub fn shared_library(&self) -> Result<PathBuf> {
        // Both are named for the version and the flags of the ABI.
        let name = format!("lib{}.so.1.0", self.facts.header_directory);
        let of_debian = format!("lib/{}", self.facts.multiarch);
        for directory in ["lib", "lib64", &of_debian] {
            let path = self.prefix.join(directory).join(&name);
            if path.is_file() {
                return Ok(path);
            }
        }
        let series = self.series();
        Err(Unusable::error(
            format!("a library needs a shared libpython, and {self} has no `{name}`"),
            format!(
                "use the default Python, install Debian's `libpython{series}` or conda-forge's \
                 `libpython`, or configure CPython with `--enable-shared`"
            ),
        ))
    }
}
