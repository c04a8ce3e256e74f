//! Lays a bundle out. Contents never pass through here, so that the caller can stream them.

use std::collections::{BTreeMap, HashMap};

use zerocopy::{FromZeros, IntoBytes};

use crate::layout::{Hash, Header, MAGIC, Record, Span};
use crate::{Codec, Flags, Kind, PAGE_SIZE, Settings, VERSION};

/// Linux's limits, less room for the root, so that every entry can be named in a system call.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;

/// Why an entry cannot be added.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("`{0}` is not a valid path in a bundle: a name may have 255 bytes, and a path 4000")]
    BadPath(String),
    #[error("two entries of the bundle have the path `{0}`")]
    Conflict(String),
    #[error("the link `{0}` leads to nothing in the bundle")]
    DanglingLink(String),
    #[error("the names of the bundle's entries take more than 4 GiB")]
    TooManyNames,
}

/// What the index records of a file's contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Content {
    /// The BLAKE3 hash of the contents before compression.
    pub hash: Hash,
    /// Their length before compression.
    pub size: u64,
    /// Their length in the bundle.
    pub stored: u64,
    /// How they are stored.
    pub codec: Codec,
    /// Whether they must start on a page, to be mapped.
    pub page_aligned: bool,
}

enum Body {
    Directory(BTreeMap<Vec<u8>, usize>),
    File { content: usize },
    Link { text: Vec<u8>, target: Vec<u8> },
}

struct Node {
    body: Body,
    flags: Flags,
}

/// Collects entries. Contents are laid out in the order in which they are first added.
pub struct Builder {
    nodes: Vec<Node>,
    contents: Vec<Content>,
    known: HashMap<Content, usize>,
    startup_count: usize,
    settings: Vec<u8>,
}

/// A bundle is `head`, then each content at its offset, then `tail` at `tail_offset`. Gaps hold zeros.
pub struct Layout {
    /// The header, the index and the dictionary.
    pub head: Vec<u8>,
    /// The offset of each content for which [`Builder::add_file`] returned `true`, in that order.
    pub offsets: Vec<u64>,
    /// The hashes of the entries.
    pub tail: Vec<u8>,
    /// Where `tail` belongs.
    pub tail_offset: u64,
}

impl Default for Builder {
    fn default() -> Self {
        let root = Node {
            body: Body::Directory(BTreeMap::new()),
            flags: Flags::NONE,
        };
        Self {
            nodes: vec![root],
            contents: Vec::new(),
            known: HashMap::new(),
            startup_count: 0,
            settings: Vec::new(),
        }
    }
}

impl Builder {
    /// A bundle with these settings and no entries.
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.to_bytes(),
            ..Self::default()
        }
    }

    /// Appends a setting.
    pub fn set(&mut self, key: &str, value: &[u8]) {
        self.settings
            .extend([key.as_bytes(), b"=", value, b"\0"].concat());
    }

    /// Adds a directory and its parents, or gives an existing one more flags.
    pub fn add_directory(&mut self, path: &[u8], flags: Flags) -> Result<(), Error> {
        let node = self.node_at(path, None)?;
        self.nodes[node].flags = self.nodes[node].flags | flags;
        Ok(())
    }

    /// Adds a file. Returns whether its contents are new to the bundle.
    pub fn add_file(&mut self, path: &[u8], content: Content, flags: Flags) -> Result<bool, Error> {
        let index = self
            .known
            .get(&content)
            .copied()
            .unwrap_or(self.contents.len());
        self.node_at(
            path,
            Some(Node {
                body: Body::File { content: index },
                flags,
            }),
        )?;
        let is_new = index == self.contents.len();
        if is_new {
            self.known.insert(content, index);
            self.contents.push(content);
        }
        Ok(is_new)
    }

    /// Adds a link that reads as `text` and finally leads to the file or directory at `target`.
    pub fn add_link(
        &mut self,
        path: &[u8],
        text: &[u8],
        target: &[u8],
        flags: Flags,
    ) -> Result<(), Error> {
        let body = Body::Link {
            text: text.to_vec(),
            target: target.to_vec(),
        };
        self.node_at(path, Some(Node { body, flags })).map(drop)
    }

    /// Marks the contents added so far as those needed at start-up.
    pub fn end_startup(&mut self) {
        self.startup_count = self.contents.len();
    }

    /// Walks to `path`, making directories on the way, and places `leaf` there if there is one.
    fn node_at(&mut self, path: &[u8], mut leaf: Option<Node>) -> Result<usize, Error> {
        let shown = || String::from_utf8_lossy(path).into_owned();
        if !is_valid_path(path) {
            return Err(Error::BadPath(shown()));
        }
        let mut current = 0;
        let mut remaining = names(path).peekable();
        while let Some(name) = remaining.next() {
            let placed = if remaining.peek().is_none() {
                leaf.take()
            } else {
                None
            };
            let next = self.nodes.len();
            current = match (self.child(current, name), placed) {
                (Some(child), None) if matches!(self.nodes[child].body, Body::Directory(_)) => {
                    child
                }
                (Some(_), _) => return Err(Error::Conflict(shown())),
                (None, placed) => {
                    if let Body::Directory(children) = &mut self.nodes[current].body {
                        children.insert(name.to_vec(), next);
                    }
                    let directory = Node {
                        body: Body::Directory(BTreeMap::new()),
                        flags: Flags::NONE,
                    };
                    self.nodes.push(placed.unwrap_or(directory));
                    next
                }
            };
        }
        Ok(current)
    }

    fn child(&self, node: usize, name: &[u8]) -> Option<usize> {
        match &self.nodes[node].body {
            Body::Directory(children) => children.get(name).copied(),
            _ => None,
        }
    }

    /// Nodes in breadth-first order, which keeps each directory's children together, with name and parent id.
    fn in_index_order(&self) -> Vec<(usize, &[u8], u32)> {
        let mut order = vec![(0, &b""[..], 0)];
        let mut id = 0;
        while let Some(&(node, ..)) = order.get(id) {
            if let Body::Directory(children) = &self.nodes[node].body {
                order.extend(
                    children
                        .iter()
                        .map(|(name, &child)| (child, name.as_slice(), id as u32)),
                );
            }
            id += 1;
        }
        order
    }

    /// Fixes every offset. `digest` hashes its arguments' concatenation, and gives the bundle its id.
    pub fn finish(
        self,
        dictionary: &[u8],
        digest: impl FnOnce(&[&[u8]]) -> Hash,
    ) -> Result<Layout, Error> {
        let order = self.in_index_order();
        let mut ids = vec![0; order.len()];
        let mut texts = Vec::new();
        let mut text_ranges = Vec::with_capacity(order.len());
        for (id, &(node, name, _)) in order.iter().enumerate() {
            ids[node] = id as u64;
            let start = texts.len();
            texts.extend(name);
            if let Body::Link { text, .. } = &self.nodes[node].body {
                texts.extend(text);
            }
            text_ranges.push(start..texts.len());
        }

        let mut header = Header::new_zeroed();
        let mut end = size_of::<Header>() as u64;
        header.settings = place(&mut end, self.settings.len() as u64, 1);
        header.records = place(&mut end, (order.len() * size_of::<Record>()) as u64, 1);
        header.names = place(&mut end, texts.len() as u64, 1);
        header.dictionary = place(&mut end, dictionary.len() as u64, 1);
        header.startup.offset = end.into();
        let mut offsets = Vec::with_capacity(self.contents.len());
        for content in &self.contents {
            let alignment = if content.page_aligned { PAGE_SIZE } else { 1 };
            offsets.push(place(&mut end, content.stored, alignment).offset.get());
            if offsets.len() == self.startup_count {
                header.startup.length = (end - header.startup.offset.get()).into();
            }
        }
        header.hashes = place(&mut end, (order.len() * size_of::<Hash>()) as u64, 1);

        let mut records = Vec::with_capacity(order.len());
        let mut hashes = vec![Hash::default(); order.len()];
        let mut next_child = 1;
        for (id, (&(node, name, parent), text_range)) in order.iter().zip(text_ranges).enumerate() {
            let (kind, start, stored, size) = match &self.nodes[node].body {
                Body::Directory(children) => {
                    let count = children.len() as u64;
                    next_child += count;
                    (Kind::Directory, next_child - count, 0, count)
                }
                Body::File { content: index } => {
                    let content = self.contents[*index];
                    hashes[id] = content.hash;
                    (
                        Kind::File(content.codec),
                        offsets[*index],
                        content.stored,
                        content.size,
                    )
                }
                Body::Link { text, target } => {
                    let found = names(target)
                        .filter(|name| !name.is_empty())
                        .try_fold(0, |at, name| self.child(at, name));
                    let found =
                        found.filter(|&found| !matches!(self.nodes[found].body, Body::Link { .. }));
                    let found = found.ok_or_else(|| {
                        Error::DanglingLink(String::from_utf8_lossy(name).into_owned())
                    })?;
                    (Kind::Link, ids[found], 0, text.len() as u64)
                }
            };
            let mut record = Record {
                checksum: 0.into(),
                parent: parent.into(),
                start: start.into(),
                stored: stored.into(),
                size: size.into(),
                name_offset: u32::try_from(text_range.start)
                    .map_err(|_| Error::TooManyNames)?
                    .into(),
                name_length: (name.len() as u16).into(),
                kind: kind.to_byte(),
                flags: self.nodes[node].flags.0,
            };
            record.checksum = record
                .expected_checksum(id as u32, &texts[text_range])
                .into();
            records.push(record);
        }

        header.magic = MAGIC;
        header.version = VERSION.into();
        header.length = end.into();
        header.id.copy_from_slice(
            &digest(&[
                &self.settings,
                records.as_bytes(),
                &texts,
                hashes.as_bytes(),
            ])[..16],
        );
        header.checksum = header.expected_checksum(&self.settings).into();
        let head = [
            header.as_bytes(),
            &self.settings,
            records.as_bytes(),
            &texts,
            dictionary,
        ]
        .concat();
        Ok(Layout {
            head,
            offsets,
            tail: hashes.into_flattened(),
            tail_offset: header.hashes.offset.get(),
        })
    }
}

/// Whether an entry may have this path.
pub fn is_valid_path(path: &[u8]) -> bool {
    let is_bad = |name: &[u8]| {
        matches!(name, b"" | b"." | b"..") || name.len() > LONGEST_NAME || name.contains(&0)
    };
    path.len() <= LONGEST_PATH && !names(path).any(is_bad)
}

fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
}

fn place(end: &mut u64, length: u64, alignment: u64) -> Span {
    let offset = end.next_multiple_of(alignment);
    *end = offset + length;
    Span {
        offset: offset.into(),
        length: length.into(),
    }
}

/// Builds a whole bundle in memory from paths and raw contents, with no real hashes. For tests and fuzzers.
#[doc(hidden)]
pub fn sample(mut builder: Builder, files: &[(&[u8], &[u8])]) -> Result<Vec<u8>, Error> {
    for (number, (path, data)) in files.iter().enumerate() {
        let mut hash = Hash::default();
        hash[..8].copy_from_slice(&(number as u64).to_le_bytes());
        let size = data.len() as u64;
        builder.add_file(
            path,
            Content {
                hash,
                size,
                stored: size,
                codec: Codec::Raw,
                page_aligned: false,
            },
            Flags::NONE,
        )?;
    }
    let mut layout = builder.finish(&[], |_| Hash::default())?;
    layout
        .head
        .extend(files.iter().flat_map(|(_, data)| *data).chain(&layout.tail));
    Ok(layout.head)
}
