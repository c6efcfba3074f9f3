//! FreezeConfig, applied with no restart, and its feature gates.

use e2e::manifests::{deployment, schemaless_crd};
use e2e::{Cluster, allowed, contains, denied, eventually, eventually_eq, in_seconds, merged};
use serde_json::{Value, json};

use crate::cron_jobs::assert_restored;
use crate::gitops;

fn gate(name: &str, state: &str) -> Value {
    json!({"featureGates": [{"name": name, "state": state}]})
}

#[test]
fn each_setting_applies_live() {
    let cluster = Cluster::start_without_controllers();
    let (platform, team) = (cluster.namespace("platform"), cluster.namespace("team"));
    team.create(deployment("api", 1));
    platform.freeze("f", json!({"target": team.target()}));

    // A name is text, whatever it has in it.
    let odd = r#"it's "odd" \ ']) || true"#;
    cluster.configure(json!({"exemptions": {"users": [odd], "groups": ["oncall"], "autoscalers": ["scaler"]}}));
    allowed(team.by(odd, &[]).roll_out("deployments/api"));
    allowed(team.by("responder", &["oncall"]).roll_out("deployments/api"));
    allowed(team.by("scaler", &[]).scale("deployments/api", 2));
    denied(team.by("scaler", &[]).roll_out("deployments/api"), &["ROLL_OUT"]);
    eventually("the exempt to have a webhook of their own", || {
        cluster.webhooks().contains(&"exempt.freeze-operator.io".to_owned())
    });
    denied(team.roll_out("deployments/api"), &["ROLL_OUT"]);

    cluster.configure(json!({"maxExceptionDuration": "2h"}));
    let lasting =
        |seconds| platform.try_create(&platform.exception_manifest("e", "f", json!({"end": in_seconds(seconds)})));
    contains(&lasting(3 * 3600).message(), &["spec.end", "may last 2h"]);
    allowed(lasting(3600));

    cluster.configure(json!({"governingNamespaces": ["elsewhere"]}));
    allowed(team.roll_out("deployments/api"));
    contains(
        &allowed(team.try_create(&team.freeze_manifest("own", json!({})))).warnings.concat(),
        &["governingNamespaces"],
    );
    team.observed("changefreezes/own");
    denied(team.roll_out("deployments/api"), &["/own denies"]);

    platform.create(deployment("tool", 2));
    cluster.configure(json!({"sleep": {"namespaceSelector": {"matchLabels": {"may-sleep": "yes"}}}}));
    platform.desire("Suspended");
    platform.wait_for_event("InvalidAnnotation", &["stays awake", "may-sleep=yes"]);
    assert_eq!(platform.field("deployments/tool", "/spec/replicas"), 2);
    allowed(cluster.existing("").delete("freezeconfigs/cluster"));
    platform.wait("deployments/tool", "/spec/replicas", 0);
}

#[test]
fn gates_warn_show_in_status_and_switch_their_features() {
    let cluster = Cluster::start_without_controllers();
    let warnings = cluster
        .configure(json!({"featureGates": [{"name": "Teleport"}, {"name": "OrderedWake", "state": "Disabled"}]}));
    contains(&warnings.concat(), &["Teleport", "is unknown", "OrderedWake", "consider removing it"]);
    let expected = json!([
        {"name": "GitOpsPause", "phase": "Beta", "state": "Enabled"},
        {"name": "OrderedWake", "phase": "Beta", "state": "Disabled"},
        {"name": "NarrowWebhookScope", "phase": "Alpha", "state": "Disabled"},
    ]);
    assert_eq!(cluster.existing("").field("freezeconfigs/cluster", "/status/featureGates"), expected);

    // No Pod here ever becomes ready, so the second wave waits until the gate is switched off.
    cluster.configure(json!({}));
    let ns = cluster.namespace("gates");
    ns.create(deployment("db", 1));
    ns.create(merged(
        deployment("web", 2),
        json!({"metadata": {"annotations": {"freeze-operator.io/wake-order": "1"}}}),
    ));
    ns.sleep();
    ns.wait("deployments/db", "/spec/replicas", 0);
    ns.desire("Running");
    ns.wait("deployments/db", "/spec/replicas", 1);
    ns.wait_for_status("Waking");
    assert_eq!(ns.field("deployments/web", "/spec/replicas"), 0);
    cluster.configure(gate("OrderedWake", "Disabled"));
    ns.wait("deployments/web", "/spec/replicas", 2);

    // The CRD arrives after the freeze.
    ns.freeze("f", gitops::pausing());
    if cluster.install_third_party(&gitops::CRDS[..1]) {
        let original = ns.create(gitops::application("app", &ns));
        ns.wait("applications/app", "/spec/syncPolicy/automated", Value::Null);
        cluster.configure(gate("GitOpsPause", "Disabled"));
        assert_restored(&ns, "applications/app", &original);
        cluster.configure(json!({}));
        ns.wait("applications/app", "/spec/syncPolicy/automated", Value::Null);
    }
}

#[test]
fn a_recipe_holds_another_kind_and_removing_it_releases_that() {
    let cluster = Cluster::start_without_controllers();
    let recipe = |field: &str, value: Value| json!({"sleep": {"recipes": [{"group": "example.com", "kind": "Widget", "field": field, "value": value}]}});
    let ready = || cluster.existing("").field("freezeconfigs/cluster", "/status/conditions/0/message").to_string();
    cluster.configure(recipe("spec.power.mode", json!("off")));
    eventually("the missing kind to be reported", || ready().contains("serves no namespaced kind Widget"));
    cluster.install_crd(&schemaless_crd("example.com", "Widget"));
    eventually("the missing right to be reported", || ready().contains("sleep.extraRules"));

    let ns = cluster.namespace("recipe");
    let original = ns.create(e2e::manifests::object("example.com/v1", "Widget", "w", json!({"size": 3})));
    ns.create(deployment("api", 1));
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "uid": original["metadata"]["uid"], "controller": true});
    let child = ns.create(merged(deployment("child", 1), json!({"metadata": {"ownerReferences": [owner]}})));
    ns.sleep();
    ns.wait("deployments/api", "/spec/replicas", 0);
    let rule = ["sleep.extraRules[0].apiGroups={example.com}", "sleep.extraRules[0].resources={widgets}"];
    cluster.plane.install_chart(&rule).unwrap().ok().unwrap();
    ns.wait("widgets/w", "/spec", json!({"size": 3, "power": {"mode": "off"}}));
    eventually_eq(ready, "\"The settings are in effect\"");
    assert_eq!(ns.get("deployments/child"), child);

    cluster.configure(recipe("spec.size", json!(0)));
    ns.wait("widgets/w", "/spec", json!({"size": 0}));
    // While the operator is away, the recipe goes, and so does the API version that the ledger names.
    cluster.kill_operator();
    allowed(cluster.existing("").delete("freezeconfigs/cluster"));
    let crd = "customresourcedefinitions/widgets.example.com";
    let v1 = cluster.existing("").field(crd, "/spec/versions/0");
    let versions = [merged(v1.clone(), json!({"served": false})), merged(v1, json!({"name": "v2", "storage": false}))];
    allowed(cluster.existing("").patch(crd, json!({"spec": {"versions": versions}})));
    let discovered = || cluster.api().get("/apis/example.com").unwrap().json()["preferredVersion"]["version"].clone();
    eventually_eq(|| (discovered(), ns.get("widgets/w")), (json!("v2"), Value::Null));
    cluster.start_operator(&[]);
    let in_v2 = ns.path("widgets/w").replace("/v1/", "/v2/");
    eventually_eq(|| ns.api.get(&in_v2).unwrap().json()["spec"].clone(), original["spec"].clone());
    ns.wait_for_event("LeftRunning", &["/child", "Widget", "has no recipe"]);
}

#[test]
fn with_the_narrow_scope_and_the_operator_down_only_governed_namespaces_notice() {
    let cluster = Cluster::start_without_controllers();
    let (frozen, both, free, finished) = (
        cluster.namespace("frozen"),
        cluster.namespace("both"),
        cluster.namespace("free"),
        cluster.namespace("finished"),
    );
    for ns in [&frozen, &both, &free, &finished] {
        ns.create(deployment("api", 1));
    }
    allowed(both.patch_metadata(json!({"labels": {"tier": "gold"}})));
    frozen.freeze("f", json!({}));
    finished.freeze("f", json!({"end": in_seconds(-60)}));
    both.freeze("by-name", json!({"enforcement": "Audit"}));
    both.freeze("by-tier", json!({"enforcement": "Warn", "target": {"namespaceSelector": {"matchLabels": {"suite": null, "tier": "gold"}}}}));
    cluster.configure(gate("NarrowWebhookScope", "Enabled"));
    eventually("the scope to narrow", || cluster.webhooks().contains(&"workloads-2.freeze-operator.io".to_owned()));
    allowed(both.roll_out("deployments/api"));
    assert_eq!(
        cluster.metric("unenforced_requests_total", &["Warn"]),
        Some(1.0),
        "two selectors must not mean two calls"
    );
    denied(frozen.patch_metadata(json!({"labels": {"suite": null}})), &["the label change"]);

    cluster.kill_operator();
    eventually("the narrow scope to be in force", || free.roll_out("deployments/api").success());
    allowed(finished.roll_out("deployments/api"));
    allowed(free.patch_metadata(json!({"labels": {"team": "a"}})));
    contains(&frozen.roll_out("deployments/api").message(), &["failed calling webhook"]);
    contains(&frozen.patch_metadata(json!({"labels": {"suite": null}})).message(), &["failed calling webhook"]);
    allowed(
        cluster
            .api()
            .post("/api/v1/namespaces", &json!({"metadata": {"name": "new", "labels": {"suite": frozen.name}}}))
            .unwrap(),
    );
    contains(&cluster.existing("new").try_create(&deployment("api", 1)).message(), &["failed calling webhook"]);
}

#[test]
fn the_longest_exemptions_are_registered_beside_long_selectors_and_beside_many() {
    let cluster = Cluster::start_without_controllers();
    let ns = cluster.namespace("limits");
    ns.create(deployment("api", 1));
    let selecting = |key: &str, values: Vec<String>| json!({"target": {"namespaceSelector": {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}}});
    let names = |length: usize, count: usize| (0..count).map(|n| format!("{n:0length$}")).collect::<Vec<_>>();
    let registered = || {
        let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/freeze-operator";
        cluster.api().get(path).unwrap().body
    };
    let (most, long) = (names(300, 100), names(60, 700));
    ns.freeze("long", selecting("long", long.clone()));
    let exemptions = json!({"exemptions": {"users": most, "groups": most, "autoscalers": most}});
    cluster.configure(merged(gate("NarrowWebhookScope", "Enabled"), exemptions));
    let has = |value: &str| registered().contains(&format!("\\\"{value}\\\""));
    eventually("a narrow scope with the exemptions", || has(&most[99]) && has(&long[699]));

    // A stale scope would leave this namespace's freeze unenforced.
    ns.delete("changefreezes/long");
    for key in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        ns.freeze(key, selecting(key, names(1, 1)));
    }
    ns.freeze("own", json!({"target": {"namespaceSelector": {"matchLabels": {"suite": null, "kubernetes.io/metadata.name": ns.name}}}}));
    eventually("the freeze to be enforced", || ns.roll_out("deployments/api").code == 403);
    assert!(!cluster.webhooks().contains(&"workloads-2.freeze-operator.io".to_owned()));
}
