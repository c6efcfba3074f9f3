//! Reads manifests as people save them, and writes YAML that `kubectl` reads back unchanged.
//!
//! Input is YAML or JSON, in UTF-8 or UTF-16, with any line ending. Empty documents are skipped, `List`s and
//! top-level arrays are flattened, anchors and `<<` are expanded, and scalars mean what they mean to `kubectl`:
//! `yes` is true and `0644` is octal. A key given twice with different values is refused.

mod files;
mod scalar;
mod size;
mod text;
mod tree;
mod write;

use std::fmt;
use std::path::Path;

use serde_json::Value;

use crate::path::{self, Step};
#[cfg(feature = "cli")]
pub(crate) use files::{is_manifest, too_large};
pub use size::parsed_size;
use tree::Lines;
pub use write::to_yaml;

/// The largest file that is read.
pub const MAX_BYTES: usize = 64 << 20;
/// The deepest nesting of lists and maps that is read.
pub const MAX_DEPTH: usize = 120;

/// One object, and where it was written.
#[derive(Clone, Debug)]
pub struct Document {
    /// Always a JSON object.
    pub value: Value,
    /// The file's name as it was given, or `<stdin>`.
    pub file: String,
    /// The line on which the object starts, from 1.
    pub line: usize,
    lines: Lines,
}

impl Document {
    /// An object that came from no file. `origin` stands in for the file's name.
    #[cfg(feature = "cli")]
    pub(crate) fn unsaved(origin: &str, value: Value) -> Self {
        Self { value, file: origin.to_owned(), line: 1, lines: Lines::at(1) }
    }

    /// The line of a field such as `spec.windows[0].schedule` or `.metadata.labels["a.b/c"]`. For a field that is
    /// absent, the line of its nearest parent.
    pub fn line_of(&self, path: &str) -> usize {
        let mut lines = &self.lines;
        for step in path::parse(path).unwrap_or_default() {
            let child = match step {
                Step::Key(key) => lines.field(&key),
                Step::Index(index) => lines.items.get(index),
                Step::Each => None,
            };
            let Some(child) = child else { break };
            lines = child;
        }
        lines.line
    }

    /// An error that points at the field `path` of this document.
    pub fn error_at(&self, path: &str, cause: impl Into<String>) -> Error {
        Error::new(&self.file, Some(self.line_of(path)), cause)
    }
}

/// Why input was refused. It prints as `FILE:LINE: CAUSE`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    pub file: String,
    pub line: Option<usize>,
    /// What is wrong and, where that is known, the fix.
    pub cause: String,
}

impl Error {
    pub(crate) fn new(file: &str, line: Option<usize>, cause: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line, cause: cause.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.file, self.cause),
            None => write!(formatter, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for Error {}

/// Reads a file, standard input (`-`), or every `.yaml`, `.yml` and `.json` file below a folder, in order of name
/// and leaving out hidden ones.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for file in files::list(path.as_ref())? {
        let (name, bytes) = files::load(&file)?;
        documents.extend(parse(&name, &bytes)?);
    }
    Ok(documents)
}

/// Reads the content of one file. `file` names it in documents and errors.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(files::too_large(file));
    }
    let at = |(line, cause)| Error::new(file, Some(line), cause);
    let text = text::decode(bytes).map_err(at)?;
    let mut documents = Vec::new();
    for (value, lines) in tree::parse(&text).map_err(at)? {
        flatten(file, value, lines, &mut documents)?;
    }
    Ok(documents)
}

fn flatten(file: &str, value: Value, lines: Lines, documents: &mut Vec<Document>) -> Result<(), Error> {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            let mut item_lines = lines.items.into_iter();
            for item in items {
                flatten(file, item, item_lines.next().unwrap_or_else(|| Lines::at(lines.line)), documents)?;
            }
        }
        Value::Object(_) if is_list(&value) => {
            let line = lines.line;
            let item_lines = lines.fields.into_iter().find(|(key, _)| key == "items");
            flatten(file, list_items(value), item_lines.map_or(Lines::at(line), |(_, lines)| lines), documents)?;
        }
        Value::Object(_) => documents.push(Document { value, file: file.to_owned(), line: lines.line, lines }),
        _ => {
            let found: String = value.to_string().chars().take(40).collect();
            let cause = format!("expected an object, with fields such as `kind: ...`, and found {found}");
            return Err(Error::new(file, Some(lines.line), cause));
        }
    }
    Ok(())
}

/// A custom kind may end in `List` too, but then its objects have names.
fn is_list(value: &Value) -> bool {
    let Some(kind) = value["kind"].as_str() else { return false };
    let has_items = matches!(value.get("items"), Some(Value::Array(_) | Value::Null));
    has_items && (kind == "List" || kind.ends_with("List") && value["metadata"]["name"].is_null())
}

/// The API server leaves the type out of the items of a built-in kind's list.
fn list_items(mut list: Value) -> Value {
    let mut items = list["items"].take();
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default();
    if !kind.is_empty() {
        for item in items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            item.entry("kind").or_insert_with(|| kind.into());
            item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
        }
    }
    items
}

#[cfg(test)]
mod tests;
