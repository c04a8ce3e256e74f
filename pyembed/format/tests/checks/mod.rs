//! What must hold for any bytes at all. The property tests and the fuzzer share it.

mod seal;

use std::mem::MaybeUninit;

use pyembed_format::{Bundle, ChunkSize, Entry, Kind, WORKSPACE_SIZE, Workspace};
pub use seal::reseal;

/// Uses every part of the reader, which must neither panic nor loop.
pub fn read_everything(bytes: &[u8]) {
    let Ok(bundle) = Bundle::find(bytes) else {
        return;
    };
    assert!(bundle.bytes().len() <= bytes.len());
    for path in bundle.settings().preloads.iter() {
        let _ = bundle.get(path);
    }
    let mut workspace = Box::new([MaybeUninit::uninit(); WORKSPACE_SIZE]);
    for entry in bundle.entries().flatten() {
        assert!(
            entry
                .parent()
                .ok()
                .flatten()
                .is_none_or(|parent| parent.id() < entry.id())
        );
        assert!(
            entry
                .children()
                .flatten()
                .all(|child| child.id() > entry.id())
        );
        assert!(
            entry
                .follow()
                .ok()
                .is_none_or(|target| target.kind() != Kind::Link)
        );
        assert!(
            entry
                .raw()
                .is_none_or(|contents| contents.len() as u64 == entry.size())
        );
        if let Ok(path) = entry.path_in(b"", &mut [0; 512]) {
            let _ = (
                bundle.get(path),
                entry.descend(entry.link_text()),
                entry.hash(),
            );
        }
        decode(entry, &mut workspace);
    }
}

fn decode(entry: Entry, workspace: &mut Workspace) {
    let mut output = Box::new_uninit_slice(entry.size().min(2 << 20) as usize);
    assert!(entry.read_into(&mut output, workspace).is_err() || entry.is_file());
    let last_length = entry.size() % entry.chunk_size().unwrap_or(ChunkSize::LARGEST).bytes();
    for offset in [entry.size() - last_length, u64::MAX] {
        let _ = entry.read_chunks(offset, &mut output[..last_length as usize], workspace);
    }
}
