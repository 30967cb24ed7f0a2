//! Builds values from JSON text.

use super::scan::Scanner;
use crate::container::{Array, Map};
use crate::error::{MAX_DEPTH, Result, TryPush, check_memory};
use crate::value::Any;

pub(crate) fn parse(text: &[u8]) -> Result<Any> {
    let mut scanner = Scanner::new(text);
    let value = Parser::default().value(&mut scanner)?;
    if scanner.peek().is_some() {
        return Err(scanner.error("Extra data"));
    }
    Ok(value)
}

/// A container whose end has not been read.
#[derive(Clone, Copy)]
struct OpenContainer {
    /// Where its items start in `Parser::items`.
    start: usize,
    /// Its closing bracket.
    closer: u8,
}

/// Reads values one at a time, for a caller that reads the text between them itself.
#[derive(Default)]
pub(crate) struct Parser {
    /// The items of every open container, so that each is allocated once and at its exact size.
    items: Vec<Any>,
    open: Vec<OpenContainer>,
    /// A buffer for decoding strings that have escapes.
    unescaped: Vec<u8>,
}

impl Parser {
    /// Takes one value from `text`. After an error the parser is of no further use.
    pub(crate) fn value(&mut self, text: &mut Scanner<'_>) -> Result<Any> {
        // A local copy can stay in registers.
        let mut scanner = *text;
        loop {
            match scanner.peek() {
                Some(b'"') => self.string(&mut scanner)?,
                Some(opener @ (b'[' | b'{')) => {
                    if self.open_container(&mut scanner, opener)? {
                        continue;
                    }
                }
                _ => self.push(scanner.scalar()?)?,
            }
            if !self.find_next_value(&mut scanner)? {
                *text = scanner;
                return Ok(self.items.pop().unwrap_or_default());
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, item: Any) -> Result<()> {
        self.items.try_push(item)
    }

    #[inline(always)]
    fn string(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        scanner.advance();
        if let Some(short) = scanner.short_string() {
            return self.push(short);
        }
        let long = Any::str(scanner.string(&mut self.unescaped)?)?;
        self.push(long)
    }

    /// Takes a member's name and the colon after it.
    #[inline(always)]
    fn key(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        if scanner.peek() != Some(b'"') {
            return Err(scanner.error("Expecting property name enclosed in double quotes"));
        }
        self.string(scanner)?;
        if scanner.take_mark(b':') { Ok(()) } else { Err(scanner.error("Expecting ':' delimiter")) }
    }

    /// Takes all that comes before the container's first value, and says whether it has one.
    #[inline(always)]
    fn open_container(&mut self, scanner: &mut Scanner<'_>, opener: u8) -> Result<bool> {
        if self.open.len() == MAX_DEPTH {
            return Err(scanner.error(&format!("Nested more than {MAX_DEPTH} levels deep")));
        }
        let closer = if opener == b'[' { b']' } else { b'}' };
        check_memory()?;
        self.open.try_push(OpenContainer { start: self.items.len(), closer })?;
        scanner.advance();
        let has_members = scanner.peek() != Some(closer);
        if has_members && closer == b'}' {
            self.key(scanner)?;
        }
        Ok(has_members)
    }

    /// Closes the containers that end here, and says whether another value follows.
    #[inline(always)]
    fn find_next_value(&mut self, scanner: &mut Scanner<'_>) -> Result<bool> {
        while let Some(&OpenContainer { start, closer }) = self.open.last() {
            if scanner.take_mark(b',') {
                if scanner.peek().is_none() {
                    return Err(scanner.error("Syntax error near"));
                }
                if closer == b'}' {
                    self.key(scanner)?;
                }
                return Ok(true);
            }
            if !scanner.take_mark(closer) {
                return Err(scanner.error("Expecting ',' delimiter"));
            }
            self.open.pop();
            let container = match closer {
                b']' => Array::split_off(&mut self.items, start)?.into(),
                _ => Map::split_off(&mut self.items, start)?.into(),
            };
            self.push(container)?;
        }
        Ok(false)
    }
}
