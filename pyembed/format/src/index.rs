//! The tables that describe a bundle's entries, and the checks that make a record safe to use.

use zerocopy::FromBytes;

use crate::layout::{Codec, Hash, Header, Kind, Record, slice};

#[derive(Clone, Copy)]
pub(crate) struct Index<'a> {
    /// All of the bundle.
    pub bytes: &'a [u8],
    pub hashes: &'a [Hash],
    pub dictionary: &'a [u8],
    records: &'a [Record],
    names: &'a [u8],
    /// Whether every record's checksum is known to be right.
    pub checksums_hold: bool,
}

/// A record that is intact and points only inside the bundle.
#[derive(Clone, Copy)]
pub(crate) struct Checked<'a> {
    pub record: &'a Record,
    pub kind: Kind,
    /// The entry's name, followed by the link's text if it is a link.
    pub text: &'a [u8],
}

impl<'a> Index<'a> {
    /// `None` if the header describes tables that cannot be.
    pub fn new(header: &Header, bytes: &'a [u8]) -> Option<Self> {
        let records = <[Record]>::ref_from_bytes(header.records.of(bytes)?).ok()?;
        let hashes = <[Hash]>::ref_from_bytes(header.hashes.of(bytes)?).ok()?;
        let is_count_possible = (1..=u32::MAX as usize).contains(&records.len());
        if !is_count_possible || records.len() != hashes.len() {
            return None;
        }
        Some(Self {
            bytes,
            hashes,
            dictionary: header.dictionary.of(bytes)?,
            records,
            names: header.names.of(bytes)?,
            checksums_hold: false,
        })
    }

    pub fn count(&self) -> u32 {
        self.records.len() as u32
    }

    /// `None` if there is no such record, or it is damaged.
    pub fn record(&self, id: u32) -> Option<Checked<'a>> {
        let record = self.records.get(id as usize)?;
        let kind = Kind::from_byte(record.kind)?;
        let (start, size) = (record.start.get(), record.size.get());
        let link_length = if kind == Kind::Link { size } else { 0 };
        let text_length = u64::from(record.name_length.get()).checked_add(link_length)?;
        let text = slice(self.names, record.name_offset.get().into(), text_length)?;

        // Parents come before their children, so that no walk in either direction can loop.
        let is_in_order = if id == 0 {
            kind == Kind::Directory
        } else {
            record.parent.get() < id
        };
        let count = u64::from(self.count());
        let is_in_bounds = match kind {
            Kind::Directory => start > u64::from(id) && start.checked_add(size)? <= count,
            Kind::Link => start < count,
            Kind::File(codec) => {
                let stored = slice(self.bytes, start, record.stored.get())?;
                codec != Codec::Raw || stored.len() as u64 == size
            }
        };
        let is_intact =
            self.checksums_hold || record.checksum == record.expected_checksum(id, text);
        (is_in_order && is_in_bounds && is_intact).then_some(Checked { record, kind, text })
    }
}
