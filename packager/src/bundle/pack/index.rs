//! Enters the tree into the format's index, and streams the bundle that results.

use std::io::{self, Read as _, Write};

use anyhow::Result;
use pyembed_format::write::{Builder, Content, Layout};
use pyembed_format::{BundlePath, Codec, Flags};

use super::compress::Compressed;
use super::extract::Extracted;
use crate::bundle::blob::{Blob, Hash};
use crate::bundle::file::File;
use crate::bundle::layout::{directory_of, relative};
use crate::bundle::tree::{Body, Tree};

/// Contents are stored in the order in which their entries are added.
pub struct Index<'a> {
    builder: Builder,
    tree: &'a Tree<'a>,
    compressed: &'a Compressed,
    extracted: &'a Extracted<'a>,
    contents: Vec<Blob>,
}

/// A bundle that is ready to be written.
pub struct Packed {
    layout: Layout,
    contents: Vec<Blob>,
}

impl<'a> Index<'a> {
    pub fn new(
        builder: Builder,
        tree: &'a Tree,
        compressed: &'a Compressed,
        extracted: &'a Extracted,
    ) -> Self {
        Self {
            builder,
            tree,
            compressed,
            extracted,
            contents: Vec::new(),
        }
    }

    /// Adds the tree's entry at `path`, if it has one.
    pub fn add(&mut self, path: &BundlePath) -> Result<()> {
        self.add_as(path, path)
    }

    /// Adds the tree's entry at `original` under another path.
    pub fn add_as(&mut self, path: &BundlePath, original: &BundlePath) -> Result<()> {
        let Some(entry) = self.tree.entry(original) else {
            return Ok(());
        };
        let mut flags = entry.flags;
        if self.extracted.contains(path) {
            flags = flags | Flags::EXTRACTED;
        }
        match &entry.body {
            Body::Directory => self.builder.add_directory(path, flags)?,
            Body::Link(target) => {
                let text = relative(directory_of(path), target);
                self.builder
                    .add_link(path, text.as_bytes(), target, flags)?;
            }
            Body::File(file) => {
                self.add_file(path, file, self.compressed.stored_form(file), flags)?
            }
        }
        Ok(())
    }

    /// Adds a file that is not in the tree, and that the runtime reads in place.
    pub fn add_raw(&mut self, path: &BundlePath, bytes: Vec<u8>) -> Result<()> {
        let file = File::generated(bytes);
        self.add_file(path, &file, (Codec::Raw, &file.contents), Flags::NONE)
    }

    fn add_file(
        &mut self,
        path: &BundlePath,
        file: &File,
        (codec, stored): (Codec, &Blob),
        flags: Flags,
    ) -> Result<()> {
        let content = Content {
            hash: file.contents.hash,
            size: file.contents.size,
            stored: stored.size,
            codec,
            page_aligned: file.is_native() && codec == Codec::Raw,
        };
        let is_new = self.builder.add_file(path, content, flags)?;
        if is_new {
            self.contents.push(stored.clone());
        }
        Ok(())
    }

    pub fn end_startup(&mut self) {
        self.builder.end_startup();
    }

    pub fn finish(self) -> Result<Packed> {
        Ok(Packed {
            layout: self.builder.finish(&self.compressed.dictionary, digest)?,
            contents: self.contents,
        })
    }
}

impl Packed {
    pub fn length(&self) -> u64 {
        self.layout.tail_offset + self.layout.tail.len() as u64
    }

    pub fn write_to(&self, output: &mut dyn Write) -> Result<()> {
        output.write_all(&self.layout.head)?;
        let mut position = self.layout.head.len() as u64;
        for (blob, &offset) in self.contents.iter().zip(&self.layout.offsets) {
            if offset > position {
                io::copy(&mut io::repeat(0).take(offset - position), output)?;
            }
            blob.write_to(output)?;
            position = offset + blob.size;
        }
        Ok(output.write_all(&self.layout.tail)?)
    }
}

fn digest(parts: &[&[u8]]) -> Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize().into()
}
