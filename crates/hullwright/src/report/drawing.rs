//! The graph as inline SVG.

use engine::Outcome;
use indexmap::IndexMap;
use maud::{Markup, html};

use super::Row;
use super::layout::{self, BOX_HEIGHT, Item, Layout};
use crate::output::graph::{Node, bundles};
use crate::output::words::{shortened, some};

/// More steps than this that are alike, and in one column, share a box.
const CROWD: usize = 12;
const LONGEST_NAME: usize = 40;
const NAMES_IN_TOOLTIP: usize = 20;
/// The widths of a letter in the two lines of a box, whose font is monospaced.
const SMALL_LETTER: f64 = 6.1;
const LETTER: f64 = 7.3;
const PADDING: f64 = 9.0;
/// A wider graph scrolls, as it could not be read if it were made to fit.
const WIDEST_TO_SHRINK: f64 = 1700.0;

pub fn render(nodes: &[Node], rows: &[Row]) -> Markup {
    let boxes = crowds(nodes, rows);
    let mut box_of = vec![0; nodes.len()];
    for (position, members) in boxes.iter().enumerate() {
        members.iter().for_each(|&member| box_of[member] = position);
    }
    let captions: Vec<_> = boxes.iter().map(|members| Caption::of(members, nodes, rows)).collect();
    let item = |(members, caption): (&Vec<usize>, &Caption)| {
        let mut needs: Vec<_> =
            members.iter().flat_map(|&member| &nodes[member].needs).map(|&need| box_of[need]).collect();
        needs.sort_unstable();
        needs.dedup();
        Item { column: nodes[members[0]].layer, width: caption.width(), needs }
    };
    let layout = layout::of(&boxes.iter().zip(&captions).map(item).collect::<Vec<_>>());
    html! {
        svg.graph.shrinks[layout.width <= WIDEST_TO_SHRINK] viewBox={"0 0 " (layout.width) " " (layout.height)}
            width=(layout.width) height=(layout.height) aria-label="The steps, each to the right of what it needs" {
            (lines(&layout, boxes.len()))
            @for ((members, caption), slot) in boxes.iter().zip(&captions).zip(&layout.slots) {
                @let (row, column) = (&rows[nodes[members[0]].origin], &layout.columns[slot.column]);
                a.(row.step.action).faulty[row.is_faulty].skipped[row.outcome == Some(Outcome::Skipped)]
                    href={"#step-" (members[0])} {
                    title { (caption.tooltip) }
                    rect x=(column.start) y=(slot.y - BOX_HEIGHT / 2.0)
                    width=(column.end - column.start) height=(BOX_HEIGHT) rx="6" {}
                    text.kind x=(column.start + PADDING) y=(slot.y - 5.0) { (caption.above) }
                    text x=(column.start + PADDING) y=(slot.y + 12.0) { (caption.name) }
                }
            }
        }
    }
}

fn kind_and_name(node: &Node) -> (&str, &str) {
    node.id.split_once('/').unwrap_or(("", &node.id))
}

/// The nodes of each box.
fn crowds(nodes: &[Node], rows: &[Row]) -> Vec<Vec<usize>> {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (position, node) in nodes.iter().enumerate() {
        alike.entry((node.layer, kind_and_name(node).0, state(&rows[node.origin]))).or_default().push(position);
    }
    let split = |members: Vec<usize>| match members.len() > CROWD {
        true => vec![members],
        false => members.into_iter().map(|member| vec![member]).collect(),
    };
    alike.into_values().flat_map(split).collect()
}

/// All that a box's colours say, in words.
fn state(row: &Row) -> String {
    let mishap = row.outcome.filter(|outcome| *outcome != Outcome::Done).map(|outcome| outcome.to_string());
    let words = [
        Some(row.label.clone()),
        row.step.is_destructive().then(|| "destructive".to_owned()),
        mishap.or(row.is_faulty.then(|| "error".to_owned())),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

struct Caption {
    above: String,
    name: String,
    tooltip: String,
}

impl Caption {
    fn of(members: &[usize], nodes: &[Node], rows: &[Row]) -> Self {
        let first = &nodes[members[0]];
        let (kind, name) = kind_and_name(first);
        let above = format!("{}: {}", shortened(kind, LONGEST_NAME), state(&rows[first.origin]));
        if members.len() == 1 {
            return Self {
                above,
                name: shortened(name, LONGEST_NAME),
                tooltip: format!("{}\n{}", first.id, first.reason),
            };
        }
        let ids: Vec<_> = members.iter().map(|&member| &nodes[member].id).collect();
        Self { above, name: format!("× {}", members.len()), tooltip: some(&ids, NAMES_IN_TOOLTIP) }
    }

    fn width(&self) -> f64 {
        let length = |text: &str| text.chars().count() as f64;
        (length(&self.above) * SMALL_LETTER).max(length(&self.name) * LETTER).ceil() + 2.0 * PADDING
    }
}

fn lines(Layout { slots, columns, .. }: &Layout, boxes: usize) -> Markup {
    let exit = |&slot: &usize| (columns[slots[slot].column].end, slots[slot].y);
    let entry = |&slot: &usize| (columns[slots[slot].column].start, slots[slot].y);
    let curve = |(x1, y1): (f64, f64), (x2, y2): (f64, f64)| {
        let middle = f64::midpoint(x1, x2);
        format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}")
    };
    let (mut path, mut junctions) = (String::new(), Vec::new());
    for bundle in bundles(slots.iter().map(|slot| slot.from.as_slice())) {
        let mut starts: Vec<_> = bundle.from.iter().map(exit).collect();
        if bundle.has_junction() {
            let (first, last) = (entry(&bundle.to[0]), entry(&bundle.to[bundle.to.len() - 1]));
            let junction = (f64::midpoint(starts[0].0, first.0), f64::midpoint(first.1, last.1));
            path.extend(starts.into_iter().map(|start| curve(start, junction)));
            junctions.push(junction);
            starts = vec![junction];
        }
        path.extend(bundle.to.iter().flat_map(|to| starts.iter().map(move |&start| curve(start, entry(to)))));
    }
    path.extend((boxes..slots.len()).map(|lane| format!("M{} {}H{}", entry(&lane).0, slots[lane].y, exit(&lane).0)));
    html! {
        path d=(path) {}
        @for (x, y) in junctions { circle cx=(x) cy=(y) r="3" {} }
    }
}
