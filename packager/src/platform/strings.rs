//! Finds text in native code, of any format.

use std::ffi::CStr;

use memchr::{memmem, memrchr};

pub const OPENSSL_LABEL: &str = "OpenSSL ";

/// The C strings among a file's bytes.
#[derive(Clone, Copy)]
pub struct Strings<'a>(pub &'a [u8]);

impl<'a> Strings<'a> {
    /// Any data may precede a string, but after a space `label` is taken for part of a sentence.
    pub fn starting_with(self, label: &str) -> Vec<&'a str> {
        memmem::find_iter(self.0, label)
            .filter(|&start| !self.0[..start].ends_with(b" "))
            .filter_map(|start| self.at(start))
            .collect()
    }

    /// Each that holds `part` and follows another string.
    pub fn with(self, part: &str) -> Vec<&'a str> {
        memmem::find_iter(self.0, part)
            .filter_map(|at| self.at(memrchr(0, &self.0[..at])? + 1))
            .collect()
    }

    /// A linker stores a string that ends another only once, so this finds those too.
    pub fn contains(self, string: &str) -> bool {
        memmem::find(self.0, format!("{string}\0").as_bytes()).is_some()
    }

    /// Reads `3.0.19` from `OpenSSL 3.0.19 27 Jan 2026`.
    pub fn version_after(self, label: &str) -> Option<String> {
        let is_part = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '.';
        for string in self.starting_with(label) {
            let word: String = string[label.len()..].chars().take_while(is_part).collect();
            if word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.') {
                return Some(word);
            }
        }
        None
    }

    /// `None` for bytes that are no text.
    fn at(self, offset: usize) -> Option<&'a str> {
        let string = CStr::from_bytes_until_nul(&self.0[offset..]).ok()?;
        string.to_str().ok()
    }
}
