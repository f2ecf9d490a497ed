//! Renders an entry point round by round: all units whose inputs are known, then those that they declare.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use engine::{Finding, Location, Refusal};
use model::json::Fields;
use model::{EntryKind, KeepMarks, Object, Unit, UnitId, UnitKind};
use project::ApplierKind;
use serde_json::Value;
use sources::Failure;
use system::log::in_step;
use yaml::path;

use super::synced::Synced;
use super::{Entry, misspelt, order};
use crate::controllers::{Context, Declared, FluxVersion, Generator, Index, Kind, Switches, argocd, fields, flux};
use crate::state::{Finished, InstalledApis, Renderer, UnitBuilder, in_parallel};
use crate::{inputs, rule};

/// Limits that end a chart which declares ever new Applications.
const MAX_UNITS: usize = 20_000;
const MAX_DEPTH: usize = 20;

/// All units of `entry`, parents first. Those of its own cluster have an empty `cluster`.
pub(crate) async fn walk(
    renderer: Arc<Renderer>,
    entry: Arc<Entry>,
    repositories: Arc<Vec<String>>,
    apis: InstalledApis,
) -> Result<Vec<Finished>, Refusal> {
    let run = |flux: Option<FluxVersion>, switches, synced| {
        let mut context = Context::new(&renderer, &entry.path, flux.unwrap_or_default());
        (context.switches, context.apis) = (switches, apis.clone());
        repositories.iter().for_each(|url| context.add_own_url(url));
        Walk::run(context, &entry, flux.is_some(), synced)
    };
    let mut walk = run(entry.flux_version, Switches::default(), None).await?;
    // The unit that installs the controller may come last of all. Each setting is learnt only once, so this ends.
    while walk.is_outdated {
        walk = run(walk.knows_flux.then_some(walk.context.flux), walk.context.switches, walk.synced).await?;
    }
    // The entry point's own unit stands for the Kustomization that flux-operator makes.
    if let Some(root) = walk.synced.as_ref().map(Synced::root_id).filter(|id| !walk.positions.contains_key(id)) {
        let needed = walk.dependencies.values_mut().flatten().filter(|id| **id == root);
        needed.for_each(|id| *id = walk.finished[0].unit.id.clone());
    }
    order::assign_clusters(&mut walk.finished, &walk.context.index);
    let at_home = walk.finished.iter().filter(|one| one.unit.cluster.is_empty());
    let config = argocd::Config::among(at_home.flat_map(|one| one.unit.objects()));
    walk.finished.iter_mut().for_each(|one| config.apply_to(one));
    for Finished { unit, .. } in &mut walk.finished {
        if let Some(declaration) = &unit.declaration {
            let namespace = unit.id.namespace();
            unit.inputs = inputs::of_declaration(&walk.context, &declaration.value, namespace);
        }
    }
    order::link(&mut walk.finished, &walk.dependencies, walk.context.is_incomplete);
    misspelt::report(&mut walk.finished, walk.context.flux);
    argocd::enforce_projects(&mut walk.finished, &walk.context.index);
    Ok(walk.finished)
}

struct Walk<'a> {
    entry: &'a Entry,
    context: Context,
    /// A digest of all that has gone into the context and the declarations, but for the controllers' settings.
    learnt: String,
    pending: Vec<Declared>,
    finished: Vec<Finished>,
    positions: HashMap<UnitId, usize>,
    /// The first declaration of each id, and the other cluster that holds it.
    seen: HashMap<UnitId, (Object, Option<String>)>,
    dependencies: order::Dependencies,
    knows_flux: bool,
    /// The first that a unit holds. It is patched anew in each run.
    synced: Option<Synced>,
    /// Whether units were rendered for another version or other switches than the repository turned out to set.
    is_outdated: bool,
}

enum Step {
    Unit(Box<Finished>),
    Generated(Box<Declared>, Vec<Object>, Vec<Finding>),
}

impl<'a> Walk<'a> {
    async fn run(
        context: Context,
        entry: &'a Arc<Entry>,
        knows_flux: bool,
        synced: Option<Synced>,
    ) -> Result<Self, Refusal> {
        let (renderer, mut context) = (context.renderer.clone(), context);
        let mut top = entry.render(&context).await?;
        for live in renderer.options.live_objects.iter().flatten() {
            let object = Object::new(live.clone(), top.unit.location.clone());
            context.index.add(&object, "default", || live["kind"] == "Secret");
        }
        let mut walk = Self {
            entry,
            context,
            learnt: synced.is_some().to_string(),
            pending: Vec::new(),
            finished: Vec::new(),
            positions: HashMap::new(),
            seen: HashMap::new(),
            dependencies: HashMap::new(),
            knows_flux,
            synced: synced.clone(),
            is_outdated: false,
        };
        walk.learn(&top);
        if let Some(synced) = synced.filter(Synced::has_patches) {
            match Box::pin(synced.patched(&renderer.programs)).await {
                Ok(synced) => {
                    walk.learn_source(&synced);
                    if let Some(built) = Box::pin(entry.render_by(&walk.context, &synced.root)).await? {
                        top = built;
                        walk.learn(&top);
                    }
                }
                Err(Failure::Unit(finding)) => top.fail(*finding),
                Err(Failure::Host(refusal)) => return Err(refusal),
            }
        }
        for object in top.unit.objects() {
            model::json::walk(&object.value["spec"], &mut |_, part| {
                let named = ["targetRevision", "revision"].into_iter().filter_map(|key| part[key].scalar());
                named.for_each(|revision| walk.context.add_own_revision(&revision));
            });
        }
        walk.context.index.synced_source = synced_source(&top.unit, &walk.context.index);
        top.unit.pruning.forgets_skipped = entry.kind == EntryKind::Flux && walk.context.flux.forgets_skipped();
        let itself = entry.find_self_reference(&mut walk.context, top.unit.objects()).cloned();
        if let Some((object, content)) = itself.zip(top.unit.content.as_mut().ok()) {
            // They are that Kustomization's objects, with its patches and variables.
            (content.objects, content.digest) = (Arc::default(), engine::digest(["handed over"]));
            let has_secrets = std::mem::take(&mut content.has_secrets);
            content.has_placeholders = false;
            top.findings.clear();
            walk.declare(&object, &mut top, has_secrets, 0);
        }
        walk.take(top, 0);
        while !walk.pending.is_empty() && !walk.is_outdated {
            let context = Arc::new(walk.context.for_next_round());
            let round = walk.next_round();
            let depths: Vec<_> = round.iter().map(|declared| declared.depth).collect();
            let steps = round.into_iter().map(|declared| {
                in_step(&declared.id(), step_once(entry.clone(), context.clone(), walk.learnt.clone(), declared))
            });
            for (step, depth) in in_parallel(steps).await?.into_iter().zip(depths) {
                match step {
                    Step::Unit(finished) => {
                        walk.learn(&finished);
                        walk.take(*finished, depth);
                    }
                    Step::Generated(set, applications, findings) => walk.take_generated(&set, &applications, findings),
                }
            }
        }
        Ok(walk)
    }

    /// The pending units that lack the least. What one lacks, another that is still to render may hold.
    fn next_round(&mut self) -> Vec<Declared> {
        let index = &self.context.index;
        let waiting: HashSet<_> = self.pending.iter().map(Declared::id).collect();
        let rank = |declared: &Declared| {
            let is_release = declared.kind == Kind::HelmRelease;
            let is_blocked = || flux::dependencies(declared).iter().any(|id| waiting.contains(id));
            match declared.kind {
                Kind::ApplicationSet => (u8::from(argocd::lists_clusters(declared.spec())), false, false),
                Kind::Application => (0, false, false),
                Kind::ResourceSet => (u8::from(flux::reads_other_objects(declared)), false, false),
                _ if flux::awaits_source(declared, index) => (3, is_release, is_blocked()),
                _ if flux::awaits_values(declared, index) => (2, is_release, is_blocked()),
                _ => (0, false, false),
            }
        };
        let ranked: Vec<_> = self.pending.drain(..).map(|declared| (rank(&declared), declared)).collect();
        let least = ranked.iter().map(|(rank, _)| *rank).min();
        let mut round = Vec::new();
        for (rank, declared) in ranked {
            if Some(rank) == least { round.push(declared) } else { self.pending.push(declared) }
        }
        round
    }

    /// Notes the sources, values and Flux version among a unit's objects.
    fn learn(&mut self, Finished { unit, .. }: &Finished) {
        let renderer = self.context.renderer.clone();
        let outcome = unit.content.as_ref().map_or_else(|reason| reason, |content| &content.digest);
        self.learnt = engine::digest([&self.learnt, &*unit.id, outcome]);
        let Ok(content) = &unit.content else {
            self.context.is_incomplete |= unit.id.kind() != UnitKind::HelmRelease;
            return;
        };
        for object in content.objects.iter().filter(|object| !object.hook) {
            let is_secret = || object.value["kind"] == "Secret" || renderer.decrypted.occur_in(&object.value);
            self.context.index.add(object, &unit.namespace, || content.has_secrets && is_secret());
            self.context.is_incomplete |= flux::unsupported(&object.value).is_some();
            if let Some(synced) = Synced::of(object, &unit.namespace) {
                // The source of a run that has applied the patches must stay.
                if !self.synced.as_ref().is_some_and(Synced::has_patches) {
                    self.learn_source(&synced);
                }
                self.is_outdated |= self.synced.is_none() && synced.has_patches();
                self.synced.get_or_insert(synced);
            }
            if let Some(version) = FluxVersion::installed_by(&object.value).filter(|_| !self.knows_flux) {
                self.is_outdated |= version != self.context.flux && !self.finished.is_empty();
                (self.context.flux, self.knows_flux) = (version, true);
            }
            self.is_outdated |= self.context.switches.learn(&object.value) && !self.finished.is_empty();
        }
    }

    fn learn_source(&mut self, Synced { source, root, .. }: &Synced) {
        if self.context.renderer.checkout.locate(root.value.text_at("/spec/path")).is_ok() {
            self.context.add_own_url(source.value.text_at("/spec/url"));
        }
        self.context.index.add(source, flux::SYSTEM, || false);
    }

    fn take(&mut self, mut finished: Finished, depth: usize) {
        let has_secrets = finished.unit.content.as_ref().is_ok_and(|content| content.has_secrets);
        let declarations = finished.unit.objects().iter().filter(|object| Kind::of(&object.value).is_some());
        for object in declarations.cloned().collect::<Vec<_>>() {
            self.declare(&object, &mut finished, has_secrets, depth);
        }
        for object in finished.unit.objects() {
            let Some(message) = flux::unsupported(&object.value) else { continue };
            let warning = Finding::warning(rule::NOT_RENDERED, message).at(object.locate(&path!["kind"]));
            finished.findings.push(Finding { object: Some(object.key().to_string()), ..warning });
        }
        self.positions.insert(finished.unit.id.clone(), self.finished.len());
        self.finished.push(finished);
    }

    fn take_generated(&mut self, set: &Declared, applications: &[Object], findings: Vec<Finding>) {
        let mut all = std::mem::take(&mut self.finished);
        let holder = &mut all[self.positions[&set.parent]];
        holder.findings.extend(findings);
        let earlier = self.pending.len();
        // A generator may have read a decrypted cluster Secret.
        applications.iter().for_each(|application| self.declare(application, holder, true, set.depth));
        for application in &mut self.pending[earlier..] {
            let ignored = argocd::ignored_by_set(set.spec(), &application.object.value);
            application.generator = Some(Generator { id: set.id(), marks: KeepMarks::of(&set.object.value), ignored });
        }
        self.finished = all;
    }

    fn declare(&mut self, object: &Object, holder: &mut Finished, may_have_secrets: bool, depth: usize) {
        let Some(kind) = Kind::of(&object.value) else { return };
        let key = object.key();
        let declared = Declared {
            kind,
            namespace: key.namespace.unwrap_or_else(|| holder.unit.namespace.clone()),
            name: key.name,
            object: object.clone(),
            parent: holder.unit.id.clone(),
            generator: None,
            depth: depth + 1,
            has_secrets: may_have_secrets && self.context.renderer.decrypted.occur_in(&object.value),
        };
        let id = declared.id();
        let at_name = |object: &Object| -> Location { object.locate(&path!["metadata", "name"]) };
        let cluster = self.seen.get(&holder.unit.id).and_then(|(declaration, held_in)| {
            Declared::remote_cluster(&holder.unit.id, &declaration.value["spec"]).or_else(|| held_in.clone())
        });
        if let Some((first, first_cluster)) = self.seen.get(&id) {
            if *first_cluster != cluster {
                let message = format!("{id} also goes to another cluster, and is rendered only for that one");
                holder.findings.push(Finding::warning(rule::NOT_RENDERED, message).at(at_name(object)));
            // A root often holds its own declaration.
            } else if first.value["spec"] != object.value["spec"]
                && id != holder.unit.id
                && at_name(first) != at_name(object)
            {
                let message = format!("{id} is also declared at {}, and only that one is rendered", at_name(first));
                let finding =
                    Finding::error(rule::DUPLICATE, message).hint("the two would overwrite each other; rename one");
                holder.findings.push(finding.at(at_name(object)));
            }
        } else if self.seen.len() >= MAX_UNITS || depth >= MAX_DEPTH {
            if !holder.findings.iter().any(|finding| finding.rule == rule::LIMIT) {
                let path = self.entry.path.display();
                let message =
                    format!("`{path}` declares more than the limit of {MAX_UNITS} units, or of {MAX_DEPTH} levels");
                holder.fail(Finding::error(rule::LIMIT, message).at(at_name(object)));
            }
        } else {
            self.seen.insert(id.clone(), (object.clone(), cluster));
            self.dependencies.insert(id, flux::dependencies(&declared));
            self.pending.push(declared);
        }
    }
}

/// The source that flux-operator must have made, if all of an entry point's Kustomizations name one that it lacks.
fn synced_source(top: &Unit, index: &Index) -> Option<String> {
    let mut roots =
        top.objects().iter().map(|object| &object.value).filter(|one| Kind::of(one) == Some(Kind::Kustomization));
    let namespace = roots.clone().next()?.text_at("/metadata/namespace");
    let names_it =
        |reference: &Value| reference["name"] == namespace && index.referenced(reference, namespace).is_none();
    roots.all(|root| names_it(&root["spec"]["sourceRef"])).then(|| namespace.to_owned())
}

async fn step_once(
    entry: Arc<Entry>,
    context: Arc<Context>,
    learnt: String,
    declared: Declared,
) -> Result<Step, Refusal> {
    if let Some(finished) = entry.earlier.get(&context, &learnt, &declared) {
        return Ok(Step::Unit(finished.into()));
    }
    let step = step(&context, &declared).await?;
    if let Step::Unit(finished) = &step {
        entry.earlier.keep(&context, &learnt, &declared, finished);
    }
    Ok(step)
}

async fn step(context: &Context, declared: &Declared) -> Result<Step, Refusal> {
    let fail = |failure| {
        UnitBuilder::new(&context.renderer).finish(declared.unit(argocd::applier(ApplierKind::Client)), Err(failure))
    };
    if let Err(failure) = fields::require_checked(&declared.object) {
        return Ok(Step::Unit(Box::new(fail(failure)?)));
    }
    let finished = match declared.kind {
        _ if !declared.spec().is_object() => fail(Failure::invalid(format!("this {:?} has no `spec`", declared.kind))),
        Kind::Kustomization => flux::render_kustomization(context, declared).await,
        Kind::HelmRelease => flux::render_release(context, declared).await,
        Kind::ResourceSet => flux::render_resource_set(context, declared).await,
        Kind::Application => argocd::render_application(context, declared).await,
        Kind::ApplicationSet => match argocd::generate(context, declared).await {
            Ok((applications, findings)) => {
                return Ok(Step::Generated(declared.clone().into(), applications, findings));
            }
            Err(failure) => fail(failure),
        },
    };
    Ok(Step::Unit(Box::new(finished?)))
}
