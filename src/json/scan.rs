//! Reads the tokens of JSON text, and reports syntax errors in Python's words.

use crate::error::{Error, Result};
use crate::value::{Any, plain_length, without_bom};

const EXPECTING_VALUE: &str = "Expecting value";

/// A position in a text.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    /// Starts after a byte-order mark, if there is one.
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text: without_bom(text), at: 0 }
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// Skips white space, and gives the byte after it without taking it.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                // The common case, in one comparison.
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Takes the byte that `peek` gave.
    #[inline(always)]
    pub(super) fn advance(&mut self) {
        self.at += 1;
    }

    /// Takes `literal` if it comes next, with no space before it.
    #[inline(always)]
    pub(crate) fn take(&mut self, literal: &str) -> bool {
        let found = self.rest().starts_with(literal.as_bytes());
        self.at += if found { literal.len() } else { 0 };
        found
    }

    /// Takes `byte` if it comes next, after any space.
    #[inline(always)]
    pub(super) fn take_mark(&mut self, byte: u8) -> bool {
        let found = self.text.get(self.at) == Some(&byte) || self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[cold]
    pub(super) fn error(self, what: &str) -> Error {
        self.error_at(self.at, what)
    }

    #[cold]
    fn error_at(self, at: usize, what: &str) -> Error {
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = self.text {
            return Error::value("JSON text must be UTF-8, but this starts as UTF-16 does");
        }
        let before = &self.text[..at];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + before.iter().rev().take_while(|&&byte| byte != b'\n').count();
        let hint = match &self.text[at..] {
            [b'/', b'/' | b'*', ..] => "; JSON has no comments",
            [b'`', b'`', b'`', ..] => "; this is a Markdown code fence",
            _ => "",
        };
        Error::value(format!("{what}: line {line} column {column} (char {at}){hint}"))
    }

    /// Takes digits, appends them to `value`, and gives their count. Past 18 digits `value` may
    /// wrap.
    #[inline(always)]
    fn digits(&mut self, value: &mut u64) -> usize {
        let start = self.at;
        while let Some(digit @ 0..=9) = self.text.get(self.at).map(|byte| byte.wrapping_sub(b'0')) {
            *value = value.wrapping_mul(10).wrapping_add(u64::from(digit));
            self.at += 1;
        }
        self.at - start
    }

    /// Takes a whole number of up to 18 digits, with no sign. The caller checks what follows it.
    #[inline(always)]
    pub(crate) fn unsigned(&mut self) -> Option<i64> {
        let mut value = 0;
        match self.digits(&mut value) {
            1..=18 => Some(value as i64),
            _ => None,
        }
    }

    /// Takes a number or a word: any value but a string, an array or an object.
    #[inline(always)]
    pub(super) fn scalar(&mut self) -> Result<Any> {
        Ok(match self.text.get(self.at) {
            Some(b'0'..=b'9') => return self.number(),
            _ if self.take("true") => true.into(),
            _ if self.take("false") => false.into(),
            _ if self.take("null") => Any::NONE,
            _ if self.take("NaN") => f64::NAN.into(),
            _ if self.take("Infinity") => f64::INFINITY.into(),
            _ if self.take("-Infinity") => f64::NEG_INFINITY.into(),
            Some(b'-' | b'.') => return self.number(),
            _ => return Err(self.error(EXPECTING_VALUE)),
        })
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Any> {
        let start = self.at;
        let negative = self.take("-");
        let mut digits = 0;
        let whole = self.digits(&mut digits);
        let fraction = if self.take(".") { Some(self.digits(&mut digits)) } else { None };
        // Short numbers with no exponent need no general parser.
        if matches!(whole, 1..=18) && !self.text.get(self.at).is_some_and(is_in_number) {
            match fraction {
                None if negative => return Ok((-(digits as i64)).into()),
                None => return Ok((digits as i64).into()),
                // Both operands are exact, so the one rounding is the right one.
                Some(places) if whole + places <= 15 => {
                    let scale = super::POWERS_OF_TEN[places] as i64 as f64;
                    let magnitude = digits as i64 as f64 / scale;
                    return Ok(if negative { -magnitude } else { magnitude }.into());
                }
                Some(_) => {}
            }
        }
        let (value, length) = Self { at: start, ..*self }.long_number()?;
        self.at = start + length;
        Ok(value)
    }

    /// Any number, and its length. Like upstream, this allows `01`, `1.` and `.5`.
    fn long_number(self) -> Result<(Any, usize)> {
        let length = self.rest().iter().take_while(|byte| is_in_number(byte)).count();
        let token = std::str::from_utf8(&self.rest()[..length]).unwrap_or_default();
        if let Ok(int) = token.parse::<i64>() {
            return Ok((int.into(), length));
        }
        match token.parse::<f64>() {
            Ok(float) if float.is_finite() => Ok((float.into(), length)),
            Ok(_) => Err(self.error("Number too large for a float")),
            Err(_) => Err(self.error(EXPECTING_VALUE)),
        }
    }

    /// Takes the bytes up to the next quote, backslash or control character.
    #[inline(always)]
    pub(crate) fn plain_text(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length = plain_length(rest, *b"\"\\");
        self.at += length;
        &rest[..length]
    }

    /// As `string`, for one with no escape that fits inside a value, as most names do.
    #[inline(always)]
    pub(super) fn short_string(&mut self) -> Option<Any> {
        let window = self.rest().first_chunk::<8>()?;
        let length = plain_length(window, *b"\"\\");
        if *window.get(length)? != b'"' {
            return None;
        }
        self.at += length + 1;
        Any::small_str(window, length)
    }

    /// Takes the rest of a string whose opening quote has been taken. One with escapes is decoded
    /// into `buffer`.
    #[inline(always)]
    pub(super) fn string<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]>
    where
        'a: 'b,
    {
        let start = *self;
        let plain = self.plain_text();
        if self.take("\"") {
            return Ok(plain);
        }
        *self = start.escaped_string(buffer)?;
        Ok(buffer)
    }

    /// Decodes the rest of a string into `buffer`, and gives the position after it.
    fn escaped_string(mut self, buffer: &mut Vec<u8>) -> Result<Self> {
        let quote = self.at - 1;
        buffer.clear();
        loop {
            let plain = self.plain_text();
            buffer.try_reserve(plain.len() + 4)?;
            buffer.extend_from_slice(plain);
            if self.take("\"") {
                return Ok(self);
            } else if self.take("\\") {
                let letter = self.escape()?;
                buffer.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            } else if self.rest().is_empty() {
                return Err(self.error_at(quote, "Unterminated string starting at"));
            } else {
                return Err(self.error("Invalid control character at"));
            }
        }
    }

    /// Takes what follows a backslash.
    fn escape(&mut self) -> Result<char> {
        let meaning = match self.rest().first() {
            Some(&byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => return self.code_point(),
            _ => return Err(self.error("Invalid \\escape")),
        };
        self.advance();
        Ok(meaning)
    }

    /// Takes `uXXXX`, and a second such escape after a high surrogate. As upstream's do, errors
    /// point at the `u` of the first escape, or at the first digit of the second.
    fn code_point(&mut self) -> Result<char> {
        let mut error_position = *self;
        self.advance();
        let mut units = [self.code_unit(error_position)?, 0];
        if (0xd800..0xdc00).contains(&units[0]) && self.take("\\u") {
            error_position = *self;
            units[1] = self.code_unit(error_position)?;
        }
        let decoded = char::decode_utf16(units).next().and_then(Result::ok);
        decoded.ok_or_else(|| error_position.error("Invalid surrogate pair of \\uXXXX escapes"))
    }

    /// Takes four hexadecimal digits.
    fn code_unit(&mut self, error_position: Self) -> Result<u16> {
        let append = |unit, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        let unit = self.rest().get(..4).and_then(|digits| digits.iter().try_fold(0, append));
        self.at += 4;
        unit.ok_or_else(|| error_position.error("Invalid \\uXXXX escape"))
    }
}

#[inline(always)]
fn is_in_number(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')
}
