//! Copies files of the bundle to in-memory files, from which code can be mapped.
//!
//! Anonymous memory would not do: systemd's `MemoryDenyWriteExecute` forbids making it executable.

use pyembed_format::elf::Elf;
use pyembed_format::{Entry, Workspace};

use crate::failure::Failure;
use crate::system::{self, File, Limit};

/// An in-memory file with the entry's code and data.
pub fn of(entry: Entry) -> Result<File, Failure> {
    filled(entry.size(), |file| match entry.raw() {
        Some(bytes) => file.write_at(loaded_part(bytes), 0).map_err(Failure::Map),
        None => decompress(entry, file),
    })
}

/// An in-memory file to which `fill` has written at most `size` bytes.
pub fn filled(size: u64, fill: impl FnOnce(File) -> Result<(), Failure>) -> Result<File, Failure> {
    // The limit on the size of files holds for these too.
    let limit = system::limit(system::RLIMIT_FSIZE);
    if size > limit.hard {
        return Err(Failure::FileSizeLimit);
    }
    if size > limit.soft {
        system::set_limit(
            system::RLIMIT_FSIZE,
            Limit {
                soft: limit.hard,
                ..limit
            },
        );
    }
    let file = File::in_memory(c"pyembed")
        .and_then(File::above_standard_streams)
        .map_err(Failure::NoMemoryFiles)?;
    fill(file)?;
    if size > limit.soft {
        system::set_limit(system::RLIMIT_FSIZE, limit);
    }
    Ok(file)
}

/// What follows is symbols, which `ld.so` does not read.
fn loaded_part(library: &[u8]) -> &[u8] {
    match Elf::parse(library) {
        Ok(elf) => &library[..elf.loaded_length() as usize],
        // `ld.so` will say what is wrong with it.
        Err(_) => library,
    }
}

fn decompress(entry: Entry, file: File) -> Result<(), Failure> {
    file.set_length(entry.size()).map_err(Failure::Map)?;
    let output = system::share(file, entry.size() as usize).map_err(Failure::Map)?;
    let workspace = system::allocate(size_of::<Workspace>()).map_err(Failure::Map)?;
    // SAFETY: the workspace has its type's size and a page's alignment, and only initialised bytes
    // are written to either. Neither is used after it is released.
    unsafe {
        let uninitialised =
            core::slice::from_raw_parts_mut(output.as_mut_ptr().cast(), output.len());
        entry.read_into(uninitialised, &mut *workspace.as_mut_ptr().cast())?;
        system::release(output);
        system::release(workspace);
    }
    Ok(())
}
