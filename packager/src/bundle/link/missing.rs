//! Warns about libraries that are not bundled and that a host cannot be expected to have.

use std::collections::BTreeMap;

use pyembed_format::BundlePathBuf;

use crate::bundle::file::Origin;
use crate::bundle::job::Job;
use crate::platform::Library;

const MOST_WARNINGS: usize = 5;

/// Each library that was not found, with the first file that needs it.
pub type Missing = BTreeMap<Library, Asker>;

pub struct Asker {
    pub path: BundlePathBuf,
    pub origin: Origin,
}

pub fn report(job: &Job, missing: &Missing) {
    let mut warnings = Vec::new();
    let mut others = Vec::new();
    let target = job.distribution.target;
    for (library, asker) in missing {
        if target.wheels_may_expect(library.spelling()) {
            continue;
        }
        let message = format!(
            "`{}` needs a library that is not bundled, and that hosts may lack: `{library}`",
            asker.path
        );
        // On Linux, the distribution's optional modules lean on the host's libraries by design.
        if asker.origin == Origin::Distribution && target.has_glibc() {
            job.report.detail(message);
        } else if warnings.len() < MOST_WARNINGS {
            warnings.push(message);
        } else {
            others.push(format!("`{library}`"));
        }
    }
    for message in warnings {
        job.report.warn(message);
    }
    if !others.is_empty() {
        job.report.warn(format_args!(
            "other files need these, which are not bundled either: {}",
            others.join(", ")
        ));
    }
}
