//! A server that holds the base, and takes one change.

use std::collections::BTreeSet;

use anyhow::Result;
use api::Server;
use deploy::appliers::{self, helm};
use model::{Unit, kinds};

use super::replay::{Outcome, Replay};
use super::stubs::{Provided, Stubs};
use super::{Certainty, Scope, Verdicts, verdict};
use crate::change::Change;
use crate::revision::{Member, group_kind};

pub(crate) struct Stage {
    pub server: Server,
    provided: Provided,
    before: Outcome,
}

impl Stage {
    /// Replays what `scope` selects of the base on `server`, which must be fresh.
    pub async fn set(server: Server, change: &Change<'_>, scope: &Scope<'_>) -> Result<Self> {
        let (cluster, provided) = (server.cluster(), Provided::default());
        let mut before = Outcome::default();
        if !scope.base.is_empty() {
            let stubs = Stubs::new(cluster, change, scope, &provided);
            let replay = Replay { cluster, stubs: &stubs, revision: &change.base, change, earlier: None };
            before = replay.run(&scope.base, &scope.context).await?;
        }
        Ok(Self { server, provided, before })
    }

    /// A digest of all that [`Stage::set`] reads, but for the CRDs from outside. Changes that agree in it can swap stages.
    pub fn digest(change: &Change<'_>, scope: &Scope<'_>) -> String {
        let of_unit = |unit: &&Unit| {
            let Unit { id, parent, needs, namespace, create_namespace, applier, settings, pruning, timeout, .. } = unit;
            let content = unit.content.as_ref().map(|content| &content.digest).ok();
            let declaration = unit.declaration.as_ref().map(|declaration| declaration.value.to_string());
            let how = (
                create_namespace,
                applier,
                settings,
                pruning,
                timeout,
                unit.gitops,
                unit.earlier_wave.as_ref().map(|wave| &wave.id),
            );
            format!("{:?}", (id, parent, needs, namespace, how, content, declaration))
        };
        let of_context = |Member { unit, object, .. }: &Member| {
            let owner = (&unit.id, &unit.namespace, appliers::field_manager(unit));
            format!("{owner:?} {} {}", helm::ownership(unit), object.value)
        };
        let ids = [&scope.base, &scope.head].map(|units| Vec::from_iter(units.iter().map(|unit| &unit.id)));
        let arriving = || scope.head.iter().flat_map(|unit| change.head.members(&unit.id));
        let kinds: BTreeSet<_> = arriving().map(|member| group_kind(&member.key)).collect();
        let crds: BTreeSet<_> = arriving().map(|member| &member.key).filter(|key| kinds::is_crd(key)).collect();
        let hooks = scope.base.iter().flat_map(|unit| change.base.members(&unit.id)).filter(|one| one.object.hook);
        let adopted: Vec<_> = hooks.map(|hook| change.head.holders(&hook.key).iter().any(Member::is_managed)).collect();
        let parts = change.base.units.iter().map(of_unit).chain(scope.context.iter().map(of_context));
        engine::digest(parts.chain([format!("{ids:?} {kinds:?} {crds:?} {adopted:?}")]))
    }

    /// Replays what `scope` selects of the working tree. The server then holds that, so it is used no more.
    pub async fn rehearse(self, change: &Change<'_>, scope: &Scope<'_>, certainty: Certainty) -> Result<Verdicts> {
        let cluster = self.server.cluster();
        let stubs = Stubs::new(cluster, change, scope, &self.provided);
        let replay = Replay { cluster, stubs: &stubs, revision: &change.head, change, earlier: Some(&self.before) };
        let after = replay.run(&scope.head, &scope.context).await?;
        let verdicts = verdict::judge(change, certainty, &self.before, &after);
        // The report need not wait for the server's end. The runtime does.
        tokio::task::spawn_blocking(move || drop(self));
        Ok(verdicts)
    }
}
