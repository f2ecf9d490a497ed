//! The key of a saved plan's digests. Without one, whoever has the file could try out a short secret against them.

use anyhow::Result;
use engine::Refusal;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Environment;

const FILE: &str = "plan-key";
const SHORTEST: usize = 32;

pub(crate) struct PlanKey(Hmac<Sha256>);

impl PlanKey {
    /// Has the key where `plan` and `apply` share no state folder.
    pub const VARIABLE: &str = "HULLWRIGHT_PLAN_KEY";

    fn new(text: &str, source: &str) -> Result<Self> {
        if text.trim().len() < SHORTEST {
            let message = format!("{source} has fewer than {SHORTEST} characters, and could be guessed");
            return Err(Refusal::new("saved-plan", message, "make a key with `openssl rand -hex 32`").into());
        }
        Ok(Self(Hmac::new_from_slice(text.trim().as_bytes())?))
    }

    pub fn digest(&self, text: &str) -> String {
        hex::encode(&self.0.clone().chain_update(text).finalize().into_bytes()[..16])
    }
}

impl Environment {
    pub(crate) fn plan_key(&self) -> Result<Option<PlanKey>> {
        // CI gives an unset secret as an empty variable.
        if let Some(text) = std::env::var(PlanKey::VARIABLE).ok().filter(|text| !text.is_empty()) {
            return PlanKey::new(&text, PlanKey::VARIABLE).map(Some);
        }
        let source = self.state.path(FILE).display().to_string();
        self.state.read(FILE)?.map(|text| PlanKey::new(&text, &source)).transpose()
    }

    pub(crate) fn ensure_plan_key(&self) -> Result<PlanKey> {
        if let Some(key) = self.plan_key()? {
            return Ok(key);
        }
        let text = system::random_hex(SHORTEST)?;
        self.state.write(FILE, format!("{text}\n"))?;
        PlanKey::new(&text, FILE)
    }

    pub(super) fn forget_plan_key(&self) -> Result<()> {
        self.state.remove(FILE)
    }
}
