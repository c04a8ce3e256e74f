//! Says what a bundle holds and what it needs. Every string in a [`Summary`] is already safe to print.

mod components;
mod host;
pub mod licenses;
pub mod sbom;
mod sizes;

use std::fmt;

use anyhow::Result;
use indicatif::DecimalBytes;
use pyembed_format::raw_settings as settings;
use serde::Serialize;

use self::components::Component;
use self::host::Host;
use crate::reader::Reader;
use crate::text::{printable, table};

#[derive(Serialize)]
pub struct Summary {
    name: Option<String>,
    id: String,
    format_version: u32,
    python_version: Option<String>,
    entry_point: EntryPoint,
    file_size: u64,
    host: Host,
    components: Vec<Component>,
    sizes: Vec<sizes::Row>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "lowercase")]
enum EntryPoint {
    Script(String),
    Module(String),
    Function(String),
    Interpreter,
}

impl Summary {
    /// With `every_entry`, the size tree also has the entries that are too small to matter.
    pub fn of(reader: &Reader, every_entry: bool) -> Result<Self> {
        let setting = |key| reader.bundle.raw_settings().get(key).map(printable);
        let native = host::native_files(reader)?;
        Ok(Self {
            name: setting(settings::NAME),
            id: reader
                .bundle
                .id()
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect(),
            format_version: reader.bundle.version(),
            python_version: setting(settings::PYTHON_VERSION),
            entry_point: entry_point(reader)?,
            file_size: reader.file.len() as u64,
            host: Host::needed_by(reader, &native),
            components: components::all(reader, &native)?,
            sizes: sizes::tree(reader, every_entry)?,
        })
    }
}

fn entry_point(reader: &Reader) -> Result<EntryPoint> {
    let settings = reader.bundle.raw_settings();
    if let Some(module) = settings.get(settings::MODULE) {
        return Ok(EntryPoint::Module(printable(module)));
    }
    let Some(script) = settings.get(settings::SCRIPT) else {
        return Ok(EntryPoint::Interpreter);
    };
    // The build turns `entry` into a script of this name.
    let generated = reader
        .file_at(script)
        .filter(|item| item.entry.name() == b"app-entry");
    let function = generated
        .map(|item| reader.text(item))
        .transpose()?
        .and_then(|text| {
            let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
            Some(format!(
                "{}:{}",
                between("\nfrom ", " import")?,
                between("sys.exit(", "()")?
            ))
        });
    Ok(function.map_or_else(
        || EntryPoint::Script(printable(script)),
        |name| EntryPoint::Function(printable(name)),
    ))
}

impl fmt::Display for Summary {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let known = |value: &Option<String>| value.clone().unwrap_or_else(|| "unknown".to_owned());
        let entry_point = match &self.entry_point {
            EntryPoint::Script(path) => format!("script {path}"),
            EntryPoint::Module(name) => format!("module {name}"),
            EntryPoint::Function(name) => format!("function {name}"),
            EntryPoint::Interpreter => "none: a plain interpreter".to_owned(),
        };
        let glibc = &self.host.glibc;
        let set_by = glibc
            .set_by
            .as_ref()
            .map(|file| format!(", set by {file}"))
            .unwrap_or_default();
        writeln!(output, "Name         {}", known(&self.name))?;
        writeln!(output, "Python       {}", known(&self.python_version))?;
        writeln!(output, "Entry point  {entry_point}")?;
        writeln!(output, "Size         {}", DecimalBytes(self.file_size))?;
        writeln!(output, "glibc        {} or later{set_by}", glibc.version)?;

        let mut section = |title: &str, rows: Vec<Vec<String>>, right_aligned| {
            let body = if rows.is_empty() {
                "  none\n".to_owned()
            } else {
                table(&rows, right_aligned)
            };
            write!(output, "\n{title}\n{body}")
        };
        let components = |are_packages: bool| {
            let chosen = self
                .components
                .iter()
                .filter(|it| (it.kind == components::Kind::Package) == are_packages);
            chosen
                .map(|it| vec![it.name.clone(), known(&it.version), known(&it.license)])
                .collect()
        };
        section("Packages", components(true), 0..0)?;
        section("Interpreter and libraries", components(false), 0..0)?;
        let copyleft = self
            .components
            .iter()
            .filter_map(|it| Some(vec![it.name.clone(), it.copyleft.clone()?]));
        section("Copyleft parts", copyleft.collect(), 0..0)?;
        let libraries = self.host.libraries.iter().map(|(name, needed_by)| {
            let others = if needed_by.len() > 1 {
                format!(" and {} more", needed_by.len() - 1)
            } else {
                String::new()
            };
            vec![name.clone(), format!("needed by {}{others}", needed_by[0])]
        });
        section("Host libraries, beyond glibc", libraries.collect(), 0..0)?;
        let sizes = self.sizes.iter().map(|row| {
            let path = format!(
                "{}{}{}",
                "  ".repeat(row.depth),
                row.path,
                if row.excludable { "" } else { " *" }
            );
            vec![
                DecimalBytes(row.stored).to_string(),
                DecimalBytes(row.size).to_string(),
                path,
            ]
        });
        let heading = ["stored", "unpacked", "path"].map(String::from).to_vec();
        let title = "Sizes (`exclude` under `[bundle]` drops any path without a *)";
        section(title, [heading].into_iter().chain(sizes).collect(), 0..2)
    }
}
