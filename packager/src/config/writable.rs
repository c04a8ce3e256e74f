//! The patterns of `writable`.

use anyhow::Result;

use super::document::Document;
use super::schema::Text;

#[derive(Debug, Default)]
pub struct Writable {
    pub patterns: Vec<String>,
}

impl Writable {
    pub(super) fn read(_document: &Document, values: &[Text]) -> Result<Self> {
        Ok(Self {
            patterns: values.iter().map(|it| it.get_ref().clone()).collect(),
        })
    }
}
