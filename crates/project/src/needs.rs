//! `needs`: from the names that users write to step ids, and whether they can be met.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use yaml::{Node, Segment, path};

use crate::problem::Problems;
use crate::{Machine, Reference, Role, Spec, Stage};

/// For each step's id, the ids that its `needs` name, and those of the stacks whose outputs it uses.
pub(crate) type Needs = HashMap<String, Arc<[String]>>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Vertex {
    Step(String),
    /// Stands between many steps and the many that they wait for, so that the edges are a sum and not a product.
    Gate(String),
}

/// What is waited for, and the place that asks for it unless the stages imply it.
type Edge = (Vertex, Option<Vec<Segment>>);

#[derive(Default)]
struct Graph(IndexMap<Vertex, Vec<Edge>>);

pub(crate) fn resolve(
    spec: &Spec,
    machines: &[Machine],
    references: &[Reference],
    written: &Node,
    problems: &mut Problems,
) -> Needs {
    let mut graph = Graph::implied(spec, machines);
    let mut pools = HashMap::<&str, Vec<String>>::new();
    for machine in machines {
        pools.entry(&machine.pool).or_default().push(format!("machine/{}", machine.name));
    }
    let steps_of = |section: &str, name: &str| match section {
        "machines" => pools.get(name).cloned().unwrap_or_default(),
        _ => vec![format!("{}/{name}", section.trim_end_matches('s'))],
    };
    let stacks_used = StacksUsed::new(references);
    let awaits_hosts = references.iter().any(|used| used.path[0] == "machines".into() && used.output.value.is_none());
    // These exist only once hosts are known, or a GitOps repository is rendered. The planner looks for them.
    let comes_later = |section: &str, id: &str| match id.split_once('/') {
        Some(("machine" | "runtime" | "node", _)) => awaits_hosts,
        Some(("Kustomization" | "HelmRelease" | "ResourceSet" | "Application", _)) => {
            matches!(section, "stacks" | "playbooks")
        }
        _ => false,
    };
    let mut needs = Needs::new();
    for (section, entries) in written_needs(spec) {
        let siblings: IndexSet<_> = written.get(section).into_iter().flat_map(Node::keys).collect();
        for (name, wanted) in entries {
            let (mut edges, mut seen) = (Vec::new(), HashSet::new());
            for (index, need) in wanted.iter().enumerate().filter(|(_, need)| seen.insert(*need)) {
                let here = path![section, name, "needs", index].to_vec();
                if graph.0.contains_key(&Vertex::Step(need.clone())) || comes_later(section, need) {
                    edges.push((need.clone(), here));
                } else if siblings.contains(need.as_str()) {
                    edges.extend(steps_of(section, need).into_iter().map(|target| (target, here.clone())));
                } else {
                    let problem = problems.add(&here, format!("there is no `{need}` to wait for"));
                    if need.contains('/') {
                        problem.suggest(need, graph.0.keys().filter_map(Vertex::step));
                    } else {
                        problem.suggest(need, siblings.iter().copied());
                    }
                }
            }
            edges.extend(stacks_used.by(section, name));
            let ids: Arc<[_]> = edges.iter().map(|(target, _)| target.clone()).collect();
            let gate = Vertex::Gate(format!("{section}.{name}"));
            for step in steps_of(section, name) {
                graph.add(Vertex::Step(step.clone()), [gate.clone()]);
                needs.insert(step, ids.clone());
            }
            graph
                .0
                .insert(gate, edges.into_iter().map(|(target, place)| (Vertex::Step(target), Some(place))).collect());
        }
    }
    graph.report_cycles(problems);
    needs
}

/// The name and the `needs` of each entry of a section.
type Entries<'a> = Vec<(&'a str, &'a [String])>;

fn written_needs(spec: &Spec) -> [(&'static str, Entries<'_>); 5] {
    fn of<T>(section: &IndexMap<String, T>, needs: fn(&T) -> &[String]) -> Entries<'_> {
        section.iter().map(|(name, entry)| (name.as_str(), needs(entry))).collect()
    }
    [
        ("stacks", of(&spec.stacks, |stack| &stack.needs)),
        ("machines", of(&spec.machines, |pool| &pool.needs)),
        ("playbooks", of(&spec.playbooks, |playbook| &playbook.needs)),
        ("addons", spec.addons.all().map(|addon| (addon.name, addon.needs)).collect()),
        ("workloads", of(&spec.workloads, |workload| &workload.needs)),
    ]
}

/// Stacks by name, each with the first place that uses one of its outputs.
type FirstUses<'a> = IndexMap<&'a str, &'a [Segment]>;

#[derive(Default)]
struct StacksUsed<'a> {
    by_cluster: FirstUses<'a>,
    /// By the section and the name of the entry.
    by_entry: HashMap<&'a [Segment], FirstUses<'a>>,
}

impl<'a> StacksUsed<'a> {
    fn new(references: &'a [Reference]) -> Self {
        let mut all = Self::default();
        for used in references {
            let uses = if used.shapes_cluster() {
                &mut all.by_cluster
            } else {
                all.by_entry.entry(&used.path[..2]).or_default()
            };
            uses.entry(&used.stack).or_insert(&used.path);
        }
        all
    }

    /// The ids of the stacks that an entry waits for, and why.
    fn by(&self, section: &str, name: &str) -> impl Iterator<Item = (String, Vec<Segment>)> {
        let own = self.by_entry.get(&path![section, name][..]);
        let uses = (section != "stacks").then_some(&self.by_cluster).into_iter().chain(own).flatten();
        uses.map(|(stack, place)| (format!("stack/{stack}"), place.to_vec()))
    }
}

impl Vertex {
    fn step(&self) -> Option<&str> {
        if let Self::Step(id) = self { Some(id) } else { None }
    }
}

impl Graph {
    fn add(&mut self, vertex: Vertex, needs: impl IntoIterator<Item = Vertex>) {
        self.0.entry(vertex).or_default().extend(needs.into_iter().map(|need| (need, None)));
    }

    /// Every step, with what the order of the stages makes it wait for.
    fn implied(spec: &Spec, machines: &[Machine]) -> Self {
        let step = |kind: &str, name: &str| Vertex::Step(format!("{kind}/{name}"));
        let stages = ["machine", "node", "addon", "workload"].map(|kind| Vertex::Gate(kind.to_owned()));
        let [all_machines, all_nodes, all_addons, all_workloads] = &stages;
        let early_playbooks = Vertex::Gate("playbook".to_owned());
        let mut graph = Self::default();
        spec.stacks.keys().for_each(|name| graph.add(step("stack", name), []));
        // The user's own distribution has no step for the runtime or for DNS.
        let is_own = spec.kubernetes.has_own_distribution();
        for machine in machines {
            let [id, runtime, node] = ["machine", "runtime", "node"].map(|kind| step(kind, &machine.name));
            let runtime = if is_own { Vertex::Gate(format!("runtime/{}", machine.name)) } else { runtime };
            graph.add(id.clone(), []);
            graph.add(runtime.clone(), [early_playbooks.clone(), id.clone()]);
            graph.add(node.clone(), [runtime.clone(), step("cluster", "api")]);
            if is_own && machine.role == Role::ControlPlane {
                graph.add(step("cluster", "api"), [runtime]);
            }
            graph.add(all_machines.clone(), [id]);
            graph.add(all_nodes.clone(), [node]);
        }
        if !spec.machines.is_empty() && !is_own {
            let first = machines.iter().find(|machine| machine.role == Role::ControlPlane);
            graph.add(step("cluster", "api"), first.map(|first| step("runtime", &first.name)));
            graph.add(step("addon", "coredns"), [step("cluster", "api")]);
        }
        let addons = spec.addons.all().map(|addon| (step("addon", addon.name), all_addons));
        for (unit, stage) in addons.chain(spec.workloads.keys().map(|name| (step("workload", name), all_workloads))) {
            graph.add(unit.clone(), [all_nodes.clone()]);
            graph.add(stage.clone(), [unit]);
        }
        for (name, playbook) in &spec.playbooks {
            graph.add(step("playbook", name), stages[..=playbook.after as usize].iter().cloned());
            graph.add(early_playbooks.clone(), (playbook.after == Stage::Machines).then(|| step("playbook", name)));
        }
        graph
    }

    fn report_cycles(&self, problems: &mut Problems) {
        let graph = &self.0;
        let order = engine::graph::order(graph.len(), |position| {
            graph[position].iter().filter_map(|(need, _)| graph.get_index_of(need))
        });
        for cycle in order.err().unwrap_or_default() {
            let members: Vec<_> = cycle.iter().filter_map(|&position| graph.get_index(position)).collect();
            let written = members.iter().zip(members.iter().cycle().skip(1)).find_map(|((_, needs), (next, _))| {
                needs.iter().find_map(|(need, place)| place.as_ref().filter(|_| need == *next))
            });
            let mut ids: Vec<_> = members.iter().filter_map(|(vertex, _)| vertex.step()).collect();
            ids.extend(ids.first().copied());
            problems
                .add(written.map_or(&[], Vec::as_slice), format!("`needs` forms a cycle: {}", ids.join(" → ")))
                .hint("none of these could ever start; remove one of the `needs`");
        }
    }
}
