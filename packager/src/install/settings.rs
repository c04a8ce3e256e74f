//! Where packages come from. A requirements file has the last word, then uv's settings, then pip's.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::pip_config::{self, PipOptions};
use super::uv_config::{INDEX_KEYS, UvConfig};
use crate::config::{App, FileSettings, file_url, is_remote, local_path};
use crate::env::{self, Variable};
use crate::snapshot::Key;

/// Settings are passed as variables, which keeps passwords out of the process list.
#[derive(Debug, Default)]
pub struct IndexSettings {
    /// Where packages come from.
    pub indexes: Vec<(Variable, String)>,
    pub no_index: bool,
    /// How to reach them.
    pub connection: Vec<(Variable, String)>,
    /// The indexes and find-links locations that are on this machine.
    pub local_sources: Vec<PathBuf>,
    uv: UvConfig,
}

impl IndexSettings {
    pub fn discover(app: &App) -> Result<Self> {
        let (uv, from_files) = (UvConfig::discover(app), &app.requirements.file_settings);
        let mut options = pip_config::discover()?;
        if uv.names_an_index() {
            options.retain(|option, _| !INDEX_KEYS.contains(&option.as_str()));
        } else if from_files.index.is_some() {
            // In pip, a file's `--index-url` replaces all the indexes named before it.
            options.remove("index-url");
            options.remove("extra-index-url");
        }
        let mut settings = Self::from_pip(&options);
        settings.add_files(from_files);
        settings.local_sources.extend(uv.local_sources());
        settings
            .local_sources
            .extend_from_slice(&app.requirements.link_directories);
        Ok(Self { uv, ..settings })
    }

    pub fn from_pip(options: &PipOptions) -> Self {
        let words = |option: &str| {
            options
                .get(option)
                .map_or("", String::as_str)
                .split_whitespace()
        };
        let joined = |option: &str| words(option).collect::<Vec<_>>().join(" ");
        let mut settings = Self::default();
        for (option, variable) in [
            ("index-url", env::UV_DEFAULT_INDEX),
            ("extra-index-url", env::UV_EXTRA_INDEX_URL),
            ("find-links", env::UV_FIND_LINKS),
        ] {
            for location in words(option) {
                if is_remote(location) {
                    append(&mut settings.indexes, variable, location);
                } else if let Some(path) = existing_path(location) {
                    append(&mut settings.indexes, variable, &file_url(&path));
                    settings.local_sources.push(path);
                } else if option == "index-url" {
                    // pip ignores the other two when they are missing. Without this one, uv would use the public index.
                    append(&mut settings.indexes, variable, location);
                }
            }
        }
        settings.no_index =
            ["1", "t", "true", "y", "yes", "on"].contains(&&*joined("no-index").to_lowercase());
        for (option, variable) in [
            ("trusted-host", env::UV_INSECURE_HOST),
            ("cert", env::SSL_CERT_FILE),
            ("client-cert", env::SSL_CLIENT_CERT),
            ("proxy", env::HTTPS_PROXY),
        ] {
            let value = joined(option);
            if !value.is_empty() && variable.get().is_none() {
                settings.connection.push((variable, value));
            }
        }
        settings
    }

    fn add_files(&mut self, files: &FileSettings) {
        self.no_index |= files.no_index;
        self.indexes.extend(
            files
                .index
                .clone()
                .map(|index| (env::UV_DEFAULT_INDEX, index)),
        );
        for index in &files.extra_indexes {
            append(&mut self.indexes, env::UV_EXTRA_INDEX_URL, index);
        }
        for location in &files.find_links {
            append(&mut self.indexes, env::UV_FIND_LINKS, location);
        }
        for host in &files.trusted_hosts {
            append(&mut self.connection, env::UV_INSECURE_HOST, host);
        }
    }

    pub fn add_to(&self, key: &mut Key) {
        key.add(format!("{:?}", (&self.indexes, self.no_index)));
        self.uv.add_to(key);
    }
}

/// Adds an item to a variable that holds a list, after those that the user has put there.
fn append(variables: &mut Vec<(Variable, String)>, variable: Variable, item: &str) {
    let (separator, escaped) = if variable == env::UV_FIND_LINKS {
        (",", "%2C")
    } else {
        (" ", "%20")
    };
    let item = item.replace(separator, escaped);
    if let Some((_, list)) = variables.iter_mut().find(|(other, _)| *other == variable) {
        list.extend([separator, &item]);
    } else if let Some(users) = variable.text() {
        variables.push((variable, users + separator + &item));
    } else {
        variables.push((variable, item));
    }
}

fn existing_path(location: &str) -> Option<PathBuf> {
    let path = match location.strip_prefix("~/").zip(env::HOME.path()) {
        Some((rest, home)) => home.join(rest),
        None => local_path(location, Path::new(".")),
    };
    path.canonicalize().ok()
}
