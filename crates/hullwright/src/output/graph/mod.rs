//! Steps and their edges, cut down to what a reader needs.

pub mod dot;
pub mod mermaid;
pub mod tree;

use std::collections::{BTreeSet, HashMap};

use engine::Action;
use indexmap::IndexMap;
use model::Step;
use petgraph::adj::UnweightedList;
use petgraph::algo::tred::dag_transitive_reduction_closure;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, IntoNeighbors};

use super::words::one_line;

/// A step, with texts that are fit to show.
pub struct Node {
    /// Its position among the steps that the graph was made of.
    pub origin: usize,
    pub id: String,
    pub action: Action,
    pub destructive: bool,
    pub reason: String,
    /// The nodes that it needs, less those that it also needs by way of another. All come before it.
    pub needs: Vec<usize>,
    /// The length of the longest chain of needs that leads to it.
    pub layer: usize,
}

impl Node {
    /// Its action, and whether that destroys.
    pub fn label(&self) -> String {
        format!("{}{}", self.action, if self.destructive { " (destructive)" } else { "" })
    }
}

/// The graph of `steps`, which may come in any order. An edge that leads nowhere or closes a circle is left out.
pub fn of(steps: &[&Step]) -> Vec<Node> {
    let origins: HashMap<_, _> = steps.iter().enumerate().map(|(origin, step)| (&*step.id, origin)).collect();
    let known_needs = |step: &&Step| step.needs.iter().filter_map(|id| origins.get(&**id).copied()).collect();
    let needs: Vec<BTreeSet<_>> = steps.iter().map(known_needs).collect();
    let order = needs_first(&needs);
    let mut positions = vec![0; steps.len()];
    let mut dependants = UnweightedList::<usize>::new();
    order.iter().for_each(|&origin| positions[origin] = dependants.add_node());
    for (position, &origin) in order.iter().enumerate() {
        for need in needs[origin].iter().map(|&need| positions[need]).filter(|&need| need < position) {
            dependants.add_edge(need, position, ());
        }
    }
    let node = |origin: usize| {
        let step @ Step { id, action, reason, .. } = steps[origin];
        let (id, reason) = (one_line(id), one_line(reason));
        Node { origin, id, action: *action, destructive: step.is_destructive(), reason, needs: Vec::new(), layer: 0 }
    };
    let mut nodes: Vec<_> = order.into_iter().map(node).collect();
    let (direct, _) = dag_transitive_reduction_closure(&dependants);
    for need in 0..nodes.len() {
        for dependant in direct.neighbors(need) {
            nodes[dependant].needs.push(need);
            nodes[dependant].layer = nodes[dependant].layer.max(nodes[need].layer + 1);
        }
    }
    nodes
}

/// Unlike the order of a plan, this one exists even where the user's files go round in a circle.
fn needs_first(needs: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    let all: Vec<NodeIndex> = needs.iter().map(|_| graph.add_node(())).collect();
    for (&node, needs) in all.iter().zip(needs) {
        graph.extend_with_edges(needs.iter().map(|&need| (node, all[need])));
    }
    let (mut walk, mut order) = (DfsPostOrder::empty(&graph), Vec::new());
    for start in all {
        walk.move_to(start);
        order.extend(std::iter::from_fn(|| walk.next(&graph)).map(NodeIndex::index));
    }
    order
}

/// Edges from each of `from` to each of `to`.
pub struct Bundle<'a> {
    pub from: &'a [usize],
    pub to: Vec<usize>,
}

impl Bundle<'_> {
    /// Whether fewer lines are drawn through one point than pair by pair, as from all nodes to all workloads.
    pub fn has_junction(&self) -> bool {
        self.from.len() * self.to.len() > self.from.len() + self.to.len()
    }
}

/// A bundle for each set of `needs`, to all that have this set.
pub fn bundles<'a>(needs: impl Iterator<Item = &'a [usize]>) -> Vec<Bundle<'a>> {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (position, from) in needs.enumerate().filter(|(_, from)| !from.is_empty()) {
        alike.entry(from).or_default().push(position);
    }
    alike.into_iter().map(|(from, to)| Bundle { from, to }).collect()
}

/// The lines of a diagram, between the steps `s0`, `s1`… and the junctions.
struct Wiring {
    junctions: Vec<String>,
    edges: Vec<(String, String)>,
}

impl Wiring {
    fn of(nodes: &[Node]) -> Self {
        let (mut junctions, mut edges) = (Vec::new(), Vec::new());
        let name = |position: &usize| format!("s{position}");
        for bundle in bundles(nodes.iter().map(|node| node.needs.as_slice())) {
            let mut from: Vec<_> = bundle.from.iter().map(name).collect();
            if bundle.has_junction() {
                let junction = format!("j{}", junctions.len());
                edges.extend(from.into_iter().map(|need| (need, junction.clone())));
                junctions.push(junction.clone());
                from = vec![junction];
            }
            edges.extend(bundle.to.iter().flat_map(|to| from.iter().map(move |from| (from.clone(), name(to)))));
        }
        Self { junctions, edges }
    }
}

/// The fill and the outline of `action` in a diagram. Both take black text, on a page of any colour.
fn colours(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Create => ("#d3f5dc", "#1a7f37"),
        Action::Update => ("#fff1c2", "#9a6700"),
        Action::Replace => ("#f1dfff", "#8250df"),
        Action::Delete => ("#ffdcd7", "#cf222e"),
        Action::Run => ("#d6ecff", "#0969da"),
        Action::Deferred => ("#ffffff", "#59636e"),
        Action::None => ("#eef1f4", "#aab3bd"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(id: &str, needs: &[impl AsRef<str>]) -> Step {
        Step::new(id, Action::Create, "").needs(needs.iter().map(|need| need.as_ref().to_owned()))
    }

    fn graph(steps: &[Step]) -> Vec<Node> {
        of(&steps.iter().collect::<Vec<_>>())
    }

    #[test]
    fn only_direct_edges_stay_whatever_the_order() {
        let nodes = graph(&[step("c", &["a", "b", "b"]), step("b", &["a"]), step("a", &["gone", "a"])]);
        let seen: Vec<_> = nodes.iter().map(|node| (node.id.as_str(), &node.needs[..], node.layer)).collect();
        assert_eq!(seen, [("a", &[][..], 0), ("b", &[0], 1), ("c", &[1], 2)]);
    }

    #[test]
    fn a_circle_loses_one_edge() {
        let nodes = graph(&[step("a", &["c"]), step("b", &["a"]), step("c", &["b"])]);
        assert_eq!(nodes.iter().map(|node| node.layer).collect::<Vec<_>>(), [0, 1, 2]);
    }

    #[test]
    fn the_output_grows_with_the_steps_and_not_with_the_paths() {
        let name = |kind: &str, index: usize| format!("{kind}/{index}");
        let all_nodes: Vec<_> = (0..100).map(|index| name("node", index)).collect();
        let nodes = all_nodes.iter().map(|id| step(id, &["cluster/api"]));
        let workloads = (0..700).map(|index| step(&name("workload", index), &all_nodes));
        let chain = (1..=700).map(|index| step(&name("upgrade", index), &[name("upgrade", index - 1)]));
        let nodes = graph(&nodes.chain(workloads).chain(chain).collect::<Vec<_>>());
        assert_eq!(Wiring::of(&nodes).edges.len(), 100 + 700 + 699);
        let tree = anstream::adapter::strip_str(&tree::render(&nodes)).to_string();
        assert_eq!(tree.matches("create").count(), 1500);
        assert!(tree.lines().all(|line| line.chars().count() < 100), "{tree}");
    }

    #[test]
    fn text_stays_text() {
        let text = "a\"];b\\N\n<i>&lt;`#\u{1b}";
        let nodes = graph(&[Step::new(text, Action::Run, text)]);
        assert!(dot::render(&nodes).contains(r#"s0 [label="a\"];b\\N <i>&amp;lt;`#�\nrun""#));
        let mermaid = r#"s0["a#34;#93;#59;b#92;N #60;i#62;#38;lt#59;#96;#35;#65533;<br>run"]:::run"#;
        assert!(mermaid::render(&nodes).text.contains(mermaid));
    }
}
