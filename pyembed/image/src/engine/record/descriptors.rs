//! The descriptors that a recorded process has opened, and the memory that it shares with them.
//! While there is one of either, it cannot be saved.

use arrayvec::ArrayVec;
use rustix::fs::{self, CWD};

use crate::text::{Shown, Text};

const MOST: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A file or a directory of the host, opened to be read.
    File,
    /// An in-memory file, with which the process may do as it likes.
    Memory,
    /// Has the number of the question whether it can be made.
    Socket(usize),
    /// Made only to see whether that works.
    Poller,
    /// Of a standard stream. It can only be closed.
    StreamCopy,
}

pub struct Descriptors {
    kinds: [Option<Kind>; MOST],
    /// Where the writable shared mappings start.
    shared: ArrayVec<usize, 16>,
}

impl Descriptors {
    pub fn new() -> Self {
        Self {
            kinds: [None; MOST],
            shared: ArrayVec::new(),
        }
    }

    /// `None` for one that the process has inherited, or that is not open.
    pub fn kind(&self, number: usize) -> Option<Kind> {
        *self.kinds.get(number as u32 as usize)?
    }

    /// Returns whether there was room.
    pub fn set(&mut self, number: usize, kind: Option<Kind>) -> bool {
        let place = self.kinds.get_mut(number as u32 as usize);
        place.map(|place| *place = kind).is_some()
    }

    /// Returns whether there was room.
    pub fn share(&mut self, start: usize) -> bool {
        self.shared.try_push(start).is_ok()
    }

    pub fn unmap(&mut self, start: usize, length: usize) {
        let gone = start..start.saturating_add(length);
        self.shared.retain(|shared| !gone.contains(shared));
    }

    pub fn blocker(&self) -> Option<Text<376>> {
        if !self.shared.is_empty() {
            return Some(Text::of(format_args!("keeps shared memory")));
        }
        let number = self.kinds.iter().position(Option::is_some)?;
        if self.kinds[number] == Some(Kind::Memory) {
            return Some(Text::of(format_args!("keeps a bundled file open")));
        }
        let link = Text::<24>::of(format_args!("/proc/self/fd/{number}"));
        let mut path = [0; 300];
        let length = fs::readlinkat_raw(CWD, link.as_bytes(), &mut path).unwrap_or(0);
        let path = Shown(&path[..length]);
        Some(Text::of(format_args!("keeps `{path}` open")))
    }
}
