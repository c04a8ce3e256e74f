//! Fetches one URL into a file.

use std::fs::File;
use std::io::{ErrorKind, Read as _, Seek as _, Write as _};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use crate::Context;
use crate::config::path_of_url;
use crate::config::python::Location;
use crate::env::Variable;
use crate::report::Phase;
use crate::report::hinted;

const ATTEMPTS: u32 = 3;

/// The URL that the user has put in place of a download's usual one.
pub fn mirror(variable: Variable) -> Result<Option<String>> {
    match variable.text() {
        Some(mirror) if Location::url(&mirror).is_none() => Err(hinted(
            format!("`{}` is not a URL: `{mirror}`", variable.0),
            "start it with `https://`, `http://` or `file://`",
        )),
        mirror => Ok(mirror),
    }
}

/// The file could not be had. Unlike a wrong hash or a full disk, that is cause to look elsewhere.
#[derive(Debug)]
pub struct Unreachable(pub String);

impl std::fmt::Display for Unreachable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unreachable {}

enum Attempt {
    Complete,
    /// It failed for this reason, which may pass.
    Interrupted(String),
    /// It failed for this reason, and would again.
    Refused(String),
}

/// Returns an unnamed file in the cache, so that a killed build leaves nothing behind.
pub fn fetch(url: &str, what: &str, context: &Context) -> Result<File> {
    let unreachable = |reason: &str| {
        Unreachable(format!(
            "cannot download `{}` ({reason})",
            without_secrets(url)
        ))
    };
    if let Some(path) = path_of_url(url) {
        return Ok(File::open(path).map_err(|error| unreachable(&error.to_string()))?);
    }
    if context.offline {
        return Err(unreachable("`--offline` is set").into());
    }
    let phase = context.report.phase(format!("Downloading {what}"));
    let agent = agent();
    let mut attempts = 0;
    loop {
        attempts += 1;
        let mut file = tempfile::tempfile_in(context.cache.directory("python")?)?;
        match attempt(&agent, url, &mut file, &phase)? {
            Attempt::Complete => {
                file.rewind()?;
                return Ok(file);
            }
            Attempt::Interrupted(reason) if attempts < ATTEMPTS => {
                context
                    .report
                    .detail(format_args!("Retrying the download ({reason})"));
                std::thread::sleep(Duration::from_millis(200) * attempts * attempts);
            }
            Attempt::Interrupted(reason) | Attempt::Refused(reason) => {
                return Err(unreachable(&reason).into());
            }
        }
    }
}

fn agent() -> ureq::Agent {
    // AWS-LC, the default provider, takes minutes to compile.
    #[allow(
        deprecated,
        reason = "a public file with a pinned hash needs no post-quantum secrecy"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider)
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("packager/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(Duration::from_secs(10)))
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_recv_response(Some(Duration::from_secs(30)))
        .timeout_recv_body(Some(Duration::from_secs(900)))
        .build()
        .new_agent()
}

fn attempt(agent: &ureq::Agent, url: &str, file: &mut File, phase: &Phase) -> Result<Attempt> {
    let body = match agent.get(url).call() {
        Ok(response) => response.into_body(),
        Err(error) if may_pass(&error) => return Ok(Attempt::Interrupted(error.to_string())),
        Err(error) => return Ok(Attempt::Refused(error.to_string())),
    };
    if let Some(length) = body.content_length() {
        phase.set_total(length);
    }
    let mut reader = body.into_reader();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(Attempt::Complete),
            Ok(length) => {
                file.write_all(&buffer[..length])
                    .context("cannot write the download to the cache")?;
                phase.advance(length as u64);
            }
            Err(error) => return Ok(Attempt::Interrupted(error.to_string())),
        }
    }
}

fn may_pass(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        ureq::Error::Io(error) => matches!(
            error.kind(),
            ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof
        ),
        _ => false,
    }
}

/// For messages: a mirror's URL may carry a password or a token.
pub fn without_secrets(text: &str) -> String {
    if !text.contains(['@', '?']) {
        return text.to_owned();
    }
    // There is no telling which part of a malformed URL is the secret.
    let Ok(mut url) = Url::parse(text) else {
        return "a malformed URL".to_owned();
    };
    // These fail only for a kind of URL that cannot have a user, such as `file:`.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_query(None);
    url.into()
}
