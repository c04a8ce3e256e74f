//! The writer and the reader, on trees and damage made from a fixed seed.

mod checks;

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use pyembed_format::write::{Builder, Content, sample};
use pyembed_format::{Bundle, BundlePath, Codec, Error, Flags, PAGE_SIZE, Settings};

const FIXTURE: &[u8] = include_bytes!("../../../packager/tests/cli/fixtures/version-1.bundle");

type Files = BTreeMap<Vec<u8>, Vec<u8>>;

/// Paths that share directories, and whose names sort on both sides of `/`.
fn files() -> impl Strategy<Value = Files> {
    let name = select(vec![
        &b"a"[..],
        b"a.b",
        b"a0",
        b"B",
        b"...",
        b" ",
        b"\xff\n",
        "é".as_bytes(),
    ]);
    let path = vec(name, 1..4).prop_map(|names| names.join(&b'/'));
    proptest::collection::btree_map(path, vec(any::<u8>(), 0..20), 0..20).prop_map(|all| {
        let is_directory = |path: &[u8]| {
            all.keys()
                .any(|other| other.starts_with(&[path, b"/"].concat()))
        };
        all.clone()
            .into_iter()
            .filter(|(path, _)| !is_directory(path))
            .collect()
    })
}

fn write(files: &Files) -> Vec<u8> {
    let mut builder = Builder::new(&Settings {
        name: "a=b",
        ..Settings::default()
    });
    builder
        .add_link(
            BundlePath::new("link"),
            b".",
            BundlePath::root(),
            Flags::UNLISTED,
        )
        .unwrap();
    sample(
        builder,
        &files
            .iter()
            .map(|(path, data)| (&path[..], &data[..]))
            .collect::<Vec<_>>(),
    )
    .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn what_is_written_is_read(files in files()) {
        let bytes = write(&files);
        let bundle = Bundle::open(&bytes)?;
        let mut listed = Files::new();
        for entry in bundle.entries().map(Result::unwrap).filter(|entry| entry.is_file()) {
            let path = entry.path_in(b"link", &mut [0; 64])?.to_vec();
            prop_assert_eq!(bundle.get(&path)?.map(|found| found.id()), Some(entry.id()));
            prop_assert!(bundle.get([&path[..], b"?"].concat())?.is_none());
            listed.insert(path["link/".len()..].to_vec(), entry.raw().unwrap().to_vec());
        }
        prop_assert_eq!(listed, files);
        prop_assert_eq!(bundle.settings().name, "a=b");
    }

    #[test]
    fn the_checksums_are_those_of_the_specification(files in files()) {
        let mut resealed = write(&files);
        checks::reseal(&mut resealed);
        prop_assert_eq!(resealed, write(&files));
    }

    #[test]
    fn contents_are_aligned_and_never_overlap(shapes in vec((0..9000u64, any::<bool>()), 1..20)) {
        let mut builder = Builder::default();
        for (number, &(size, page_aligned)) in shapes.iter().enumerate() {
            let hash = [number as u8; 32];
            let content = Content { hash, size, stored: size, codec: Codec::Raw, page_aligned };
            let name = number.to_string();
            prop_assert!(builder.add_file(BundlePath::new(&name), content, Flags::NONE)?);
            let copy = format!("copies/{number}");
            let is_new = builder.add_file(BundlePath::new(&copy), content, Flags::NONE)?;
            prop_assert!(!is_new);
        }
        let layout = builder.finish(b"dictionary", |_| [0; 32])?;
        let mut end = layout.head.len() as u64;
        for (&offset, (size, page_aligned)) in layout.offsets.iter().zip(shapes) {
            let alignment = if page_aligned { PAGE_SIZE } else { 1 };
            prop_assert_eq!(offset, end.next_multiple_of(alignment));
            end = offset + size;
        }
        prop_assert_eq!(layout.tail_offset, end);
    }

    #[test]
    fn truncation_is_noticed(files in files(), length: Index) {
        let bytes = write(&files);
        let length = length.index(bytes.len());
        let error = Bundle::open(&bytes[..length]).err();
        // The header's checksum covers the settings, which follow it.
        let in_settings = length < 136 + usize::from(bytes[48]);
        let is_right = error == Some(Error::Truncated) || (in_settings && error.is_some());
        prop_assert!(is_right, "{:?}", error);
    }

    #[test]
    fn a_flipped_bit_in_the_header_or_index_is_noticed(
        files in files(), position: Index, bit in 0..8u8,
    ) {
        let mut bytes = write(&files);
        let bundle = Bundle::open(&bytes)?;
        let contents: usize = files.values().map(Vec::len).sum();
        let after_index = contents + 32 * bundle.entry_count() as usize;
        let position = position.index(bytes.len() - after_index);
        bytes[position] ^= 1 << bit;
        prop_assert!(Bundle::open(&bytes).and_then(Bundle::with_checked_index).is_err());
    }

    #[test]
    fn deliberate_damage_is_survived(
        edits in vec((0..2000usize, prop_oneof![0..24u8, 250..=255u8]), 1..12),
    ) {
        let mut bytes = FIXTURE.to_vec();
        edits.into_iter().for_each(|(position, byte)| bytes[position] = byte);
        checks::reseal(&mut bytes);
        checks::read_everything(&bytes);
    }
}
