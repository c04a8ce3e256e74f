//! uv's own settings. It reads them itself; they are read here for the cache, and to see whether they name an index.

use std::path::{Path, PathBuf};

use super::pip_config::system_directories;
use crate::config::{App, is_remote, local_path, read_uv_table};
use crate::env::{self, Variable};
use crate::snapshot::Key;

pub const INDEX_KEYS: [&str; 5] = [
    "index",
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
];
const INDEX_VARIABLES: [Variable; 5] = [
    env::UV_INDEX,
    env::UV_DEFAULT_INDEX,
    env::UV_INDEX_URL,
    env::UV_EXTRA_INDEX_URL,
    env::UV_FIND_LINKS,
];
/// These name files of requirements, whose contents count.
const FILE_VARIABLES: [&str; 4] = [
    "UV_BUILD_CONSTRAINT",
    "UV_CONSTRAINT",
    "UV_EXCLUDE",
    "UV_OVERRIDE",
];

#[derive(Debug, Default)]
pub struct UvConfig {
    /// Where uv runs.
    base: PathBuf,
    files: Vec<(PathBuf, toml::Table)>,
}

impl UvConfig {
    pub fn discover(app: &App) -> Self {
        let mut paths = paths(&app.base);
        if let Some(manifest) = app
            .requirements
            .manifest
            .as_ref()
            .filter(|manifest| !paths.contains(manifest))
        {
            paths.extend([manifest.clone(), manifest.with_file_name("uv.toml")]);
        }
        let files = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), read_uv_table(&path)?)))
            .collect();
        Self {
            base: app.base.clone(),
            files,
        }
    }

    /// Each file's table, and the `pip` table in it.
    fn tables(&self) -> Vec<(&Path, &toml::Table)> {
        let mut tables = Vec::new();
        for (path, table) in &self.files {
            tables.push((path.as_path(), table));
            tables.extend(
                table
                    .get("pip")
                    .and_then(toml::Value::as_table)
                    .map(|pip| (path.as_path(), pip)),
            );
        }
        tables
    }

    pub fn names_an_index(&self) -> bool {
        INDEX_VARIABLES
            .iter()
            .any(|variable| variable.get().is_some())
            || self
                .tables()
                .iter()
                .any(|(_, table)| INDEX_KEYS.iter().any(|key| table.contains_key(*key)))
    }

    /// The indexes and find-links locations that are on this machine.
    pub fn local_sources(&self) -> Vec<PathBuf> {
        let mut sources = Vec::new();
        let mut add = |location: &str, directory: &Path| {
            if !location.is_empty() && !is_remote(location) {
                sources.push(local_path(location, directory));
            }
        };
        for variable in INDEX_VARIABLES {
            let separator = if variable == env::UV_FIND_LINKS {
                ','
            } else {
                ' '
            };
            for location in variable.text().unwrap_or_default().split(separator) {
                add(location, &self.base);
                // An index may be given as `name=location`.
                if let Some((_, location)) = location.split_once('=') {
                    add(location, &self.base);
                }
            }
        }
        for (path, table) in self.tables() {
            for value in INDEX_KEYS.iter().filter_map(|key| table.get(*key)) {
                for item in value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                {
                    if let Some(location) = item.get("url").unwrap_or(item).as_str() {
                        add(location, path.parent().unwrap_or(path));
                    }
                }
            }
        }
        sources
    }

    pub fn add_to(&self, key: &mut Key) {
        key.add(format!("{:?}", env::uv_settings()));
        for (path, table) in &self.files {
            key.add_path(path).add(table.to_string());
        }
        for list in FILE_VARIABLES.into_iter().filter_map(env::named_by_user) {
            for location in list.split_whitespace() {
                // uv fetches one that is a URL, and reports one that is missing.
                key.add(fs_err::read(local_path(location, &self.base)).unwrap_or_default());
            }
        }
    }
}

/// The files that uv looks for when it runs in `base`.
fn paths(base: &Path) -> Vec<PathBuf> {
    if let Some(path) = env::UV_CONFIG_FILE.path() {
        return vec![base.join(path)];
    }
    if env::UV_NO_CONFIG
        .text()
        .is_some_and(|value| value != "0" && value != "false")
    {
        return Vec::new();
    }
    let project = base
        .ancestors()
        .flat_map(|directory| [directory.join("uv.toml"), directory.join("pyproject.toml")]);
    let mut shared = Vec::from_iter(env::config_home());
    shared.extend(system_directories());
    shared.push("/etc".into());
    project
        .chain(shared.iter().map(|directory| directory.join("uv/uv.toml")))
        .collect()
}
