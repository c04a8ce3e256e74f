//! What can be asked about the standard streams. A recorder has let go of them, so it answers from
//! what it was told before that.

use linux_raw_sys::general as abi;
use linux_raw_sys::ioctl::{TCGETS, TCGETS2, TIOCGWINSZ};

use super::system::{self, address_for};

pub const COUNT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    Position,
    Settings,
    LongSettings,
    Size,
    /// The length of a regular file. It fails for anything else.
    Length,
}

impl Query {
    const ALL: [Self; 5] = [
        Self::Position,
        Self::Settings,
        Self::LongSettings,
        Self::Size,
        Self::Length,
    ];

    pub fn of_ioctl(request: u32) -> Option<Self> {
        match request {
            TCGETS => Some(Self::Settings),
            TCGETS2 => Some(Self::LongSettings),
            TIOCGWINSZ => Some(Self::Size),
            _ => None,
        }
    }

    /// A number for the query and a stream.
    pub fn about(self, stream: usize) -> usize {
        self as usize * COUNT + stream
    }

    pub fn from_number(number: usize) -> (Self, usize) {
        (Self::ALL[number / COUNT % Self::ALL.len()], number % COUNT)
    }
}

#[derive(Clone, Copy)]
pub struct Reply {
    /// As the system call gives it.
    pub result: isize,
    written: [u8; size_of::<abi::termios2>()],
    length: usize,
}

impl Reply {
    fn ask(query: Query, stream: usize) -> Self {
        let mut written = [0; size_of::<abi::termios2>()];
        let place = address_for(&mut written);
        // SAFETY: each of these requests writes no more than the longest settings.
        let control = |request: u32| unsafe {
            system::raw(abi::__NR_ioctl, [stream, request as usize, place])
        };
        let (result, length) = match query {
            Query::Position => {
                let arguments = [stream, 0, abi::SEEK_CUR as usize];
                // SAFETY: no memory is involved.
                (unsafe { system::raw(abi::__NR_lseek, arguments) }, 0)
            }
            Query::Settings => (control(TCGETS), size_of::<abi::termios>()),
            Query::LongSettings => (control(TCGETS2), size_of::<abi::termios2>()),
            Query::Size => (control(TIOCGWINSZ), size_of::<abi::winsize>()),
            Query::Length => (length_of(stream).unwrap_or(-1), 0),
        };
        Self {
            result,
            written,
            length: if result < 0 { 0 } else { length },
        }
    }

    /// What the call writes to the caller's memory.
    pub fn written(&self) -> &[u8] {
        &self.written[..self.length]
    }
}

fn length_of(stream: usize) -> Option<isize> {
    let status = rustix::fs::fstat(system::borrow(stream)).ok()?;
    (status.st_mode & abi::S_IFMT == abi::S_IFREG).then_some(status.st_size as isize)
}

#[derive(Clone, Copy)]
pub enum Streams {
    Open,
    Remembered(&'static Replies),
}

pub struct Replies([Reply; COUNT * Query::ALL.len()]);

impl Replies {
    pub fn ask() -> Self {
        Self(core::array::from_fn(|number| {
            let (query, stream) = Query::from_number(number);
            Reply::ask(query, stream)
        }))
    }
}

impl Streams {
    pub fn reply(self, query: Query, stream: usize) -> Reply {
        match self {
            Self::Open => Reply::ask(query, stream),
            Self::Remembered(replies) => replies.0[query.about(stream)],
        }
    }
}
