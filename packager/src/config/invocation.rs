//! How the app is started: its commands, arguments, environment and interpreter options.

use anyhow::Result;

use super::document::Document;
use super::schema::Settings;

#[derive(Debug, Default)]
pub struct Invocation {
    /// Programs that requirements install, of which the name that starts the file chooses one.
    pub commands: Vec<String>,
}

impl Invocation {
    pub(super) fn read(_document: &Document, settings: &Settings) -> Result<Self> {
        let commands = settings.app.commands.iter();
        Ok(Self {
            commands: commands.map(|it| it.get_ref().clone()).collect(),
        })
    }
}
