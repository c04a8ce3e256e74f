//! Reads what a binary needs.

use pyembed_format::elf::{self, Elf};

use crate::bundle::glibc;
use crate::target::{GlibcVersion, Target};

pub const MAGIC_LENGTH: usize = 8;

pub struct Needs {
    pub libraries: Vec<Library>,
    pub glibc: Option<GlibcVersion>,
}

pub struct Library(Vec<u8>);

impl Library {
    pub fn file_name(&self) -> &[u8] {
        pyembed_format::BundlePath::new(&self.0).name()
    }
}

pub trait Platform {
    fn is_native(&self, start: &[u8]) -> bool {
        start.starts_with(elf::MAGIC)
    }

    fn is_python_library(&self, name: &[u8]) -> bool {
        name.starts_with(b"libpython3")
    }

    fn needs(&self, binary: &[u8]) -> Result<Needs, &'static str> {
        let elf = Elf::parse(binary).map_err(|_| "it cannot be loaded")?;
        let mut libraries: Vec<_> = elf.needed().map(|name| Library(name.to_vec())).collect();
        libraries.retain(|library| !elf::is_part_of_glibc(library.file_name()));
        let glibc = glibc::needed_by(&elf).map(|(major, minor)| GlibcVersion::new(major, minor));
        Ok(Needs { libraries, glibc })
    }
}

impl Platform for Target {}

pub fn of(target: Target) -> Box<dyn Platform> {
    Box::new(target)
}
