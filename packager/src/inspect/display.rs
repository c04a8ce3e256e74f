//! Lays a summary out for a person to read.

use std::fmt;
use std::ops::Range;

use indicatif::DecimalBytes;

use super::components::{Component, Kind};
use super::host::Host;
use super::sizes;
use super::summary::{EntryPoint, Summary};
use crate::text::table;

type Rows = Vec<Vec<String>>;

const NO_COLUMNS: Range<usize> = 0..0;
const SIZE_COLUMNS: Range<usize> = 0..2;

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Name         {}", or_unknown(&self.name))?;
        writeln!(out, "Python       {}", or_unknown(&self.python_version))?;
        writeln!(out, "Entry point  {}", self.entry_point)?;
        writeln!(out, "Size         {}", DecimalBytes(self.file_size))?;
        write!(out, "glibc        {} or later", self.host.glibc.version)?;
        if let Some(file) = &self.host.glibc.set_by {
            write!(out, ", set by {file}")?;
        }
        writeln!(out)?;

        let mut packages = Rows::new();
        let mut others = Rows::new();
        let mut copyleft = Rows::new();
        for component in &self.components {
            match component.kind {
                Kind::Package => packages.push(component_row(component)),
                Kind::Interpreter | Kind::Library => others.push(component_row(component)),
            }
            if let Some(why) = &component.copyleft {
                copyleft.push(vec![component.name.clone(), why.clone()]);
            }
        }
        section(out, "Packages", &packages, NO_COLUMNS)?;
        section(out, "Interpreter and libraries", &others, NO_COLUMNS)?;
        section(out, "Copyleft parts", &copyleft, NO_COLUMNS)?;
        let libraries = library_rows(&self.host);
        section(out, "Host libraries, beyond glibc", &libraries, NO_COLUMNS)?;
        let title = "Sizes (`exclude` under `[bundle]` drops any path without a *)";
        section(out, title, &size_rows(&self.sizes), SIZE_COLUMNS)
    }
}

impl fmt::Display for EntryPoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Script(path) => write!(out, "script {path}"),
            Self::Module(name) => write!(out, "module {name}"),
            Self::Function(name) => write!(out, "function {name}"),
            Self::Interpreter => write!(out, "none: a plain interpreter"),
        }
    }
}

fn section(
    out: &mut fmt::Formatter,
    title: &str,
    rows: &[Vec<String>],
    right_aligned: Range<usize>,
) -> fmt::Result {
    writeln!(out, "\n{title}")?;
    if rows.is_empty() {
        writeln!(out, "  none")
    } else {
        out.write_str(&table(rows, right_aligned))
    }
}

fn or_unknown(value: &Option<String>) -> String {
    value.as_deref().unwrap_or("unknown").to_owned()
}

fn component_row(component: &Component) -> Vec<String> {
    vec![
        component.name.clone(),
        or_unknown(&component.version),
        or_unknown(&component.license),
    ]
}

fn library_rows(host: &Host) -> Rows {
    let mut rows = Rows::new();
    for (name, files) in &host.libraries {
        let mut needed_by = format!("needed by {}", files[0]);
        if files.len() > 1 {
            needed_by += &format!(" and {} more", files.len() - 1);
        }
        rows.push(vec![name.clone(), needed_by]);
    }
    rows
}

fn size_rows(sizes: &[sizes::Row]) -> Rows {
    let mut rows = vec![vec!["stored".into(), "unpacked".into(), "path".into()]];
    for row in sizes {
        let indent = "  ".repeat(row.depth);
        let mark = if row.total.excludable { "" } else { " *" };
        rows.push(vec![
            DecimalBytes(row.total.stored).to_string(),
            DecimalBytes(row.total.size).to_string(),
            format!("{indent}{}{mark}", row.path),
        ]);
    }
    rows
}
