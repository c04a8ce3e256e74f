//! The launchers and runtimes that `build.rs` has compiled into this `packager`.

use anyhow::Result;

use crate::interpreter::Series;
use crate::report::hinted;
use crate::target::Target;

/// What goes into every executable for one target and one ABI of CPython.
pub struct Payload {
    triple: &'static str,
    /// The minor version of free-threaded CPython that it is for. The others share the stable ABI.
    free_threaded: Option<u32>,
    pub launcher: &'static [u8],
    pub runtime: &'static [u8],
    /// A JSON list of the crates in the two.
    pub crates: &'static str,
}

static CARRIED: &[Payload] = include!(concat!(env!("OUT_DIR"), "/payloads.rs"));

impl Payload {
    pub fn find(target: Target, series: Series) -> Result<&'static Self> {
        Self::find_among(
            CARRIED,
            target,
            series.free_threaded.then_some(series.minor),
        )
    }

    /// Refuses a target for which no Python could be bundled.
    pub fn check_target(target: Target) -> Result<()> {
        Self::find_among(CARRIED, target, None).map(drop)
    }

    fn find_among(carried: &[Self], target: Target, free_threaded: Option<u32>) -> Result<&Self> {
        let triple = target.to_string();
        let fits = |it: &&Self| it.triple == triple && it.free_threaded == free_threaded;
        carried
            .iter()
            .find(fits)
            .ok_or_else(|| not_carried(target, free_threaded))
    }
}

fn not_carried(target: Target, free_threaded: Option<u32>) -> anyhow::Error {
    let (mut what, mut name) = (target.description(), target.payload_name().to_owned());
    if let Some(minor) = free_threaded {
        what = format!("CPython 3.{minor}t on {what}");
        name = format!("{name}-3.{minor}t");
    }
    let mut hint =
        format!("use a released `packager`, or build it with `PACKAGER_PAYLOADS={name}`");
    if !target.is_build_machine() {
        hint += &format!(", which needs a toolchain for `{target}`");
    }
    hinted(
        format!("this `packager` was built without the runtime for {what}"),
        hint,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_payload_is_named_as_the_build_script_knows_it() {
        let carried = [Payload {
            triple: "aarch64-unknown-linux-gnu",
            free_threaded: Some(14),
            launcher: b"",
            runtime: b"",
            crates: "",
        }];
        let find = |target, minor| match Payload::find_among(&carried, target, minor) {
            Ok(_) => "found".to_owned(),
            Err(error) => error.to_string(),
        };
        assert_eq!(find(Target::AARCH64_LINUX, Some(14)), "found");
        assert!(find(Target::AARCH64_LINUX, None).contains("`PACKAGER_PAYLOADS=aarch64`"));
        assert!(find(Target::AARCH64_LINUX, Some(15)).contains("=aarch64-3.15t`"));
        assert!(find(Target::X86_64_LINUX, Some(14)).contains("=x86_64-3.14t`"));
    }
}
