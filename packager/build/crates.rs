//! Lists the crates that Cargo linked into the launcher and the runtime, for bills of materials.
//!
//! The result is a JSON list of the `Project`s of `src/bundle/link/inventory`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml::Table;

/// The workspace's own crates go by this one name.
const OWN_NAME: &str = "pyembed";
const STANDARD_LIBRARY: &str = "rust-std";

pub struct Build<'a> {
    /// What `cargo build --message-format json` printed.
    pub messages: &'a str,
    /// Where it put the code for the target. Build scripts and macros go elsewhere.
    pub products: &'a Path,
    pub workspace: &'a Path,
    pub sysroot: &'a Path,
    pub rust_version: &'a str,
}

struct Crate<'a> {
    directory: PathBuf,
    manifest: Table,
    locked: &'a toml::Value,
}

pub fn describe(build: &Build) -> Value {
    let lock = read_toml(&build.workspace.join("Cargo.lock"));
    let crates = linked_crates(build, &lock);
    let mut needed_by_own = BTreeSet::from([STANDARD_LIBRARY]);
    let mut projects = Vec::new();
    for (name, linked) in &crates {
        let mut needed = linked.dependencies();
        needed.retain(|name| crates.get(*name).is_some_and(|it| !it.is_own()));
        if linked.is_own() {
            needed_by_own.extend(needed);
            continue;
        }
        let version = text(linked.locked, "version");
        let license = linked.manifest["package"].get("license");
        let license = license.and_then(toml::Value::as_str);
        let texts = license_texts(&linked.directory, license.unwrap_or_default());
        if let Some((library, version)) = c_library(version) {
            needed.insert(library);
            projects.push(json!({
                "name": library, "version": version, "part_of": OWN_NAME,
                "purl": format!("pkg:generic/{library}@{version}"),
                "texts": license_texts(&linked.directory.join(library), ""),
            }));
        }
        projects.push(json!({
            "name": name, "version": version, "license": license, "part_of": OWN_NAME,
            "purl": format!("pkg:cargo/{name}@{}", version.replace('+', "%2B")),
            "archive": linked.locked.get("checksum").map(|sha256| json!({
                "name": format!("{name}-{version}.crate"), "sha256": sha256.as_str(),
            })),
            "dependencies": needed, "texts": texts,
        }));
    }
    let rust_texts = build.sysroot.join("share/doc/rust/licenses/MIT.txt");
    projects.push(json!({
        "name": STANDARD_LIBRARY, "version": build.rust_version, "part_of": OWN_NAME,
        "license": "MIT OR Apache-2.0",
        "purl": format!("pkg:generic/rust@{}", build.rust_version),
        // Not every toolchain comes with its documentation.
        "texts": Vec::from_iter(fs::read_to_string(rust_texts)),
    }));
    let own = json!({
        "name": OWN_NAME, "version": env!("CARGO_PKG_VERSION"),
        "license": env!("CARGO_PKG_LICENSE"), "dependencies": needed_by_own,
        "texts": license_texts(build.workspace, ""),
    });
    projects.insert(0, own);
    projects.into()
}

fn linked_crates<'a>(build: &Build, lock: &'a Table) -> BTreeMap<String, Crate<'a>> {
    let packages = lock["package"].as_array().expect("a lock lists packages");
    let mut crates = BTreeMap::new();
    for line in build.messages.lines() {
        let message: Value = serde_json::from_str(line).expect("cargo prints JSON");
        let (Some(product), Some(manifest_path)) = (
            message["filenames"][0].as_str().map(Path::new),
            message["manifest_path"].as_str().map(Path::new),
        ) else {
            continue;
        };
        if !product.starts_with(build.products) {
            continue;
        }
        let manifest = read_toml(manifest_path);
        let name = text(&manifest["package"], "name").to_owned();
        // A member of the workspace inherits its version.
        let version = manifest["package"]["version"].as_str();
        let version = version.unwrap_or(env!("CARGO_PKG_VERSION"));
        let is_it = |it: &&toml::Value| text(it, "name") == name && text(it, "version") == version;
        let locked = packages
            .iter()
            .find(is_it)
            .expect("what was built is locked");
        let linked = Crate {
            directory: manifest_path.with_file_name(""),
            manifest,
            locked,
        };
        let other = crates.insert(name.clone(), linked);
        assert!(
            other.is_none_or(|other| other.locked == locked),
            "the runtime links two versions of `{name}`"
        );
    }
    crates
}

impl Crate<'_> {
    fn is_own(&self) -> bool {
        self.locked.get("source").is_none()
    }

    /// With those that serve only its build or its tests.
    fn dependencies(&self) -> BTreeSet<&str> {
        let listed = self
            .locked
            .get("dependencies")
            .and_then(toml::Value::as_array);
        let entries = listed.into_iter().flatten().filter_map(toml::Value::as_str);
        entries.filter_map(|it| it.split(' ').next()).collect()
    }
}

/// A crate that carries a C library says so in its version, as in `2.0.1+zstd.1.5.2`.
fn c_library(version: &str) -> Option<(&str, &str)> {
    let (_, metadata) = version.split_once('+')?;
    metadata.split_once(['.', '-'])
}

/// Where MIT is one of the choices, its short text is enough.
fn license_texts(directory: &Path, license: &str) -> Vec<String> {
    let mut paths = Vec::new();
    // The licence report names a crate whose texts are not found.
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with("LICEN") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    let mit = directory.join("LICENSE-MIT");
    if paths.contains(&mit) && !license.contains(" AND ") {
        paths = vec![mit];
    }
    paths.iter().flat_map(fs::read_to_string).collect()
}

fn read_toml(path: &Path) -> Table {
    let text = fs::read_to_string(path).expect("cargo has just read this file");
    text.parse().expect("cargo has just parsed this file")
}

fn text<'a>(table: &'a toml::Value, key: &str) -> &'a str {
    table[key].as_str().expect("this key holds a string")
}
