//! Matches paths against the patterns of the `writable` setting.
//!
//! A pattern spells a whole path. `**` as a name stands for any number of names. Within a name, `*`
//! is any bytes, `?` is one, `[a-z]` and `[!a-z]` are one of a set, and `\` escapes.

use crate::BundlePath;

/// What SQLite adds to a database's name for the files that it keeps beside it.
pub const JOURNAL_SUFFIXES: [&str; 3] = ["-journal", "-wal", "-shm"];
/// How an SQLite database starts.
pub const DATABASE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// Whether `pattern` names the entry `name`, or the database whose journal that is.
///
/// `above` has the names of the directories that lead to it, the nearest first.
pub fn matches<'a>(
    pattern: &BundlePath,
    name: &[u8],
    above: impl Iterator<Item = &'a [u8]> + Clone,
) -> bool {
    let last = pattern.name();
    let is_journal = |suffix: &str| match name.strip_suffix(suffix.as_bytes()) {
        Some(database) => matches_name(last, database),
        None => false,
    };
    (matches_name(last, name) || JOURNAL_SUFFIXES.into_iter().any(is_journal))
        && matches_directory(pattern.parent().unwrap_or_default(), above)
}

fn matches_directory<'a>(
    mut pattern: &BundlePath,
    mut names: impl Iterator<Item = &'a [u8]> + Clone,
) -> bool {
    while let Some(outer) = pattern.parent() {
        if pattern.name() == b"**" && matches_directory(outer, names.clone()) {
            return true;
        }
        match names.next() {
            Some(_) if pattern.name() == b"**" => {}
            Some(name) if matches_name(pattern.name(), name) => pattern = outer,
            _ => return false,
        }
    }
    names.next().is_none()
}

fn matches_name(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // What follows the last `*`, and the part of the name that it has not taken yet.
    let mut after_star = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            pattern = rest;
            after_star = Some((pattern, name));
            continue;
        }
        let [byte, rest_of_name @ ..] = name else {
            return pattern.is_empty();
        };
        if let Some(rest) = after_byte(pattern, *byte) {
            (pattern, name) = (rest, rest_of_name);
        } else if let Some((rest, [_, untaken @ ..])) = after_star {
            (pattern, name) = (rest, untaken);
            after_star = Some((pattern, name));
        } else {
            return false;
        }
    }
}

/// The rest of the pattern, if its start matches this byte.
fn after_byte(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_match, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'!' | b'^', set @ ..] => {
            let (is_member, rest) = search_set(set, byte)?;
            (!is_member, rest)
        }
        [b'[', set @ ..] => search_set(set, byte)?,
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    is_match.then_some(rest)
}

/// Whether the set has this byte, and what follows its `]`. One at the very start is a member.
fn search_set(mut set: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let mut is_member = false;
    loop {
        let (low, high, rest) = match set {
            [] => return None,
            [low, b'-', high, rest @ ..] if *high != b']' => (low, high, rest),
            [only, rest @ ..] => (only, only, rest),
        };
        is_member |= (low..=high).contains(&&byte);
        if let [b']', rest @ ..] = rest {
            return Some((is_member, rest));
        }
        set = rest;
    }
}
