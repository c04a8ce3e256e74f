//! Tests of damage, races and cleaning.

use std::sync::atomic::{AtomicU32, Ordering};

use rustix::fs::flock;

use super::*;
use crate::Context;
use crate::testing::{Tree, assert_fails};

fn fill(context: &Context, text: &str) -> PathBuf {
    let write = |directory: &Path| Ok(fs_err::write(directory.join("file"), text)?);
    context
        .cache
        .entry("kind", "key")
        .unwrap()
        .get_or_fill(&context.report, write)
        .unwrap()
        .join("file")
}

#[test]
fn damage_is_repaired_but_a_new_timestamp_is_no_damage() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let file = fill(&context, "one");
    File::open(&file)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    assert_eq!(fill(&context, "two"), file);
    fs_err::write(&file, "eno").unwrap();
    let repaired = fill(&context, "two");
    assert_eq!(fs_err::read_to_string(&repaired).unwrap(), "two");
    fs_err::remove_file(repaired).unwrap();
    assert_eq!(
        fs_err::read_to_string(fill(&context, "three")).unwrap(),
        "three"
    );
}

/// Calls `check` with each byte of the file wrong in turn.
fn with_each_byte_damaged(path: &Path, check: impl Fn()) {
    let intact = fs_err::read(path).unwrap();
    for position in 0..intact.len() {
        let mut damaged = intact.clone();
        damaged[position] ^= 1;
        fs_err::write(path, damaged).unwrap();
        check();
    }
}

#[test]
fn a_damaged_or_misplaced_record_is_not_used() {
    let tree = Tree::new(&[]);
    let path = tree.path("record");
    write_record(&path, &["cpython-313"]).unwrap();
    assert_eq!(read_record::<Vec<String>>(&path).unwrap(), ["cpython-313"]);
    assert_eq!(
        read_record::<Vec<String>>(&tree.write("other", fs_err::read(&path).unwrap())),
        None
    );
    with_each_byte_damaged(&path, || {
        assert_eq!(read_record::<Vec<String>>(&path), None)
    });
}

#[test]
fn a_damaged_seal_never_leads_to_other_contents() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let file = fill(&context, "one");
    let entry = context.cache.entry("kind", "key").unwrap();
    with_each_byte_damaged(&entry.seal_path(), || {
        let found = entry.get(&context.report).unwrap();
        assert!(found.is_none_or(|generation| generation.join("file") == file));
    });
}

#[test]
fn old_contents_survive_a_failure_and_last_as_long_as_their_readers() {
    let tree = Tree::new(&[]);
    let (reader, writer) = (tree.context(), tree.context());
    let old = fill(&reader, "old");
    let entry = || writer.cache.entry("kind", "key").unwrap();
    assert_fails(entry().replace(|_| anyhow::bail!("disk full")), "disk full");
    assert_eq!(fill(&reader, "new"), old);
    entry().replace(|_| Ok(())).unwrap();
    assert!(old.exists());
    // `drop` would not do: a child that another test starts may briefly share the descriptors.
    for file in reader.cache.locks.lock().unwrap().iter() {
        flock(file, rustix::fs::FlockOperation::Unlock).unwrap();
    }
    entry().replace(|_| Ok(())).unwrap();
    assert!(!old.exists());
}

#[test]
fn racing_builds_fill_an_entry_once() {
    let (tree, fills) = (Tree::new(&[]), AtomicU32::new(0));
    let build = || {
        let context = tree.context();
        let count = |_: &Path| {
            fills.fetch_add(1, Ordering::SeqCst);
            Ok(())
        };
        context
            .cache
            .entry("kind", "key")
            .unwrap()
            .get_or_fill(&context.report, count)
            .unwrap();
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(build);
        }
    });
    assert_eq!(fills.into_inner(), 1);
}

#[test]
fn cleaning_is_refused_under_a_build() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let file = fill(&context, "one");
    assert_fails(
        Cache::clean(&tree.path("cache")),
        "a build is using the cache",
    );
    assert!(file.exists());
}
