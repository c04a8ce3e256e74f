//! Paths inside a bundle.

use core::fmt;

/// Where a running bundle's files appear. Nothing is on disk there.
pub const ROOT: &str = "/__bundle__";

/// A path relative to the bundle's root, with `/` between its names on every system.
/// The root's own path is empty. Names are bytes, which need not be UTF-8.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct BundlePath([u8]);

impl BundlePath {
    /// Takes the bytes as they are. The writer refuses a path that no entry may have.
    pub fn new<Bytes: AsRef<[u8]> + ?Sized>(bytes: &Bytes) -> &Self {
        // SAFETY: this type is a transparent wrapper of `[u8]`.
        unsafe { &*(core::ptr::from_ref(bytes.as_ref()) as *const Self) }
    }

    /// The path of the top directory.
    pub fn root<'a>() -> &'a Self {
        Self::new("")
    }

    /// The path as it is stored.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether this is the top directory.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name, from the top down.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
    }

    /// The last name; empty for the root.
    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    /// The directory that holds this path, unless it is the root.
    pub fn parent(&self) -> Option<&Self> {
        if self.is_root() {
            return None;
        }
        let end = self.0.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
        Some(Self::new(&self.0[..end]))
    }

    /// This path, then its parent, and so on up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        core::iter::successors(Some(self), |path| path.parent())
    }

    /// The rest of this path if it lies below `directory`, or the empty path if it is that.
    pub fn strip_prefix(&self, directory: &Self) -> Option<&Self> {
        if directory.is_root() {
            return Some(self);
        }
        match self.0.strip_prefix(&directory.0)? {
            [] => Some(Self::root()),
            [b'/', rest @ ..] => Some(Self::new(rest)),
            _ => None,
        }
    }

    /// Whether this path is `directory` or lies below it.
    pub fn starts_with(&self, directory: &Self) -> bool {
        self.strip_prefix(directory).is_some()
    }

    /// Whether the last name ends with these bytes, such as `.py`.
    pub fn has_suffix(&self, suffix: &str) -> bool {
        self.0.ends_with(suffix.as_bytes())
    }

    /// The parts that, joined, give the path at which a running program sees this one.
    pub fn absolute_parts(&self) -> [&[u8]; 3] {
        let separator: &[u8] = if self.is_root() { b"" } else { b"/" };
        [ROOT.as_bytes(), separator, &self.0]
    }
}

impl AsRef<[u8]> for BundlePath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Default for &BundlePath {
    fn default() -> Self {
        BundlePath::root()
    }
}

/// Bytes that are not UTF-8 are shown as the replacement character.
impl fmt::Display for BundlePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            out.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                out.write_str("\u{fffd}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for BundlePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.0.escape_ascii())
    }
}

#[cfg(feature = "write")]
pub use owned::BundlePathBuf;

#[cfg(feature = "write")]
mod owned {
    use std::borrow::Borrow;
    use std::fmt;
    use std::ops::Deref;

    use super::BundlePath;

    /// An owned [`BundlePath`].
    #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct BundlePathBuf(Vec<u8>);

    impl BundlePath {
        /// The path of `relative` below this one.
        pub fn join(&self, relative: impl AsRef<[u8]>) -> BundlePathBuf {
            let relative = relative.as_ref();
            let separator: &[u8] = if self.is_root() || relative.is_empty() {
                b""
            } else {
                b"/"
            };
            BundlePathBuf([&self.0, separator, relative].concat())
        }
    }

    impl ToOwned for BundlePath {
        type Owned = BundlePathBuf;

        fn to_owned(&self) -> BundlePathBuf {
            BundlePathBuf(self.0.to_vec())
        }
    }

    impl Deref for BundlePathBuf {
        type Target = BundlePath;

        fn deref(&self) -> &BundlePath {
            BundlePath::new(&self.0)
        }
    }

    impl Borrow<BundlePath> for BundlePathBuf {
        fn borrow(&self) -> &BundlePath {
            self
        }
    }

    impl AsRef<[u8]> for BundlePathBuf {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    impl<Bytes: AsRef<[u8]> + ?Sized> From<&Bytes> for BundlePathBuf {
        fn from(bytes: &Bytes) -> Self {
            Self(bytes.as_ref().to_vec())
        }
    }

    impl fmt::Display for BundlePathBuf {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            fmt::Display::fmt(&**self, out)
        }
    }

    impl fmt::Debug for BundlePathBuf {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            fmt::Debug::fmt(&**self, out)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::BundlePath;

    #[test]
    fn prefixes_are_whole_names() {
        let path = BundlePath::new("lib/python3/os.py");
        assert_eq!(
            path.strip_prefix(BundlePath::new("lib")),
            Some(BundlePath::new("python3/os.py"))
        );
        assert_eq!(path.strip_prefix(path), Some(BundlePath::root()));
        assert!(path.starts_with(BundlePath::root()));
        assert!(!path.starts_with(BundlePath::new("lib/python")));
    }

    #[test]
    fn the_root_is_the_last_ancestor_and_adds_no_separator() {
        let path = BundlePath::root().join("a").join("").join("b");
        let ancestors: Vec<_> = path.ancestors().map(BundlePath::to_string).collect();
        assert_eq!(ancestors, ["a/b", "a", ""]);
        assert_eq!(path.absolute_parts().concat(), b"/__bundle__/a/b");
        assert_eq!(BundlePath::root().absolute_parts().concat(), b"/__bundle__");
    }
}
