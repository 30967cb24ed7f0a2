//! The two forms that a graph is loaded from: text, and a tree of Maps and Arrays.

use super::decode::{Decoder, Node, malformed, member};
use crate::abi::index;
use crate::container::is_container;
use crate::error::{Result, TryPush};
use crate::json::{self, Parser, Scanner};
use crate::types;
use crate::value::{Any, Value};

pub(crate) fn from_tree(tree: &Value) -> Result<Any> {
    let tree = tree.to_map()?.ok_or_else(|| malformed("expected an object"))?.into_owned();
    let root = member(&tree, b"root_index")?.filter(|root| root.type_index() == index::INT);
    let root = root.ok_or_else(|| malformed("expected `root_index` integer field"))?;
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

/// Gives up on any other text, well formed or not, and leaves it to the parser to say which.
fn read_compact(text: &[u8]) -> Option<(Decoder, i64)> {
    let mut parser = Parser::default();
    let mut graph = Decoder::default();
    let text = &mut Scanner::new(text);
    text.take(r#"{"root_index":"#).then_some(())?;
    let root = text.natural()?;
    text.take(r#","nodes":["#).then_some(())?;
    read_list(text, |text| {
        let node = read_node(text, &mut parser, &mut graph.children)?;
        graph.nodes.try_push(node).ok()
    })?;
    if text.take(r#","metadata":"#) {
        parser.value(text).ok()?;
    }
    (text.take("}") && text.peek().is_none()).then_some((graph, root))
}

#[inline]
fn read_node(text: &mut Scanner<'_>, parser: &mut Parser, children: &mut Vec<i64>) -> Option<Node> {
    text.take(r#"{"type":""#).then_some(())?;
    let record = types::find(text.plain_text())?;
    if record.index() == index::NONE {
        return text.take(r#""}"#).then_some(Node::Made(Any::NONE));
    }
    text.take(r#"","data":"#).then_some(())?;
    let node = if is_container(record.index()) && text.take("[") {
        let start = children.len();
        read_list(text, |text| children.try_push(text.natural()?).ok())?;
        Node::Container(record.index(), start..children.len())
    } else {
        match (record.index(), parser.value(text).ok()?) {
            (index::STR, data) if data.as_str().is_some() => Node::Made(data),
            (plain @ ..=index::FLOAT, data) if data.type_index() == plain => Node::Made(data),
            (_, data) => Node::Typed(record, data),
        }
    };
    text.take("}").then_some(node)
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
            return text.take("]").then_some(());
        }
    }
}
