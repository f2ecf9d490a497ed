//! A private folder, and the programs that run in it, which cannot outlive this process.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use system::log::Call;

use crate::one_at_a_time;

/// Dropping it ends the programs and removes the folder. So does the death of this process.
#[derive(Debug)]
pub struct Scratch {
    folder: PathBuf,
    keeper: Child,
    programs: Vec<(Child, Call)>,
}

impl Scratch {
    /// A folder in the temporary one, with `purpose` in its name.
    pub fn new(purpose: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(&format!("hullwright-{purpose}-"))
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let path = fs_err::canonicalize(folder.path())?;
        let mut keeper = Command::new("/bin/sh");
        keeper
            .args(["-c", include_str!("keeper.sh"), "hullwright-keeper"])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, it survives the signal that ends this one.
            .process_group(0);
        let keeper = one_at_a_time(|| keeper.spawn()).context("cannot start /bin/sh")?;
        let _ = folder.keep();
        Ok(Self { folder: path, keeper, programs: Vec::new() })
    }

    /// Absolute, and free of links.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Starts `command` in the folder, with its messages in the file `log`.
    pub fn spawn(&mut self, command: &mut Command, log: &str) -> Result<()> {
        let log = fs_err::File::create(self.folder.join(log))?.into_file();
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).process_group(0);
        let mut call = Call::announce(crate::command_line(command));
        let child = call
            .watch(one_at_a_time(|| command.spawn()))
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let id = self.programs.push_mut((child, call)).0.id();
        Ok(writeln!(self.keeper.stdin.as_ref().context("the keeper has no input")?, "{id}")?)
    }

    /// The position of a program that has ended, in the order of their start. The caller should then drop this.
    pub fn ended(&mut self) -> Option<usize> {
        self.programs.iter_mut().position(|(program, _)| !matches!(program.try_wait(), Ok(None)))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for (program, _) in &mut self.programs {
            let _ = program.kill();
        }
        // The programs are reaped only after the keeper is done, so that their ids cannot be anybody else's.
        let _ = self.keeper.wait();
        for (mut program, call) in self.programs.drain(..) {
            // One that we killed is logged as stopped.
            if let Some(status) = program.wait().ok().filter(|status| status.code().is_some()) {
                call.end(crate::ending(status));
            }
        }
    }
}
