//! The paths whose changes must make Cargo build the bundle again.
//!
//! Cargo watches all that is below a directory. One that holds Cargo's own output would never be
//! up to date, so its other entries are watched one by one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{App, Start};
use crate::host;
use crate::report::hinted;
use crate::tool_directory::{CACHE_MARKER, ToolDirectory};

/// `out` is the build script's `OUT_DIR`.
pub fn paths(app: &App, out: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = app.input_files.clone();
    if let Start::Script(script) = &app.start {
        paths.push(script.clone());
    }
    for source in &app.sources {
        check_output_is_left_out(app, &host::real_path(source)?, out)?;
    }
    let requirements = &app.requirements;
    let roots = app
        .sources
        .iter()
        .chain(&requirements.local_paths)
        .chain(&requirements.package)
        .chain(&requirements.file_settings.local_sources);
    for root in roots {
        // A missing path is left out, since Cargo would take it for a changed one.
        if root.exists() {
            paths.extend(cover(&host::real_path(root)?, out));
        }
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Cargo marks its target directory as a cache, which keeps it out of the bundle, unless someone
/// else created it.
fn check_output_is_left_out(app: &App, source: &Path, out: &Path) -> Result<()> {
    let mut outermost = None;
    for directory in out.ancestors() {
        if directory == source || !directory.starts_with(source) {
            break;
        }
        if directory.join(CACHE_MARKER).exists() || is_excluded(app, source, directory) {
            return Ok(());
        }
        outermost = Some(directory);
    }
    match outermost {
        Some(top) => Err(hinted(
            format!("the bundle would hold Cargo's output: `{}`", top.display()),
            "add that directory to `exclude`, \
            or keep the Python sources in a directory of their own",
        )),
        None => Ok(()),
    }
}

/// A pattern may be relative to the app's directory or to the source.
fn is_excluded(app: &App, source: &Path, directory: &Path) -> bool {
    [&app.base, source].into_iter().any(|root| {
        matches!(directory.strip_prefix(root), Ok(relative) if app.exclude.is_match(relative))
    })
}

/// The fewest paths that cover `path` without covering what tools write.
fn cover(path: &Path, out: &Path) -> Vec<PathBuf> {
    // A file, or a directory that cannot be listed, is watched as it is.
    let Ok(entries) = path.read_dir() else {
        return vec![path.to_owned()];
    };
    let mut parts = Vec::new();
    let mut is_whole = true;
    // An entry that has gone meanwhile needs no watching.
    for entry in entries.flatten() {
        let entry = entry.path();
        // Nor does a dangling link.
        let Ok(real) = host::real_path(&entry) else {
            continue;
        };
        if is_written_by_tools(&entry, out) {
            is_whole = false;
        } else if !entry.is_symlink() {
            let below = cover(&entry, out);
            is_whole &= below == [entry];
            parts.extend(below);
        } else if out.starts_with(real) {
            is_whole = false;
        } else {
            parts.push(entry);
        }
    }
    if is_whole {
        vec![path.to_owned()]
    } else {
        parts
    }
}

/// A `__pycache__` or a small cache does not count: to leave it out would split its parent, which
/// hides the files that are added there.
fn is_written_by_tools(path: &Path, out: &Path) -> bool {
    let kind = ToolDirectory::of(path, path.is_dir());
    is_cargos_output(path, out)
        || matches!(
            kind,
            Some(ToolDirectory::VersionControl | ToolDirectory::Environment)
        )
}

fn is_cargos_output(path: &Path, out: &Path) -> bool {
    let is_marked = path.join(CACHE_MARKER).exists();
    if out.starts_with(path) {
        is_marked || path == out || path.join(".rustc_info.json").exists()
    } else {
        is_marked && path.ends_with("target")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Tree, assert_fails};

    const OUT: &str = "target/debug/build/host/out";

    fn watched(settings: &str, extra: &str) -> Result<Vec<String>> {
        let tree = Tree::new(&[
            ("app.toml", settings),
            ("python/a/b.py", ""),
            ("main.py", ""),
            (extra, ""),
        ]);
        tree.write(&format!("{OUT}/bundle"), "");
        let paths = paths(&tree.load("app.toml")?, &tree.path(OUT))?;
        Ok(paths
            .iter()
            .map(|path| path.strip_prefix(&tree.root).unwrap().display().to_string())
            .collect())
    }

    #[test]
    fn a_directory_of_sources_is_watched_whole() {
        let paths = watched(
            "[app]\nsources = ['python']\nscript = 'main.py'",
            "target/CACHEDIR.TAG",
        );
        assert_eq!(paths.unwrap(), ["app.toml", "main.py", "python"]);
    }

    #[test]
    fn the_target_directory_is_not_watched() {
        let expected = ["app.toml", "main.py", "python"];
        assert_eq!(
            watched("[app]\nsources = ['.']", "target/CACHEDIR.TAG").unwrap(),
            expected
        );
        let excluded = "[app]\nsources = ['.']\nexclude = ['target']";
        assert_eq!(
            watched(excluded, "target/.rustc_info.json").unwrap(),
            expected
        );
    }

    #[test]
    fn an_unmarked_target_directory_must_be_excluded() {
        assert_fails(
            watched("[app]\nsources = ['.']", "target/.rustc_info.json"),
            "add that directory to `exclude`",
        );
    }
}
