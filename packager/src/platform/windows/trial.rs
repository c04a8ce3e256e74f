//! Starts the interpreter of a new executable once, with a store of its own.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::platform::interface::Trial;
use crate::{env, process};

/// With its extension spelled so, a bundle is its interpreter and not its app.
const AS_INTERPRETER: &str = "eXe";

pub fn start(executable: &Path) -> Result<Trial> {
    let store = tempfile::tempdir()?;
    let mut command = Command::new(std::path::absolute(executable)?.with_extension(AS_INTERPRETER));
    command.args(["-I", "-S", "-c", ""]).stdin(Stdio::null());
    command.env(env::XDG_CACHE_HOME.0, store.path());
    Ok(match process::run(&mut command) {
        Ok(finished) if finished.succeeded => Trial::Started,
        Ok(finished) => Trial::Failed(process::quote(&finished.stderr)),
        // A scanner or a policy has refused it.
        Err(error) => Trial::Untried(format!("{error:#}")),
    })
}
