//! `--report FILE`: one HTML page about a run, however that ends.

mod drawing;
mod html;
mod layout;
mod page;
mod timeline;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use engine::Refusal;
use fs_err::File;

pub use self::page::{Page, Row};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Destination {
    /// Also writes an HTML page about this run, even if it fails
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// Gathers the page while the command runs. The default has no file, and gathers nothing.
#[derive(Clone, Default)]
pub struct Report(Option<Arc<(File, Mutex<Page>)>>);

impl Report {
    /// Empties the file at once: that proves it writable, and a crash leaves no earlier run's page in its place.
    pub fn open(command: &'static str, args: &Destination) -> Result<Self, Refusal> {
        let Some(path) = &args.report else { return Ok(Self::default()) };
        let file = File::create(path).map_err(|error| {
            Refusal::new(
                "usage",
                format!("cannot write the report: {error}"),
                "name a file in a folder that you can write to",
            )
        })?;
        Ok(Self(Some(Arc::new((file, Mutex::new(Page::new(command)))))))
    }

    /// Lets `change` add to the page, if there is one.
    pub fn record(&self, change: impl FnOnce(&mut Page)) {
        if let Some((_, page)) = self.0.as_deref() {
            change(&mut page.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Writes the page, with the lines that findings point at in `folder`.
    pub fn write(&self, exit: Exit, folder: &Path) -> Result<()> {
        let Some((file, page)) = self.0.as_deref() else { return Ok(()) };
        let (mut file, page) = (file, page.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(file.write_all(html::render(&page, exit, folder).as_bytes())?)
    }
}
