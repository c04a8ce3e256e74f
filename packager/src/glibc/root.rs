//! Finds files in a directory that is laid out as a system's root.

use std::path::{Path, PathBuf};

use crate::host;
use crate::target::Target;

const MOST_LINKS: usize = 8;

pub struct Root {
    /// It has no links in it.
    pub directory: PathBuf,
    pub target: Target,
}

impl Root {
    /// The real path of what `path` names, if that exists and is within the root. A link to an
    /// absolute path leads to that path in the root, and never to this machine's file.
    pub fn find(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let mut path = self.directory.join(path);
        for _ in 0..MOST_LINKS {
            // Whatever is not a link ends the search, and is judged below.
            let Ok(target) = path.read_link() else {
                break;
            };
            path = match target.strip_prefix("/") {
                Ok(inside) => self.directory.join(inside),
                Err(_relative) => path.parent()?.join(target),
            };
        }
        let real = host::real_path(&path).ok()?;
        real.starts_with(&self.directory).then_some(real)
    }

    /// The same for a name in any of the directories that hold libraries.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let multiarch = format!("lib/{}", self.target.multiarch());
        for directory in [multiarch.as_str(), "lib64", "lib"] {
            for prefix in ["", "usr"] {
                if let Some(found) = self.find(Path::new(prefix).join(directory).join(name)) {
                    return Some(found);
                }
            }
        }
        None
    }

    /// The text of a file, if it can be read. What it is wanted for can do without.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let bytes = fs_err::read(self.find(path)?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::Tree;

    #[test]
    fn no_link_leads_out_of_the_root() {
        let disk = Tree::new(&[("root/usr/lib64/real.so", ""), ("outside.so", "")]);
        let link = |target: &str, name| symlink(target, disk.path("root/usr/lib64").join(name));
        link("/usr/lib64/real.so", "absolute.so").unwrap();
        link("../../../outside.so", "climbing.so").unwrap();
        link(disk.path("outside.so").to_str().unwrap(), "hosts.so").unwrap();
        let root = Root {
            directory: disk.path("root"),
            target: Target::HOST,
        };
        let real = disk.path("root/usr/lib64/real.so");
        assert_eq!(root.library("absolute.so"), Some(real));
        assert_eq!(root.library("climbing.so"), None);
        assert_eq!(root.library("hosts.so"), None);
    }
}
