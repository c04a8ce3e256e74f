//! The ELF parser and path resolution, on input made from a fixed seed.

mod checks {
    pub mod library;
    pub mod paths;
}

use std::path::Path;
use std::sync::LazyLock;

use checks::library::parse_and_stub;
use checks::paths::Twins;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use pyembed_format::Bundle;
use pyembed_format::elf::{self, Elf};
use pyembed_vfs::resolve::Links;

const FIXTURE: &[u8] = include_bytes!("../../../packager/tests/cli/fixtures/version-1.bundle");

static TWINS: LazyLock<Twins> =
    LazyLock::new(|| Twins::new(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("twins")));

/// A library that is nothing but headers, dynamic section, version records and strings.
fn library() -> Vec<u8> {
    let bundle = Bundle::open(FIXTURE).unwrap();
    bundle
        .get(b"lib/libreadline.so.8")
        .unwrap()
        .unwrap()
        .raw()
        .unwrap()
        .to_vec()
}

fn boundary_value() -> impl Strategy<Value = u64> {
    prop_oneof![
        0..600u64,
        (0..64).prop_map(|bit| 1u64 << bit),
        u64::MAX - 4096..=u64::MAX
    ]
}

fn path() -> impl Strategy<Value = String> {
    let usual =
        select(vec!["a", "b", "d", "f", "l", "missing", "", ".", ".."]).prop_map(str::to_owned);
    let name =
        prop_oneof![30 => usual, 1 => (255..=256usize).prop_map(|length| "n".repeat(length))];
    vec(name, 0..6).prop_map(|names| names.join("/"))
}

#[test]
fn an_intact_library_is_understood() {
    let bytes = library();
    assert!(parse_and_stub(&bytes));
    let elf = Elf::parse(&bytes).unwrap();
    assert_eq!(
        elf.needed().collect::<Vec<_>>(),
        [&b"libc.so.6"[..], b"libtinfo.so.6"]
    );
    assert_eq!((elf.needs().count(), elf.definitions().count()), (1, 1));
}

/// The library, with the value of its first entry of this kind changed.
fn with_dynamic_value(tag: u64, value: u64) -> Vec<u8> {
    let mut bytes = library();
    let entry = Elf::parse(&bytes)
        .unwrap()
        .dynamic
        .iter()
        .find(|entry| entry.tag == tag)
        .unwrap();
    let offset = (&raw const entry.value).addr() - bytes.as_ptr().addr();
    bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    bytes
}

#[test]
fn a_needed_library_must_have_a_name() {
    for offset in [library().len() as u64, u64::MAX] {
        let bytes = with_dynamic_value(elf::DT_NEEDED, offset);
        assert_eq!(
            Elf::parse(&bytes).err(),
            Some("a needed library has no name")
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_damaged_library_is_survived(
        edits in vec((any::<Index>(), boundary_value(), select(vec![2, 4, 8])), 1..5),
    ) {
        let mut bytes = library();
        for (position, value, width) in edits {
            let start = position.index(bytes.len() / width) * width;
            bytes[start..start + width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        parse_and_stub(&bytes);
    }

    #[test]
    fn a_truncated_library_is_refused(length: Index) {
        let bytes = library();
        prop_assert!(!parse_and_stub(&bytes[..length.index(bytes.len())]));
    }

    #[test]
    fn paths_resolve_as_on_disk(start: u8, path in path(), follow: bool) {
        TWINS.compare(start, path.as_bytes(), if follow { Links::Follow } else { Links::Keep });
    }
}
