//! Lays a bundle out. Contents never pass through here, so that the caller can stream them.

use std::collections::{BTreeMap, HashMap};

use zerocopy::{FromZeros, IntoBytes};

use crate::layout::{Hash, Header, MAGIC, Record, Span};
use crate::{BundlePath, BundlePathBuf, Codec, Flags, Kind, PAGE_SIZE, Settings, VERSION};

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

/// A position in [`Builder::nodes`]. It is not the entry's id, which is known only at the end.
type NodeIndex = usize;

const ROOT_NODE: NodeIndex = 0;

enum Body {
    Directory(BTreeMap<Vec<u8>, NodeIndex>),
    File {
        content: usize,
    },
    Link {
        text: Vec<u8>,
        target: BundlePathBuf,
    },
}

struct Node {
    body: Body,
    flags: Flags,
}

impl Node {
    fn directory() -> Self {
        Self {
            body: Body::Directory(BTreeMap::new()),
            flags: Flags::NONE,
        }
    }

    /// What is stored after the entry's name: the text of a link, and otherwise nothing.
    fn link_text(&self) -> &[u8] {
        match &self.body {
            Body::Link { text, .. } => text,
            _ => &[],
        }
    }
}

/// A node at its place in the index. Its position there is the entry's id.
#[derive(Clone, Copy)]
struct Placed<'a> {
    node: NodeIndex,
    name: &'a [u8],
    parent_id: u32,
}

/// Collects entries. Contents are laid out in the order in which they are first added.
pub struct Builder {
    nodes: Vec<Node>,
    contents: Vec<Content>,
    /// The position of each of `contents`.
    known: HashMap<Content, usize>,
    startup_count: usize,
    settings: Vec<u8>,
    page_size: u64,
}

/// A bundle is `head`, each content at its offset, and `tail` at `tail_offset`. Gaps hold zeros.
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
        Self::new(&Settings::default())
    }
}

impl Builder {
    /// A bundle with these settings and no entries.
    pub fn new(settings: &Settings) -> Self {
        Self {
            nodes: vec![Node::directory()],
            contents: Vec::new(),
            known: HashMap::new(),
            startup_count: 0,
            settings: settings.to_bytes(),
            page_size: PAGE_SIZE,
        }
    }

    /// Aligns the contents that must start on a page to this size, and not to [`PAGE_SIZE`].
    pub fn with_page_size(self, page_size: u64) -> Self {
        Self { page_size, ..self }
    }

    /// Adds a directory and its parents, or gives an existing one more flags.
    pub fn add_directory(&mut self, path: &BundlePath, flags: Flags) -> Result<(), Error> {
        check_path(path)?;
        let node = self.make_directories(path).ok_or_else(|| conflict(path))?;
        self.nodes[node].flags = self.nodes[node].flags | flags;
        Ok(())
    }

    /// Adds a file. Returns whether its contents are new to the bundle.
    pub fn add_file(
        &mut self,
        path: &BundlePath,
        content: Content,
        flags: Flags,
    ) -> Result<bool, Error> {
        let known = self.known.get(&content).copied();
        let index = known.unwrap_or(self.contents.len());
        self.add_leaf(path, Body::File { content: index }, flags)?;
        if known.is_none() {
            self.known.insert(content, index);
            self.contents.push(content);
        }
        Ok(known.is_none())
    }

    /// Adds a link that reads as `text` and finally leads to the file or directory at `target`.
    pub fn add_link(
        &mut self,
        path: &BundlePath,
        text: &[u8],
        target: &BundlePath,
        flags: Flags,
    ) -> Result<(), Error> {
        let body = Body::Link {
            text: text.to_vec(),
            target: target.to_owned(),
        };
        self.add_leaf(path, body, flags)
    }

    /// Marks the contents added so far as those needed at start-up.
    pub fn end_startup(&mut self) {
        self.startup_count = self.contents.len();
    }

    /// Fixes every offset. `digest` hashes its arguments' concatenation, for the bundle's id.
    pub fn finish(
        self,
        dictionary: &[u8],
        digest: impl FnOnce(&[&[u8]]) -> Hash,
    ) -> Result<Layout, Error> {
        let order = self.in_index_order();
        let mut names = Vec::new();
        let mut hashes = Vec::with_capacity(order.len());
        for placed in &order {
            let node = &self.nodes[placed.node];
            names.extend(placed.name);
            names.extend(node.link_text());
            hashes.push(match node.body {
                Body::File { content } => self.contents[content].hash,
                _ => Hash::default(),
            });
        }

        let mut header = Header::new_zeroed();
        let mut space = Space::after(size_of::<Header>());
        header.settings = space.take(self.settings.len());
        header.records = space.take(order.len() * size_of::<Record>());
        header.names = space.take(names.len());
        header.dictionary = space.take(dictionary.len());
        header.startup.offset = space.end.into();
        let (startup, rest) = self.contents.split_at(self.startup_count);
        let mut offsets = space.take_contents(startup, self.page_size);
        header.startup.length = (space.end - header.startup.offset.get()).into();
        offsets.extend(space.take_contents(rest, self.page_size));
        header.hashes = space.take(hashes.as_bytes().len());

        let records = self.records(&order, &names, &offsets)?;
        let records = records.as_bytes();
        let id = digest(&[&self.settings, records, &names, hashes.as_bytes()]);
        let id_length = header.id.len();
        header.id.copy_from_slice(&id[..id_length]);
        header.magic = MAGIC;
        header.version = VERSION.into();
        header.length = space.end.into();
        header.checksum = header.expected_checksum(&self.settings).into();
        let head = [
            header.as_bytes(),
            &self.settings,
            records,
            &names,
            dictionary,
        ];
        Ok(Layout {
            head: head.concat(),
            offsets,
            tail: hashes.into_flattened(),
            tail_offset: header.hashes.offset.get(),
        })
    }

    fn add_leaf(&mut self, path: &BundlePath, body: Body, flags: Flags) -> Result<(), Error> {
        check_path(path)?;
        match self.make_directories(path.parent().unwrap_or(path)) {
            Some(directory) if self.child(directory, path.name()).is_none() => {
                self.attach(directory, path.name(), Node { body, flags });
                Ok(())
            }
            _ => Err(conflict(path)),
        }
    }

    /// The directory at `path`, made if need be. `None` if a file or a link is in the way.
    fn make_directories(&mut self, path: &BundlePath) -> Option<NodeIndex> {
        let mut current = ROOT_NODE;
        for name in path.names() {
            current = match self.child(current, name) {
                Some(child) if matches!(self.nodes[child].body, Body::Directory(_)) => child,
                Some(_) => return None,
                None => self.attach(current, name, Node::directory()),
            };
        }
        Some(current)
    }

    fn attach(&mut self, directory: NodeIndex, name: &[u8], node: Node) -> NodeIndex {
        let index = self.nodes.len();
        if let Body::Directory(children) = &mut self.nodes[directory].body {
            children.insert(name.to_vec(), index);
        }
        self.nodes.push(node);
        index
    }

    fn child(&self, node: NodeIndex, name: &[u8]) -> Option<NodeIndex> {
        match &self.nodes[node].body {
            Body::Directory(children) => children.get(name).copied(),
            _ => None,
        }
    }

    /// The file or directory at `path`, unless there is a link on the way or at the end.
    fn link_target(&self, path: &BundlePath) -> Option<NodeIndex> {
        let mut current = ROOT_NODE;
        for name in path.names() {
            current = self.child(current, name)?;
        }
        match self.nodes[current].body {
            Body::Link { .. } => None,
            _ => Some(current),
        }
    }

    /// Breadth first, which keeps each directory's children together.
    fn in_index_order(&self) -> Vec<Placed<'_>> {
        let mut order = Vec::with_capacity(self.nodes.len());
        order.push(Placed {
            node: ROOT_NODE,
            name: b"",
            parent_id: 0,
        });
        let mut id = 0;
        while id < order.len() {
            if let Body::Directory(children) = &self.nodes[order[id].node].body {
                for (name, &node) in children {
                    let parent_id = id as u32;
                    order.push(Placed {
                        node,
                        name,
                        parent_id,
                    });
                }
            }
            id += 1;
        }
        order
    }

    /// `names` holds each entry's name and link text in `order`, and `offsets` each content's.
    fn records(
        &self,
        order: &[Placed],
        names: &[u8],
        offsets: &[u64],
    ) -> Result<Vec<Record>, Error> {
        let mut ids = vec![0; order.len()];
        for (id, placed) in order.iter().enumerate() {
            ids[placed.node] = id as u64;
        }
        let mut records = Vec::with_capacity(order.len());
        let mut next_child = 1;
        let mut name_offset = 0;
        for (id, placed) in order.iter().enumerate() {
            let node = &self.nodes[placed.node];
            let mut record = Record::new_zeroed();
            record.parent = placed.parent_id.into();
            record.name_offset = u32::try_from(name_offset)
                .map_err(|_| Error::TooManyNames)?
                .into();
            record.name_length = (placed.name.len() as u16).into();
            record.flags = node.flags.0;
            match &node.body {
                Body::Directory(children) => {
                    record.kind = Kind::Directory.to_byte();
                    record.start = next_child.into();
                    record.size = (children.len() as u64).into();
                    next_child += children.len() as u64;
                }
                Body::File { content: index } => {
                    let content = &self.contents[*index];
                    record.kind = Kind::File(content.codec).to_byte();
                    record.start = offsets[*index].into();
                    record.stored = content.stored.into();
                    record.size = content.size.into();
                }
                Body::Link { text, target } => {
                    let Some(found) = self.link_target(target) else {
                        let name = String::from_utf8_lossy(placed.name);
                        return Err(Error::DanglingLink(name.into_owned()));
                    };
                    record.kind = Kind::Link.to_byte();
                    record.start = ids[found].into();
                    record.size = (text.len() as u64).into();
                }
            }
            let text = &names[name_offset..][..placed.name.len() + node.link_text().len()];
            record.checksum = record.expected_checksum(id as u32, text).into();
            name_offset += text.len();
            records.push(record);
        }
        Ok(records)
    }
}

/// Hands out the bundle's bytes from the front.
struct Space {
    end: u64,
}

impl Space {
    fn after(length: usize) -> Self {
        Self { end: length as u64 }
    }

    fn take(&mut self, length: usize) -> Span {
        let span = Span {
            offset: self.end.into(),
            length: (length as u64).into(),
        };
        self.end += length as u64;
        span
    }

    /// Returns the offset of each.
    fn take_contents(&mut self, contents: &[Content], page_size: u64) -> Vec<u64> {
        let mut offsets = Vec::with_capacity(contents.len());
        for content in contents {
            if content.page_aligned {
                self.end = self.end.next_multiple_of(page_size);
            }
            offsets.push(self.end);
            self.end += content.stored;
        }
        offsets
    }
}

/// Whether an entry may have this path.
pub fn is_valid_path(path: &BundlePath) -> bool {
    let is_bad = |name: &[u8]| {
        matches!(name, b"" | b"." | b"..") || name.len() > LONGEST_NAME || name.contains(&0)
    };
    let bytes = path.as_bytes();
    bytes.len() <= LONGEST_PATH && !bytes.split(|&byte| byte == b'/').any(is_bad)
}

fn check_path(path: &BundlePath) -> Result<(), Error> {
    if is_valid_path(path) {
        Ok(())
    } else {
        Err(Error::BadPath(path.to_string()))
    }
}

fn conflict(path: &BundlePath) -> Error {
    Error::Conflict(path.to_string())
}

/// For tests and fuzzers: a whole bundle in memory, from paths and raw contents, with mock hashes.
#[doc(hidden)]
pub fn sample(mut builder: Builder, files: &[(&[u8], &[u8])]) -> Result<Vec<u8>, Error> {
    for (number, (path, data)) in files.iter().enumerate() {
        let mut hash = Hash::default();
        hash[..8].copy_from_slice(&(number as u64).to_le_bytes());
        let content = Content {
            hash,
            size: data.len() as u64,
            stored: data.len() as u64,
            codec: Codec::Raw,
            page_aligned: false,
        };
        builder.add_file(BundlePath::new(path), content, Flags::NONE)?;
    }
    let layout = builder.finish(&[], |_| Hash::default())?;
    let mut bytes = layout.head;
    for (_, data) in files {
        bytes.extend_from_slice(data);
    }
    bytes.extend(layout.tail);
    Ok(bytes)
}
