//! What `files = "disk"` places besides the listed entries: code that profilers read from disk.

use pyembed_format::BundlePathBuf;

use crate::bundle::job::Job;
use crate::bundle::layout::own_directory;
use crate::bundle::link::Linked;
use crate::config::Files;

/// Each path, and the entry of the tree that it is a copy of, or is.
pub fn entries<'a>(job: &'a Job, linked: &'a Linked) -> Vec<(BundlePathBuf, &'a BundlePathBuf)> {
    let (Files::Disk, Some(runtime)) = (job.app.files, linked.preloads.first()) else {
        return Vec::new();
    };
    if !job.distribution.target.has_file_system() {
        return Vec::new();
    }
    // Tools know CPython only by the name of its shared library.
    let interpreter = &job.layout.interpreter;
    let as_library = own_directory().join([b"lib", interpreter.name(), b".so"].concat());
    vec![(runtime.clone(), runtime), (as_library, interpreter)]
}
