//! Writes text as a JSON string.
#![forbid(unsafe_code)]

/// Appends `text` in double quotes. Like upstream, this also escapes `/` and DEL, and passes
/// every byte above them as it is.
pub(crate) fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let needs_escape = |byte: &u8| matches!(byte, 0..0x20 | b'"' | b'\\' | b'/' | 0x7f);
    out.push(b'"');
    let mut rest = text;
    while let Some(at) = rest.iter().position(needs_escape) {
        out.extend_from_slice(&rest[..at]);
        out.push(b'\\');
        match rest[at] {
            byte @ (b'"' | b'\\' | b'/') => out.push(byte),
            0x08 => out.push(b'b'),
            0x0c => out.push(b'f'),
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            byte => {
                let (high, low) = (usize::from(byte >> 4), usize::from(byte & 15));
                out.extend_from_slice(&[b'u', b'0', b'0', HEX[high], HEX[low]]);
            }
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}
