//! Opening a bundle and reaching its entries.

use zerocopy::FromBytes;

use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::layout::{Header, MAGIC, PAGE_SIZE, VERSION, slice};
use crate::settings::Settings;

/// A view of a bundle's bytes.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    header: &'a Header,
    settings: Settings<'a>,
    index: Index<'a>,
    startup: &'a [u8],
}

impl<'a> Bundle<'a> {
    /// Checks the header. That takes the same time for any number of entries, which are checked as
    /// they are used.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        const DAMAGED: Error = Error::Damaged("header");
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotABundle);
        }
        let (header, _) = Header::ref_from_prefix(bytes).map_err(|_| Error::Truncated)?;
        if !(1..=VERSION).contains(&header.version.get()) {
            return Err(Error::UnknownVersion(header.version.get()));
        }
        let settings = header.settings.of(bytes).ok_or(DAMAGED)?;
        if header.checksum != header.expected_checksum(settings) {
            return Err(DAMAGED);
        }
        let bytes = slice(bytes, 0, header.length.get()).ok_or(Error::Truncated)?;
        Ok(Self {
            header,
            settings: Settings::parse(settings).ok_or(DAMAGED)?,
            index: Index::new(header, bytes).ok_or(DAMAGED)?,
            startup: header.startup.of(bytes).ok_or(DAMAGED)?,
        })
    }

    /// Opens the bundle inside an executable that `packager` wrote, or inside a Rust program.
    pub fn find(file: &'a [u8]) -> Result<Self> {
        let mut first_error = Error::NotABundle;
        for offset in (0..file.len()).step_by(PAGE_SIZE as usize) {
            match Self::open(&file[offset..]) {
                Ok(bundle) => return Ok(bundle),
                Err(error) if first_error == Error::NotABundle => first_error = error,
                // The first damaged header is the likeliest to be the real one.
                Err(_) => {}
            }
        }
        Err(first_error)
    }

    /// All of the bundle.
    pub fn bytes(&self) -> &'a [u8] {
        self.index.bytes
    }

    /// The version of the format that it was written in.
    pub fn version(&self) -> u32 {
        self.header.version.get()
    }

    /// A digest of the settings and of every entry's name and contents.
    pub fn id(&self) -> &'a [u8; 16] {
        &self.header.id
    }

    /// What to run and how.
    pub fn settings(&self) -> &Settings<'a> {
        &self.settings
    }

    /// The zstd dictionary that small files share.
    pub fn dictionary(&self) -> &'a [u8] {
        self.index.dictionary
    }

    /// The contents that the app is expected to need as it starts, worth reading ahead.
    pub fn startup(&self) -> &'a [u8] {
        self.startup
    }

    /// The number of entries. Ids run from 0, the root, up to this.
    pub fn entry_count(&self) -> u32 {
        self.index.count()
    }

    /// The top directory.
    pub fn root(&'a self) -> Result<Entry<'a>> {
        self.entry(0)
    }

    /// The entry with this id, after checking its record.
    pub fn entry(&'a self, id: u32) -> Result<Entry<'a>> {
        Entry::with_id(&self.index, id)
    }

    /// Every entry, each directory before what it holds.
    pub fn entries(&'a self) -> impl Iterator<Item = Result<Entry<'a>>> {
        (0..self.entry_count()).map(|id| self.entry(id))
    }

    /// Checks every record now, which spares later look-ups the checksums.
    pub fn with_checked_index(mut self) -> Result<Self> {
        for entry in self.entries() {
            entry?;
        }
        self.index.checksums_hold = true;
        Ok(self)
    }

    /// The entry at a relative path with `/` between its names. Links are followed.
    pub fn get(&'a self, path: impl AsRef<[u8]>) -> Result<Option<Entry<'a>>> {
        self.root()?.descend(path.as_ref())
    }
}
