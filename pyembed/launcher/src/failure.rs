//! Why a bundle cannot start, in one sentence each.

use core::fmt::{self, Write};

use crate::system::{self, Errno, File, Text};

/// What a shell reports for a program that it found but could not run.
const CANNOT_EXECUTE: usize = 126;
const CARRY_GLIBC: &str = "built with `carry-glibc = \"auto\"`, it would bring its own";

pub enum Failure {
    NoProc,
    Unreadable(Errno),
    Bundle(pyembed_format::Error),
    NoGlibc,
    /// With the minor versions.
    OldGlibc {
        needed: u32,
        found: u32,
    },
    NoGlibcAsWished,
    BadGlibcWish,
    NoMemoryFiles(Errno),
    FileSizeLimit,
    Map(Errno),
}

impl From<pyembed_format::Error> for Failure {
    fn from(error: pyembed_format::Error) -> Self {
        Self::Bundle(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProc => out.write_str("it needs `/proc`, which is not mounted"),
            Self::Unreadable(Errno::TOO_MANY_FILES)
            | Self::NoMemoryFiles(Errno::TOO_MANY_FILES) => {
                out.write_str("too few files may be open; raise `ulimit -n`")
            }
            Self::Map(Errno::NO_MEMORY) | Self::NoMemoryFiles(Errno::NO_MEMORY) => {
                out.write_str("it is out of memory; raise `ulimit -v` if that is set")
            }
            Self::Unreadable(Errno(code)) => write!(
                out,
                "it needs permission to read its own file (errno {code})"
            ),
            Self::Bundle(error) => write!(out, "{error}; get a new copy of the file"),
            Self::NoGlibc => write!(
                out,
                "it needs glibc, whose dynamic loader is not on this system; {CARRY_GLIBC}"
            ),
            Self::OldGlibc { needed, found } => write!(
                out,
                "it needs glibc 2.{needed}, but this system has 2.{found}; {CARRY_GLIBC}"
            ),
            Self::NoGlibcAsWished => {
                out.write_str("`PYEMBED_GLIBC` asks for this system's glibc, but it has none")
            }
            Self::BadGlibcWish => out.write_str("`PYEMBED_GLIBC` takes `host` or `carried`"),
            Self::NoMemoryFiles(Errno(code)) => write!(
                out,
                "this system does not let it execute in-memory files (memfd); \
                 allow that in its sandbox or security policy (errno {code})"
            ),
            Self::FileSizeLimit => out
                .write_str("the file size limit also caps its in-memory files; raise `ulimit -f`"),
            Self::Map(Errno(code)) => write!(
                out,
                "it could not map the interpreter into memory (errno {code})"
            ),
        }
    }
}

impl Failure {
    /// For a failure to map code, which a security policy may forbid.
    pub fn mapping(errno: Errno) -> Self {
        match errno {
            Errno::NOT_PERMITTED | Errno::DENIED => Self::NoMemoryFiles(errno),
            _ => Self::Map(errno),
        }
    }

    pub fn report(&self) -> ! {
        let mut line = Text {
            buffer: &mut [0; 256],
            length: 0,
        };
        // Formatting into the buffer cannot fail, and if the write does there is nobody to tell.
        let _ = writeln!(line, "error: this program cannot start: {self}");
        let _ = File(2).write_all(line.buffer.get(..line.length).unwrap_or_default());
        system::exit(CANNOT_EXECUTE)
    }
}
