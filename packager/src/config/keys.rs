//! Refuses unknown tables and keys, and suggests what was meant.

use anyhow::Result;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::document::Document;
use super::names::closest;
use super::schema::{self, Table};

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 5] = [
    ("dependencies", "requirements"),
    ("entry-point", "entry"),
    ("entrypoint", "entry"),
    ("main", "script"),
    ("url", "distribution"),
];

/// Checks the settings under the keys `parents`, which are none or `["tool", "packager"]`.
pub fn check(document: &Document, toml: &str, parents: &[&str]) -> Result<()> {
    document.check_settings_decoded(toml, parents)?;
    let Some(settings) = document.value_at(toml, parents)? else {
        return Ok(());
    };
    // Any other value is refused when the settings are parsed.
    let DeValue::Table(tables) = settings.get_ref() else {
        return Ok(());
    };
    let checker = Checker {
        document,
        parents,
        tables: schema::tables(),
    };
    for (name, value) in tables {
        match value.get_ref() {
            DeValue::Table(entries) => checker.check_table(name, entries)?,
            _ => return Err(checker.key_outside_of_tables(name)),
        }
    }
    Ok(())
}

struct Checker<'a> {
    document: &'a Document,
    parents: &'a [&'a str],
    tables: Vec<Table>,
}

impl Checker<'_> {
    fn check_table(&self, name: &Spanned<DeString>, entries: &DeTable) -> Result<()> {
        let Some(table) = self.tables.iter().find(|it| it.name == name.get_ref()) else {
            return Err(self.unknown_table(name));
        };
        for key in entries.keys() {
            if !table.has(key.get_ref()) {
                return Err(self.unknown_key(key, table));
            }
        }
        Ok(())
    }

    fn key_outside_of_tables(&self, key: &Spanned<DeString>) -> anyhow::Error {
        let cause = format!("expected a table, found the key `{}`", key.get_ref());
        let suggestion = self.suggest_key(key.get_ref(), None);
        let hint = suggestion.unwrap_or_else(|| self.list_tables());
        self.document.error(key.span(), cause, hint)
    }

    fn unknown_table(&self, name: &Spanned<DeString>) -> anyhow::Error {
        let cause = format!("unknown table {}", self.header(name.get_ref()));
        let hint = match closest(name.get_ref(), self.tables.iter().map(|table| table.name)) {
            Some(meant) => format!("did you mean {}?", self.header(meant)),
            None => self.list_tables(),
        };
        self.document.error(name.span(), cause, hint)
    }

    fn unknown_key(&self, key: &Spanned<DeString>, table: &Table) -> anyhow::Error {
        let header = self.header(table.name);
        let cause = format!("unknown key `{}` in {header}", key.get_ref());
        let hint = match self.suggest_key(key.get_ref(), Some(table)) {
            Some(suggestion) => suggestion,
            None => format!("its keys are `{}`", table.keys.join("`, `")),
        };
        self.document.error(key.span(), cause, hint)
    }

    /// `current` is the table that `key` stands in.
    fn suggest_key(&self, key: &str, current: Option<&Table>) -> Option<String> {
        let all_keys = self.tables.iter().flat_map(|table| &table.keys);
        let meant = closest(key, all_keys.map(String::as_str)).or(our_word_for(key))?;
        // Some keys are in two tables, so the current one is asked first.
        if current.is_some_and(|table| table.has(meant)) {
            return Some(format!("did you mean `{meant}`?"));
        }
        let home = self.tables.iter().find(|table| table.has(meant))?;
        let header = self.header(home.name);
        if meant == key {
            Some(format!("`{key}` belongs in {header}"))
        } else {
            Some(format!("did you mean `{meant}` in {header}?"))
        }
    }

    fn list_tables(&self) -> String {
        let headers: Vec<_> = self.tables.iter().map(|it| self.header(it.name)).collect();
        format!("the tables are {}", headers.join(", "))
    }

    fn header(&self, table: &str) -> String {
        let mut path = self.parents.to_vec();
        path.push(table);
        format!("`[{}]`", path.join("."))
    }
}

fn our_word_for(key: &str) -> Option<&'static str> {
    let (_, ours) = SYNONYMS.into_iter().find(|(theirs, _)| *theirs == key)?;
    Some(ours)
}
