//! What must hold for any bytes that are taken for a library. The property tests and the fuzzer
//! share it.

use pyembed_format::elf::Elf;
use pyembed_vfs::stub::{Links, Stub};

/// Neither the parser nor the making of a stub may panic or loop. Returns whether the bytes were
/// accepted.
pub fn parse_and_stub(bytes: &[u8]) -> bool {
    let Ok(elf) = Elf::parse(bytes) else {
        return false;
    };
    assert!(elf.loaded_length() <= bytes.len() as u64);
    for load in elf.loads().filter(|load| load.file_size > 0) {
        let expected = &bytes[load.offset.get() as usize..][..load.file_size.get() as usize];
        assert!(
            elf.at(load.address.get())
                .is_some_and(|found| std::ptr::eq(&found[..expected.len()], expected))
        );
    }
    assert!(
        elf.search_path()
            .chain(elf.needed())
            .chain(elf.interpreter())
            .all(|text| !text.contains(&0))
    );
    assert!(elf.needed().all(|name| !name.is_empty()));
    let links = Links {
        first: Some(b"first"),
        needed: elf
            .needed()
            .enumerate()
            .map(|(number, name)| (number % 3 != 2).then_some(name))
            .collect(),
        last: b"last",
        alias: Some(b"alias"),
        bundle_path: b"lib",
        host_path: b"/lib",
    };
    for in_place in [false, true] {
        Stub::new(&elf, &links, in_place);
    }
    true
}
