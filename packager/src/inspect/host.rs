//! What a bundle's native code needs of the machine that runs it.

use std::collections::{BTreeMap, HashSet};
use std::io::Read as _;

use anyhow::Result;
use pyembed_format::elf::{self, Elf};
use pyembed_format::raw_settings as settings;
use serde::Serialize;

use crate::bundle::{glibc, map_file};
use crate::reader::{Item, Reader};
use crate::text::printable;

#[derive(Serialize)]
pub struct Host {
    pub glibc: Glibc,
    /// Each library that is not bundled, with the files that need it.
    pub libraries: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
pub struct Glibc {
    pub version: String,
    pub set_by: Option<String>,
}

pub struct Native<'a> {
    pub item: &'a Item<'a>,
    needs: Needs,
}

struct Needs {
    /// Without their directories.
    libraries: Vec<Vec<u8>>,
    glibc: Option<(u32, u32)>,
}

impl Needs {
    fn of(bytes: &[u8]) -> Option<Self> {
        let elf = Elf::parse(bytes).ok()?;
        let names = elf
            .needed()
            .filter_map(|path| path.rsplit(|&byte| byte == b'/').next());
        Some(Self {
            libraries: names
                .filter(|name| !elf::is_part_of_glibc(name))
                .map(<[u8]>::to_vec)
                .collect(),
            glibc: glibc::needed_by(&elf),
        })
    }
}

/// The bundle's executables and libraries, in the order of their paths.
pub fn native_files<'a>(reader: &'a Reader<'a>) -> Result<Vec<Native<'a>>> {
    let is_elf = |item: &&Item<'a>| {
        let mut start = [0; elf::MAGIC.len()];
        reader
            .stream(item.entry)
            .and_then(|mut stream| stream.read_exact(&mut start))
            .is_ok()
            && start == elf::MAGIC
    };
    let mut found = Vec::new();
    for item in reader.files().filter(is_elf) {
        let needs = if let Some(bytes) = item.entry.raw() {
            Needs::of(bytes)
        } else {
            // A library may be larger than this machine's memory.
            let mut unpacked = tempfile::NamedTempFile::new()?;
            reader.copy(item, &mut unpacked)?;
            Needs::of(&map_file(unpacked.path())?)
        };
        found.extend(needs.map(|needs| Native { item, needs }));
    }
    found.sort_by_key(|native| &native.item.path);
    Ok(found)
}

impl Host {
    pub fn needed_by(reader: &Reader, native: &[Native]) -> Self {
        let files = reader
            .items
            .iter()
            .filter(|item| !item.entry.is_directory());
        let bundled: HashSet<_> = files.map(|item| item.entry.name()).collect();
        let runtime = reader
            .bundle
            .raw_settings()
            .get(settings::PRELOAD)
            .map(printable);
        let (mut libraries, mut glibc, mut set_by) =
            (BTreeMap::<_, Vec<_>>::new(), glibc::OLDEST, runtime);
        // A Rust program that embeds a bundle has needs of its own, which the bundle cannot meet.
        let program = Needs::of(reader.file);
        let outer = program
            .iter()
            .map(|needs| ("the program itself".to_owned(), needs, false));
        let inner = native
            .iter()
            .map(|native| (printable(&native.item.path), &native.needs, true));
        for (path, needs, is_inside) in outer.chain(inner) {
            let is_provided = |name: &[u8]| {
                is_inside && (bundled.contains(name) || name.starts_with(b"libpython3"))
            };
            for name in needs.libraries.iter().filter(|name| !is_provided(name)) {
                libraries
                    .entry(printable(name))
                    .or_default()
                    .push(path.clone());
            }
            if let Some(later) = needs.glibc.filter(|version| *version > glibc) {
                (glibc, set_by) = (later, Some(path));
            }
        }
        Self {
            glibc: Glibc {
                version: format!("{}.{}", glibc.0, glibc.1),
                set_by,
            },
            libraries,
        }
    }
}
