//! The two forms that a graph is loaded from: text, and a tree of Maps and Arrays.

use super::decode::{Decoder, Node, malformed, member};
use crate::abi::index;
use crate::container::is_container;
use crate::error::{Result, TryPush};
use crate::json::{self, Parser, Scanner};
use crate::types;
use crate::value::{Any, Value};

pub(crate) fn from_tree(tree: &Value) -> Result<Any> {
    let Some(tree) = tree.to_map()? else { return Err(malformed("expected an object")) };
    let tree = tree.into_owned();
    let root = member(&tree, b"root_index")?.unwrap_or_default();
    if root.type_index() != index::INT {
        return Err(malformed("expected `root_index` integer field"));
    }
    let nodes = member(&tree, b"nodes")?.unwrap_or_default();
    let nodes = nodes.to_array()?.ok_or_else(|| malformed("expected `nodes` array field"))?;
    let mut graph = Decoder::default();
    graph.nodes.try_reserve_exact(nodes.len())?;
    graph.nodes.extend(nodes.items().iter().cloned().map(Node::Json));
    graph.value(root.payload() as i64)
}

/// The same as `from_tree` of the parsed text. Text laid out as `to_text` writes it needs no tree.
pub(crate) fn from_text(text: &[u8]) -> Result<Any> {
    match read_compact(text) {
        Some((mut graph, root)) => graph.value(root),
        None => from_tree(&*json::parse(text)?),
    }
}

/// Reads text that is laid out as `to_text` writes it, and gives its nodes and its root's index.
/// `None` for any other text, which is left to the JSON parser to read or refuse.
fn read_compact(text: &[u8]) -> Option<(Decoder, i64)> {
    let mut parser = Parser::default();
    let mut graph = Decoder::default();
    let text = &mut Scanner::new(text);
    expect(text, r#"{"root_index":"#)?;
    let root = text.unsigned()?;
    expect(text, r#","nodes":["#)?;
    read_list(text, |text| {
        let node = read_node(text, &mut parser, &mut graph.children)?;
        graph.nodes.try_push(node).ok()
    })?;
    if text.take(r#","metadata":"#) {
        parser.value(text).ok()?;
    }
    expect(text, "}")?;
    if text.peek().is_some() {
        return None;
    }
    Some((graph, root))
}

/// Takes `literal`, or gives `None` if something else comes next.
#[inline(always)]
fn expect(text: &mut Scanner<'_>, literal: &str) -> Option<()> {
    if text.take(literal) { Some(()) } else { None }
}

#[inline]
fn read_node(text: &mut Scanner<'_>, parser: &mut Parser, children: &mut Vec<i64>) -> Option<Node> {
    expect(text, r#"{"type":""#)?;
    let record = types::find(text.plain_text())?;
    if record.index() == index::NONE {
        expect(text, r#""}"#)?;
        return Some(Node::Made(Any::NONE));
    }
    expect(text, r#"","data":"#)?;
    let node = if is_container(record.index()) && text.take("[") {
        let start = children.len();
        read_list(text, |text| children.try_push(text.unsigned()?).ok())?;
        Node::Container(record.index(), start..children.len())
    } else {
        match (record.index(), parser.value(text).ok()?) {
            (index::STR, data) if data.as_str().is_some() => Node::Made(data),
            (plain @ ..=index::FLOAT, data) if data.type_index() == plain => Node::Made(data),
            (_, data) => Node::Typed(record, data),
        }
    };
    expect(text, "}")?;
    Some(node)
}

/// Takes an array's items and its closing bracket.
#[inline]
fn read_list<'a>(
    text: &mut Scanner<'a>,
    mut read_item: impl FnMut(&mut Scanner<'a>) -> Option<()>,
) -> Option<()> {
    if text.take("]") {
        return Some(());
    }
    loop {
        read_item(text)?;
        if !text.take(",") {
            return expect(text, "]");
        }
    }
}
