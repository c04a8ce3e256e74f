//! Remembers what has been read from a distribution's files.

use std::path::Path;

use anyhow::Result;

use crate::cache::{self, Cache};
use crate::interpreter::{BuildPython, TargetPython};
use crate::platform;
use crate::snapshot::Key;
use crate::target::Target;

/// Raise this whenever the same files would be read differently, so that no stale record is used.
const READER_VERSION: &str = "4";

/// Reads the distribution whose base interpreter is `executable`.
pub fn distribution(
    executable: &Path,
    target: Target,
    build_python: &BuildPython,
    cache: &Cache,
) -> Result<TargetPython> {
    let key = Key::default()
        .add(READER_VERSION)
        .add(target.to_string())
        .add_path(executable)
        .add_identity(&fs_err::metadata(executable)?)
        .finish();
    let record = cache.directory("probes")?.join(key);
    if let Some(distribution) = cache::read_record::<TargetPython>(&record)
        && distribution.facts.stdlib.is_dir()
        && distribution.facts.parts.iter().all(|it| it.source.exists())
    {
        return Ok(distribution);
    }
    let distribution = platform::of(target).read_distribution(executable, build_python)?;
    cache::write_record(&record, &distribution)?;
    Ok(distribution)
}
