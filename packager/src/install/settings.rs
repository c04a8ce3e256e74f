//! Where packages come from: a requirements file has the last word, then uv's settings, then pip's.

use std::path::PathBuf;

use anyhow::Result;

use super::pip_config::{self, PipOptions};
use super::uv_config::{INDEX_KEYS, UvConfig, list_separator};
use crate::config::{App, FileSettings, expand_home, file_url, is_remote, local_path};
use crate::env::{self, Variable};
use crate::host;
use crate::snapshot::Key;

/// pip's options for locations, with the variable that gives each to uv.
const LOCATION_OPTIONS: [(&str, Variable); 3] = [
    ("index-url", env::UV_DEFAULT_INDEX),
    ("extra-index-url", env::UV_EXTRA_INDEX_URL),
    ("find-links", env::UV_FIND_LINKS),
];
/// The same for its options for connections.
const CONNECTION_OPTIONS: [(&str, Variable); 4] = [
    ("trusted-host", env::UV_INSECURE_HOST),
    ("cert", env::SSL_CERT_FILE),
    ("client-cert", env::SSL_CLIENT_CERT),
    ("proxy", env::HTTPS_PROXY),
];
const PIPS_WORDS_FOR_TRUE: [&str; 6] = ["1", "t", "true", "y", "yes", "on"];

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
        let uv = UvConfig::discover(app);
        let from_files = &app.requirements.file_settings;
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
        settings.uv = uv;
        Ok(settings)
    }

    pub fn from_pip(options: &PipOptions) -> Self {
        let mut settings = Self::default();
        for (option, variable) in LOCATION_OPTIONS {
            for location in words(options, option) {
                settings.add_pips_location(variable, location);
            }
        }
        if let Some(value) = options.get("no-index") {
            settings.no_index = PIPS_WORDS_FOR_TRUE.contains(&&*value.trim().to_lowercase());
        }
        for (option, variable) in CONNECTION_OPTIONS {
            let value = words(options, option).join(" ");
            if !value.is_empty() && variable.get().is_none() {
                settings.connection.push((variable, value));
            }
        }
        settings
    }

    fn add_pips_location(&mut self, variable: Variable, location: &str) {
        if is_remote(location) {
            append(&mut self.indexes, variable, location);
        } else if let Some(path) = existing_path(location) {
            append(&mut self.indexes, variable, &file_url(&path));
            self.local_sources.push(path);
        } else if variable == env::UV_DEFAULT_INDEX {
            // pip ignores any other location that is missing.
            // Without this one, uv would use the public index.
            append(&mut self.indexes, variable, location);
        }
    }

    fn add_files(&mut self, files: &FileSettings) {
        self.no_index |= files.no_index;
        self.local_sources.extend_from_slice(&files.local_sources);
        if let Some(index) = &files.index {
            self.indexes.push((env::UV_DEFAULT_INDEX, index.clone()));
        }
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

fn words<'a>(options: &'a PipOptions, option: &str) -> Vec<&'a str> {
    match options.get(option) {
        Some(value) => value.split_whitespace().collect(),
        None => Vec::new(),
    }
}

/// Adds an item to a variable that holds a list, after those that the user has put there.
fn append(variables: &mut Vec<(Variable, String)>, variable: Variable, item: &str) {
    let separator = list_separator(variable);
    let item = item.replace(separator, &format!("%{:02X}", u32::from(separator)));
    if let Some((_, list)) = variables.iter_mut().find(|(other, _)| *other == variable) {
        list.push(separator);
        list.push_str(&item);
    } else if let Some(users) = variable.text() {
        variables.push((variable, format!("{users}{separator}{item}")));
    } else {
        variables.push((variable, item));
    }
}

/// `None` for a path that cannot be reached, which pip passes over.
fn existing_path(location: &str) -> Option<PathBuf> {
    let path = match expand_home(location) {
        Some(path) => path,
        // Without a working directory, only absolute locations can be reached.
        None => local_path(location, &std::env::current_dir().unwrap_or("/".into())),
    };
    host::real_path(&path).ok()
}
