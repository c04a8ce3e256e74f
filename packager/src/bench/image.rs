//! Has the bundle's start-up image recorded before any run is timed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::run::Program;
use super::sides::Sides;
use crate::env;
use crate::report::Report;
use crate::text::printable;

const HIT: &str = "start-up image: hit: ";

/// An image that the bundle resumes from.
pub struct Image {
    /// Where it is cut and why, in the runtime's words.
    pub cut: String,
    pub files: Vec<PathBuf>,
}

/// Without an image that it can use, the bundle is measured as it starts normally.
pub fn record(
    programs: &mut Sides<Program>,
    cache: &Path,
    report: &Report,
) -> Result<Option<Image>> {
    let _phase = report.phase("Recording a start-up image");
    // The image is of no use afterwards. The app's own cache moves too, so it does on both sides.
    for program in [&mut programs.stock, &mut programs.bundle] {
        program
            .variables
            .insert(env::XDG_CACHE_HOME.0.into(), cache.into());
    }
    let bundle = &mut programs.bundle;
    // What the app's first run creates may be an input of its imports.
    bundle.log_with(env::PYEMBED_IMAGE.0, "off")?;
    let mut said = bundle.log_with(env::PYEMBED_IMAGE.0, "record")?;
    if said.starts_with("start-up image: recorded") {
        said = bundle.log_with(env::PYEMBED_IMAGE.0, "explain")?;
    }
    let said = said.lines().next().unwrap_or_default();
    let Some(cut) = said.strip_prefix(HIT) else {
        let reason = printable(said.trim_start_matches("error: "));
        report.warn(format_args!(
            "the bundle is measured without an image\n  {reason}"
        ));
        turn_off(bundle);
        return Ok(None);
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(cache) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(Some(Image {
        cut: printable(cut),
        files,
    }))
}

/// Its later runs start normally, and leave no recorder behind.
pub fn turn_off(bundle: &mut Program) {
    bundle
        .variables
        .insert(env::PYEMBED_IMAGE.0.into(), "off".into());
}
