//! Tells the code of a CEL rule from its strings and comments, without parsing it.

/// Each character with its position and its depth in brackets, or with `None` inside a string. Comments are left out.
pub fn scan(rule: &str) -> impl Iterator<Item = (usize, char, Option<usize>)> {
    let (mut depth, mut string_end, mut comment_end) = (0_usize, 0, 0);
    rule.char_indices().filter_map(move |(at, c)| {
        if at < string_end {
            return Some((at, c, None));
        }
        if at >= comment_end && rule[at..].starts_with("//") {
            comment_end = rule[at..].find('\n').map_or(rule.len(), |length| at + length);
        }
        if at < comment_end {
            return None;
        }
        if "'\"".contains(c) {
            string_end = end_of_string(rule.as_bytes(), at);
        }
        depth = depth.saturating_sub(")]}".contains(c).into());
        let here = depth;
        depth += usize::from("([{".contains(c));
        Some((at, c, Some(here)))
    })
}

/// The position after the string whose first quote is at `start`.
fn end_of_string(rule: &[u8], start: usize) -> usize {
    let is_raw = matches!(rule[..start], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let quotes = &rule[start..start + if rule[start..].starts_with(&[rule[start]; 3]) { 3 } else { 1 }];
    let mut at = start + quotes.len();
    while at < rule.len() && !rule[at..].starts_with(quotes) {
        at += if rule[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    at + quotes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_string_or_comment_hides_the_code_after_it() {
        for (rule, code) in [
            (r"'a\'(' + é", "' + é"),
            (r"r'\' + b", "r' + b"),
            ("'' + \"'\" + b", "' + \" + b"),
            ("'''it's''' + b", "' + b"),
            ("a // don't\n+ b", "a \n+ b"),
            ("'http://' + b", "' + b"),
            ("'open\\", "'"),
        ] {
            assert_eq!(scan(rule).filter_map(|(_, c, depth)| depth.map(|_| c)).collect::<String>(), code);
        }
    }
}
