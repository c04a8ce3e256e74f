//! All that `inspect` reports of a bundle. The fields are those of its JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use pyembed_format::{Settings, Start};
use serde::Serialize;

use super::bill::Bill;
use super::host::{self, Host};
use super::{inventory, sizes};
use crate::bundle::{RECORD_PATH, Record};
use crate::platform;
use crate::reader::Reader;
use crate::text::printable;

/// The build turns `entry` into a script of this name.
const ENTRY_SCRIPT: &[u8] = b"app-entry";

/// Every string in it is already safe to print.
#[derive(Serialize)]
pub struct Summary {
    pub(super) name: Option<String>,
    pub(super) version: Option<String>,
    pub(super) id: String,
    format_version: u32,
    pub(super) target: &'static str,
    pub(super) python_version: Option<String>,
    pub(super) entry_point: EntryPoint,
    #[serde(flatten)]
    pub(super) invocation: Invocation,
    pub(super) file_size: u64,
    pub(super) host: Host,
    #[serde(flatten)]
    pub(super) bill: Bill,
    pub(super) sizes: Vec<sizes::Row>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "lowercase")]
pub enum EntryPoint {
    Script(String),
    Module(String),
    Function(String),
    /// The file's name or the first argument chooses one of the commands.
    Commands,
    Interpreter,
}

/// What the bundle adds to the way in which it is started.
#[derive(Serialize)]
pub struct Invocation {
    pub commands: Vec<String>,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub python_options: Vec<String>,
    pub pythonpath: bool,
    pub image: bool,
}

impl Invocation {
    fn of(settings: &Settings) -> Self {
        let variables = settings.environment.iter();
        Self {
            commands: settings
                .commands
                .iter()
                .map(|it| printable(it.name))
                .collect(),
            arguments: settings.arguments.iter().map(printable).collect(),
            environment: variables
                .map(|it| (printable(it.name), printable(it.value)))
                .collect(),
            python_options: settings.options.iter().map(printable).collect(),
            pythonpath: settings.pythonpath,
            image: settings.image,
        }
    }
}

impl Summary {
    /// With `every_entry`, the size tree also has the entries that are too small to matter.
    pub fn of(reader: &Reader, every_entry: bool) -> Result<Self> {
        let bundle = reader.bundle;
        let target = reader.target()?;
        let platform = platform::of(target);
        let binaries = host::binaries(reader, &*platform)?;
        let record = inventory::read::<Record>(reader, RECORD_PATH)?;
        Ok(Self {
            name: if_stated(bundle.settings().name),
            version: record
                .as_ref()
                .and_then(|it| it.version.as_ref())
                .map(printable),
            id: format!("{:032x}", u128::from_be_bytes(*bundle.id())),
            format_version: bundle.version(),
            target: target.triple(),
            python_version: if_stated(bundle.settings().python_version),
            entry_point: entry_point(reader)?,
            invocation: Invocation::of(bundle.settings()),
            file_size: reader.file.len() as u64,
            host: Host::needed_by(reader, &binaries, target),
            bill: Bill::of(reader, record.as_ref(), &binaries, &*platform)?,
            sizes: sizes::tree(reader, every_entry)?,
        })
    }
}

fn if_stated(setting: &str) -> Option<String> {
    (!setting.is_empty()).then(|| printable(setting))
}

fn entry_point(reader: &Reader) -> Result<EntryPoint> {
    let settings = reader.bundle.settings();
    let script = match settings.start {
        Start::Interpreter if settings.is_plain_python() => return Ok(EntryPoint::Interpreter),
        Start::Interpreter => return Ok(EntryPoint::Commands),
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
