//! Questions that a snapshot cannot answer, put to the API server.

use freeze_core::json::strings;
use freeze_core::{Change, Kind, Labels, Namespace, classify};
use kube::{Client, Error};
use serde_json::Value;

use crate::KnownNamespace;
use crate::rest::{Collection, get, text};

pub async fn namespace(client: &Client, name: &str) -> Result<Option<Namespace>, Error> {
    let object = get(client, &Collection::namespaces().item(name)).await?;
    Ok(object.map(|object| KnownNamespace::read(&object).namespace))
}

pub async fn workload(client: &Client, kind: Kind, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
    get(client, &Collection::workloads(kind).within(namespace).item(name)).await
}

pub fn labels_of(object: &Value) -> Labels {
    strings(&object["metadata"]["labels"], |_| true)
}

/// The name and labels of every workload of one kind in a namespace.
pub async fn workloads(client: &Client, kind: Kind, namespace: &str) -> Result<Vec<(String, Labels)>, Error> {
    let collection = Collection::workloads(kind).within(namespace).metadata_only();
    Ok(collection.list(client, |object| (text(&object["metadata"]["name"]), labels_of(&object))).await?.0)
}

/// Whether the only rollout between two states of a workload is a return to the template of its previous revision.
///
/// Nothing marks `kubectl rollout undo`, so the template is compared with the workload's own history.
pub async fn is_rollback(client: &Client, kind: Kind, old: &Value, new: &Value) -> Result<bool, Error> {
    let mut rest = new["spec"].clone();
    if let Some(spec) = rest.as_object_mut() {
        spec.insert("template".to_owned(), old["spec"]["template"].clone());
    }
    let others = classify(kind, &old["spec"].to_string(), &rest.to_string()).map_err(Error::SerdeError)?;
    if kind == Kind::CronJob || others.contains(Change::RollOut) {
        return Ok(false);
    }

    let plural = if kind == Kind::Deployment { "replicasets" } else { "controllerrevisions" };
    let selector = strings(&old["spec"]["selector"]["matchLabels"], |_| true);
    let selector: Vec<String> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let history = Collection::new("apps", "v1", plural).within(&text(&old["metadata"]["namespace"]));
    let (current, wanted) = (comparable(&old["spec"]["template"]), comparable(&new["spec"]["template"]));
    // Of each revision with another template than the current one: its number, and whether it has the wanted one.
    let earlier = |object: Value| {
        let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
        owners.find(|owner| owner["uid"] == old["metadata"]["uid"] && owner["controller"] == true)?;
        let (number, template): (i64, Value) = match kind {
            Kind::Deployment => {
                let number = object["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str()?;
                (number.parse().ok()?, comparable(&object["spec"]["template"]))
            }
            _ => (object["revision"].as_i64()?, comparable(&object["data"]["spec"]["template"])),
        };
        (template != current).then_some((number, template == wanted))
    };
    let (revisions, _) = history.labelled(&selector.join(",")).list(client, earlier).await?;
    Ok(revisions.into_iter().flatten().max_by_key(|(number, _)| *number).is_some_and(|(_, is_wanted)| is_wanted))
}

/// A pod template without what the controllers add when they record it.
fn comparable(template: &Value) -> Value {
    let mut template = template.clone();
    for (parent, key) in [("", "$patch"), ("/metadata", "creationTimestamp"), ("/metadata/labels", "pod-template-hash")]
    {
        template.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|parent| parent.remove(key));
    }
    template
}
