//! All that `inspect` reports of a bundle. The fields are those of its JSON.

use anyhow::Result;
use pyembed_format::Start;
use serde::Serialize;

use super::components::{self, Component};
use super::host::{self, Host};
use super::sizes;
use crate::platform;
use crate::reader::Reader;
use crate::target::Target;
use crate::text::printable;

/// The build turns `entry` into a script of this name.
const ENTRY_SCRIPT: &[u8] = b"app-entry";

/// Every string in it is already safe to print.
#[derive(Serialize)]
pub struct Summary {
    pub(super) name: Option<String>,
    pub(super) id: String,
    format_version: u32,
    pub(super) python_version: Option<String>,
    pub(super) entry_point: EntryPoint,
    pub(super) file_size: u64,
    pub(super) host: Host,
    pub(super) components: Vec<Component>,
    pub(super) sizes: Vec<sizes::Row>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "lowercase")]
pub enum EntryPoint {
    Script(String),
    Module(String),
    Function(String),
    Interpreter,
}

impl Summary {
    /// With `every_entry`, the size tree also has the entries that are too small to matter.
    pub fn of(reader: &Reader, every_entry: bool) -> Result<Self> {
        let bundle = reader.bundle;
        // A bundle does not record its target, since there is only one.
        let platform = platform::of(Target::HOST);
        let binaries = host::binaries(reader, &*platform)?;
        Ok(Self {
            name: if_stated(bundle.settings().name),
            id: format!("{:032x}", u128::from_be_bytes(*bundle.id())),
            format_version: bundle.version(),
            python_version: if_stated(bundle.settings().python_version),
            entry_point: entry_point(reader)?,
            file_size: reader.file.len() as u64,
            host: Host::needed_by(reader, &binaries, &*platform),
            components: components::all(reader, &binaries, &*platform)?,
            sizes: sizes::tree(reader, every_entry)?,
        })
    }
}

fn if_stated(setting: &str) -> Option<String> {
    (!setting.is_empty()).then(|| printable(setting))
}

fn entry_point(reader: &Reader) -> Result<EntryPoint> {
    let script = match reader.bundle.settings().start {
        Start::Interpreter => return Ok(EntryPoint::Interpreter),
        Start::Module(module) => return Ok(EntryPoint::Module(printable(module))),
        Start::Script(script) => script,
    };
    if let Some(file) = reader.file_at(script)?
        && file.entry.name() == ENTRY_SCRIPT
        && let Some(function) = function_called_by(&reader.text(file)?)
    {
        return Ok(EntryPoint::Function(printable(function)));
    }
    Ok(EntryPoint::Script(printable(script)))
}

/// Reads `module:function` back from the script that the build wrote to call it.
fn function_called_by(script: &str) -> Option<String> {
    let module = between(script, "\nfrom ", " import")?;
    let function = between(script, "sys.exit(", "()")?;
    Some(format!("{module}:{function}"))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(start)?;
    let (inside, _) = rest.split_once(end)?;
    Some(inside)
}
