//! Why files could not be placed, and what to do about it.

use crate::system::Errno;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Forbidden,
    Privileged,
    NoDirectory,
    NoMemory,
    TooLarge,
    Damaged,
    Unwritable,
}

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// What the program's call fails with.
    pub errno: Errno,
}

impl Cause {
    /// A sentence with the remedy. The address of one fits in an atomic value.
    pub fn explanation(self) -> &'static &'static str {
        match self {
            Self::Forbidden => {
                &"this program was built with `files = \"memory\"`; \
                  build it with `files = \"auto\"` under `[bundle]`"
            }
            Self::Privileged => {
                &"no directory is safe from the user who started this privileged program; \
                  run it as a user who has the privilege"
            }
            Self::NoDirectory => {
                &"no directory is both writable and private to this user; \
                  set `XDG_CACHE_HOME` to one that is"
            }
            Self::NoMemory => &"memory ran out; allow the program more",
            Self::TooLarge => &"a file is larger than `ulimit -f` allows; raise that",
            Self::Damaged => {
                &"reading or writing failed; check the disk, or get a new copy of this program"
            }
            Self::Unwritable => {
                &"the cache is full or cannot be written; \
                  make room, or set `XDG_CACHE_HOME` to another place"
            }
        }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            errno: Errno(libc::ENOTSUP),
        }
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        let cause = match errno.0 {
            libc::ENOMEM => Cause::NoMemory,
            libc::EFBIG => Cause::TooLarge,
            libc::EIO => Cause::Damaged,
            _ => Cause::Unwritable,
        };
        Self { cause, errno }
    }
}
