//! The user's index settings. uv reads its own; pip's are handed to it where it has none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::{App, file_url, path_of_url};
use crate::env::{self, Variable};
use crate::snapshot::Key;

const INDEX_KEYS: [&str; 5] = ["index", "index-url", "extra-index-url", "find-links", "no-index"];
const INDEX_VARIABLES: [Variable; 5] =
    [env::UV_INDEX, env::UV_DEFAULT_INDEX, env::UV_INDEX_URL, env::UV_EXTRA_INDEX_URL, env::UV_FIND_LINKS];
const PIP_OPTIONS: [&str; 8] =
    ["index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert", "client-cert", "proxy"];

pub type PipOptions = BTreeMap<String, String>;

/// Settings are passed as variables, which keeps passwords out of the process list.
#[derive(Debug, Default)]
pub struct IndexSettings {
    /// Where packages come from.
    pub indexes: Vec<(Variable, String)>,
    pub no_index: bool,
    /// How to reach them.
    pub connection: Vec<(Variable, String)>,
    /// The local directories among the sources of packages.
    pub link_directories: Vec<PathBuf>,
    uv_files: Vec<(PathBuf, toml::Table)>,
}

impl IndexSettings {
    pub fn discover(app: &App) -> Self {
        let uv_files = uv_files(&app.base);
        let has_index = |table: &toml::Table| INDEX_KEYS.iter().any(|key| table.contains_key(*key));
        let uv_has_index = INDEX_VARIABLES.iter().any(|variable| variable.get().is_some())
            || uv_files.iter().any(|(_, table)| has_index(table) || pip_table(table).is_some_and(has_index));
        let mut options = pip_options();
        if uv_has_index {
            options.retain(|option, _| !INDEX_KEYS.contains(&option.as_str()));
        } else if app.requirements.sets_index {
            options.remove("index-url");
        }
        let mut settings = Self::from_pip(&options);
        settings.link_directories.extend(
            env::UV_FIND_LINKS.text().unwrap_or_default().split_terminator(',').map(|it| local_path(it, &app.base)),
        );
        for (path, table) in &uv_files {
            let links =
                [Some(table), pip_table(table)].into_iter().flatten().filter_map(|it| it.get("find-links")?.as_array());
            let directory = path.parent().unwrap_or(path);
            settings
                .link_directories
                .extend(links.flatten().filter_map(|link| Some(local_path(link.as_str()?, directory))));
        }
        Self { uv_files, ..settings }
    }

    pub fn from_pip(options: &PipOptions) -> Self {
        let words = |option: &str| options.get(option).map_or("", String::as_str).split_whitespace();
        let joined = |option: &str| words(option).collect::<Vec<_>>().join(" ");
        let is_remote = |link: &&str| link.contains("://") && !link.starts_with("file:");
        // pip ignores a missing directory, where uv would fail.
        let local = words("find-links").filter(|link| !is_remote(link));
        let link_directories: Vec<_> =
            local.filter_map(|link| local_path(link, Path::new(".")).canonicalize().ok()).collect();
        let links = words("find-links")
            .filter(is_remote)
            .map(str::to_owned)
            .chain(link_directories.iter().map(|it| file_url(it)));
        let indexes = [
            (env::UV_DEFAULT_INDEX, joined("index-url")),
            (env::UV_EXTRA_INDEX_URL, joined("extra-index-url")),
            (env::UV_FIND_LINKS, links.collect::<Vec<_>>().join(",")),
        ];
        let connection = [
            (env::UV_INSECURE_HOST, joined("trusted-host")),
            (env::SSL_CERT_FILE, joined("cert")),
            (env::SSL_CLIENT_CERT, joined("client-cert")),
            (env::HTTPS_PROXY, joined("proxy")),
        ];
        let is_set = |(_, value): &(Variable, String)| !value.is_empty();
        Self {
            indexes: indexes.into_iter().filter(is_set).collect(),
            no_index: ["1", "true", "yes", "on"].contains(&&*joined("no-index").to_lowercase()),
            connection: connection
                .into_iter()
                .filter(is_set)
                .filter(|(variable, _)| variable.get().is_none())
                .collect(),
            link_directories,
            uv_files: Vec::new(),
        }
    }

    pub fn add_to(&self, key: &mut Key) {
        key.add(format!("{:?}", (&self.indexes, self.no_index, env::uv_settings())));
        for (path, table) in &self.uv_files {
            key.add_path(path).add(table.to_string());
        }
    }
}

fn pip_table(table: &toml::Table) -> Option<&toml::Table> {
    table.get("pip")?.as_table()
}

fn local_path(link: &str, directory: &Path) -> PathBuf {
    directory.join(path_of_url(link).unwrap_or_else(|| link.into()))
}

/// The system's directories of configuration, the least important first.
fn system_directories() -> Vec<PathBuf> {
    let listed = env::XDG_CONFIG_DIRS.get().unwrap_or_else(|| "/etc/xdg".into());
    std::env::split_paths(&listed).collect::<Vec<_>>().into_iter().rev().collect()
}

/// The settings that uv finds when it runs in `base`. It reports a malformed file itself.
fn uv_files(base: &Path) -> Vec<(PathBuf, toml::Table)> {
    let read = |path: PathBuf| {
        let mut table: toml::Table = fs_err::read_to_string(&path).ok()?.parse().ok()?;
        if path.ends_with("pyproject.toml") {
            table = table.get("tool")?.get("uv")?.as_table()?.clone();
        }
        Some((path, table))
    };
    if let Some(path) = env::UV_CONFIG_FILE.path() {
        return read(base.join(path)).into_iter().collect();
    }
    if env::UV_NO_CONFIG.text().is_some_and(|value| value != "0" && value != "false") {
        return Vec::new();
    }
    let project = base.ancestors().flat_map(|directory| [directory.join("uv.toml"), directory.join("pyproject.toml")]);
    let shared = env::base_directory(env::XDG_CONFIG_HOME, ".config")
        .into_iter()
        .chain(system_directories())
        .chain(["/etc".into()]);
    project.chain(shared.map(|directory| directory.join("uv/uv.toml"))).filter_map(read).collect()
}

/// pip's options in its own order of precedence: the system's files, the user's, `PIP_CONFIG_FILE`, then variables.
fn pip_options() -> PipOptions {
    let named = env::PIP_CONFIG_FILE.path();
    let mut files: Vec<_> = system_directories().iter().map(|directory| directory.join("pip/pip.conf")).collect();
    files.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Path::exists) {
        files.extend(env::HOME.path().map(|home| home.join(".pip/pip.conf")));
        files.extend(env::base_directory(env::XDG_CONFIG_HOME, ".config").map(|it| it.join("pip/pip.conf")));
    }
    if named.as_deref() == Some(Path::new("/dev/null")) {
        files.clear();
    }
    let texts: Vec<_> = files.iter().chain(&named).filter_map(|path| fs_err::read_to_string(path).ok()).collect();
    let mut options = PipOptions::new();
    for section in ["global", "install"] {
        options.extend(texts.iter().flat_map(|text| read_section(text, section)));
    }
    options.extend(PIP_OPTIONS.iter().filter_map(|option| Some((option.to_string(), env::pip_option(option)?))));
    options
}

/// One section of an INI file, in which an indented line continues the value above it.
pub fn read_section(text: &str, section: &str) -> PipOptions {
    let (mut options, mut is_inside, mut last) = (PipOptions::new(), false, None::<(String, usize)>);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some(value) =
            last.as_ref().filter(|(_, outer)| indent > *outer).and_then(|(key, _)| options.get_mut(key))
        {
            value.extend([" ", content]);
        } else if let Some(name) = content.strip_prefix('[') {
            (is_inside, last) = (name.strip_suffix(']') == Some(section), None);
        } else if let Some((key, value)) = content.split_once(['=', ':']).filter(|_| is_inside) {
            let key = key.trim().to_lowercase().replace('_', "-");
            options.insert(key.clone(), value.trim().to_owned());
            last = Some((key, indent));
        }
    }
    options
}
