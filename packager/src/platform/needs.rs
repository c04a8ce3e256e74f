//! What an executable or a library needs in order to load.

use std::fmt;

use crate::target::GlibcVersion;

#[derive(Debug, Default)]
pub struct Needs {
    /// Those that the operating system always provides are left out.
    pub libraries: Vec<Library>,
    /// The directories that the file itself names for them, as it spells them.
    pub search_path: Vec<Vec<u8>>,
    /// The oldest glibc that can load the file, if it asks for any.
    pub glibc: Option<GlibcVersion>,
    /// It is written in Go, which opens files without the C library, and so needs them on disk.
    pub is_go: bool,
}

/// A library as another file asks for it: by its name, or rarely by a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Library(Vec<u8>);

impl Library {
    pub fn new(spelling: &[u8]) -> Self {
        Self(spelling.to_vec())
    }

    pub fn spelling(&self) -> &[u8] {
        &self.0
    }

    pub fn file_name(&self) -> &[u8] {
        match memchr::memrchr(b'/', &self.0) {
            Some(slash) => &self.0[slash + 1..],
            None => &self.0,
        }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.0))
    }
}
