//! Streams a bundle to a file that appears whole or not at all.

use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use pyembed_format::Codec;
use pyembed_format::write::{Builder, Content, Layout};
use rustix::fs::{AtFlags, CWD, OFlags};
use tempfile::TempPath;

use super::blob::Blob;
use super::compress::Compressed;
use super::tree::{self, Body, Tree};

/// Starts the name of an output that is still being written.
pub const PARTIAL_PREFIX: &str = ".packager-partial-";
const DESCRIPTORS: &str = "/proc/self/fd";
const BUFFER_SIZE: usize = 2 << 20;

/// A bundle that is ready to be written.
pub struct Contents {
    layout: Layout,
    blobs: Vec<Blob>,
}

impl Contents {
    /// `first` are the files that start-up needs.
    pub fn lay_out(tree: &Tree, first: &[Vec<u8>], compressed: Compressed) -> Result<Self> {
        let (mut builder, mut blobs) = (Builder::default(), Vec::new());
        tree.settings
            .iter()
            .for_each(|(key, value)| builder.set(key, value));
        let mut add = |builder: &mut Builder, path: &[u8]| -> Result<()> {
            let Some(item) = tree.items.get(path) else {
                return Ok(());
            };
            match &item.body {
                Body::Directory => builder.add_directory(path, item.flags)?,
                Body::Link(target) => {
                    builder.add_link(path, &link_text(path, target), target, item.flags)?
                }
                Body::File(file) => {
                    let (original, (codec, stored)) = (file.contents(), compressed.stored(file));
                    let page_aligned = original.is_elf && codec == Codec::Raw;
                    let content = Content {
                        hash: original.hash,
                        size: original.size,
                        stored: stored.size,
                        codec,
                        page_aligned,
                    };
                    if builder.add_file(path, content, item.flags)? {
                        blobs.push(stored.clone());
                    }
                }
            }
            Ok(())
        };
        first.iter().try_for_each(|path| add(&mut builder, path))?;
        builder.end_startup();
        // The rest of the bytecode comes next, since it is likelier to be needed than anything else.
        let added: HashSet<_> = first.iter().collect();
        let (bytecode, others): (Vec<_>, Vec<_>) = tree
            .items
            .keys()
            .filter(|path| !added.contains(path))
            .partition(|path| path.ends_with(b".pyc"));
        bytecode
            .into_iter()
            .chain(others)
            .try_for_each(|path| add(&mut builder, path))?;

        let digest = |parts: &[&[u8]]| {
            parts
                .iter()
                .fold(&mut blake3::Hasher::new(), |hasher, part| {
                    hasher.update(part)
                })
                .finalize()
                .into()
        };
        Ok(Self {
            layout: builder.finish(&compressed.dictionary, digest)?,
            blobs,
        })
    }

    pub fn length(&self) -> u64 {
        self.layout.tail_offset + self.layout.tail.len() as u64
    }

    pub fn write_to(&self, output: &mut dyn Write) -> Result<()> {
        output.write_all(&self.layout.head)?;
        let mut position = self.layout.head.len() as u64;
        for (blob, &offset) in self.blobs.iter().zip(&self.layout.offsets) {
            if offset > position {
                io::copy(&mut io::repeat(0).take(offset - position), output)?;
            }
            blob.for_each_piece(BUFFER_SIZE as u64 / 4, |piece| Ok(output.write_all(piece)?))?;
            position = offset + blob.size;
        }
        Ok(output.write_all(&self.layout.tail)?)
    }
}

/// The relative path from a link to its target.
fn link_text(link: &[u8], target: &[u8]) -> Vec<u8> {
    let mut directory = tree::parent(link);
    let mut text = Vec::new();
    loop {
        match if directory.is_empty() {
            Some(target)
        } else {
            tree::relative(target, directory)
        } {
            Some(b"") if text.is_empty() => return b".".to_vec(),
            Some(rest) => return tree::join(&text, rest),
            None => (directory, text) = (tree::parent(directory), tree::join(&text, b"..")),
        }
    }
}

/// Has `fill` write a new file, and only then puts it at `path`.
pub fn replace_file(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    Draft::write(path, mode, fill)?.put_in_place()
}

/// A complete file beside the one that it is to replace. Dropping it removes it.
pub struct Draft<'a> {
    pub path: TempPath,
    destination: &'a Path,
}

impl<'a> Draft<'a> {
    pub fn write(
        destination: &'a Path,
        mode: u32,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Self> {
        let directory = destination
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let path = write_in(directory, mode, fill).with_context(|| cannot_write(destination))?;
        Ok(Self { path, destination })
    }

    pub fn put_in_place(self) -> Result<()> {
        self.path
            .persist(self.destination)
            .with_context(|| cannot_write(self.destination))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write `{}`", path.display())
}

/// The file is closed on return, since nobody can run one that is open for writing.
fn write_in(
    directory: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<TempPath> {
    fs_err::create_dir_all(directory)?;
    let mut options = std::fs::File::options();
    options.write(true).mode(mode);
    let mut names = tempfile::Builder::new();
    names.prefix(PARTIAL_PREFIX);

    // A file without a name leaves nothing behind if the build is killed. Not every file system has them,
    // and only `/proc` can give one a name.
    if Path::new(DESCRIPTORS).exists()
        && let Ok(file) = options
            .clone()
            .custom_flags(OFlags::TMPFILE.bits() as i32)
            .open(directory)
    {
        fill_buffered(&file, fill)?;
        let unnamed = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        let link = |path: &Path| {
            Ok(rustix::fs::linkat(
                CWD,
                &unnamed,
                CWD,
                path,
                AtFlags::SYMLINK_FOLLOW,
            )?)
        };
        return Ok(names.make_in(directory, link)?.into_temp_path());
    }
    let named = names.make_in(directory, |path| {
        options.clone().create_new(true).open(path)
    })?;
    fill_buffered(named.as_file(), fill)?;
    Ok(named.into_temp_path())
}

fn fill_buffered(
    file: &std::fs::File,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_SIZE, file);
    fill(&mut output)?;
    Ok(output.flush()?)
}

#[cfg(test)]
mod tests {
    use super::link_text;

    #[test]
    fn links_are_relative() {
        assert_eq!(link_text(b"bin/python", b"bin/python3.13"), b"python3.13");
        assert_eq!(link_text(b"app/a/b/link", b"app/c/file"), b"../../c/file");
        assert_eq!(link_text(b"app/a/loop", b"app"), b"..");
        assert_eq!(link_text(b"app/loop", b"app"), b".");
    }
}
