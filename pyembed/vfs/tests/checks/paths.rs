//! One tree, both on disk and in a bundle, so that the kernel can judge `walk`. The fuzzer shares
//! it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use pyembed_format::write::{Builder, sample};
use pyembed_format::{Bundle, BundlePath, Entry, Flags};
use pyembed_vfs::resolve::{Links, Lookup, Walk, walk};

const FILES: [&str; 4] = ["f", "a/f", "a/b/f", "b/a"];
/// The path of each link, its text and its target.
const LINKS: [[&str; 3]; 5] = [
    ["d", "a/b", "a/b"],
    ["l", "a/f", "a/f"],
    ["a/d", "..", ""],
    ["a/b/d", "../../b", "b"],
    ["b/l", ".", "b"],
];
/// Linux gives up after 40 links in one path. A bundle's links cannot loop, so it has no such
/// limit.
const TOO_MANY_LINKS: Option<i32> = Some(libc::ELOOP);

pub struct Twins {
    directory: PathBuf,
    bytes: Vec<u8>,
}

impl Twins {
    /// Replaces `directory`.
    pub fn new(directory: &Path) -> Self {
        let _ = fs::remove_dir_all(directory);
        let mut builder = Builder::default();
        for path in FILES.map(|path| directory.join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        for [path, text, target] in LINKS {
            symlink(text, directory.join(path)).unwrap();
            builder
                .add_link(
                    BundlePath::new(path),
                    text.as_bytes(),
                    BundlePath::new(target),
                    Flags::NONE,
                )
                .unwrap();
        }
        let bytes = sample(builder, &FILES.map(|path| (path.as_bytes(), &b""[..]))).unwrap();
        Self {
            directory: directory.to_owned(),
            bytes,
        }
    }

    /// Resolves `path` from the entry that `start` picks, in both trees.
    pub fn compare(&self, start: u8, path: &[u8], links: Links) {
        let bundle = Bundle::open(&self.bytes).unwrap();
        let start = bundle
            .entry(u32::from(start) % bundle.entry_count())
            .unwrap();
        let from_start = |path: &[u8]| {
            [
                &self.on_disk(start)[..],
                if path.is_empty() { &b""[..] } else { b"/" },
                path,
            ]
            .concat()
        };
        if path.contains(&0) || from_start(path).len() >= libc::PATH_MAX as usize {
            return;
        }
        let real = inode(&from_start(path), links);
        if real == Err(TOO_MANY_LINKS) {
            return;
        }
        match walk(start, path, links).unwrap() {
            Walk::Inside(Lookup::Found(entry)) => {
                assert_eq!(real, inode(&self.on_disk(entry), Links::Keep))
            }
            Walk::Inside(Lookup::Failed(code)) => assert_eq!(real, Err(Some(code))),
            Walk::Inside(Lookup::Absent) => {
                assert_eq!(real, Err(Some(libc::ENOENT)));
                let whole = from_start(path);
                let parent = Path::new(OsStr::from_bytes(&whole)).parent().unwrap();
                assert!(parent.is_dir(), "more than the last name is missing");
            }
            Walk::Outside(position) => {
                let above = inode(
                    self.directory.parent().unwrap().as_os_str().as_bytes(),
                    Links::Follow,
                );
                assert_eq!(inode(&from_start(&path[..position]), Links::Follow), above);
            }
        }
    }

    fn on_disk(&self, entry: Entry) -> Vec<u8> {
        entry
            .path_in(self.directory.as_os_str().as_bytes(), &mut [0; 4096])
            .unwrap()
            .to_vec()
    }
}

fn inode(path: &[u8], links: Links) -> Result<u64, Option<i32>> {
    let path = OsStr::from_bytes(path);
    let status = if links == Links::Follow {
        fs::metadata(path)
    } else {
        fs::symlink_metadata(path)
    };
    status
        .map(|status| status.ino())
        .map_err(|error| error.raw_os_error())
}
