//! The unnamed keys that an object already has, as a persistent trie of their spellings.

use bumpalo::Bump;

#[derive(Clone, Copy, Default)]
pub(crate) struct SeenKeys<'a> {
    children: &'a [SeenKeys<'a>],
    /// How many keys end here or below.
    pub count: u32,
    byte: u8,
    pub ends: bool,
}

impl<'a> SeenKeys<'a> {
    pub fn child(&self, byte: u8) -> Option<&'a Self> {
        self.children.iter().find(|child| child.byte == byte)
    }

    /// The trie `root` with one more key.
    pub fn with(root: Option<&'a Self>, key: &[u8], arena: &'a Bump) -> &'a Self {
        let mut path = Vec::with_capacity(key.len());
        let mut node = root.copied().unwrap_or_default();
        for &byte in key {
            path.push(node);
            node = node.child(byte).copied().unwrap_or(Self { byte, ..Self::default() });
        }
        node = Self { count: node.count + 1, ends: true, ..node };
        for parent in path.into_iter().rev() {
            let siblings = parent.children;
            let at =
                siblings.iter().position(|child| child.byte == node.byte).unwrap_or(siblings.len());
            let pick = |index| if index == at { node } else { siblings[index] };
            let children = arena.alloc_slice_fill_with(siblings.len().max(at + 1), pick);
            node = Self { children, count: parent.count + 1, ..parent };
        }
        arena.alloc(node)
    }

    /// Visits what is left of each key below this node that is empty or begins with a wanted byte.
    pub fn each_rest(&self, wanted: impl Fn(u8) -> bool, mut visit: impl FnMut(&[u8])) {
        if self.ends {
            visit(&[]);
        }
        tokensieve_limits::meter::spend(4 * self.count as usize);
        let firsts = self.children.iter().filter(|child| wanted(child.byte));
        let (mut pending, mut rest): (Vec<_>, _) =
            (firsts.map(|child| (child, 0)).collect(), Vec::new());
        while let Some((node, depth)) = pending.pop() {
            rest.truncate(depth);
            rest.push(node.byte);
            if node.ends {
                visit(&rest);
            }
            pending.extend(node.children.iter().map(|child| (child, depth + 1)));
        }
    }
}
