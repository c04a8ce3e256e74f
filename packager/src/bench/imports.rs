//! The time of each import, as CPython itself reports it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::evict;
use super::run::Program;
use crate::report::Report;
use crate::text::{printable, table};

const ROUNDS: usize = 5;
const SLOWEST_SHOWN: usize = 15;

#[derive(Serialize)]
pub struct Imports {
    pub stock: Profile,
    pub bundle: Profile,
}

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

/// Runs the program once, with `cold_files` evicted.
pub fn profile(program: &Program, cold_files: &[PathBuf]) -> Result<Profile> {
    evict::from_page_cache(cold_files);
    program.run(&["PYTHONPROFILEIMPORTTIME"])?;
    let profile = Profile::parse(&String::from_utf8_lossy(&fs_err::read(&program.stderr)?));
    ensure!(
        !profile.modules.is_empty(),
        "the app reported no imports; `--imports` needs one that runs Python"
    );
    Ok(profile)
}

impl Profile {
    pub fn parse(log: &str) -> Self {
        let import = |line: &str| {
            let (own, rest) = line.split_once("import time:")?.1.split_once('|')?;
            let (cumulative, indented) = rest.split_once("| ")?;
            let name = indented.trim_start_matches(' ');
            Some(Import {
                name: printable(name),
                depth: (indented.len() - name.len()) / 2,
                self_microseconds: own.trim().parse().ok()?,
                cumulative_microseconds: cumulative.trim().parse().ok()?,
            })
        };
        let modules: Vec<_> = log.lines().filter_map(import).collect();
        let outermost = modules.iter().filter(|import| import.depth == 0);
        Self {
            total_microseconds: outermost.map(|import| import.cumulative_microseconds).sum(),
            modules,
        }
    }
}

impl Imports {
    /// Keeps each side's median run. `profile` is given 0 for stock Python and 1 for the bundle.
    pub fn measure(profile: impl Fn(usize) -> Result<Profile>, report: &Report) -> Result<Self> {
        let _phase = report.phase("Timing imports");
        let mut sides = [Vec::new(), Vec::new()];
        for side in (0..ROUNDS).flat_map(|_| [0, 1]) {
            sides[side].push(profile(side)?);
        }
        let [stock, bundle] = sides.map(|mut profiles| {
            profiles.sort_by_key(|profile| profile.total_microseconds);
            profiles.swap_remove(ROUNDS / 2)
        });
        Ok(Self { stock, bundle })
    }
}

impl fmt::Display for Imports {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let mut times = BTreeMap::<&str, [Option<u64>; 2]>::new();
        for (side, profile) in [&self.stock, &self.bundle].into_iter().enumerate() {
            for import in &profile.modules {
                *times.entry(&import.name).or_default()[side].get_or_insert(0) +=
                    import.self_microseconds;
            }
        }
        let mut slowest: Vec<_> = times.into_iter().collect();
        slowest.sort_by_key(|(_, [stock, bundle])| std::cmp::Reverse(*stock.max(bundle)));
        slowest.truncate(SLOWEST_SHOWN);
        slowest.push((
            "All imports",
            [&self.stock, &self.bundle].map(|profile| Some(profile.total_microseconds)),
        ));

        let show = |time: Option<u64>| {
            time.map_or("-".to_owned(), |time| {
                format!("{:.2} ms", time as f64 / 1e3)
            })
        };
        let mut rows = vec![
            ["Slowest imports, own time", "stock", "bundle"]
                .map(String::from)
                .to_vec(),
        ];
        rows.extend(
            slowest
                .into_iter()
                .map(|(name, [stock, bundle])| vec![name.into(), show(stock), show(bundle)]),
        );
        write!(output, "{}", table(&rows, 1..3))
    }
}
