//! What tofu writes outside of its state, and taking it away again.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const LOCK_FILE: &str = ".terraform.lock.hcl";
/// Tells our copy from the user's own, also after a crash.
const OURS: &str = "# hullwright removes this copy when tofu ends.\n";
const WORKSPACES: &str = "terraform.tfstate.d";
/// The backend's settings, which may hold secrets. Every `init` writes them anew.
const BACKEND_RECORD: &str = "terraform.tfstate";
/// Holds variables and saved plans.
const SCRATCH: &str = "scratch";

/// One of the users of a folder, in this process or another.
#[derive(Debug)]
struct FolderLock(File);

impl FolderLock {
    fn enter(folder: &Path) -> Result<Self> {
        let handle = fs_err::File::open(folder)?.into_file();
        handle.lock_shared().with_context(|| format!("cannot lock {}", folder.display()))?;
        Ok(Self(handle))
    }

    /// If so, newcomers wait until this is dropped.
    fn is_last(&self) -> bool {
        self.0.unlock().is_ok() && self.0.try_lock().is_ok()
    }
}

/// The private data directory. Providers and modules stay in it; what may hold secrets goes with its last user.
#[derive(Debug)]
pub(crate) struct DataDir {
    pub path: PathBuf,
    lock: FolderLock,
}

impl DataDir {
    pub fn open(path: PathBuf) -> Result<Self> {
        let data = Self { lock: FolderLock::enter(&path)?, path };
        fs_err::create_dir_all(data.path.join(SCRATCH))?;
        Ok(data)
    }

    /// A new file that lasts as long as the directory is in use.
    pub fn scratch(&self, suffix: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.path.join(SCRATCH).join(format!("{}{suffix}", system::random_hex(8)?));
        fs_err::write(&file, content)?;
        Ok(file)
    }

    /// Lets the next `init` choose providers' versions afresh. False if none were chosen.
    pub fn forget_versions(&self) -> bool {
        fs_err::remove_file(self.path.join(LOCK_FILE)).is_ok()
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        if self.lock.is_last() {
            let _ = fs_err::remove_dir_all(self.path.join(SCRATCH));
            let _ = fs_err::remove_file(self.path.join(BACKEND_RECORD));
        }
    }
}

/// One run of tofu in a module's folder. tofu insists on a dependency lock file there, so a module without one of
/// its own is lent ours.
#[derive(Debug)]
pub(crate) struct ModuleRun {
    folder: PathBuf,
    kept_copy: PathBuf,
    workspace: String,
    had_workspace: bool,
    /// Whether the dependency lock file is the user's, which must stay as it is.
    pub has_own_lock_file: bool,
    lock: FolderLock,
}

impl ModuleRun {
    pub fn begin(folder: &Path, workspace: &str, data: &DataDir) -> Result<Self> {
        let lock = FolderLock::enter(folder)?;
        let (lock_file, kept_copy) = (folder.join(LOCK_FILE), data.path.join(LOCK_FILE));
        let has_own_lock_file = lock_file.exists() && !is_ours(&lock_file);
        if !lock_file.exists() && kept_copy.exists() {
            system::write_atomically(&lock_file, fs_err::read(&kept_copy)?)?;
        }
        Ok(Self {
            had_workspace: folder.join(WORKSPACES).join(workspace).exists(),
            folder: folder.to_owned(),
            workspace: workspace.to_owned(),
            kept_copy,
            has_own_lock_file,
            lock,
        })
    }

    fn keep_lock_file(&self) -> Result<()> {
        let lock_file = self.folder.join(LOCK_FILE);
        let text = fs_err::read_to_string(&lock_file)?;
        let marked = format!("{OURS}{}", text.replace(OURS, ""));
        if !self.has_own_lock_file && text != marked {
            system::write_atomically(&lock_file, &marked)?;
        }
        if fs_err::read_to_string(&self.kept_copy).is_ok_and(|kept| kept == marked) {
            return Ok(());
        }
        system::write_atomically(&self.kept_copy, marked)
    }
}

impl Drop for ModuleRun {
    fn drop(&mut self) {
        let _ = self.keep_lock_file();
        if !self.lock.is_last() {
            return;
        }
        if is_ours(&self.folder.join(LOCK_FILE)) {
            let _ = fs_err::remove_file(self.folder.join(LOCK_FILE));
        }
        if !self.had_workspace {
            // These fail where there is a state, as they should.
            let workspaces = self.folder.join(WORKSPACES);
            let _ = fs_err::remove_dir(workspaces.join(&self.workspace)).and_then(|()| fs_err::remove_dir(workspaces));
        }
    }
}

fn is_ours(lock_file: &Path) -> bool {
    fs_err::read_to_string(lock_file).is_ok_and(|text| text.starts_with(OURS))
}
