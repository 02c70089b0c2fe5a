//! Refusing a cycle among dependencies.

use crate::error::{Problem, named};

/// Fails if `edges` form a cycle. `node` returns the id of a node, and its offset in the file.
pub fn check<'a>(
    edges: &[Vec<usize>],
    node: impl Fn(usize) -> (&'a str, usize),
) -> Result<(), Problem> {
    const SHOWN: usize = 12;
    let Some(cycle) = find(edges) else {
        return Ok(());
    };
    let (first, offset) = node(cycle[0]);
    let name = |index: &usize| named(node(*index).0);
    let mut names: Vec<_> = cycle.iter().take(SHOWN).map(name).collect();
    if cycle.len() > SHOWN {
        names.push(format!("{} more", cycle.len() - SHOWN));
    }
    names.push(named(first));
    let cause = format!("the dependencies form a cycle: {}", names.join(" → "));
    Err(Problem::at(offset, cause, "Remove one of them"))
}

/// Searches depth first, on a stack of its own, since a chain may be as long as the file.
fn find(edges: &[Vec<usize>]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Unvisited,
        OnPath(usize),
        Finished,
    }
    let mut visits = vec![Visit::Unvisited; edges.len()];
    let mut path = Vec::new();
    for start in 0..edges.len() {
        if visits[start] == Visit::Unvisited {
            visits[start] = Visit::OnPath(0);
            path.push((start, edges[start].iter()));
        }
        while let Some((node, rest)) = path.last_mut() {
            let Some(&next) = rest.next() else {
                visits[*node] = Visit::Finished;
                path.pop();
                continue;
            };
            match visits[next] {
                Visit::OnPath(depth) => {
                    return Some(path[depth..].iter().map(|(node, _)| *node).collect());
                }
                Visit::Finished => {}
                Visit::Unvisited => {
                    visits[next] = Visit::OnPath(path.len());
                    path.push((next, edges[next].iter()));
                }
            }
        }
    }
    None
}
