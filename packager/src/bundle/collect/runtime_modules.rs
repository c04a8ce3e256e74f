//! The Python modules that are part of the runtime.

use pyembed_format::Flags;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Source};
use crate::bundle::job::Job;
use crate::bundle::layout::own_directory;
use crate::bundle::tree::Body;

const DEFERRED_SITE: &str = include_str!("../../../../pyembed/python/deferred_site.py");
const FAST_EXIT: &str = include_str!("../../../../pyembed/python/fast_exit.py");
const IMAGE: &str = include_str!("../../../../pyembed/python/image.py");
const IMAGE_REPAIRS: &str = include_str!("../../../../pyembed/python/image_repairs.py");
const LARGE_FILES: &str = include_str!("../../../../pyembed/python/large_files.py");
const LAZY_IMPORTS: &str = include_str!("../../../../pyembed/python/lazy_imports.py");

pub fn list(job: &Job, has_packages: bool) -> Listing {
    let mut listing = Listing::default();
    listing.insert(own_directory().to_owned(), Body::Directory, Flags::UNLISTED);
    let deferred_site = deferred_site(job, has_packages);
    let mut modules = vec![
        ("deferred_site.py", deferred_site.as_str()),
        ("fast_exit.py", FAST_EXIT),
        ("large_files.py", LARGE_FILES),
        ("lazy_imports.py", LAZY_IMPORTS),
    ];
    if job.app.image {
        modules.extend([("image.py", IMAGE), ("image_repairs.py", IMAGE_REPAIRS)]);
    }
    for (name, code) in modules {
        let module = Listed {
            origin: Origin::Packager,
            source: Source::Made(code.into()),
        };
        listing.add_file(own_directory().join(name), module);
    }
    listing
}

/// The module, followed by a call that tells it what `site` would have found.
fn deferred_site(job: &Job, has_packages: bool) -> String {
    let mut directories = Vec::new();
    if has_packages {
        directories.push(job.layout.packages.to_string());
    }
    let builtins = &job.release.site_builtins;
    format!("{DEFERRED_SITE}apply({directories:?}, {builtins})\n")
}
