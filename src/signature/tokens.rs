//! Splits a signature into words, numbers, quoted strings and punctuation.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use std::fmt::Display;

/// A position in the text. A token is a slice of it, and the empty one is its end.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// The length of the token that `text` starts with.
fn token_length(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    if first == '"' || first == '\'' {
        return text[1..].find(first).map_or(text.len(), |end| end + 2);
    }
    if text.starts_with("...") {
        return 3;
    }
    let is_number = first.is_ascii_digit() || first == '.';
    if !is_number && !is_name(text) {
        return first.len_utf8();
    }
    let mut previous = first;
    for (at, next) in text.char_indices().skip(1) {
        let is_exponent_sign = matches!((previous, next), ('e' | 'E', '+' | '-'));
        let continues_number = is_number && (next == '.' || is_exponent_sign);
        if !(next.is_alphanumeric() || next == '_' || continues_number) {
            return at;
        }
        previous = next;
    }
    text.len()
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim();
        Self { text, rest: text }
    }

    pub(super) fn peek(&self) -> &'a str {
        &self.rest[..token_length(self.rest)]
    }

    pub(super) fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    /// Takes the next token if it is `wanted`.
    pub(super) fn accept(&mut self, wanted: &str) -> bool {
        let is_next = self.peek() == wanted;
        if is_next {
            self.take();
        }
        is_next
    }

    pub(super) fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted) {
            return Ok(());
        }
        Err(self.expected(self.peek(), format_args!("`{wanted}`")))
    }

    pub(super) fn expected(&self, token: &'a str, what: impl Display) -> Error {
        match token {
            "" => self.refuse(token, format_args!("expected {what}, but the text ends")),
            _ => self.refuse(token, format_args!("expected {what}, not `{token}`")),
        }
    }

    /// An error that shows the line of `token`, and underlines it.
    pub(super) fn refuse(&self, token: &'a str, why: impl Display) -> Error {
        let start = token.as_ptr().addr() - self.text.as_ptr().addr();
        let (before, after) = self.text.split_at(start);
        let before = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let after = after.lines().next().unwrap_or_default();
        let line = format!("{before}{after}").replace(char::is_control, " ");
        let indent = " ".repeat(before.chars().count());
        let marks = "^".repeat(token.chars().count().max(1));
        Error::value(format!("bad signature: {why}\n  {line}\n  {indent}{marks}"))
    }
}
