//! uv's own settings.
//!
//! It reads them itself. They are read here for the cache, and to see whether they name an index.

use std::path::{Path, PathBuf};

use crate::config::{App, is_remote, local_path, read_uv_table};
use crate::env::{self, Variable};
use crate::host;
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
const FILE_VARIABLES: [Variable; 4] = [
    env::UV_BUILD_CONSTRAINT,
    env::UV_CONSTRAINT,
    env::UV_EXCLUDE,
    env::UV_OVERRIDE,
];

/// What stands between the items of one of uv's variables.
pub fn list_separator(variable: Variable) -> char {
    if variable == env::UV_FIND_LINKS {
        ','
    } else {
        ' '
    }
}

#[derive(Debug, Default)]
pub struct UvConfig {
    /// Where uv runs.
    base: PathBuf,
    files: Vec<ConfigFile>,
}

#[derive(Debug)]
struct ConfigFile {
    path: PathBuf,
    settings: toml::Table,
}

impl UvConfig {
    pub fn discover(app: &App) -> Self {
        let mut paths = paths(&app.base);
        if let Some(manifest) = &app.requirements.manifest
            && !paths.contains(manifest)
        {
            paths.extend([manifest.clone(), manifest.with_file_name("uv.toml")]);
        }
        let mut files = Vec::new();
        for path in paths {
            // Most of these files do not exist, and uv reports one that is malformed.
            if let Ok(Some(settings)) = read_uv_table(&path) {
                files.push(ConfigFile { path, settings });
            }
        }
        Self {
            base: app.base.clone(),
            files,
        }
    }

    pub fn names_an_index(&self) -> bool {
        INDEX_VARIABLES.iter().any(|it| it.get().is_some())
            || self.files.iter().any(|it| !it.index_settings().is_empty())
    }

    /// The indexes and find-links locations that are on this machine.
    pub fn local_sources(&self) -> Vec<PathBuf> {
        let mut sources = Vec::new();
        for variable in INDEX_VARIABLES {
            let Some(list) = variable.text() else {
                continue;
            };
            for item in list.split(list_separator(variable)) {
                sources.extend(local_source(item, &self.base));
                // An index may be given as `name=location`.
                if let Some((_, location)) = item.split_once('=') {
                    sources.extend(local_source(location, &self.base));
                }
            }
        }
        for file in &self.files {
            sources.extend(file.local_sources());
        }
        sources
    }

    pub fn add_to(&self, key: &mut Key) {
        key.add(format!("{:?}", env::uv_settings()));
        for file in &self.files {
            key.add_path(&file.path).add(file.settings.to_string());
        }
        for list in FILE_VARIABLES.into_iter().filter_map(Variable::text) {
            for location in list.split_whitespace() {
                // uv fetches one that is a URL, and reports one that is missing.
                key.add(fs_err::read(local_path(location, &self.base)).unwrap_or_default());
            }
        }
    }
}

impl ConfigFile {
    /// The values of the keys that name indexes, at the top and in the `pip` table.
    fn index_settings(&self) -> Vec<&toml::Value> {
        let mut values = Vec::new();
        for key in INDEX_KEYS {
            values.extend(self.settings.get(key));
            if let Some(pip) = self.settings.get("pip") {
                values.extend(pip.get(key));
            }
        }
        values
    }

    fn local_sources(&self) -> Vec<PathBuf> {
        let directory = self.path.parent().unwrap_or(&self.path);
        let mut sources = Vec::new();
        let mut pending = self.index_settings();
        while let Some(value) = pending.pop() {
            match value {
                toml::Value::Array(items) => pending.extend(items),
                toml::Value::Table(index) => pending.extend(index.get("url")),
                toml::Value::String(location) => sources.extend(local_source(location, directory)),
                _ => {}
            }
        }
        sources
    }
}

fn local_source(location: &str, directory: &Path) -> Option<PathBuf> {
    if location.is_empty() || is_remote(location) {
        return None;
    }
    Some(local_path(location, directory))
}

/// The files that uv looks for when it runs in `base`.
fn paths(base: &Path) -> Vec<PathBuf> {
    if let Some(path) = env::UV_CONFIG_FILE.path() {
        return vec![base.join(path)];
    }
    if let Some(value) = env::UV_NO_CONFIG.text()
        && value != "0"
        && value != "false"
    {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for directory in base.ancestors() {
        paths.push(directory.join("uv.toml"));
        paths.push(directory.join("pyproject.toml"));
    }
    paths.extend(env::config_home().map(|home| home.join("uv/uv.toml")));
    paths.extend(host::uv_system_files().into_iter().rev());
    paths
}
