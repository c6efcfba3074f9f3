//! The AdmissionReview on the wire. Only the fields that a decision needs are read, in one pass and in place.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crdkit::documents::parsed_size;
use freeze_core::{Labels, Spec, User};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The most memory for a `spec` that is parsed whole, which is 3 MiB of ordinary JSON. etcd stores half of that.
const LARGEST_PARSED: usize = 48 << 20;

#[derive(Deserialize)]
pub struct Review<'a> {
    #[serde(borrow)]
    pub request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource: Resource<'a>,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    pub operation: Operation,
    #[serde(default, deserialize_with = "user")]
    pub user_info: User,
    #[serde(borrow)]
    pub object: Option<Object<'a>>,
    #[serde(borrow)]
    pub old_object: Option<Object<'a>>,
    pub dry_run: Option<bool>,
}

#[derive(Deserialize)]
pub struct Resource<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub resource: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Object<'a> {
    #[serde(borrow, default)]
    api_version: Cow<'a, str>,
    #[serde(borrow, default)]
    pub metadata: Metadata<'a>,
    #[serde(borrow, default)]
    pub spec: Spec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
    labels: Option<Labels>,
    #[serde(borrow)]
    creation_timestamp: Option<Cow<'a, str>>,
    pub deletion_timestamp: Option<serde::de::IgnoredAny>,
}

fn user<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<User, D::Error> {
    #[derive(Deserialize)]
    struct UserInfo {
        username: Option<String>,
        groups: Option<Vec<String>>,
    }
    let UserInfo { username, groups } = UserInfo::deserialize(deserializer)?;
    Ok(User { name: username.unwrap_or_default(), groups: groups.unwrap_or_default() })
}

impl Object<'_> {
    pub fn labels(&self) -> &Labels {
        static NONE: Labels = Labels::new();
        self.metadata.labels.as_ref().unwrap_or(&NONE)
    }

    /// What names it, with no `spec`.
    pub fn head(&self) -> Value {
        let Metadata { name, namespace, uid, creation_timestamp: created, .. } = &self.metadata;
        let metadata = json!({"name": name, "namespace": namespace, "uid": uid, "creationTimestamp": created});
        json!({"apiVersion": self.api_version, "metadata": metadata})
    }

    /// Its head and its whole `spec`, for the few decisions that need that. `None` if it is too large or too deep.
    pub fn parsed(&self) -> Option<Value> {
        let size = self.spec.fields().map(|(name, text)| 200 + name.len() + parsed_size(text.as_bytes()));
        if size.sum::<usize>() > LARGEST_PARSED {
            return None;
        }
        let fields = self.spec.fields().map(|(name, text)| Some((name, serde_json::from_str::<Value>(text).ok()?)));
        let mut object = self.head();
        object["spec"] = fields.collect::<Option<Value>>()?;
        Some(object)
    }
}

impl<'a> Request<'a> {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    /// The object before and after. On creation and deletion, the one that there is stands for both.
    pub fn states(&self) -> Result<(&Object<'a>, &Object<'a>), Failure> {
        match (self.operation, &self.old_object, &self.object) {
            (Operation::Update, Some(old), Some(new)) => Ok((old, new)),
            (Operation::Create, _, Some(object)) | (Operation::Delete, Some(object), _) => Ok((object, object)),
            _ => Err(Failure::Malformed("it lacks the object or oldObject that its operation needs".to_owned())),
        }
    }
}

/// Why there is no answer. The API server then applies the failure policy.
#[derive(Debug)]
pub enum Failure {
    Malformed(String),
    /// Something that the answer depends on is not known.
    Unknown(String),
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Unknown(freeze_cluster::rest::describe(&error))
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    #[serde(rename = "status", skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    code: u16,
    reason: &'static str,
    message: String,
}

impl Refusal {
    pub fn forbidden(message: String) -> Self {
        Self { code: 403, reason: "Forbidden", message }
    }

    pub fn invalid(message: String) -> Self {
        Self { code: 422, reason: "Invalid", message }
    }
}

impl Answer {
    pub fn to_review(&self, uid: &str) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Review<'a> {
            api_version: &'a str,
            kind: &'a str,
            response: Response<'a>,
        }
        #[derive(Serialize)]
        struct Response<'a> {
            uid: &'a str,
            allowed: bool,
            #[serde(flatten)]
            answer: &'a Answer,
        }
        let response = Response { uid, allowed: self.refusal.is_none(), answer: self };
        serde_json::to_vec(&Review { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
            .unwrap_or_default()
    }
}
