//! The requirements as uv installed them, freed of every mention of where that was.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use pyembed_format::ROOT;

use super::walk::Walk;
use crate::bundle::Inputs;
use crate::bundle::tree::{self, Body, File, Origin, Tree};
use crate::config::path_of_url;
use crate::install::Packages;

/// How uv starts a script whose interpreter's path is long or has spaces.
const SHELL_TRAMPOLINE: &[u8] = b"#!/bin/sh\n'''exec' ";

pub fn add(tree: &mut Tree, inputs: &Inputs, installation: &Packages) -> Result<()> {
    let facts = &inputs.distribution.facts;
    let (packages, scripts) = (facts.packages.as_bytes(), facts.scripts.as_bytes());
    let add = |tree: &mut Tree,
               directory: &Path,
               destination: &[u8],
               is_skipped: &(dyn Fn(&Path, bool) -> bool + Sync)| {
        let walk = Walk {
            origin: Origin::Package,
            is_skipped,
            report: &inputs.context.report,
        };
        if directory.is_dir() {
            walk.add(tree, directory, destination)
        } else {
            Ok(())
        }
    };
    let is_installers = |path: &Path, _| {
        let in_metadata = path
            .parent()
            .and_then(Path::extension)
            .is_some_and(|extension| extension == "dist-info");
        (in_metadata && (path.ends_with("uv_cache.json") || path.ends_with("uv_build.json")))
            || path == installation.site_packages.join(".lock")
    };
    add(tree, &installation.site_packages, packages, &is_installers)?;
    add(tree, &installation.scripts, scripts, &|_, _| false)?;
    // Wheels can put data anywhere under the prefix.
    let is_placed = |path: &Path, _| {
        path == installation.site_packages
            || path == installation.scripts
            || path == installation.prefix.join(".lock")
    };
    add(
        tree,
        &installation.prefix,
        tree::parent(scripts),
        &is_placed,
    )?;

    let mut rewritten = HashSet::new();
    for path in tree.below(scripts).map(<[u8]>::to_vec).collect::<Vec<_>>() {
        if let Some(script) = tree
            .file(&path)
            .and_then(|file| file.source.as_deref())
            .map(|source| with_bundled_python(source, inputs))
            .transpose()?
            .flatten()
        {
            replace(tree, &path, script);
            rewritten.insert(path);
        }
    }
    let metadata: Vec<_> = tree
        .children(packages)
        .filter(|name| name.ends_with(b".dist-info"))
        .map(|name| tree::join(packages, name))
        .collect();
    metadata
        .iter()
        .try_for_each(|directory| tidy_metadata(tree, inputs, directory, &rewritten))
}

fn replace(tree: &mut Tree, path: &[u8], contents: Vec<u8>) {
    if let Some(item) = tree.items.get_mut(path) {
        item.body = Body::File(File::made(contents, Origin::Package));
    }
}

fn source_text(tree: &Tree, path: &[u8]) -> Result<Option<String>> {
    let bytes = tree
        .file(path)
        .and_then(|file| file.source.as_ref())
        .map(fs_err::read)
        .transpose()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The script with the bundle's interpreter on its first line, if it named the distribution's.
fn with_bundled_python(source: &Path, inputs: &Inputs) -> Result<Option<Vec<u8>>> {
    let start = crate::sniff::head(source)?;
    let line_count = if start.starts_with(SHELL_TRAMPOLINE) {
        3
    } else {
        1
    };
    let length = start
        .split_inclusive(|&byte| byte == b'\n')
        .take(line_count)
        .map(<[u8]>::len)
        .sum();
    let directory = tree::parent(tree::bytes(inputs.build_python.path()));
    let names_python = |text| memchr::memmem::find(&start[..length], text).is_some();
    if !start.starts_with(b"#!")
        || !(line_count == 3 || (names_python(&tree::join(directory, b"python"))))
    {
        return Ok(None);
    }
    Ok(Some(
        [
            b"#!",
            ROOT.as_bytes(),
            b"/",
            &inputs.python(),
            b"\n",
            &fs_err::read(source)?[length..],
        ]
        .concat(),
    ))
}

/// Drops the record of a local origin, keeps `RECORD` true, and marks the user's own project as the app.
fn tidy_metadata(
    tree: &mut Tree,
    inputs: &Inputs,
    directory: &[u8],
    rewritten: &HashSet<Vec<u8>>,
) -> Result<()> {
    let origin_path = tree::join(directory, b"direct_url.json");
    let origin = source_text(tree, &origin_path)?
        .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    let local = origin
        .as_ref()
        .and_then(|origin| origin["url"].as_str())
        .filter(|url| url.starts_with("file:"))
        .and_then(path_of_url);
    if local.is_some() {
        tree.items.remove(&origin_path);
    }
    let is_the_app =
        local.is_some_and(|path| path.canonicalize().ok() == inputs.app.base.canonicalize().ok());

    let record_path = tree::join(directory, b"RECORD");
    let Some(record) = source_text(tree, &record_path)? else {
        return Ok(());
    };
    let mut lines = Vec::new();
    for line in record.lines() {
        let field = line.rsplitn(3, ',').last().unwrap_or(line);
        let path = tree::normalize(&tree::join(
            tree::parent(directory),
            field.trim_matches('"').as_bytes(),
        ))
        .unwrap_or_default();
        let Some(item) = tree.items.get_mut(&path) else {
            continue;
        };
        if let (Body::File(file), true) = (&mut item.body, is_the_app) {
            file.origin = Origin::App;
        }
        lines.push(if rewritten.contains(&path) {
            format!("{field},,\n")
        } else {
            format!("{line}\n")
        });
    }
    replace(tree, &record_path, lines.concat().into_bytes());
    Ok(())
}
