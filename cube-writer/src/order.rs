//! The orders in which Cube numbers the rows of a matrix.

/// The call path of each row. For an exclusive metric that is each node, and after it all that lies
/// below it. For an inclusive one it is a root, and then the children of each node in that order.
pub fn rows<'a>(
    is_inclusive: bool,
    roots: &[usize],
    children: impl Fn(usize) -> &'a [usize],
) -> Vec<usize> {
    let mut order = Vec::new();
    for &root in roots {
        order.push(root);
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            if is_inclusive {
                order.extend(children(node));
            } else if node != root {
                order.push(node);
            }
            pending.extend(children(node).iter().rev());
        }
    }
    order
}
