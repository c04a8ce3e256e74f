//! The carried data: a locale, `localhost`, time zones and certificate authorities.

use std::path::Path;

use anyhow::Result;
use pyembed_format::glibc::{HOSTS, LOCALE, TIME_ZONES};
use pyembed_format::{BundlePath, ROOT};
use walkdir::WalkDir;

use super::Additions;
use super::credits::Credits;
use crate::bundle::file::{File, Origin};
use crate::bundle::intake::{self, Listed, Listing, Source, Walk};
use crate::bundle::link::Linked;
use crate::bundle::select::{HostPaths, StandIn};
use crate::glibc::{Part, Root};
use crate::host;

const SYSTEM_LOCALE: &str = "usr/lib/locale/C.utf8";
const SYSTEM_TIME_ZONES: &str = "usr/share/zoneinfo";
/// Other forms of the same zones, and the system's own choice.
const UNWANTED_ZONES: [&str; 4] = ["posix", "right", "localtime", "tzdata.zi"];
const CERTIFICATES: &str = "share/ca-certificates.crt";
/// Where an installed system has all its authorities in one file.
const SYSTEM_CERTIFICATES: [&str; 2] = [
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
];
/// Where Debian's package has a file for each.
const PACKAGED_CERTIFICATES: &str = "usr/share/ca-certificates/mozilla";

pub fn add_locale_and_hosts(added: &mut Additions) -> Result<()> {
    let hosts = File::generated("127.0.0.1 localhost\n::1 localhost\n");
    added.tree.add_file(HOSTS.into(), hosts);

    let Some(locale) = added.source.get(Part::Locale)?.root.find(SYSTEM_LOCALE) else {
        added.warn_of_missing(SYSTEM_LOCALE, "there is no locale but `C`");
        return Ok(());
    };
    for file in files_below(&locale)? {
        // `LC_MESSAGES/SYS_LC_MESSAGES` may also be a file in its directory's place, and only
        // that can be handed to glibc.
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        let path = BundlePath::new(LOCALE).join(name.strip_prefix(b"SYS_").unwrap_or(name));
        added
            .tree
            .add_file(path, File::generated(fs_err::read(&file)?));
    }
    Ok(())
}

/// Without them, `TZ` would silently mean UTC. The result shows them to `zoneinfo` too.
pub fn add_time_zones(added: &mut Additions, linked: &Linked) -> Result<Option<StandIn>> {
    let path = BundlePath::new(TIME_ZONES);
    if linked.tree.is_directory(path) {
        return Ok(None);
    }
    let Some(zones) = added
        .source
        .get(Part::TimeZones)?
        .root
        .find(SYSTEM_TIME_ZONES)
    else {
        added.warn_of_missing(SYSTEM_TIME_ZONES, "a zone's name in `TZ` means UTC");
        return Ok(None);
    };
    let walk = Walk {
        origin: Origin::Packager,
        is_skipped: &|path, _| UNWANTED_ZONES.iter().any(|name| path.ends_with(name)),
        job: added.job,
    };
    let listing = walk.list(&zones, path)?;
    let credits = Credits::new("tzdata", "LicenseRef-Public-Domain", Part::TimeZones);
    add_unless_excluded(added, listing, credits)?;
    Ok(Some(StandIn {
        host: Path::new("/").join(SYSTEM_TIME_ZONES),
        path: path.to_owned(),
    }))
}

/// For an OpenSSL that looks only at the host. The host's authorities still come first.
pub fn add_certificates(added: &mut Additions, host_paths: &HostPaths) -> Result<Option<StandIn>> {
    let ca_file = host_paths.ca_file.as_deref();
    let Some(ca_file) = ca_file.filter(|path| !path.starts_with(ROOT.as_bytes())) else {
        return Ok(None);
    };
    let Some(all) = certificates_in(&added.source.get(Part::Certificates)?.root)? else {
        added.warn_of_missing(SYSTEM_CERTIFICATES[0], "no TLS server is trusted");
        return Ok(None);
    };
    let mut listing = Listing::default();
    let file = Listed {
        origin: Origin::Packager,
        source: Source::Made(all),
    };
    listing.add_file(CERTIFICATES.into(), file);
    let credits = Credits::new("ca-certificates", "MPL-2.0", Part::Certificates);
    add_unless_excluded(added, listing, credits)?;
    Ok(Some(StandIn {
        host: host::path_of(ca_file).into_owned(),
        path: CERTIFICATES.into(),
    }))
}

fn certificates_in(root: &Root) -> Result<Option<Vec<u8>>> {
    if let Some(file) = SYSTEM_CERTIFICATES.iter().find_map(|path| root.find(path)) {
        return Ok(Some(fs_err::read(file)?));
    }
    let Some(directory) = root.find(PACKAGED_CERTIFICATES) else {
        return Ok(None);
    };
    let mut all = Vec::new();
    for file in files_below(&directory)? {
        all.extend(fs_err::read(file)?.trim_ascii_end());
        all.push(b'\n');
    }
    Ok(Some(all))
}

fn add_unless_excluded(added: &mut Additions, listing: Listing, credits: Credits) -> Result<()> {
    let tree = intake::read_unless_excluded(added.job, listing)?;
    if tree.files().next().is_some() {
        added.credit(credits, &[])?;
        added.tree.merge(tree);
    }
    Ok(())
}

/// In a fixed order.
pub fn files_below(directory: &Path) -> Result<Vec<std::path::PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}
