//! Chooses between the host's glibc and one that the bundle carries, and maps its `ld.so`.

use core::ffi::CStr;
use core::fmt::Write;

use pyembed_format::elf::{Elf, PT_INTERP};
use pyembed_format::{Bundle, BundlePath, List, glibc};

use crate::failure::Failure;
use crate::image::Room;
use crate::system::{self, File, Text};
use crate::{DAMAGED_INTERPRETER, Mapped, copy, map, named_file};

/// The glibc that the process is going to run on.
pub struct Chosen<'a> {
    pub loader: Mapped,
    /// The libraries that `ld.so` must be given, since it would look for them on the host.
    pub preloads: List<'a, &'a BundlePath>,
}

/// `place` is the bundle's file and its offset there. `wish` is the value of `PYEMBED_GLIBC`.
pub fn choose<'a>(
    bundle: &'a Bundle<'a>,
    place: (File, u64),
    python: &Elf,
    wish: &[u8],
) -> Result<Chosen<'a>, Failure> {
    let settings = bundle.settings().glibc;
    let path = loader_path(python).ok_or(DAMAGED_INTERPRETER)?;
    let carried = match (settings.loader, wish) {
        // The user may know a stand-in for `ld.so` that works, such as NixOS's nix-ld.
        (None, b"host") => return HostLoader::open(path)?.map(),
        (Some(_), b"host") => {
            let host = HostLoader::open(path).map_err(|failure| match failure {
                Failure::NoGlibc => Failure::NoGlibcAsWished,
                other => other,
            })?;
            return host.map();
        }
        (None, _) => {
            let host = HostLoader::open(path)?;
            host.check(settings.oldest_minor)?;
            return host.map();
        }
        (Some(carried), b"" | b"carried") => carried,
        (Some(_), _) => return Err(Failure::BadGlibcWish),
    };
    if wish.is_empty()
        && !settings.always
        && let Ok(host) = HostLoader::open(path)
        && host.minor_version() >= Some(settings.oldest_minor.unwrap_or(0))
    {
        return host.map();
    }
    Ok(Chosen {
        loader: map_carried(bundle, carried, place)?,
        preloads: settings.preloads,
    })
}

fn loader_path<'a>(python: &Elf<'a>) -> Option<&'a CStr> {
    let offset = python.segment(PT_INTERP)?.offset.get();
    CStr::from_bytes_until_nul(python.bytes.get(offset as usize..)?).ok()
}

fn map_carried(
    bundle: &Bundle,
    path: &BundlePath,
    (file, offset): (File, u64),
) -> Result<Mapped, Failure> {
    let entry = named_file(bundle, path)?;
    if let Some(bytes) = entry.raw() {
        let place = (file, offset + entry.offset());
        return map(bytes, place, Room::default()).map_err(Failure::mapping);
    }
    let copy = copy::of(entry)?;
    let mut start = [0; 2048];
    copy.read_start(&mut start).map_err(Failure::Map)?;
    let loader = map(&start, (copy, 0), Room::default());
    copy.close();
    loader.map_err(Failure::mapping)
}

/// Whatever the host has at the path of `ld.so`.
struct HostLoader {
    file: File,
    bytes: &'static [u8],
}

impl HostLoader {
    fn open(path: &CStr) -> Result<Self, Failure> {
        let file = File::open(path).map_err(|errno| match errno {
            system::Errno::TOO_MANY_FILES => Failure::NoMemoryFiles(errno),
            _ => Failure::NoGlibc,
        })?;
        match file.length().and_then(|it| system::view(file, it as usize)) {
            Ok(bytes) => Ok(Self { file, bytes }),
            Err(errno) => {
                file.close();
                Err(match errno {
                    system::Errno::NO_MEMORY => Failure::Map(errno),
                    _ => Failure::NoGlibc,
                })
            }
        }
    }

    /// Refuses what is sure to fail. A glibc of unknown version may speak for itself.
    fn check(&self, oldest_minor: Option<u32>) -> Result<(), Failure> {
        if !glibc::is_loader(self.bytes) {
            return Err(Failure::NoGlibc);
        }
        if let Some(needed) = oldest_minor
            && let Some(found) = self.minor_version()
            && found < needed
        {
            return Err(Failure::OldGlibc { needed, found });
        }
        Ok(())
    }

    fn minor_version(&self) -> Option<u32> {
        let (mut link, mut target) = ([0; 32], [0; 512]);
        let mut text = Text {
            buffer: &mut link,
            length: 0,
        };
        write!(text, "/proc/self/fd/{}", self.file.0).ok()?;
        let link = CStr::from_bytes_until_nul(&link).ok()?;
        let real_path = system::read_link(link, &mut target).ok()?;
        glibc::minor_version(self.bytes, real_path)
    }

    fn map(self) -> Result<Chosen<'static>, Failure> {
        Elf::headers(self.bytes).map_err(|_| Failure::NoGlibc)?;
        Ok(Chosen {
            loader: map(self.bytes, (self.file, 0), Room::default()).map_err(Failure::Map)?,
            preloads: List::default(),
        })
    }
}

impl Drop for HostLoader {
    fn drop(&mut self) {
        // SAFETY: the bytes are a view, which nothing borrows for longer than `self` lives.
        unsafe { system::release(self.bytes) };
        self.file.close();
    }
}
