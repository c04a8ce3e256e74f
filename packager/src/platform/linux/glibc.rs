//! The oldest glibc that can load a native file.

use pyembed_format::elf::{self, Elf};

use crate::target::GlibcVersion;

/// Versions that stand for a feature of `ld.so`, each with the first release that is sure to have
/// it. Some distributions have added the later ones to their older releases.
const FEATURES: [(&str, GlibcVersion); 4] = [
    ("DT_RELR", PACKED_RELOCATIONS),
    ("DT_X86_64_PLT", GlibcVersion::new(2, 43)),
    ("GNU2_TLS", GlibcVersion::new(2, 43)),
    ("GNU_TLS", GlibcVersion::new(2, 43)),
];
const PACKED_RELOCATIONS: GlibcVersion = GlibcVersion::new(2, 36);
/// A feature that is not in the list came after those that are.
const UNKNOWN_FEATURE: GlibcVersion = GlibcVersion::new(2, 44);

/// `None` if the file asks for no version.
pub fn needed_by(file: &Elf) -> Option<GlibcVersion> {
    let mut newest = None;
    // lld can pack relocations without asking for the version that says so.
    if file.value(elf::DT_RELR).is_some() {
        newest = Some(PACKED_RELOCATIONS);
    }
    for (_library, versions) in file.needs() {
        for version in versions {
            if version.flags.get() & elf::VER_FLG_WEAK == 0 {
                let name = file.string(version.name.get().into());
                newest = newest.max(release_of(&String::from_utf8_lossy(name)));
            }
        }
    }
    newest
}

/// `None` for another library's version, and for `GLIBC_PRIVATE`.
fn release_of(symbol_version: &str) -> Option<GlibcVersion> {
    let name = symbol_version.strip_prefix("GLIBC_")?;
    let Some(feature) = name.strip_prefix("ABI_") else {
        return GlibcVersion::of_symbol_version(name);
    };
    match FEATURES.iter().find(|(known, _)| *known == feature) {
        Some((_, release)) => Some(*release),
        None => Some(UNKNOWN_FEATURE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_versions_and_features_count() {
        let glibc_2 = |minor| Some(GlibcVersion::new(2, minor));
        assert_eq!(release_of("GLIBC_2.2.5"), glibc_2(2));
        assert_eq!(release_of("GLIBC_ABI_DT_RELR"), glibc_2(36));
        assert_eq!(release_of("GLIBC_ABI_DT_X86_64_PLT"), glibc_2(43));
        assert_eq!(release_of("GLIBC_ABI_NEW"), glibc_2(44));
        assert_eq!(release_of("GLIBC_PRIVATE"), None);
        assert_eq!(release_of("GLIBCXX_3.4.30"), None);
    }
}
