//! The tables and keys of `app.toml`, as they are written.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

pub type Text = Spanned<String>;

/// Declares each key once: for the parser, for suggestions, and for the test of the manual.
macro_rules! tables {
    ($($table:ident: $type:ident { $($key:ident: $value:ty,)* })*) => {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub struct Settings { $(pub $table: $type,)* }

        $(#[derive(Default, Deserialize)]
        #[serde(default, rename_all = "kebab-case", expecting = "a table")]
        pub struct $type { $(pub $key: $value,)* })*

        pub fn tables() -> Vec<Table> {
            vec![$(Table {
                name: stringify!($table),
                keys: vec![$(stringify!($key).replace('_', "-"),)*],
            },)*]
        }
    };
}

tables! {
    app: AppTable {
        name: Option<Text>,
        version: Option<Text>,
        script: Option<Text>,
        module: Option<Text>,
        entry: Option<Text>,
        command: Option<Text>,
        commands: Vec<Text>,
        arguments: Option<Spanned<Vec<Text>>>,
        environment: BTreeMap<Text, Text>,
        sources: Option<Vec<Text>>,
        exclude: Vec<Text>,
        include: Vec<Text>,
        requirements: Vec<Text>,
        requirements_file: Option<Text>,
        extras: Vec<Text>,
        groups: Vec<Text>,
    }
    python: PythonTable {
        version: Option<Text>,
        distribution: Option<Text>,
        sha256: Option<Text>,
        options: Vec<Text>,
        pythonpath: bool,
        free_threaded: Option<Spanned<bool>>,
    }
    bundle: BundleTable {
        stdlib: Stdlib,
        include: Vec<Text>,
        compression: Compression,
        exclude: Vec<Text>,
        files: Option<Spanned<Files>>,
        extract: Vec<Text>,
        writable: Vec<Text>,
        interpreter: Option<bool>,
        target: Option<Spanned<toml::Value>>,
        glibc: Option<Text>,
        carry_glibc: CarryGlibc,
        glibc_directory: Option<Text>,
    }
    startup: StartupTable {
        lazy_imports: bool,
        eager_imports: Vec<Text>,
        fast_exit: bool,
        image: bool,
    }
    windows: WindowsTable {
        icon: Option<Text>,
        console: Option<bool>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stdlib {
    #[default]
    Full,
    Used,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Auto,
    None,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Files {
    #[default]
    Auto,
    Memory,
    Disk,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CarryGlibc {
    #[default]
    Never,
    /// It is carried, but used only where the host's will not do.
    Auto,
    Always,
}

/// The `[tool]` table of a project or a script.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tools {
    pub packager: Settings,
    pub uv: Option<toml::Table>,
}

/// The names that one of the tables may hold.
pub struct Table {
    pub name: &'static str,
    pub keys: Vec<String>,
}

impl Table {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key)
    }
}
