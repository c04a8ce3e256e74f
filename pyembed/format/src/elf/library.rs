//! What `packager` and the runtime agree on when the runtime's file is made into a shared library
//! for a host, with a bundle in it.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The section that holds the runtime's [`Note`].
pub const NOTE_SECTION: &[u8] = b".note.pyembed";
/// The file of the bundle that holds the [`Function`]s, sorted by name.
pub const FUNCTIONS_PATH: &str = ".packager/functions";

/// Tells the runtime where its bundle is. As an ELF note it gets a program header, which
/// `packager` reuses for the bundle.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Note {
    name_size: U32,
    description_size: U32,
    kind: U32,
    name: [u8; 8],
    /// From the start of this note to that of the bundle, in memory.
    pub distance: U64,
    /// The bundle's length. It is zero in a runtime that is no library.
    pub length: U64,
}

impl Note {
    /// The note as the runtime is compiled.
    pub const EMPTY: Self = Self {
        name_size: U32::new(8),
        description_size: U32::new(16),
        kind: U32::new(1),
        name: *b"pyembed\0",
        distance: U64::ZERO,
        length: U64::ZERO,
    };
}

/// A function of libc that the runtime replaces. A library does not export these.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Function {
    name: [u8; Self::LONGEST_NAME],
    /// Its address in the library.
    pub address: U64,
}

impl Function {
    const LONGEST_NAME: usize = 40;

    /// `None` if the name is too long.
    pub fn new(name: &[u8], address: u64) -> Option<Self> {
        Some(Self {
            name: Self::padded(name)?,
            address: address.into(),
        })
    }

    /// The function of this name among `sorted`.
    pub fn find<'a>(sorted: &'a [Self], name: &[u8]) -> Option<&'a Self> {
        let name = Self::padded(name)?;
        let place = sorted.binary_search_by(|it| it.name.cmp(&name)).ok()?;
        sorted.get(place)
    }

    fn padded(name: &[u8]) -> Option<[u8; Self::LONGEST_NAME]> {
        let mut padded = [0; Self::LONGEST_NAME];
        padded.get_mut(..name.len())?.copy_from_slice(name);
        Some(padded)
    }
}

/// Whether a symbol that the runtime needs is CPython's. A library is loaded without these, and
/// binds them when it starts.
pub fn is_python_symbol(name: &[u8]) -> bool {
    name.starts_with(b"Py") || name.starts_with(b"_Py")
}
