//! Reading a bundle from Rust, with no interpreter.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use pyembed_format::Entry;

use crate::error::Error;

/// The files of a bundle. Their paths are those of a Python prefix, with the app's sources under
/// `app/`.
pub struct Bundle<'a>(pub(crate) pyembed_format::Bundle<'a>);

/// A file in a [`Bundle`].
#[derive(Clone, Copy)]
pub struct File<'a>(Entry<'a>);

impl<'a> Bundle<'a> {
    /// Checks the header and the whole index.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let bundle = pyembed_format::Bundle::open(bytes)?;
        let bundle = bundle.with_checked_index()?;
        Ok(Self(bundle))
    }

    /// Every file.
    pub fn files(&self) -> impl Iterator<Item = File<'_>> {
        // `open` has checked every entry, so none is an error.
        self.0
            .entries()
            .flatten()
            .filter(|entry| entry.is_file())
            .map(File)
    }

    /// The file at a relative path such as `app/settings.toml`.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<File<'_>> {
        let path = path.as_ref().as_os_str().as_encoded_bytes();
        let entry = host::intact(self.0.get(path))?;
        entry.is_file().then_some(File(entry))
    }
}

impl<'a> File<'a> {
    /// The path, relative to the top of the bundle.
    pub fn path(&self) -> PathBuf {
        host::process::as_path(&host::path_of(self.0)[host::root().len() + 1..]).into()
    }

    /// The length of the contents.
    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// The contents: borrowed from the bundle, unless they are stored compressed.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>, Error> {
        host::read(self.0)
            .map_err(|_| Error::Bundle(format!("`{}` is damaged", self.path().display())))
    }
}
