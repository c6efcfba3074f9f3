//! What JSON would cost to parse. Its length says little: ordinary objects take 13 times their bytes, nested maps 134.

/// The bytes, or somewhat more, that `json` would take as a [`serde_json::Value`]. It allocates nothing.
pub fn parsed_size(json: &[u8]) -> usize {
    // The smallest node of a tree and the smallest vector; a place in either with its spare room; an allocation.
    const MAP: usize = 640;
    const LIST: usize = 144;
    const ENTRY: usize = 100;
    const STRING: usize = 32;
    let (mut size, mut in_string, mut bytes) = (0_usize, false, json.iter().peekable());
    while let Some(byte) = bytes.next() {
        size = size.saturating_add(match (byte, in_string) {
            (b'"', _) => {
                in_string = !in_string;
                STRING / 2
            }
            (b'\\', true) => bytes.next().map_or(0, |_| 1),
            (_, true) => 1,
            (b'{', _) if bytes.peek() != Some(&&b'}') => MAP,
            (b'[', _) if bytes.peek() != Some(&&b']') => LIST,
            (b',', _) => ENTRY,
            _ => 0,
        });
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_outside_strings_counts_as_structure() {
        assert_eq!(parsed_size(br#"{"a":[1,{}],"b":[]}"#), 640 + 33 + 144 + 100 + 100 + 33);
        assert_eq!(parsed_size(br#""{[,\"{\\""#), 32 + 6);
        assert_eq!(parsed_size(br#"["\\",[1]]"#), 144 + 33 + 100 + 144);
    }
}
