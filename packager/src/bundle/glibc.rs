//! The oldest glibc that can load a native file.

use pyembed_format::elf::{self, Elf};

/// The launcher and the runtime need no more than this.
pub const OLDEST: (u32, u32) = (2, 17);

/// Versions that stand for a feature of `ld.so`, each with the first release that is sure to have it.
/// Some distributions have added the later ones to their older releases.
const FEATURES: [(&str, (u32, u32)); 4] = [
    ("DT_RELR", PACKED_RELOCATIONS),
    ("DT_X86_64_PLT", (2, 43)),
    ("GNU2_TLS", (2, 43)),
    ("GNU_TLS", (2, 43)),
];
const PACKED_RELOCATIONS: (u32, u32) = (2, 36);
/// A feature that is not in the list came after those that are.
const UNKNOWN_FEATURE: (u32, u32) = (2, 44);

/// `None` if the file asks for no version.
pub fn needed_by(elf: &Elf) -> Option<(u32, u32)> {
    // lld can pack relocations without asking for the version that says so.
    let mut newest = elf.value(elf::DT_RELR).map(|_| PACKED_RELOCATIONS);
    for version in elf.needs().flat_map(|(_, versions)| versions) {
        if version.flags.get() & elf::VER_FLG_WEAK == 0 {
            newest = newest.max(release_of(elf.string(version.name.get().into())));
        }
    }
    newest
}

/// `None` for another library's version, and for `GLIBC_PRIVATE`.
fn release_of(version: &[u8]) -> Option<(u32, u32)> {
    let name = str::from_utf8(version).ok()?.strip_prefix("GLIBC_")?;
    if let Some(feature) = name.strip_prefix("ABI_") {
        let known = FEATURES.iter().find(|(known, _)| *known == feature);
        return Some(known.map_or(UNKNOWN_FEATURE, |(_, release)| *release));
    }
    let mut numbers = name.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::release_of;

    #[test]
    fn numbered_versions_and_features_count() {
        assert_eq!(release_of(b"GLIBC_2.2.5"), Some((2, 2)));
        assert_eq!(release_of(b"GLIBC_ABI_DT_RELR"), Some((2, 36)));
        assert_eq!(release_of(b"GLIBC_ABI_DT_X86_64_PLT"), Some((2, 43)));
        assert_eq!(release_of(b"GLIBC_ABI_NEW"), Some((2, 44)));
        assert_eq!(release_of(b"GLIBC_PRIVATE"), None);
        assert_eq!(release_of(b"GLIBCXX_3.4.30"), None);
    }
}
