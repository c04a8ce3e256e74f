//! `packager cache`: shows or empties the cache.

use std::path::Path;

use anyhow::Result;
use clap::Subcommand;
use indicatif::DecimalBytes;

use crate::cache::Cache;
use crate::report::{self, Report};

#[derive(Subcommand)]
pub enum Action {
    /// Print the cache's directory
    Dir,
    /// Print the size of each part of the cache
    Info,
    /// Empty the cache
    Clean,
}

pub fn run(action: &Action, report: &Report) -> Result<()> {
    let root = Cache::location()?;
    match action {
        Action::Dir => report::print(&[root.as_os_str().as_encoded_bytes(), b"\n"].concat())?,
        Action::Info => print_sizes(&root)?,
        Action::Clean => {
            let removed = DecimalBytes(Cache::clean(&root)?);
            report.status(format_args!("Removed {removed} from `{}`", root.display()));
        }
    }
    Ok(())
}

fn print_sizes(root: &Path) -> Result<()> {
    let mut table = String::new();
    let mut total = 0;
    for (name, size) in Cache::sizes(root) {
        table += &row(size, &name);
        total += size;
    }
    table += &row(total, &format!("total in {}", root.display()));
    Ok(report::print(table.as_bytes())?)
}

fn row(size: u64, name: &str) -> String {
    format!("{:>10}  {name}\n", DecimalBytes(size).to_string())
}
