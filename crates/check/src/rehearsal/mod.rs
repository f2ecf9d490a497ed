//! Replaying a change on a throw-away API server: first the base, then the working tree.

mod advice;
mod allocations;
mod attribution;
mod compare;
mod data;
mod dry_run;
mod examine;
mod fields;
mod hints;
mod incident;
mod misspelt;
mod order;
mod pods;
mod release;
mod replay;
mod scope;
mod stubs;
mod uncertainty;
mod verdict;
mod webhooks;
mod wording;

use anyhow::Result;
use api::Server;
use engine::Progress;
use replay::Replay;
use stubs::Stubs;

use crate::change::Change;

pub(crate) use dry_run::{Tried, dry_run};
pub(crate) use scope::Scope;
pub(crate) use verdict::{Certainty, Verdicts};

/// Replays what `scope` selects of `change` on `server`, which must be fresh.
pub(crate) async fn rehearse(
    server: &Server,
    change: &Change<'_>,
    scope: &Scope<'_>,
    certainty: Certainty,
    progress: &Progress,
) -> Result<Verdicts> {
    let cluster = server.cluster();
    let stubs = Stubs::new(cluster, change, scope);
    let mut before = replay::Outcome::default();
    if !scope.base.is_empty() {
        progress.say("applying the base");
        let replay = Replay { cluster, stubs: &stubs, revision: &change.base, change, earlier: None };
        before = replay.run(&scope.base, &scope.context).await?;
    }
    progress.say(if change.has_base { "applying the change" } else { "applying a first install" });
    let replay = Replay { cluster, stubs: &stubs, revision: &change.head, change, earlier: Some(&before) };
    let after = replay.run(&scope.head, &scope.context).await?;
    Ok(verdict::judge(change, certainty, &before, &after))
}
