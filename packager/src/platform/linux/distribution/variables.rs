//! The variables that a distribution's `configure` recorded for `sysconfig`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::interpreter::BuildPython;
use crate::process;

/// The file is data in Python's syntax, so any interpreter can read it. A zero means "not set".
const TO_JSON: &str = "import json, runpy, sys
variables = runpy.run_path(sys.argv[1])['build_time_vars']
print(json.dumps({name: str(value) for name, value in variables.items() if value}))";

pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn read(sysconfig_data: &Path, build_python: &BuildPython) -> Result<Self> {
        let mut command = build_python.command();
        command.args(["-I", "-S", "-B", "-c", TO_JSON]);
        let finished = process::run(command.arg(sysconfig_data))?;
        ensure!(
            finished.succeeded,
            "cannot read `{}`{}",
            sysconfig_data.display(),
            process::quote(&finished.stderr)
        );
        Ok(Self(serde_json::from_str(&finished.stdout)?))
    }

    /// Empty if the variable is not set.
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The prefix that the distribution was configured for.
    pub fn prefix(&self) -> PathBuf {
        let mut prefix = PathBuf::from(self.get("BINDIR"));
        prefix.pop();
        prefix
    }

    pub fn config_directory(&self) -> String {
        self.last_name("LIBPL")
    }

    pub fn header_directory(&self) -> String {
        self.last_name("INCLUDEPY")
    }

    pub fn multiarch(&self) -> String {
        self.get("MULTIARCH").to_owned()
    }

    pub fn wheels(&self) -> Option<PathBuf> {
        self.0.get("WHEEL_PKG_DIR").map(PathBuf::from)
    }

    fn last_name(&self, variable: &str) -> String {
        let path = self.get(variable);
        let (_, name) = path.rsplit_once('/').unwrap_or(("", path));
        name.to_owned()
    }

    pub fn link_options(&self) -> String {
        let options = ["MODLIBS", "LIBS", "SYSLIBS"].map(|name| self.get(name));
        options.join(" ")
    }

    /// uv rewrites the prefix when it installs one, and leaves a mark instead.
    pub fn is_standalone(&self) -> bool {
        self.0.contains_key("PYTHON_BUILD_STANDALONE") || self.get("BINDIR") == "/install/bin"
    }

    pub fn time_zones(&self) -> Option<PathBuf> {
        let mut directories = self.get("TZPATH").split(':').map(PathBuf::from);
        directories.find(|directory| directory.is_dir())
    }

    /// The suffixes of extension modules for this very version. A debug build has two.
    pub fn versioned_suffixes(&self) -> Vec<String> {
        let tags = ["SOABI", "ALT_SOABI"].map(|name| self.get(name).trim_matches('"'));
        tags.into_iter()
            .filter(|tag| !tag.is_empty())
            .map(|tag| format!(".{tag}.so"))
            .collect()
    }
}
