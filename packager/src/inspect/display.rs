//! Lays a summary out for a person to read.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use indicatif::DecimalBytes;

use super::component::{Component, Kind};
use super::host::{Carried, Glibc, Host};
use super::sizes;
use super::summary::{EntryPoint, Invocation, Summary};
use crate::text::table;

type Rows = Vec<Vec<String>>;

const NO_COLUMNS: Range<usize> = 0..0;
const SIZE_COLUMNS: Range<usize> = 0..2;
const MOST_CONTAINED: usize = 5;

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Name         {}", or_unknown(&self.name))?;
        if let Some(version) = &self.version {
            writeln!(out, "Version      {version}")?;
        }
        writeln!(out, "Target       {}", self.target)?;
        writeln!(out, "Python       {}", or_unknown(&self.python_version))?;
        writeln!(out, "Entry point  {}", self.entry_point)?;
        write!(out, "{}", self.invocation)?;
        writeln!(out, "Size         {}", DecimalBytes(self.file_size))?;
        let mut system = "the system's";
        if let Some(glibc) = &self.host.glibc {
            writeln!(out, "glibc        {glibc}")?;
            system = "glibc";
        }

        let mut packages = Rows::new();
        let mut others = Rows::new();
        let mut copyleft = Rows::new();
        for component in &self.bill.components {
            match component.kind {
                _ if is_only_counted(component) => {}
                Kind::Package => packages.push(component_row(component)),
                Kind::Interpreter | Kind::Library => others.push(component_row(component)),
            }
            if let Some(why) = &component.copyleft {
                let doubt = if component.optional {
                    " (optional, and may be absent)"
                } else {
                    ""
                };
                copyleft.push(vec![component.name.clone(), format!("{why}{doubt}")]);
            }
        }
        section(out, "Packages", &packages, NO_COLUMNS)?;
        section(out, "Interpreter and libraries", &others, NO_COLUMNS)?;
        let contained = contained_rows(&self.bill.components);
        if !contained.is_empty() {
            section(
                out,
                "Inside those (`--json` lists all)",
                &contained,
                NO_COLUMNS,
            )?;
        }
        section(out, "Copyleft parts", &copyleft, NO_COLUMNS)?;
        let libraries = library_rows(&self.host);
        section(
            out,
            &format!("Host libraries, beyond {system}"),
            &libraries,
            NO_COLUMNS,
        )?;
        let title = "Sizes (`exclude` under `[bundle]` drops any path without a *)";
        section(out, title, &size_rows(&self.sizes), SIZE_COLUMNS)
    }
}

impl fmt::Display for Glibc {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.carried {
            Carried::Always => return write!(out, "carried, and used on every host"),
            Carried::Auto => write!(out, "carried, and used on a host without ")?,
            Carried::Never => {}
        }
        write!(out, "{} or later", self.version)?;
        match &self.set_by {
            Some(file) => write!(out, ", set by {file}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for EntryPoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Script(path) => write!(out, "script {path}"),
            Self::Module(name) => write!(out, "module {name}"),
            Self::Function(name) => write!(out, "function {name}"),
            Self::Commands => write!(out, "one of the commands"),
            Self::Interpreter => write!(out, "none: a plain interpreter"),
        }
    }
}

/// A line for each thing that is set.
impl fmt::Display for Invocation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let variables = self.environment.iter();
        let variables = variables.map(|(name, value)| format!("{name}={value}"));
        for (label, words) in [
            ("Commands", &self.commands),
            ("Arguments", &self.arguments),
            ("Environment", &variables.collect()),
            ("Options", &self.python_options),
        ] {
            if !words.is_empty() {
                writeln!(out, "{label:13}{}", words.join(" "))?;
            }
        }
        if self.pythonpath {
            writeln!(out, "PYTHONPATH   honoured")?;
        }
        if self.image {
            writeln!(out, "Start-up     resumed from an image")?;
        }
        Ok(())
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

/// One package may hold hundreds of libraries and crates.
fn is_only_counted(component: &Component) -> bool {
    component.container.is_some() && (component.kind != Kind::Package || component.files.is_empty())
}

fn contained_rows(components: &[Component]) -> Rows {
    let mut by_container = BTreeMap::<_, Vec<&str>>::new();
    for component in components.iter().filter(|it| is_only_counted(it)) {
        let key = (component.container, &component.part_of);
        by_container.entry(key).or_default().push(&component.name);
    }
    let mut rows = Rows::new();
    for ((_, container), names) in by_container {
        let (first, rest) = names.split_at(names.len().min(MOST_CONTAINED));
        let mut listed = first.join(", ");
        if !rest.is_empty() {
            listed += &format!(" and {} more", rest.len());
        }
        rows.push(vec![or_unknown(container), listed]);
    }
    rows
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
