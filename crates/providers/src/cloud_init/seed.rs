//! What a new machine's cloud-init is given: the user's file, and what hullwright adds to it.

use anyhow::Result;
use model::Tags;
use serde_json::{Value, json};

use super::{CONFIG, archive_of};
use crate::{Keys, UserData};

const ONLY_ADD: &str = "list(append)+dict(no_replace,recurse_list)+str()";
/// `runcmd` becomes one script, which the user's commands may end or hold up, and whose last command gives its status.
const ONLY_ADD_IN_FRONT: &str = "list(prepend)+dict(no_replace,recurse_list)+str()";

/// The two files of a NoCloud data source.
pub struct Seed {
    /// `meta-data`.
    pub meta_data: String,
    pub(super) theirs: Option<String>,
    /// It holds the machine's private host key.
    pub(super) ours: Value,
    providers: Option<Value>,
    /// The public half of that key.
    pub host_key: String,
}

impl Seed {
    /// The seed of a new machine, whose host key is pinned in `keys` from here on.
    pub async fn new(tags: &Tags, theirs: Option<&UserData>, keys: &Keys) -> Result<Self> {
        let (ours, host_key) = tokio::try_join!(keys.first_logins(), keys.pin_new_host_key(&tags.name))?;
        // Our part comes last and only adds: lists grow, and the user's own settings stand.
        let ours = json!({
            "merge_how": ONLY_ADD,
            "user": {"name": tags.user, "sudo": "ALL=(ALL) NOPASSWD:ALL", "shell": "/bin/bash"},
            "users": ["default"],
            "disable_root": tags.user != "root",
            "ssh_authorized_keys": ours,
            "ssh_keys": {"ed25519_private": host_key.private, "ed25519_public": host_key.public},
            "manage_etc_hosts": "localhost",
        });
        Ok(Self {
            meta_data: json!({"instance-id": system::random_hex(8)?, "local-hostname": tags.name}).to_string(),
            theirs: theirs.map(|theirs| theirs.text.clone()),
            ours,
            providers: None,
            host_key: host_key.public,
        })
    }

    /// The same seed with a provider's own cloud-config `settings`, which also only add.
    pub fn with(self, mut settings: Value) -> Self {
        settings["merge_how"] = ONLY_ADD_IN_FRONT.into();
        Self { providers: Some(settings), ..self }
    }

    /// `user-data`, whose files are in the order in which they act.
    pub fn user_data(&self) -> String {
        let added = [&self.ours].into_iter().chain(&self.providers).map(|settings| format!("{CONFIG}\n{settings}\n"));
        archive_of(self.theirs.clone().into_iter().chain(added))
    }
}
