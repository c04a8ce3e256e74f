//! The Python modules that are part of the runtime.

use pyembed_format::Flags;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Source};
use crate::bundle::job::Job;
use crate::bundle::layout::own_directory;
use crate::bundle::tree::Body;

/// A file's name and its text.
macro_rules! module {
    ($name:literal) => {
        (
            $name,
            include_str!(concat!("../../../../pyembed/python/", $name)),
        )
    };
}

const DEFERRED_SITE: (&str, &str) = module!("deferred_site.py");
const ALWAYS: [(&str, &str); 3] = [
    module!("fast_exit.py"),
    module!("large_files.py"),
    module!("lazy_imports.py"),
];
const FOR_IMAGES: [(&str, &str); 5] = [
    module!("image.py"),
    module!("image_arguments.py"),
    module!("image_environment.py"),
    module!("image_repairs.py"),
    module!("image_streams.py"),
];

pub fn list(job: &Job, has_packages: bool) -> Listing {
    let mut listing = Listing::default();
    listing.insert(own_directory().to_owned(), Body::Directory, Flags::UNLISTED);
    let deferred_site = deferred_site(job, has_packages);
    let mut modules = vec![(DEFERRED_SITE.0, deferred_site.as_str())];
    modules.extend(ALWAYS);
    if job.app.image {
        modules.extend(FOR_IMAGES);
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
    let (_, code) = DEFERRED_SITE;
    format!("{code}apply({directories:?}, {builtins})\n")
}
