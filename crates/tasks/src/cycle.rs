//! Finding a cycle among dependencies.

/// Depth first, on a stack of its own, since a chain may be as long as the file.
pub fn find_cycle(edges: &[Vec<usize>]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        OnPath(usize),
        Cleared,
    }
    let mut visits = vec![Visit::Due; edges.len()];
    let mut path = Vec::new();
    for start in 0..edges.len() {
        if visits[start] == Visit::Due {
            visits[start] = Visit::OnPath(0);
            path.push((start, edges[start].iter()));
        }
        while let Some((node, rest)) = path.last_mut() {
            let Some(&next) = rest.next() else {
                visits[*node] = Visit::Cleared;
                path.pop();
                continue;
            };
            match visits[next] {
                Visit::OnPath(depth) => {
                    return Some(path[depth..].iter().map(|(node, _)| *node).collect());
                }
                Visit::Cleared => {}
                Visit::Due => {
                    visits[next] = Visit::OnPath(path.len());
                    path.push((next, edges[next].iter()));
                }
            }
        }
    }
    None
}
