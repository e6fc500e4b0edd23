//! Finding elements. A CSS selector walks the whole page each time, and a large page has many nodes.

use dom_query::{Document, Element, NodeRef};
use html5ever::LocalName;

/// A page's elements in order, as they were when this was made.
pub(super) struct Elements<'a>(Vec<(LocalName, NodeRef<'a>)>);

impl<'a> Elements<'a> {
    pub fn of(document: &'a Document) -> Self {
        let named = |node: NodeRef<'a>| Some((node.element_ref()?.name.local.clone(), node));
        Self(document.root().descendants_it().filter_map(named).collect())
    }

    /// `tags` are parted by spaces.
    pub fn named(&self, tags: &str) -> impl Iterator<Item = NodeRef<'a>> {
        let tags: Vec<_> = tags.split(' ').map(LocalName::from).collect();
        self.0.iter().filter(move |(tag, _)| tags.contains(tag)).map(|(_, node)| *node)
    }

    pub fn such_as(&self, fits: impl Fn(&Element) -> bool) -> impl Iterator<Item = NodeRef<'a>> {
        self.0
            .iter()
            .map(|(_, node)| *node)
            .filter(move |node| node.element_ref().is_some_and(|it| fits(&it)))
    }
}

pub(super) fn is_within(node: NodeRef, tag: &str) -> bool {
    node.ancestors_it(None).any(|ancestor| ancestor.has_name(tag))
}
