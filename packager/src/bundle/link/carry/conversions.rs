//! The carried modules for `iconv`, and the table by which glibc finds them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use pyembed_format::BundlePath;
use pyembed_format::glibc::CONVERSIONS;

use super::Additions;
use super::data::files_below;
use crate::bundle::blob::Blob;
use crate::bundle::file::File;
use crate::bundle::layout::{absolute, directory_of};
use crate::glibc::Part;

/// How the names of the modules start that are carried: Unicode, the ISO and Windows code pages,
/// and the usual encodings of Russian, Japanese, Korean and Chinese. All would take 3.5 MB.
const CARRIED: [&str; 15] = [
    "UTF-",
    "UNICODE.",
    "ISO8859-",
    "CP125",
    "IBM437.",
    "IBM850.",
    "MACINTOSH.",
    "KOI8-R.",
    "KOI8-U.",
    "SJIS.",
    "EUC-JP.",
    "EUC-KR.",
    "EUC-CN.",
    "GBK.",
    "BIG5.",
];

pub fn add(added: &mut Additions) -> Result<()> {
    let Some(directory) = added.source.get(Part::Glibc)?.root.library("gconv") else {
        added.warn_of_missing("gconv", "`iconv` knows only ASCII and UTF-8");
        return Ok(());
    };
    let mut configuration = String::new();
    for file in files_below(&directory)? {
        if file.ends_with("gconv-modules") || file.extension() == Some("conf".as_ref()) {
            configuration += &fs_err::read_to_string(file)?;
            configuration.push('\n');
        }
    }
    let is_carried = |file: &str| {
        CARRIED.iter().any(|start| file.starts_with(start)) && directory.join(file).is_file()
    };
    let (table, modules) = table_of(&configuration, is_carried);
    for module in modules {
        add_module(added, &directory, &module)?;
    }
    added
        .tree
        .add_file(CONVERSIONS.into(), File::generated(table));
    Ok(())
}

/// Also adds the tables of characters that it needs from the same directory.
fn add_module(added: &mut Additions, directory: &Path, name: &str) -> Result<()> {
    let contents = Blob::of_file(directory.join(name).into())?;
    if let Ok(needs) = contents.inspect(|bytes| added.job.platform.needs(bytes))? {
        for library in needs.libraries.iter().map(ToString::to_string) {
            if !added.tree.contains(&home().join(&library)) && library != name {
                add_module(added, directory, &library)?;
            }
        }
    }
    let file = File {
        contents,
        ..File::generated("")
    };
    added.tree.add_file(home().join(name), file);
    Ok(())
}

fn home() -> &'static BundlePath {
    directory_of(BundlePath::new(CONVERSIONS))
}

/// The lines of glibc's configuration that concern the carried modules, and those modules' files.
fn table_of(configuration: &str, is_carried: impl Fn(&str) -> bool) -> (String, BTreeSet<String>) {
    let home = String::from_utf8_lossy(&absolute(home())).into_owned();
    let mut aliases = Vec::new();
    let mut modules = String::new();
    let mut character_sets = BTreeSet::new();
    let mut files = BTreeSet::new();
    for line in configuration.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["alias", alias, real, ..] => aliases.push((alias, real)),
            ["module", from, to, stem, ref cost @ ..] if is_carried(&format!("{stem}.so")) => {
                let cost = cost.first().unwrap_or(&"1");
                modules += &format!("module {from} {to} {home}/{stem}.so {cost}\n");
                character_sets.extend([from, to]);
                files.insert(format!("{stem}.so"));
            }
            _ => {}
        }
    }
    let mut table = String::new();
    for (alias, real) in aliases {
        if character_sets.contains(real) {
            table += &format!("alias {alias} {real}\n");
        }
    }
    (table + &modules, files)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_names_only_what_is_carried_and_has_its_aliases_first() {
        let configuration = "# module A// B// C\nmodule\tA//\tINTERNAL\tA\t2\nalias ONE// A//\n\
            alias TWO// B//\nmodule B// INTERNAL B\n";
        let (table, files) = super::table_of(configuration, |file| file != "B.so");
        assert_eq!(
            table,
            "alias ONE// A//\nmodule A// INTERNAL /__bundle__/.packager/glibc/gconv/A.so 2\n"
        );
        assert_eq!(Vec::from_iter(files), ["A.so"]);
    }
}
