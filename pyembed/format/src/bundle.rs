//! Opening a bundle and reaching its entries.

use zerocopy::FromBytes;

use crate::layout::{Hash, Header, MAGIC, Record, slice};
use crate::{Entry, Error, Kind, Result, Settings, VERSION};

/// A view of a bundle's bytes.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    pub(crate) bytes: &'a [u8],
    header: &'a Header,
    raw_settings: &'a [u8],
    settings: Settings<'a>,
    records: &'a [Record],
    names: &'a [u8],
    pub(crate) hashes: &'a [Hash],
    dictionary: &'a [u8],
    startup: &'a [u8],
    checksums_hold: bool,
}

impl<'a> Bundle<'a> {
    /// Checks the header. Takes the same time for any number of entries, which are checked as they are used.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotABundle);
        }
        let (header, _) = Header::ref_from_prefix(bytes).map_err(|_| Error::Truncated)?;
        if !(1..=VERSION).contains(&header.version.get()) {
            return Err(Error::UnknownVersion(header.version.get()));
        }
        let damaged = Error::Damaged("header");
        let settings = header.settings.of(bytes).ok_or(damaged)?;
        if header.checksum != header.expected_checksum(settings) {
            return Err(damaged);
        }
        let bytes = slice(bytes, 0, header.length.get()).ok_or(Error::Truncated)?;
        let records = <[Record]>::ref_from_bytes(header.records.of(bytes).ok_or(damaged)?)
            .map_err(|_| damaged)?;
        let hashes = <[Hash]>::ref_from_bytes(header.hashes.of(bytes).ok_or(damaged)?)
            .map_err(|_| damaged)?;
        if records.is_empty()
            || records.len() != hashes.len()
            || u32::try_from(records.len()).is_err()
        {
            return Err(damaged);
        }
        Ok(Self {
            bytes,
            header,
            raw_settings: settings,
            settings: Settings::parse(settings).ok_or(damaged)?,
            records,
            hashes,
            names: header.names.of(bytes).ok_or(damaged)?,
            dictionary: header.dictionary.of(bytes).ok_or(damaged)?,
            startup: header.startup.of(bytes).ok_or(damaged)?,
            checksums_hold: false,
        })
    }

    /// Opens the bundle inside an executable that `packager` wrote, or inside a Rust program that embeds one.
    pub fn find(file: &'a [u8]) -> Result<Self> {
        let pages = (0..file.len()).step_by(crate::PAGE_SIZE as usize);
        let mut first_error = Error::NotABundle;
        for opened in pages
            .filter_map(|offset| file.get(offset..))
            .map(Self::open)
        {
            match opened {
                Ok(bundle) => return Ok(bundle),
                Err(error) if first_error == Error::NotABundle => first_error = error,
                Err(_) => {}
            }
        }
        Err(first_error)
    }

    /// All of the bundle.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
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

    /// The same as pairs.
    pub fn raw_settings(&self) -> crate::raw_settings::Settings<'a> {
        crate::raw_settings::Settings(self.raw_settings)
    }

    /// The zstd dictionary that small files share.
    pub fn dictionary(&self) -> &'a [u8] {
        self.dictionary
    }

    /// The contents that the app is expected to need as it starts, worth reading ahead.
    pub fn startup(&self) -> &'a [u8] {
        self.startup
    }

    /// The number of entries. Ids run from 0, the root, up to this.
    pub fn entry_count(&self) -> u32 {
        self.records.len() as u32
    }

    /// The top directory.
    pub fn root(&'a self) -> Result<Entry<'a>> {
        self.entry(0)
    }

    /// The entry with this id, after checking its record.
    pub fn entry(&'a self, id: u32) -> Result<Entry<'a>> {
        self.checked_entry(id).ok_or(Error::Damaged("index"))
    }

    /// Every entry, each directory before what it holds.
    pub fn entries(&'a self) -> impl Iterator<Item = Result<Entry<'a>>> {
        (0..self.entry_count()).map(|id| self.entry(id))
    }

    /// Checks every record now, which spares later look-ups the checksums.
    pub fn with_checked_index(self) -> Result<Self> {
        self.entries().try_for_each(|entry| entry.map(drop))?;
        Ok(Self {
            checksums_hold: true,
            ..self
        })
    }

    /// The entry at a relative path with `/` between its names. Links are followed.
    pub fn get(&'a self, path: impl AsRef<[u8]>) -> Result<Option<Entry<'a>>> {
        self.root()?.descend(path.as_ref())
    }

    fn checked_entry(&'a self, id: u32) -> Option<Entry<'a>> {
        let record = self.records.get(id as usize)?;
        let kind = Kind::from_byte(record.kind)?;
        let (start, size) = (record.start.get(), record.size.get());
        let name_length = u64::from(record.name_length.get());
        let text_length = name_length.checked_add(if kind == Kind::Link { size } else { 0 })?;
        let text = slice(self.names, record.name_offset.get().into(), text_length)?;
        let count = u64::from(self.entry_count());
        // Parents come before their children, so that no walk in either direction can loop.
        let in_order = if id == 0 {
            kind == Kind::Directory
        } else {
            record.parent.get() < id
        };
        let in_bounds = match kind {
            Kind::Directory => start > u64::from(id) && start.checked_add(size)? <= count,
            Kind::Link => start < count,
            Kind::File(codec) => {
                let stored = slice(self.bytes, start, record.stored.get())?;
                codec != crate::Codec::Raw || stored.len() as u64 == size
            }
        };
        let intact = self.checksums_hold || record.checksum == record.expected_checksum(id, text);
        (in_order && in_bounds && intact).then_some(Entry {
            bundle: self,
            id,
            record,
            kind,
            text,
        })
    }
}
