//! Requests for objects as plain JSON, so that no field is lost and no unexpected one is an error.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use freeze_core::json::text;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::{Client, Error};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// Small enough that one page of large objects is a few megabytes.
const PAGE: usize = 100;

/// Escapes one path segment or query value, so that a user's text cannot change what is asked for.
pub fn escape(text: &str) -> String {
    let only_dots = text.bytes().all(|byte| byte == b'.');
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || (byte == b'.' && !only_dots) {
            escaped.push(char::from(byte));
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

/// All the objects of one resource, in the cluster or in one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collection {
    group: String,
    version: String,
    plural: String,
    namespace: Option<String>,
    query: String,
    metadata_only: bool,
}

impl Collection {
    /// The core group is the empty one.
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        let [group, version, plural] = [group, version, plural].map(escape);
        Self { group, version, plural, namespace: None, query: String::new(), metadata_only: false }
    }

    pub fn namespaces() -> Self {
        Self::new("", "v1", "namespaces")
    }

    pub fn workloads(kind: freeze_core::Kind) -> Self {
        Self::new(kind.group(), "v1", kind.plural())
    }

    /// One of our own kinds, in each version that the cluster may serve.
    pub fn policies(kind: freeze_core::PolicyKind) -> Vec<Self> {
        freeze_api::VERSIONS.map(|version| Self::new(freeze_api::GROUP, version, kind.plural())).into()
    }

    /// An empty name is the whole cluster.
    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(escape(namespace)).filter(|name| !name.is_empty()), ..self }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { query: format!("{}&labelSelector={}", self.query, escape(selector)), ..self }
    }

    pub fn with_fields(self, selector: &str) -> Self {
        Self { query: format!("{}&fieldSelector={}", self.query, escape(selector)), ..self }
    }

    /// Lists and watches give only `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub fn path(&self) -> String {
        let root = if self.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", self.group) };
        let scope = self.namespace.as_ref().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("{root}/{}{scope}/{}", self.version, self.plural)
    }

    /// The path of one object.
    pub fn item(&self, name: &str) -> String {
        format!("{}/{}", self.path(), escape(name))
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether objects are stored in this version, by the hash of it that discovery shows to every user.
    async fn is_stored(&self, client: &Client) -> bool {
        let discovered =
            get(client, &format!("/apis/{}/{}", self.group, self.version)).await.ok().flatten().unwrap_or_default();
        discovered["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|resource| resource["name"] == *self.plural)
            .any(|resource| {
                let digest = Sha256::digest(format!("{}/{}/{}", self.group, self.version, text(&resource["kind"])));
                resource["storageVersionHash"] == BASE64_STANDARD.encode(&digest[..8])
            })
    }

    /// Several versions of one resource, with the stored one first. Only that one works while conversion is down.
    pub async fn stored_first<'c>(client: &Client, versions: &'c [Self]) -> Vec<&'c Self> {
        let mut ordered: Vec<&Self> = versions.iter().collect();
        for (position, version) in versions.iter().enumerate().skip(1) {
            if version.is_stored(client).await {
                ordered.swap(0, position);
            }
        }
        ordered
    }

    /// `shape` is the kind that a metadata-only answer has.
    pub(crate) fn request(&self, parameters: &str, shape: &str) -> Result<http::Request<Vec<u8>>, Error> {
        let partial = format!("application/json;as={shape};g=meta.k8s.io;v=v1");
        let request = http::Request::get(format!("{}?{parameters}{}", self.path(), self.query));
        let request = request.header(ACCEPT, if self.metadata_only { &partial } else { "application/json" });
        request.body(Vec::new()).map_err(Error::HttpError)
    }

    /// Every object as `keep` cuts it down, with the `resourceVersion` of the list.
    pub async fn list<T>(&self, client: &Client, keep: impl Fn(Value) -> T) -> Result<(Vec<T>, String), Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Value,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let (mut kept, mut token) = (Vec::new(), String::new());
        loop {
            let request =
                self.request(&format!("limit={PAGE}&continue={}", escape(&token)), "PartialObjectMetadataList")?;
            let body = client.request_text(request).await?;
            let page: Page<'_> = serde_json::from_str(&body).map_err(Error::SerdeError)?;
            kept.extend(page.items.into_iter().flatten().map(|raw| keep(read_object(raw))));
            token = text(&page.metadata["continue"]);
            if token.is_empty() {
                return Ok((kept, text(&page.metadata["resourceVersion"])));
            }
        }
    }
}

/// Parses one object. Where it nests deeper than serde_json follows, that part becomes `null`, so that one strange
/// object never stops a list or a watch.
pub(crate) fn read_object(raw: &RawValue) -> Value {
    fn read(raw: &RawValue, levels: u8) -> Value {
        serde_json::from_str(raw.get()).unwrap_or_else(|_| {
            let fields = serde_json::from_str::<std::collections::BTreeMap<String, &RawValue>>(raw.get()).ok();
            let fields = fields.filter(|_| levels > 0);
            fields.map_or(Value::Null, |fields| {
                fields.into_iter().map(|(key, raw)| (key, read(raw, levels - 1))).collect()
            })
        })
    }
    read(raw, 4)
}

/// The HTTP status with which the API server refused, if it did.
pub fn refusal_code(error: &Error) -> Option<u16> {
    if let Error::Api(status) = error { Some(status.code) } else { None }
}

/// The API server's own message, or else the error with its causes.
pub fn describe(error: &Error) -> String {
    if let Error::Api(status) = error {
        return status.message.clone();
    }
    let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    format!("no answer from the API server: {}", root.map(ToString::to_string).unwrap_or_default())
}

/// Whether `a` is a later `resourceVersion` of an object than `b`. Where they are not numbers, any other one is.
pub fn is_newer(a: &str, b: &str) -> bool {
    a.parse::<u128>().ok().zip(b.parse::<u128>().ok()).map_or(a != b, |(a, b)| a > b)
}

/// The object at `path`, or `None` if there is none.
pub async fn get(client: &Client, path: &str) -> Result<Option<Value>, Error> {
    match send(client, Method::GET, path, "application/json", &Value::Null).await {
        Err(error) if refusal_code(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

pub const MERGE_PATCH: &str = "application/merge-patch+json";

/// Any request. A `null` body is none.
pub async fn send(
    client: &Client,
    method: Method,
    path: &str,
    content_type: &str,
    body: &Value,
) -> Result<Value, Error> {
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
    let answer = client.request_text(request.map_err(Error::HttpError)?).await?;
    Ok(read_object(serde_json::from_str(&answer).map_err(Error::SerdeError)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        let deployments = Collection::new("apps", "v1", "deployments").within("..");
        assert_eq!(
            deployments.item("a.b/../c?x=1"),
            "/apis/apps/v1/namespaces/%2E%2E/deployments/a.b%2F..%2Fc%3Fx%3D1"
        );
    }

    #[test]
    fn an_object_that_nests_too_deeply_keeps_its_other_fields() {
        let deep = format!("{}{}", "[".repeat(5_000), "]".repeat(5_000));
        let json = format!(r#"{{"metadata": {{"name": "a"}}, "spec": {{"suspend": true, "values": {deep}}}}}"#);
        let object = read_object(serde_json::from_str(&json).unwrap());
        assert_eq!(object, serde_json::json!({"metadata": {"name": "a"}, "spec": {"suspend": true, "values": null}}));
    }
}
