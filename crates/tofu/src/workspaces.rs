//! A module's states. All of this comes after `init`.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::{Module, Tofu};

impl Tofu {
    /// The same module with another state and other variables. The workspace is made by its first use.
    pub fn in_workspace(&self, name: &str, vars: Map<String, Value>) -> Result<Self> {
        let module = Module { workspace: Some(name.to_owned()), vars, ..self.module.clone() };
        Self::assemble(module, self.program.clone(), self.state.clone(), self.data.clone())
    }

    /// The names of all.
    pub async fn workspaces(&self) -> Result<Vec<String>> {
        let listing = self.run("workspace list", []).await?.stdout;
        let names = listing.lines().filter_map(|line| line.strip_prefix("  ").or(line.strip_prefix("* ")));
        Ok(names.map(str::to_owned).collect())
    }

    /// Fails unless its state is empty.
    pub async fn delete_workspace(&self, name: &str) -> Result<()> {
        self.run("workspace delete", [name.into()]).await.map(drop)
    }

    /// How many resources the state holds, data sources aside. Unlike a plan, this needs no variable.
    pub async fn existing(&self) -> Result<usize> {
        let state = self.state().await?;
        let managed = state["resources"].as_array().into_iter().flatten().filter(|it| it["mode"] == "managed");
        Ok(managed.filter_map(|resource| resource["instances"].as_array()).map(Vec::len).sum())
    }

    /// The state as it is stored, secrets included. Reading it starts no provider.
    pub async fn state(&self) -> Result<Value> {
        match self.run("state pull", []).await?.stdout.trim() {
            "" => Ok(Value::Null),
            state => serde_json::from_str(state).context("cannot read tofu's state"),
        }
    }
}
