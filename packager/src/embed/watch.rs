//! The paths whose changes must make Cargo build the bundle again.
//!
//! Cargo watches all that is below a directory. One that holds Cargo's own output would never be up to date, so
//! its other entries are watched one by one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{App, Start};
use crate::report::hinted;

const CACHE_MARKER: &str = "CACHEDIR.TAG";

/// `out` is the build script's `OUT_DIR`.
pub fn paths(app: &App, out: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = app.input_files.clone();
    if let Start::Script(script) = &app.start {
        paths.push(script.clone());
    }
    for source in &app.sources {
        check_output_is_left_out(app, &fs_err::canonicalize(source)?, out)?;
    }
    let requirements = &app.requirements;
    let roots = app
        .sources
        .iter()
        .chain(&requirements.local_paths)
        .chain(&requirements.package);
    // Cargo takes a missing path for a changed one.
    for root in roots
        .chain(&requirements.link_directories)
        .filter_map(|root| root.canonicalize().ok())
    {
        paths.extend(cover(&root, out));
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Cargo marks its target directory as a cache, which keeps it out of the bundle, unless someone else created it.
fn check_output_is_left_out(app: &App, source: &Path, out: &Path) -> Result<()> {
    let between: Vec<_> = out
        .ancestors()
        .take_while(|path| path.starts_with(source) && *path != source)
        .collect();
    let is_left_out = |path: &&Path| {
        path.join(CACHE_MARKER).exists()
            || [&app.base, source].iter().any(|root| {
                path.strip_prefix(root)
                    .is_ok_and(|it| app.exclude.is_match(it))
            })
    };
    match between.last() {
        Some(top) if !between.iter().any(is_left_out) => Err(hinted(
            format!("the bundle would hold Cargo's output: `{}`", top.display()),
            "add that directory to `exclude`, or keep the Python sources in a directory of their own",
        )),
        _ => Ok(()),
    }
}

/// The fewest paths that cover `path` without covering what tools write.
fn cover(path: &Path, out: &Path) -> Vec<PathBuf> {
    let entries = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let (mut parts, mut is_whole) = (Vec::new(), true);
    for entry in entries.filter(|entry| entry.exists()) {
        if is_written_by_tools(&entry, out) {
            is_whole = false;
        } else if entry.is_symlink() {
            is_whole &= !entry
                .canonicalize()
                .is_ok_and(|target| out.starts_with(target));
            parts.extend(
                entry
                    .canonicalize()
                    .ok()
                    .filter(|target| !out.starts_with(target))
                    .map(|_| entry),
            );
        } else {
            let below = cover(&entry, out);
            is_whole &= below == [entry];
            parts.extend(below);
        }
    }
    if is_whole {
        vec![path.to_owned()]
    } else {
        parts
    }
}

fn is_written_by_tools(path: &Path, out: &Path) -> bool {
    let is_target =
        out.starts_with(path) && (path == out || path.join(".rustc_info.json").exists());
    // A `__pycache__` or a small cache is not worth it: splitting a directory hides the files that are added to it.
    let is_other_target =
        path.join(CACHE_MARKER).exists() && (out.starts_with(path) || path.ends_with("target"));
    is_target || is_other_target || path.ends_with(".git") || path.join("pyvenv.cfg").exists()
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
