//! The tables and keys of `app.toml`, as they are written.

use anyhow::Result;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::document::Document;
use super::{Compression, Stdlib};

pub type Text = Spanned<String>;

/// Declares each key once, for the parser and for the list that suggestions and the manual's test draw on.
macro_rules! tables {
    ($($table:ident: $type:ident { $($key:ident: $value:ty,)* })*) => {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub struct Settings { $(pub $table: $type,)* }

        $(#[derive(Default, Deserialize)]
        #[serde(default, rename_all = "kebab-case", expecting = "a table")]
        pub struct $type { $(pub $key: $value,)* })*

        /// Every table and key.
        pub fn keys() -> Vec<(&'static str, String)> {
            vec![$($((stringify!($table), stringify!($key).replace('_', "-")),)*)*]
        }
    };
}

tables! {
    app: AppTable {
        name: Option<Text>,
        script: Option<Text>,
        module: Option<Text>,
        entry: Option<Text>,
        command: Option<Text>,
        sources: Option<Vec<Text>>,
        exclude: Vec<Text>,
        include: Vec<Text>,
        requirements: Vec<Text>,
        requirements_file: Option<Text>,
    }
    python: PythonTable {
        version: Option<Text>,
        distribution: Option<Text>,
        sha256: Option<Text>,
    }
    bundle: BundleTable {
        stdlib: Stdlib,
        include: Vec<Text>,
        compression: Compression,
        exclude: Vec<Text>,
        extract: Vec<Text>,
        interpreter: Option<bool>,
        glibc: Option<Text>,
    }
    startup: StartupTable {
        lazy_imports: bool,
        eager_imports: Vec<Text>,
        fast_exit: bool,
    }
}

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 5] = [
    ("dependencies", "requirements"),
    ("entry-point", "entry"),
    ("entrypoint", "entry"),
    ("main", "script"),
    ("url", "distribution"),
];

/// Refuses unknown tables and keys, and what did not decode, under `parents`, which is empty or `["tool", "packager"]`.
pub fn check_keys(document: &Document, toml: &str, parents: &[&str]) -> Result<()> {
    document.check_settings_decoded(toml, parents)?;
    let root = DeTable::parse(toml).map_err(|error| document.toml_error(&error))?;
    let mut tables = root.get_ref();
    for parent in parents {
        match tables.get(*parent).map(Spanned::get_ref) {
            Some(DeValue::Table(inner)) => tables = inner,
            _ => return Ok(()),
        }
    }
    let header = |table: &str| format!("`[{}]`", [parents, &[table]].concat().join("."));
    let known = keys();
    let mut table_names: Vec<_> = known.iter().map(|(table, _)| *table).collect();
    table_names.dedup();
    let suggest = |key: &str, current: &str| {
        let meant = closest(key, known.iter().map(|(_, key)| key.as_str())).or_else(|| {
            SYNONYMS
                .iter()
                .find(|(other, _)| *other == key)
                .map(|(_, ours)| *ours)
        })?;
        // Some keys are in two tables.
        let (table, _) = known
            .iter()
            .filter(|(_, key)| key == meant)
            .min_by_key(|(table, _)| *table != current)?;
        Some(match (meant == key, *table == current) {
            (true, _) => format!("`{key}` belongs in {}", header(table)),
            (false, true) => format!("did you mean `{meant}`?"),
            (false, false) => format!("did you mean `{meant}` in {}?", header(table)),
        })
    };
    let all_tables = || {
        format!(
            "the tables are {}",
            table_names
                .iter()
                .map(|it| header(it))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };

    for (name, value) in tables {
        let table: &str = name.get_ref();
        let DeValue::Table(entries) = value.get_ref() else {
            let hint = suggest(table, "").unwrap_or_else(all_tables);
            return Err(document.error(
                name.span(),
                format!("expected a table, found the key `{table}`"),
                hint,
            ));
        };
        if !table_names.contains(&table) {
            let meant = closest(table, table_names.iter().copied());
            let hint = meant.map_or_else(all_tables, |meant| {
                format!("did you mean {}?", header(meant))
            });
            return Err(document.error(
                name.span(),
                format!("unknown table {}", header(table)),
                hint,
            ));
        }
        let allowed: Vec<_> = known
            .iter()
            .filter(|(it, _)| *it == table)
            .map(|(_, key)| key.as_str())
            .collect();
        if let Some(key) = entries
            .keys()
            .find(|key| !allowed.contains(&key.get_ref().as_ref()))
        {
            let hint = suggest(key.get_ref(), table)
                .unwrap_or_else(|| format!("its keys are `{}`", allowed.join("`, `")));
            return Err(document.error(
                key.span(),
                format!("unknown key `{}` in {}", key.get_ref(), header(table)),
                hint,
            ));
        }
    }
    Ok(())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|it| (strsim::damerau_levenshtein(&word, &it.to_lowercase()), it));
    scored
        .filter(|(distance, it)| *distance <= it.len().div_ceil(3))
        .min()
        .map(|(_, it)| it)
}
