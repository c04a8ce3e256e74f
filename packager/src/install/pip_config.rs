//! pip's settings for indexes and connections, from `pip.conf` and `PIP_*`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use configparser::ini::Ini;

use crate::config::Document;
use crate::env;
use crate::report::hinted;

const OPTIONS: [&str; 8] = [
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "trusted-host",
    "cert",
    "client-cert",
    "proxy",
];
/// The sections that `pip install` reads, the least important first.
const SECTIONS: [&str; 3] = ["DEFAULT", "global", "install"];
/// Stands for the lines above the first section.
const NO_SECTION: &str = "";

pub type PipOptions = BTreeMap<String, String>;

/// In pip's order of precedence: the system's files, the user's, `PIP_CONFIG_FILE`, then variables.
pub fn discover() -> Result<PipOptions> {
    // pip, too, passes over a file that it cannot open.
    let files: Vec<_> = paths()
        .iter()
        .filter_map(|path| Document::read(path).ok())
        .collect();
    let mut options = read(&files)?;
    for option in OPTIONS {
        options.extend(env::pip_option(option).map(|value| (option.to_owned(), value)));
    }
    Ok(options)
}

fn paths() -> Vec<PathBuf> {
    let named = env::PIP_CONFIG_FILE.path();
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let mut paths: Vec<_> = system_directories()
        .iter()
        .map(|directory| directory.join("pip/pip.conf"))
        .collect();
    paths.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Path::exists) {
        paths.extend(env::HOME.path().map(|home| home.join(".pip/pip.conf")));
        paths.extend(env::config_home().map(|it| it.join("pip/pip.conf")));
    }
    paths.extend(named);
    paths
}

/// The system's directories of configuration, the least important first.
pub fn system_directories() -> Vec<PathBuf> {
    let listed = env::XDG_CONFIG_DIRS
        .get()
        .unwrap_or_else(|| "/etc/xdg".into());
    let mut directories: Vec<_> = std::env::split_paths(&listed).collect();
    directories.reverse();
    directories
}

pub fn read(files: &[Document]) -> Result<PipOptions> {
    let mut options = PipOptions::new();
    for section in SECTIONS {
        for file in files {
            options.extend(read_section(file, section)?);
        }
    }
    Ok(options)
}

/// Errors quote no line, since the file may hold passwords.
fn read_section(file: &Document, section: &str) -> Result<PipOptions> {
    file.check_has_no_nul()?;
    let fail =
        |cause: &str, hint: &str| hinted(format!("{cause} in `{}`", file.path.display()), hint);
    let mut parser = Ini::new_cs();
    parser.set_default_section(NO_SECTION);
    parser.set_inline_comment_symbols(Some(&[]));
    parser.set_multiline(true);
    let mut sections = parser
        .read(file.text.clone())
        .map_err(|error| fail(&error, "correct that line"))?;
    if sections
        .get(NO_SECTION)
        .is_some_and(|entries| !entries.is_empty())
    {
        return Err(fail(
            "there is text above the first section",
            "start the file with `[global]`",
        ));
    }
    let mut options = PipOptions::new();
    for (key, value) in sections.remove(section).unwrap_or_default() {
        let Some(value) = value else {
            return Err(fail(
                &format!("a line of `[{section}]` has no `=`"),
                "write each setting as `key = value`",
            ));
        };
        let key = key
            .trim_start_matches("--")
            .to_lowercase()
            .replace('_', "-");
        if !OPTIONS.contains(&&*key) {
            continue;
        }
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(fail(
                &format!("the value of `{key}` is not valid UTF-8"),
                "save the file as UTF-8",
            ));
        }
        options.insert(key, value);
    }
    Ok(options)
}
