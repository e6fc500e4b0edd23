//! What Word and PowerPoint files share: a ZIP of XML parts that refer to each other.

use super::damaged;
use roxmltree::{Document, Node};
use std::collections::HashMap;
use std::io::{Cursor, Read};
use zip::{ZipArchive, result::ZipError};

const MAX_PART_BYTES: u64 = 256 << 20;

pub struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

pub struct Relation {
    id: String,
    /// The last word of its type, such as `styles`.
    pub kind: String,
    /// A part's name, or a URL.
    pub target: String,
}

/// The targets of a part's relations, by id.
#[derive(Default)]
pub struct Targets(HashMap<String, String>);

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, String> {
        ZipArchive::new(Cursor::new(bytes)).map(Self).map_err(damaged)
    }

    pub fn main_part(&mut self) -> Result<Option<String>, String> {
        Ok(self
            .relations("")?
            .into_iter()
            .find(|relation| relation.kind == "officeDocument")
            .map(|main| main.target))
    }

    /// What `read` makes of a part's root element, if there is such a part.
    pub fn read<T>(&mut self, part: &str, read: impl FnOnce(Node) -> T) -> Result<Option<T>, String> {
        let entry = match self.0.by_name(part) {
            Err(ZipError::FileNotFound) => return Ok(None),
            entry => entry.map_err(damaged)?,
        };
        let mut bytes = Vec::new();
        if entry.take(MAX_PART_BYTES + 1).read_to_end(&mut bytes).map_err(damaged)? as u64 > MAX_PART_BYTES {
            return Err(format!("a part of it unpacks to over {} MiB", MAX_PART_BYTES >> 20));
        }
        Ok(Some(read(Document::parse(&encoding_rs::UTF_8.decode(&bytes).0).map_err(damaged)?.root_element())))
    }

    pub fn targets(&mut self, part: &str) -> Result<Targets, String> {
        Ok(Targets(self.relations(part)?.into_iter().map(|it| (it.id, it.target)).collect()))
    }

    pub fn relations(&mut self, part: &str) -> Result<Vec<Relation>, String> {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let base = url::Url::parse(&format!("part:/{folder}")).map_err(damaged)?;
        let relation = |node: Node| {
            let target = base.join(node.attribute("Target")?).ok()?;
            let target = percent_encoding::percent_decode_str(target.as_str().strip_prefix("part:/")?)
                .decode_utf8()
                .ok()?;
            Some(target.into_owned())
        };
        let all = |root: Node| {
            let each = root.children().filter_map(|node| {
                let (id, kind) =
                    (node.attribute("Id")?.into(), node.attribute("Type")?.rsplit('/').next()?.into());
                Some(Relation {
                    id,
                    kind,
                    target: relation(node).or_else(|| node.attribute("Target").map(Into::into))?,
                })
            });
            each.collect()
        };
        Ok(self.read(&format!("{folder}_rels/{name}.rels"), all)?.unwrap_or_default())
    }
}

/// Elements and attributes go by their local names, since Strict files use other namespaces.
pub fn name<'a>(node: &Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn children<'a, 'i>(node: Node<'a, 'i>, wanted: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| name(child) == wanted)
}

pub fn at<'a, 'i>(node: Node<'a, 'i>, path: &[&'static str]) -> Option<Node<'a, 'i>> {
    path.iter().try_fold(node, |node, step| children(node, step).next())
}

pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes().rfind(|attribute| attribute.name() == wanted).map(|attribute| attribute.value())
}

/// The target of the relation that the node's `r:id` names.
pub fn related<'a>(node: Node, targets: &'a Targets) -> Option<&'a str> {
    let id = node
        .attributes()
        .find(|attribute| attribute.name() == "id" && attribute.namespace().is_some())?
        .value();
    targets.0.get(id).map(String::as_str)
}
