//! When each step ran, and the chain of steps that set the length of the run.

use std::ops::Range;

use maud::{Markup, html};

use super::Page;
use crate::output::graph::Node;
use crate::output::words::counted;

/// With more steps than this, those off the critical path are folded away.
const MOST_ROWS: usize = 40;
/// In percent: a shorter bar could not be seen.
const SHORTEST_BAR: f64 = 0.4;

/// Nothing, if no step has run.
pub fn render(nodes: &[Node], page: &Page) -> Option<Markup> {
    let spans: Vec<_> = nodes.iter().map(|node| page.spans.get(&*page.rows[node.origin].step.id)).collect();
    let mut timed: Vec<_> =
        spans.iter().enumerate().filter_map(|(position, span)| Some((position, (*span)?))).collect();
    timed.sort_by(|one, other| one.1.start.total_cmp(&other.1.start));
    let start = timed.first()?.1.start;
    let length = timed.iter().map(|(_, span)| span.end - start).fold(f64::EPSILON, f64::max);
    let critical = critical_path(nodes, &spans);
    let percent = |seconds: f64| seconds / length * (100.0 - SHORTEST_BAR);
    let table = |only_critical: bool| {
        html! {
            table.timeline {
                thead { tr {
                    th { "Step" } th.number { "Start" } th.number { "Took" }
                    th.axis { span { "0 s" } span { (duration(length)) } }
                } }
                tbody {
                    @for &(position, span) in &timed {
                        @let (node, is_critical) = (&nodes[position], critical.contains(&position));
                        @if is_critical || !only_critical {
                            tr.(node.action).critical[is_critical].faulty[page.rows[node.origin].is_faulty] {
                                td { a href={"#step-" (position)} { (node.id) } }
                                td.number { (duration(span.start - start)) }
                                td.number { (duration(span.end - span.start)) }
                                td.bar { svg {
                                    rect x=(format!("{:.2}%", percent(span.start - start))) height="100%" rx="2"
                                        width=(format!("{:.2}%", percent(span.end - span.start).max(SHORTEST_BAR))) {}
                                } }
                            }
                        }
                    }
                }
            }
        }
    };
    Some(html! {
        p.quiet {
            "The first step began after " (duration(start)) ", and the steps took " (duration(length))
            ". Solid bars are the critical path: the step that ended last, the need that it waited for, and so on."
                " In a gap, a step was being planned or waited for its turn."
        }
        div.card { (table(timed.len() > MOST_ROWS)) }
        @if timed.len() > MOST_ROWS {
            details.card { summary { "All " (counted(timed.len(), "step")) } (table(false)) }
        }
    })
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..120 => format!("{seconds:.1} s"),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}

/// From the step that ended last, back along the needs that ended last. Those with nothing to do are looked through.
fn critical_path(nodes: &[Node], spans: &[Option<&Range<f64>>]) -> Vec<usize> {
    let end = |position: usize| spans[position].map_or(f64::NEG_INFINITY, |span| span.end);
    let by_end = |one: &usize, other: &usize| end(*one).total_cmp(&end(*other));
    let mut awaited: Vec<Option<usize>> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let timed = node.needs.iter().filter_map(|&need| spans[need].map(|_| need).or(awaited[need]));
        awaited.push(timed.max_by(by_end));
    }
    std::iter::successors((0..nodes.len()).max_by(by_end), |&position| awaited[position]).collect()
}

#[cfg(test)]
mod tests {
    use engine::Action;
    use model::Step;

    use super::*;

    #[test]
    fn the_critical_path_follows_the_last_need_through_idle_steps() {
        let step = |id: &str, needs: &[&str]| Step::new(id, Action::Create, "").needs(needs);
        let steps = [
            step("long", &[]),
            step("quick", &[]),
            step("late", &["quick"]),
            step("idle", &["late"]),
            step("last", &["long", "idle"]),
        ];
        let nodes = crate::output::graph::of(&steps.each_ref());
        let spans = [Some(&(0.0..5.0)), Some(&(0.0..2.0)), Some(&(2.0..6.0)), None, Some(&(6.0..7.0))];
        assert_eq!(critical_path(&nodes, &spans), [4, 2, 1]);
    }
}
