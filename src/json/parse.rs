//! Builds values from JSON text.

use super::Depth;
use super::scan::Scanner;
use crate::container::{Array, MapBuilder};
use crate::error::{Error, Result};
use crate::value::Any;

pub(crate) fn parse(text: &[u8]) -> Result<Any> {
    let mut parser = Parser::new(text);
    let value = parser.value()?;
    match parser.scanner.peek() {
        None => Ok(value),
        Some(_) => Err(parser.scanner.error("Extra data")),
    }
}

/// Reads values one at a time, for a caller that reads the text between them itself.
pub(crate) struct Parser<'a> {
    pub(crate) scanner: Scanner<'a>,
    /// The items of every open container, so that each is allocated once and at its exact size.
    items: Vec<Any>,
    unescaped: Vec<u8>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { scanner: Scanner::new(text), items: Vec::new(), unescaped: Vec::new() }
    }

    #[inline]
    pub(crate) fn value(&mut self) -> Result<Any> {
        self.value_at(Depth::default())
    }

    #[inline(always)]
    fn value_at(&mut self, depth: Depth) -> Result<Any> {
        match self.scanner.peek() {
            Some(b'"') => self.string(),
            Some(b'[') => depth.enter(|depth| self.array(depth)),
            Some(b'{') => depth.enter(|depth| self.object(depth)),
            _ => self.scanner.scalar(),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Any> {
        self.scanner.advance();
        Any::str(self.scanner.string(&mut self.unescaped)?)
    }

    #[inline(always)]
    fn push(&mut self, item: Any) -> Result<()> {
        self.items.try_reserve(1)?;
        self.items.push(item);
        Ok(())
    }

    /// Reads from an opening bracket to the closing one, and gives where its items start.
    #[inline(always)]
    fn members(&mut self, end: u8, member: impl Fn(&mut Self) -> Result<()>) -> Result<usize> {
        let start = self.items.len();
        self.scanner.advance();
        if self.scanner.take_mark(end) {
            return Ok(start);
        }
        loop {
            member(self)?;
            if !self.scanner.take_mark(b',') {
                let is_closed = self.scanner.take_mark(end);
                return if is_closed { Ok(start) } else { Err(self.expecting("',' delimiter")) };
            }
            if self.scanner.is_finished() {
                return Err(self.scanner.error("Syntax error near"));
            }
        }
    }

    fn array(&mut self, depth: Depth) -> Result<Any> {
        let start = self.members(b']', |parser| {
            let item = parser.value_at(depth)?;
            parser.push(item)
        })?;
        Ok(Array::of(self.items.drain(start..))?.into())
    }

    fn object(&mut self, depth: Depth) -> Result<Any> {
        let start = self.members(b'}', |parser| {
            if parser.scanner.peek() != Some(b'"') {
                return Err(parser.expecting("property name enclosed in double quotes"));
            }
            let key = parser.string()?;
            parser.push(key)?;
            if !parser.scanner.take_mark(b':') {
                return Err(parser.expecting("':' delimiter"));
            }
            let value = parser.value_at(depth)?;
            parser.push(value)
        })?;
        let mut items = self.items.drain(start..);
        let mut map = MapBuilder::with_capacity(items.len() / 2)?;
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            map.insert(key, value)?;
        }
        Ok(map.finish().into())
    }

    #[cold]
    fn expecting(&self, what: &str) -> Error {
        self.scanner.error(&format!("Expecting {what}"))
    }
}
