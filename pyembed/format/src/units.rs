//! The table of units: the groups of entries that are placed on disk together.
//!
//! Each record is a letter, a value and a zero byte. A unit's first record has its key.

use crate::BundlePath;

/// Where a bundle has the table, which is never compressed.
pub const PATH: &str = ".packager/units";
/// A table has no more units than this.
pub const MOST: usize = 4096;

const OWNER: u8 = b'u';
const EXTRACT: u8 = b'x';
const TOP: u8 = b't';
const NEED: u8 = b'n';

/// One unit of a table.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// The position in the table.
    pub number: usize,
    /// Whether it is what `extract` names. Each entry has exactly one of the other units as its
    /// owner, unless it is unlisted or a directory that several share.
    pub is_extract: bool,
    /// Hexadecimal digits that are the same wherever a unit has the same entries.
    pub key: &'a [u8],
    /// From its first record to the end of the table.
    records: &'a [u8],
}

/// The units of a table, in order.
pub fn all(table: &[u8]) -> impl Iterator<Item = Unit<'_>> {
    let mut rest = table;
    let starts = table.split(|&byte| byte == 0).filter_map(move |record| {
        let records = rest;
        rest = rest.get(record.len() + 1..)?;
        let (&letter, key) = record.split_first()?;
        starts_unit(record).then_some((letter, key, records))
    });
    starts
        .enumerate()
        .map(|(number, (letter, key, records))| Unit {
            number,
            is_extract: letter == EXTRACT,
            key,
            records,
        })
}

fn starts_unit(record: &[u8]) -> bool {
    matches!(record.first(), Some(&(OWNER | EXTRACT)))
}

impl<'a> Unit<'a> {
    /// The unit is these entries, and all that is listed below them.
    pub fn tops(self) -> impl Iterator<Item = &'a BundlePath> {
        self.values(TOP).map(BundlePath::new)
    }

    /// The numbers of all the units that its links and libraries lead to, directly or not.
    pub fn needs(self) -> impl Iterator<Item = usize> + use<'a> {
        self.values(NEED)
            .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok())
    }

    fn values(self, letter: u8) -> impl Iterator<Item = &'a [u8]> {
        let records = self.records.split(|&byte| byte == 0).skip(1);
        records
            .take_while(|record| !starts_unit(record))
            .filter_map(move |record| record.strip_prefix(&[letter]))
    }
}

/// Adds a unit to a table.
#[cfg(feature = "write")]
pub fn append(
    table: &mut Vec<u8>,
    is_extract: bool,
    key: &str,
    tops: &[&BundlePath],
    needs: &[usize],
) {
    let mut write = |letter, value: &[u8]| table.extend([&[letter], value, b"\0"].concat());
    write(if is_extract { EXTRACT } else { OWNER }, key.as_bytes());
    for top in tops {
        write(TOP, top.as_bytes());
    }
    for need in needs {
        write(NEED, need.to_string().as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_as_they_were_written() {
        let tops = ["u", "x/t"].map(BundlePath::new);
        let mut table = Vec::new();
        append(&mut table, false, "aa", &tops, &[1, 12]);
        append(&mut table, true, "bb", &tops[1..], &[]);
        let read: Vec<_> = all(&table)
            .map(|it| {
                (
                    it.is_extract,
                    it.key,
                    it.tops().collect(),
                    it.needs().collect(),
                )
            })
            .collect();
        let expected = [
            (false, &b"aa"[..], tops.to_vec(), vec![1, 12]),
            (true, &b"bb"[..], tops[1..].to_vec(), vec![]),
        ];
        assert_eq!(read, expected);
    }
}
