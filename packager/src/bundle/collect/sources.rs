//! The app's own directories and its script.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{Bundle, raw_settings as settings};

use super::walk::Walk;
use crate::bundle::Inputs;
use crate::bundle::blob::map_file;
use crate::bundle::tree::{self, File, Origin, Tree};
use crate::bundle::write::PARTIAL_PREFIX;
use crate::config::Start;
use crate::sources::Selection;

/// Stands for the directory of `app.toml`, so that paths between the sources still hold.
pub const APP_DIRECTORY: &[u8] = b"app";

/// Where the app's code is in the bundle.
pub struct Roots {
    pub sources: Vec<Vec<u8>>,
    pub script: Option<Vec<u8>>,
}

pub fn add(tree: &mut Tree, inputs: &Inputs) -> Result<Roots> {
    let app = inputs.app;
    let base = without_dots(&app.base);
    let directories: Vec<_> = app
        .sources
        .iter()
        .map(|source| without_dots(source))
        .collect();
    let destination = |path: &Path| {
        let outer = directories
            .iter()
            .enumerate()
            .filter(|(_, source)| path.starts_with(source) && !source.starts_with(&base));
        match outer.min_by_key(|(_, source)| source.as_os_str().len()) {
            Some((number, source)) => Some((format!("app-{}", number + 1).into_bytes(), source)),
            None => Some((APP_DIRECTORY.to_vec(), &base)),
        }
        .and_then(|(top, source)| {
            Some(tree::join(
                &top,
                tree::bytes(path.strip_prefix(source).ok()?),
            ))
        })
    };

    let outputs: Vec<_> = [app.default_output()]
        .iter()
        .chain(&app.output)
        .map(|path| without_dots(path))
        .collect();
    let selection = Selection::new(app);
    let mut sources = Vec::new();
    for directory in &directories {
        let is_skipped = |path: &Path, is_directory: bool| {
            (!is_directory && is_output(&outputs, path))
                || !selection.keeps(path, is_directory, directory)
        };
        let path = destination(directory).unwrap_or_else(|| APP_DIRECTORY.to_vec());
        Walk {
            origin: Origin::App,
            is_skipped: &is_skipped,
            report: &inputs.context.report,
        }
        .add(tree, directory, &path)?;
        let files = tree
            .below(&path)
            .filter_map(|path| tree.file(path)?.source.as_deref());
        selection.review(
            files.filter(|file| file.starts_with(directory)).collect(),
            directory,
        );
        if !sources.contains(&path) {
            tree.set(settings::SOURCE, &path);
            sources.push(path);
        }
    }
    selection.report(&inputs.context.report);

    // A directory that only ever held our output must not make the second build differ from the first. One that was
    // searched in vain for `include` stays left out.
    let passages = selection.passages();
    let unwanted = outputs.iter().flat_map(|output| output.ancestors().skip(1));
    for directory in passages
        .iter()
        .map(PathBuf::as_path)
        .chain(unwanted)
        .filter_map(destination)
    {
        if !sources.contains(&directory) && tree.below(&directory).next().is_none() {
            tree.items.remove(&directory);
        }
    }

    let Start::Script(script) = &app.start else {
        return Ok(Roots {
            sources,
            script: None,
        });
    };
    let alone = || {
        tree::join(
            APP_DIRECTORY,
            script.file_name().unwrap_or_default().as_encoded_bytes(),
        )
    };
    let path = destination(&without_dots(script)).unwrap_or_else(alone);
    let path = tree.canonical(&path).map_or(path.clone(), <[u8]>::to_vec);
    if tree.file(&path).is_none() {
        tree.add_file(path.clone(), File::on_disk(script.clone(), Origin::App));
    }
    Ok(Roots {
        sources,
        script: Some(path),
    })
}

fn without_dots(path: &Path) -> PathBuf {
    Path::new("/").join(tree::as_path(
        &tree::normalize(tree::bytes(path)).unwrap_or_default(),
    ))
}

/// Whether a file is the output of this build or of an earlier one.
fn is_output(outputs: &[PathBuf], path: &Path) -> bool {
    let is_bundle = || {
        path.is_file()
            && map_file(path).is_ok_and(|file| {
                file.starts_with(pyembed_format::elf::MAGIC) && Bundle::find(&file).is_ok()
            })
    };
    path.file_name().is_some_and(|name| {
        name.as_encoded_bytes()
            .starts_with(PARTIAL_PREFIX.as_bytes())
    }) || outputs.last().is_some_and(|output| output == path)
        || (outputs
            .iter()
            .any(|output| output.parent() == path.parent())
            && is_bundle())
}
