//! Strings and bytes, in each of the forms that a value can hold them.

use super::any::{Any, Bits, Value};
use super::hash::last_word;
use crate::abi::{TVMFFIByteArray, index};
use crate::object::{Obj, Ref};
use crate::os;

/// The most bytes that fit inside a value, leaving room for a NUL.
pub(super) const SMALL_MAX: usize = 7;

/// Strings and bytes differ only in their type: a string need not be UTF-8.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum TextKind {
    Str = index::STR,
    Bytes = index::BYTES,
}

impl TextKind {
    #[inline]
    const fn small_index(self) -> i32 {
        match self {
            Self::Str => index::SMALL_STR,
            Self::Bytes => index::SMALL_BYTES,
        }
    }
}

/// Describes `bytes` to C.
#[inline]
pub(crate) const fn byte_array(bytes: &[u8]) -> TVMFFIByteArray {
    TVMFFIByteArray { data: bytes.as_ptr().cast(), size: bytes.len() }
}

/// The bytes that C described, or `None` if no memory could have that address and size.
///
/// # Safety
/// Otherwise they are readable and unchanged for `'a`.
#[inline]
pub(crate) unsafe fn bytes_of<'a>(array: &TVMFFIByteArray) -> Option<&'a [u8]> {
    if array.data.is_null() || array.size > isize::MAX as usize {
        return (array.size == 0).then_some(&[]);
    }
    // SAFETY: the bytes are readable for `'a`, as this function requires.
    Some(unsafe { std::slice::from_raw_parts(array.data.cast(), array.size) })
}

impl Value {
    #[inline]
    pub(crate) fn as_str(&self) -> Option<&[u8]> {
        self.as_text(TextKind::Str)
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        self.as_text(TextKind::Bytes)
    }

    /// Which of the two this is, in any of their forms.
    #[inline]
    pub(crate) fn text_kind(&self) -> Option<TextKind> {
        match self.type_index() {
            index::STR | index::SMALL_STR | index::RAW_STR => Some(TextKind::Str),
            index::BYTES | index::SMALL_BYTES | index::BYTE_ARRAY_PTR => Some(TextKind::Bytes),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn as_text(&self, kind: TextKind) -> Option<&[u8]> {
        let type_index = self.type_index();
        let address = self.address();
        // SAFETY: each branch reads what a value of that index holds or points at, unless NULL.
        unsafe {
            if type_index == kind as i32 {
                bytes_of(Obj::<TVMFFIByteArray>::from_borrowed(address)?)
            } else if type_index == kind.small_index() {
                self.payload_bytes()[..SMALL_MAX].get(..self.0.length())
            } else if type_index == index::RAW_STR && kind == TextKind::Str {
                os::c_bytes(address.cast())
            } else if type_index == index::BYTE_ARRAY_PTR && kind == TextKind::Bytes {
                bytes_of(address.cast::<TVMFFIByteArray>().as_ref()?)
            } else {
                None
            }
        }
    }
}

impl Any {
    /// Copies `bytes`. `None` if there is no memory; `Any::str` turns that into an error.
    #[inline]
    pub(crate) fn text(kind: TextKind, bytes: &[u8]) -> Option<Self> {
        let size = bytes.len();
        if let Some(small) = Self::small_text(kind, bytes) {
            return Some(small);
        }
        // SAFETY: both types' body is a byte array, and the tail has room for the text and a NUL.
        let object = unsafe {
            Ref::with_tail(kind as i32, size + 1, |tail| {
                tail.copy_from_nonoverlapping(bytes.as_ptr(), size);
                tail.add(size).write(0);
                TVMFFIByteArray { data: tail.cast(), size }
            })
        };
        object.map(Self::from)
    }

    /// `None` unless the bytes fit inside a value.
    #[inline]
    pub(crate) fn small_text(kind: TextKind, bytes: &[u8]) -> Option<Self> {
        if bytes.len() > SMALL_MAX {
            return None;
        }
        Some(Self::of(Bits::new(kind.small_index(), bytes.len(), last_word(bytes))))
    }

    /// A string of the first `length` bytes of `window`, if that many fit inside a value.
    #[inline]
    pub(crate) fn small_str(window: &[u8; 8], length: usize) -> Option<Self> {
        if length > SMALL_MAX {
            return None;
        }
        let payload = u64::from_le_bytes(*window) & ((1 << (8 * length)) - 1);
        Some(Self::of(Bits::new(index::SMALL_STR, length, payload)))
    }

    /// A string that takes `buffer` over, with no copy. `None` without memory for its NUL.
    pub(crate) fn str_in(mut buffer: Vec<u8>) -> Option<Self> {
        #[repr(C)]
        struct InBuffer(TVMFFIByteArray, Vec<u8>);
        buffer.try_reserve_exact(1).ok()?;
        buffer.push(0);
        buffer.shrink_to_fit();
        let body = InBuffer(byte_array(&buffer[..buffer.len() - 1]), buffer);
        // SAFETY: the body starts with a byte array, whose bytes it owns.
        Some(unsafe { Ref::with_index(index::STR, body) }.into())
    }
}

/// Text without the UTF-8 byte-order mark that some editors save at its start.
pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
