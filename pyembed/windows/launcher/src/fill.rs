//! Writes entries to disk, in place, so that they outlast a power cut.

use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::os::windows::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::SystemTime;

use pyembed_format::{Bundle, Entry};
use pyembed_store::Unusable;
use pyembed_windows::{for_each_part, intact};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_ATTRIBUTES};

/// Most of the time goes to waiting for the disk and for scanners, so there may be more than cores.
const THREADS: usize = 8;
/// This many files are written before the first is flushed, which lets the disk take them together.
const BATCH: usize = 32;
const BYTECODE: &[u8] = b"__pycache__";

pub enum Failure {
    Store(Unusable),
    Damaged,
}

impl Failure {
    /// For `map_err`.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::InvalidData, None) => Self::Damaged,
            _ => Self::Store(Unusable::at(path)(error)),
        }
    }

    pub fn is_for_lack_of_room(&self) -> bool {
        matches!(self, Self::Store(it) if it.error.kind() == io::ErrorKind::StorageFull)
    }
}

/// A sentence for the user.
impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Store(unusable) => unusable.to_string(),
            Failure::Damaged => "it is damaged; get a new copy of the file".to_owned(),
        }
    }
}

/// An entry, and its place on disk.
#[derive(Clone)]
pub struct Item {
    pub entry: Entry<'static>,
    pub path: PathBuf,
}

impl Item {
    fn children(&self) -> impl Iterator<Item = Self> {
        let children = self.entry.children().map(intact);
        let placed = children.filter(|child| !(child.is_directory() && child.name() == BYTECODE));
        placed.map(|entry| Self {
            entry,
            path: below(&self.path, entry),
        })
    }

    /// The files of this folder that are not on disk.
    pub fn missing_files(&self) -> impl Iterator<Item = Self> {
        let files = self.children().filter(|child| child.entry.is_file());
        files.filter(|file| !file.path.is_file())
    }
}

/// The build has made sure that every name is text that Windows can hold.
pub fn below(folder: &Path, entry: Entry) -> PathBuf {
    folder.join(&*String::from_utf8_lossy(entry.name()))
}

/// All that is placed, each folder before what it holds.
pub fn items(bundle: &'static Bundle<'static>, root: &Path) -> Result<Vec<Item>, Failure> {
    let mut items = vec![Item {
        entry: bundle.root().map_err(|_| Failure::Damaged)?,
        path: root.to_owned(),
    }];
    let mut next = 0;
    while let Some(item) = items.get(next) {
        let children = Vec::from_iter(item.children());
        items.extend(children);
        next += 1;
    }
    Ok(items)
}

pub fn has_date(path: &Path, date: SystemTime) -> bool {
    let modified = fs::metadata(path).and_then(|status| status.modified());
    modified.is_ok_and(|modified| modified == date)
}

/// Each folder must come before what it holds.
pub fn write(items: &[Item], date: SystemTime) -> Result<(), Failure> {
    let (folders, files): (Vec<_>, Vec<_>) = items.iter().partition(|it| it.entry.is_directory());
    for Item { path, .. } in folders {
        fs::create_dir_all(path).map_err(Failure::at(path))?;
    }
    let batches = Mutex::new(files.chunks(BATCH));
    let take = || {
        batches
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()
    };
    let work = || {
        while let Some(batch) = take() {
            write_batch(batch, date)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: [_; THREADS] = std::array::from_fn(|_| scope.spawn(work));
        let mut results = workers.into_iter().map(|worker| worker.join());
        results.try_for_each(|result| result.expect("a panic ends the process"))
    })?;
    date_folders(items, date)
}

pub fn date_folders(items: &[Item], date: SystemTime) -> Result<(), Failure> {
    let mut options = File::options();
    options.access_mode(FILE_WRITE_ATTRIBUTES);
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    for Item { path, .. } in items.iter().filter(|item| item.entry.is_directory()) {
        let dated = options.open(path).and_then(|it| it.set_modified(date));
        dated.map_err(Failure::at(path))?;
    }
    Ok(())
}

fn write_batch(batch: &[&Item], date: SystemTime) -> Result<(), Failure> {
    let mut written = Vec::new();
    for item in batch {
        if let Some(file) = write_file(item, date).map_err(Failure::at(&item.path))? {
            written.push((file, &item.path));
        }
    }
    for (file, path) in written {
        file.sync_all().map_err(Failure::at(path))?;
    }
    Ok(())
}

/// Returns the file, unless it is right and a running process has loaded it.
fn write_file(item: &Item, date: SystemTime) -> io::Result<Option<File>> {
    let file = match File::create_new(&item.path) {
        Ok(file) => fill(file, item.entry)?,
        // A start that was killed may not have flushed it.
        Err(_) if compare(item).is_ok() => match File::options().write(true).open(&item.path) {
            Ok(file) => file,
            Err(_) => return Ok(None),
        },
        Err(_) => fill(File::create(&item.path)?, item.entry)?,
    };
    file.set_modified(date)?;
    Ok(Some(file))
}

fn fill(mut file: File, entry: Entry) -> io::Result<File> {
    for_each_part(entry, |part| file.write_all(part))?;
    Ok(file)
}

/// Fails if the file differs from the entry, or cannot be read.
fn compare(item: &Item) -> io::Result<()> {
    let same = |is_same: bool| is_same.then_some(()).ok_or(io::ErrorKind::Other.into());
    let mut file = File::open(&item.path)?;
    same(file.metadata()?.len() == item.entry.size())?;
    for_each_part(item.entry, |part| {
        let mut found = vec![0; part.len()];
        file.read_exact(&mut found)?;
        same(found == part)
    })
}
