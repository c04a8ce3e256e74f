//! Looks for a library where `ld.so` would: in the bundle, in the distribution, on this machine.

use std::path::{Path, PathBuf};

use pyembed_format::elf::{self, Elf, Machine};
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::platform::needs::{Library, Needs};
use crate::target::Target;
use crate::{env, host, process, sniff};

/// Where a prefix, and so a bundle, keeps its libraries.
pub const LIBRARY_DIRECTORY: &str = "lib";

pub fn places_in_bundle(
    library: &Library,
    needs: &Needs,
    directory: &BundlePath,
) -> Vec<BundlePathBuf> {
    // Only a path that starts with `$ORIGIN` can lead into the bundle.
    let mut places = Vec::new();
    if let Some(path) = expand_origin(library.spelling(), directory.as_bytes()) {
        places.push(BundlePathBuf::from(&path));
    }
    for entry in &needs.search_path {
        if let Some(searched) = expand_origin(entry, directory.as_bytes()) {
            places.push(BundlePath::new(&searched).join(library.file_name()));
        }
    }
    places.push(BundlePath::new(LIBRARY_DIRECTORY).join(library.file_name()));
    places
}

/// `None` unless the path starts with `$ORIGIN`.
fn expand_origin(path: &[u8], origin: &[u8]) -> Option<Vec<u8>> {
    Some([origin, elf::strip_origin(path)?].concat())
}

/// A search of the disk on behalf of one distribution.
pub struct Search<'a> {
    prefix: &'a Path,
    target: Target,
}

impl<'a> Search<'a> {
    pub fn new(target: Target, prefix: &'a Path) -> Self {
        Self { prefix, target }
    }

    pub fn in_prefix(&self, library: &Library) -> Option<PathBuf> {
        let name = host::path_of(library.spelling());
        let path = self.prefix.join(LIBRARY_DIRECTORY).join(name);
        self.accepts(&path).then_some(path)
    }

    /// `directory` holds the file that needs the library.
    pub fn for_distribution(
        &self,
        library: &Library,
        needs: &Needs,
        directory: &Path,
    ) -> Option<PathBuf> {
        let name = host::path_of(library.file_name());
        for searched in self.directories(needs, directory) {
            let path = searched.join(&name);
            if self.accepts(&path) {
                return Some(path);
            }
        }
        if !self.target.is_build_machine() {
            return None;
        }
        find_in_loader_cache(&name)
    }

    fn directories(&self, needs: &Needs, origin: &Path) -> Vec<PathBuf> {
        let mut directories = Vec::new();
        for entry in &needs.search_path {
            let expanded = expand_origin(entry, &host::bytes_of(origin));
            directories.push(host::path_of(expanded.as_ref().unwrap_or(entry)).into_owned());
        }
        directories.push(self.prefix.join(LIBRARY_DIRECTORY));
        if self.target.is_build_machine() {
            let from_environment = env::LD_LIBRARY_PATH.get().unwrap_or_default();
            directories.extend(std::env::split_paths(&from_environment));
        }
        directories.extend(self.target.system_library_directories());
        directories.push(self.prefix.join(self.target.multiarch_directory()));
        directories
    }

    /// A file can name any absolute path, which for a foreign target means another machine's.
    fn accepts(&self, path: &Path) -> bool {
        let is_in_reach = self.target.is_build_machine() || path.starts_with(self.prefix);
        is_in_reach && is_library(path, self.target.machine())
    }
}

fn find_in_loader_cache(name: &Path) -> Option<PathBuf> {
    let mut ldconfig = process::command(Path::new("/sbin/ldconfig"));
    // A machine without `ldconfig` has no cache to search.
    let listing = process::run(ldconfig.arg("-p")).ok()?.stdout;
    for line in listing.lines() {
        if let Some((_, path)) = line.split_once(" => ") {
            let path = PathBuf::from(path);
            if path.ends_with(name) && is_library(&path, Machine::NATIVE) {
                return Some(path);
            }
        }
    }
    None
}

/// Like `ld.so`, this passes over a file that cannot be read or is for another CPU.
fn is_library(path: &Path, machine: Machine) -> bool {
    sniff::head(path).is_ok_and(|head| Elf::file_header_for(&head, machine).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Tree;

    fn searching(directories: &[&[u8]]) -> Needs {
        Needs {
            search_path: directories.iter().map(|path| path.to_vec()).collect(),
            ..Needs::default()
        }
    }

    #[test]
    fn the_bundle_is_searched_from_the_origin_and_then_in_lib() {
        let needs = searching(&[b"/usr/lib", b"$ORIGIN/../a.libs"]);
        let library = Library::new(b"$ORIGIN/libx.so");
        assert_eq!(
            places_in_bundle(&library, &needs, BundlePath::new("site/a")),
            ["site/a/libx.so", "site/a/../a.libs/libx.so", "lib/libx.so"].map(BundlePathBuf::from)
        );
    }

    #[test]
    fn a_foreign_target_gets_nothing_from_outside_its_prefix() {
        let disk = Tree::new(&[("prefix/lib/libtext.so", "not a library")]);
        let header_for = |target: Target| {
            let mut header = sniff::head(&std::env::current_exe().unwrap()).unwrap();
            header[18..20].copy_from_slice(&target.machine().number().to_le_bytes());
            header
        };
        let (host, foreign) = (Target::HOST, Target::foreign());
        let own = disk.write("prefix/lib/libown.so", header_for(foreign));
        let multiarch = format!("prefix/lib/{}/libdebian.so", foreign.multiarch());
        let multiarch = disk.write(&multiarch, header_for(foreign));
        let outside = disk.write("system/liboutside.so", header_for(host));
        disk.write("system/libforeign.so", header_for(foreign));
        let prefix = disk.path("prefix");
        let needs = searching(&[&host::bytes_of(&disk.path("system"))]);
        let find = |target, name: &[u8]| {
            Search::new(target, &prefix).for_distribution(&Library::new(name), &needs, &prefix)
        };
        assert_eq!(find(host, b"liboutside.so"), Some(outside));
        assert!(find(host, b"libc.so.6").is_some());
        assert_eq!(find(host, b"libtext.so"), None);
        assert_eq!(find(host, b"libown.so"), None);

        assert_eq!(find(foreign, b"libown.so"), Some(own));
        assert_eq!(find(foreign, b"libdebian.so"), Some(multiarch));
        assert_eq!(find(foreign, b"libforeign.so"), None);
        assert_eq!(find(foreign, b"libc.so.6"), None);
    }
}
