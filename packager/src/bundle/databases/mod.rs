//! Makes shipped SQLite databases work where they lie, with whatever journals were beside them.

mod log;

use anyhow::Result;
use pyembed_format::pattern::{DATABASE_MAGIC, JOURNAL_SUFFIXES};
use pyembed_format::{BundlePath, BundlePathBuf, Flags};

use super::blob::Blob;
use super::file::File;
use super::job::Job;
use super::layout::app_directory;
use super::tree::{Body, Tree};
use super::writable::WritablePaths;
use crate::report::hinted;
use crate::text::printable;

/// Where a database's header has the version of the format that a reader must know.
const READ_VERSION: usize = 19;
const WRITE_AHEAD_LOG: u8 = 2;
/// How a rollback journal starts while its transaction is unfinished.
const HOT_JOURNAL: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

pub fn prepare(job: &Job, sources: &[BundlePathBuf], tree: &mut Tree) -> Result<()> {
    let writable = WritablePaths::of(job, sources, tree);
    for (path, uses_log) in find(tree)? {
        let is_writable = writable.cover(&path);
        if is_writable {
            absorb_journals(job, tree, &path)?;
        }
        // Even a writable one is read in place by a user who has no data directory.
        if uses_log {
            make_readable(tree, &path);
        }
        if uses_log && !is_writable {
            let name = shown(job, &path);
            job.report.warn(hinted(
                format!("an SQLite database in WAL mode can be read but not written: `{name}`"),
                format!(
                    "if the app writes to it, add `{name}*` to `writable` under `[bundle]`; \
                     if not, run `PRAGMA journal_mode = DELETE` on it"
                ),
            ));
        }
    }
    Ok(())
}

/// Each database, and whether it is in WAL mode.
fn find(tree: &Tree) -> Result<Vec<(BundlePathBuf, bool)>> {
    let mut found = Vec::new();
    for (path, file) in tree.files() {
        if !DATABASE_MAGIC.starts_with(&file.contents.magic) {
            continue;
        }
        let version = file.contents.inspect(|bytes| {
            let version = bytes.get(READ_VERSION).copied();
            version.filter(|_| bytes.starts_with(DATABASE_MAGIC))
        })?;
        if let Some(version) = version {
            found.push((path.to_owned(), version == WRITE_AHEAD_LOG));
        }
    }
    Ok(found)
}

/// SQLite reads such a database from a read-only place only if it need not create these two files.
fn make_readable(tree: &mut Tree, database: &BundlePath) {
    for suffix in ["-wal", "-shm"] {
        let path = beside(database, suffix);
        if !tree.contains(&path) {
            tree.insert(path, Body::File(File::generated("")), Flags::UNLISTED);
        }
    }
}

/// Leaves the database as one file. A release's journal would corrupt the user's own database.
fn absorb_journals(job: &Job, tree: &mut Tree, path: &BundlePath) -> Result<()> {
    let journal = tree.file(&beside(path, "-journal"));
    if journal.is_some_and(|journal| journal.contents.magic == HOT_JOURNAL) {
        let name = shown(job, path);
        return Err(hinted(
            format!("a database is in the middle of a transaction: `{name}`"),
            "stop the program that is writing it; if none is, read it once with `sqlite3`",
        ));
    }
    if let (Some(database), Some(log)) = (tree.file(path), tree.file(&beside(path, "-wal")))
        && log.contents.size > 0
    {
        let mut bytes = database.contents.read()?.into_owned();
        log::apply(&log.contents.read()?, &mut bytes);
        let file = File {
            source: database.source.clone(),
            contents: Blob::in_memory(bytes),
            ..*database
        };
        tree.add_file(path.to_owned(), file);
    }
    for suffix in JOURNAL_SUFFIXES {
        tree.remove(&beside(path, suffix));
    }
    Ok(())
}

fn beside(database: &BundlePath, suffix: &str) -> BundlePathBuf {
    BundlePathBuf::from(&[database.as_bytes(), suffix.as_bytes()].concat())
}

/// The path as a pattern would spell it.
fn shown(job: &Job, path: &BundlePath) -> String {
    let mut bases = [app_directory(), &job.layout.packages].into_iter();
    let inside = bases.find_map(|base| path.strip_prefix(base));
    printable(inside.unwrap_or(path).as_bytes())
}
