//! The time of each import, as CPython itself reports it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::run::Program;
use super::sides::{Side, Sides};
use crate::report::Report;
use crate::text::{printable, table};

const ROUNDS: usize = 5;
const SLOWEST_SHOWN: usize = 15;

pub type Imports = Sides<Profile>;

#[derive(Serialize)]
pub struct Profile {
    pub total_microseconds: u64,
    /// In the order in which they end: each after those that it caused.
    pub modules: Vec<Import>,
}

#[derive(Serialize)]
pub struct Import {
    pub name: String,
    pub depth: usize,
    pub self_microseconds: u64,
    pub cumulative_microseconds: u64,
}

impl Import {
    /// Reads `import time: OWN | CUMULATIVE | NAME`. `None` for any other line.
    fn parse(line: &str) -> Option<Self> {
        let (_, columns) = line.split_once("import time:")?;
        let (own, rest) = columns.split_once('|')?;
        let (cumulative, indented) = rest.split_once("| ")?;
        let name = indented.trim_start_matches(' ');
        Some(Self {
            name: printable(name),
            depth: (indented.len() - name.len()) / 2,
            self_microseconds: own.trim().parse().ok()?,
            cumulative_microseconds: cumulative.trim().parse().ok()?,
        })
    }
}

impl Profile {
    fn measure(program: &Program) -> Result<Self> {
        let profile = Self::parse(&program.log_with("PYTHONPROFILEIMPORTTIME", "1")?);
        ensure!(
            !profile.modules.is_empty(),
            "the app reported no imports; `--imports` needs one that runs Python, \
            without `-E` or `-I`"
        );
        Ok(profile)
    }

    pub fn parse(log: &str) -> Self {
        let modules: Vec<_> = log.lines().filter_map(Import::parse).collect();
        let outermost = modules.iter().filter(|import| import.depth == 0);
        Self {
            total_microseconds: outermost.map(|import| import.cumulative_microseconds).sum(),
            modules,
        }
    }

    fn median(mut profiles: Vec<Self>) -> Self {
        profiles.sort_by_key(|profile| profile.total_microseconds);
        profiles.swap_remove(profiles.len() / 2)
    }
}

impl Imports {
    /// Keeps each side's median run.
    pub fn measure(programs: &Sides<Program>, report: &Report) -> Result<Self> {
        let _phase = report.phase("Timing imports");
        let mut profiles = Sides::<Vec<Profile>>::default();
        for _ in 0..ROUNDS {
            for side in Side::BOTH {
                profiles[side].push(Profile::measure(&programs[side])?);
            }
        }
        Ok(Self {
            stock: Profile::median(profiles.stock),
            bundle: Profile::median(profiles.bundle),
        })
    }

    /// Each module's own time in microseconds, on the sides that import it.
    fn own_times(&self) -> BTreeMap<&str, Sides<Option<u64>>> {
        let mut times = BTreeMap::<&str, Sides<Option<u64>>>::new();
        for side in Side::BOTH {
            for import in &self[side].modules {
                let time = &mut times.entry(&import.name).or_default()[side];
                *time = Some(time.unwrap_or(0) + import.self_microseconds);
            }
        }
        times
    }
}

impl fmt::Display for Imports {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let mut slowest = Vec::from_iter(self.own_times());
        slowest.sort_by_key(|(_, times)| Reverse(times.stock.max(times.bundle)));
        slowest.truncate(SLOWEST_SHOWN);

        let heading = ["Slowest imports, own time", "stock", "bundle"];
        let mut rows = vec![heading.map(String::from).to_vec()];
        for (name, times) in slowest {
            rows.push(vec![name.to_owned(), cell(times.stock), cell(times.bundle)]);
        }
        rows.push(vec![
            "All imports".to_owned(),
            cell(Some(self.stock.total_microseconds)),
            cell(Some(self.bundle.total_microseconds)),
        ]);
        write!(output, "{}", table(&rows, 1..3))
    }
}

fn cell(microseconds: Option<u64>) -> String {
    match microseconds {
        Some(time) => format!("{:.2} ms", time as f64 / 1e3),
        None => "-".to_owned(),
    }
}
