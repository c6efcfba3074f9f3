//! Reads an iCalendar file into components and properties, each with the line on which it starts.
//!
//! The `icalendar` crate keeps no line numbers, and cannot mend a character that a fold has cut in two.

use anyhow::{Result, anyhow};

/// Calendars nest three deep. The limit keeps a hostile file from exhausting the stack.
const DEEPEST: usize = 16;
/// More than a real export of the largest size has. Each line takes about 500 bytes of memory, however short it is.
const MOST_LINES: usize = 2_500_000;

#[derive(Debug)]
pub struct Property {
    /// In upper case, as are the names of its parameters.
    pub name: String,
    parameters: Vec<(String, String)>,
    pub value: String,
    /// `FILE:LINE`.
    pub place: String,
}

impl Property {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The value as text, with its escapes undone.
    pub fn text(&self) -> String {
        let (mut text, mut chars) = (String::new(), self.value.chars());
        while let Some(c) = chars.next() {
            text.push(match (c == '\\').then(|| chars.next()).flatten() {
                Some('n' | 'N') => '\n',
                escaped => escaped.unwrap_or(c),
            });
        }
        text.trim().to_owned()
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {}: {cause}", self.place, self.name)
    }
}

#[derive(Debug, Default)]
pub struct Component {
    pub name: String,
    pub place: String,
    properties: Vec<Property>,
    pub children: Vec<Component>,
}

impl Component {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        self.all(name).next()
    }

    pub fn says(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|property| property.value.eq_ignore_ascii_case(value))
    }
}

/// The outermost components: one calendar, or several if files were joined.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Component>> {
    let mut open = vec![Component::default()];
    let lines = unfold(&to_utf8(file, bytes)?);
    if let Some((number, _)) = lines.get(MOST_LINES) {
        return Err(anyhow!(
            "{file}:{number}: a calendar may have at most {MOST_LINES} lines; export a shorter period"
        ));
    }
    for (number, line) in lines {
        let place = format!("{file}:{number}");
        let line =
            String::from_utf8(line).map_err(|_| anyhow!("{place}: this line is not UTF-8; save the file as UTF-8"))?;
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == '\u{1a}');
        if line.is_empty() {
            continue;
        }
        let property = property(line, &place).ok_or_else(|| {
            anyhow!("{place}: expected NAME:VALUE; a line that continues the last must start with a space")
        })?;
        let (name, depth) = (property.value.to_uppercase(), open.len());
        match (property.name.as_str(), open.last_mut()) {
            ("BEGIN", _) if depth > DEEPEST => {
                return Err(property.error("too many components are open; an END is missing"));
            }
            ("BEGIN", _) if (depth == 1) == (name == "VCALENDAR") => {
                open.push(Component { name, place, ..Component::default() })
            }
            (_, _) if depth == 1 => return Err(anyhow!("{place}: expected BEGIN:VCALENDAR")),
            ("END", Some(last)) if last.name == name => {
                let finished = open.pop();
                open.last_mut().into_iter().zip(finished).for_each(|(parent, child)| parent.children.push(child));
            }
            ("BEGIN" | "END", Some(last)) => {
                return Err(property.error(format!("expected END:{}, for the BEGIN at {}", last.name, last.place)));
            }
            (_, last) => last.into_iter().zip([property]).for_each(|(last, property)| last.properties.push(property)),
        }
    }
    match open.pop() {
        Some(root) if open.is_empty() && !root.children.is_empty() => Ok(root.children),
        Some(last) if !open.is_empty() => {
            Err(anyhow!("{}: this {} has no END; the file may be cut short", last.place, last.name))
        }
        _ => Err(anyhow!("{file}:1: expected BEGIN:VCALENDAR, but the file is empty")),
    }
}

/// PowerShell's `>` saves UTF-16.
fn to_utf8(file: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let unit = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => u16::from_be_bytes,
        _ => return Ok(bytes.to_vec()),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    let text =
        String::from_utf16(&units).map_err(|_| anyhow!("{file}: this UTF-16 text is damaged; save it as UTF-8"))?;
    Ok(text.into_bytes())
}

/// Joins each line with those that continue it. This comes before decoding, as a fold may split a character.
/// It stops one line past the limit.
fn unfold(bytes: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut lines: Vec<(usize, Vec<u8>)> = Vec::new();
    for (number, mut line) in (1..).zip(bytes.split(|byte| *byte == separator)) {
        while let [rest @ .., b'\r'] = line {
            line = rest;
        }
        match (line, lines.last_mut()) {
            ([], _) => {}
            ([b' ' | b'\t', rest @ ..], Some((_, last))) => last.extend(rest),
            _ => lines.push((number, line.to_vec())),
        }
        if lines.len() > MOST_LINES {
            break;
        }
    }
    lines
}

fn property(line: &str, place: &str) -> Option<Property> {
    // Outlook's zone names have colons and semicolons inside their quotes.
    let unquoted = |wanted: char| {
        let mut quoted = false;
        move |c: char| {
            quoted ^= c == '"';
            c == wanted && !quoted
        }
    };
    let (head, value) = line.split_once(unquoted(':'))?;
    let mut parts = head.split(unquoted(';'));
    let name = parts
        .next()
        .map(str::trim)
        .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)))?;
    let parameter = |part: &str| {
        part.split_once('=').map(|(key, value)| (key.trim().to_uppercase(), value.trim_matches('"').into()))
    };
    let parameters = parts.filter_map(parameter).collect();
    Some(Property { name: name.to_uppercase(), parameters, value: value.trim().to_owned(), place: place.to_owned() })
}
