//! Chooses the payloads to build. A payload is a launcher and a runtime that fit one kind of Python.

use std::env;
use std::fmt;

/// Says which payloads to build, beside the native one for the stable ABI.
pub const VARIABLE: &str = "PACKAGER_PAYLOADS";

const WINDOWS: &str = "x86_64-pc-windows-msvc";
/// Each target's triple, after its name in [`VARIABLE`].
const TARGETS: [(&str, &str); 3] = [
    ("x86_64", "x86_64-unknown-linux-gnu"),
    ("aarch64", "aarch64-unknown-linux-gnu"),
    ("windows", WINDOWS),
];
pub const ABIS: [Abi; 3] = [Abi::Stable, Abi::FreeThreaded(14), Abi::FreeThreaded(15)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Abi {
    /// One runtime serves every CPython that has a GIL.
    Stable,
    /// Each minor version of free-threaded CPython has its own.
    FreeThreaded(u32),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Payload {
    pub triple: String,
    pub abi: Abi,
}

impl Payload {
    /// The payload of the same target that is built with the launcher.
    pub fn for_stable_abi(&self) -> Self {
        Self::stable(&self.triple)
    }

    fn stable(triple: &str) -> Self {
        Self {
            triple: triple.to_owned(),
            abi: Abi::Stable,
        }
    }

    pub fn is_for_windows(&self) -> bool {
        self.triple == WINDOWS
    }

    fn target_name(&self) -> &str {
        let known = TARGETS.iter().find(|(_, triple)| *triple == self.triple);
        known.map_or(&self.triple, |(name, _)| name)
    }
}

/// Its name in [`VARIABLE`], such as `aarch64` or `aarch64-3.14t`.
impl fmt::Display for Payload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.abi {
            Abi::Stable => write!(formatter, "{}", self.target_name()),
            Abi::FreeThreaded(minor) => write!(formatter, "{}-3.{minor}t", self.target_name()),
        }
    }
}

/// `native` is the triple of `packager` itself. A payload that is asked for by name is always
/// chosen, so that a missing toolchain fails the build.
pub fn choose(native: &str, can_build: impl Fn(&str) -> bool) -> Vec<Payload> {
    let native = Payload::stable(native);
    let mut chosen = vec![native.clone()];
    let names = env::var(VARIABLE).unwrap_or_default();
    // Each one takes up to a minute, which only a release is worth unasked.
    if names.is_empty() && env::var_os("PROFILE").is_some_and(|profile| profile == "release") {
        let is_possible = |it: &Payload| it.triple == native.triple || can_build(&it.triple);
        chosen.extend(all().into_iter().filter(is_possible));
    }
    for name in names.split([',', ' ']).filter(|name| !name.is_empty()) {
        chosen.extend(named(name, &native));
    }
    chosen.extend(Vec::from_iter(chosen.iter().map(Payload::for_stable_abi)));
    chosen.sort();
    chosen.dedup();
    chosen
}

fn all() -> Vec<Payload> {
    let mut all = Vec::new();
    for (_, triple) in TARGETS {
        all.extend(ABIS.map(|abi| Payload {
            abi,
            ..Payload::stable(triple)
        }));
    }
    all.retain(|payload| payload.abi == Abi::Stable || !payload.is_for_windows());
    all
}

fn named(name: &str, native: &Payload) -> Vec<Payload> {
    match name {
        "all" => return all(),
        "native" => return Vec::new(),
        _ => {}
    }
    let spellings = [name.to_owned(), format!("{}-{name}", native.target_name())];
    let mut found = all();
    found.retain(|payload| spellings.contains(&payload.to_string()));
    let known = Vec::from_iter(all().iter().map(Payload::to_string)).join("`, `");
    assert!(
        !found.is_empty(),
        "`{VARIABLE}` names no payload: `{name}`\nhint: use `all`, `native`, or some of `{known}`"
    );
    found
}
