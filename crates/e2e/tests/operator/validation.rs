//! Invalid policies and malformed reviews.

use std::io::{BufRead, BufReader, Write};

use e2e::manifests::{deployment, policy};
use e2e::{Cluster, allowed, contains, denied, merged};
use localcluster::{Client, ControlPlane, NAMESPACE};
use serde_json::{Value, json};

use crate::certificates::secret_value;

#[test]
fn every_invalid_example_of_the_specification_is_refused_with_its_field() {
    let ns = Cluster::shared().namespace("invalid");
    let (window, freeze) =
        (|changes| ns.window_manifest("x", true, changes), |changes| ns.freeze_manifest("x", changes));
    let exception = |changes| ns.exception_manifest("x", "f", changes);
    let no_selector = json!({"target": {"namespaceSelector": {"matchLabels": null}}});
    let sleep =
        |cron: &str| policy("SleepSchedule", "x", json!({"sleep": cron, "timezone": "UTC", "target": ns.target()}));
    for (manifest, field, fix) in [
        (window(json!({"schedule": "* * * * * *"})), "spec.schedule", "a cron expression has 5"),
        (window(json!({"schedule": "0 0 31 4 *"})), "spec.schedule", "never fires"),
        (window(json!({"duration": "90"})), "spec.duration", "a duration with a unit"),
        (window(json!({"duration": "24h"})), "spec.duration", "less than 24h"),
        (window(json!({"duration": "0s"})), "spec.duration", "more than 0"),
        (window(json!({"timezone": "PST"})), "spec.timezone", "America/Los_Angeles"),
        (window(json!({"policyRules": {"actions": []}})), "spec.policyRules.actions", "at least 1"),
        (window(json!({"policyRules": {"resources": ["Pod"]}})), "spec.policyRules.resources", "\"Deployment\""),
        (window(no_selector.clone()), "spec.target.namespaceSelector", "must not be empty"),
        (
            freeze(json!({"start": "2026-12-20T00:00:00Z", "end": "2026-12-19T00:00:00Z"})),
            "spec.end",
            "must be after start",
        ),
        (freeze(json!({"start": "2026-12-20"})), "spec.start", "date-time"),
        (freeze(json!({"policyRules": {"resources": []}})), "spec.policyRules.resources", "at least 1"),
        (freeze(no_selector.clone()), "spec.target.namespaceSelector", "must not be empty"),
        (
            freeze(json!({"target": {"objectSelector": {"matchLabels": {"a b": "c"}}}})),
            "spec.target.objectSelector",
            "not a label key",
        ),
        (exception(json!({"reason": "hotfix"})), "spec.reason", "at least 10"),
        (exception(json!({"changeFreezeName": ""})), "spec.changeFreezeName", "at least 1"),
        (exception(json!({"changeFreezeName": null})), "spec.changeFreezeName", "exactly one"),
        (exception(json!({"changeFreezeName": null, "maintenanceWindowName": "w"})), "spec.end", "needs an end"),
        (
            exception(json!({"start": "2026-12-20T00:00:00Z", "end": "2026-12-20T00:00:00Z"})),
            "spec.end",
            "must be after start",
        ),
        (exception(json!({"allow": {"actions": []}})), "spec.allow.actions", "at least 1"),
        (exception(no_selector), "spec.target.namespaceSelector", "must not be empty"),
        (sleep("8pm"), "spec.sleep", "a cron expression has 5"),
    ] {
        let reply = ns.try_create(&manifest);
        assert_eq!(reply.code, 422, "{manifest}: {}", reply.message());
        contains(&reply.message(), &[field, fix]);
    }
    let other = ns.cluster.existing("").try_create(&policy("FreezeConfig", "other", json!({})));
    contains(&other.message(), &["metadata.name must be cluster"]);
}

#[test]
fn what_is_valid_but_surprising_draws_a_warning() {
    let ns = Cluster::shared().namespace("surprise");
    let warnings = |manifest: Value| allowed(ns.try_create(&manifest)).warnings.join("\n");
    contains(&warnings(ns.window_manifest("w", true, json!({"schedule": "0 0 13 * 5"}))), &["days that match either"]);
    contains(&warnings(ns.freeze_manifest("f", json!({}))), &["could not come back"]);
    contains(&warnings(ns.exception_manifest("e", "missing", json!({}))), &["/missing was not found"]);
    assert_eq!(warnings(ns.freeze_manifest("g", json!({"policyRules": {"actions": ["UPDATE", "DELETE"]}}))), "");
}

#[test]
fn a_stored_invalid_policy_is_reported_and_stops_no_other() {
    let cluster = Cluster::install(ControlPlane::start_api_only().unwrap(), &[]);
    let (broken, sound) = (cluster.namespace("broken"), cluster.namespace("sound"));
    // With no operator yet, nobody is blocked, and the CRDs' own rules hold.
    assert_eq!(broken.try_create(&broken.window_manifest("w", true, json!({"duration": "90"}))).code, 422);
    broken.create(broken.window_manifest("cron", true, json!({"schedule": "often"})));
    broken.create(broken.window_manifest("zone", true, json!({"timezone": "PST"})));
    sound.create(sound.freeze_manifest("f", json!({"policyRules": {"actions": ["SCALE"]}})));
    broken.create(deployment("api", 1));
    sound.create(deployment("api", 1));

    cluster.start_operator(&[]);
    for (name, reason, field) in
        [("cron", "InvalidSchedule", "spec.schedule"), ("zone", "InvalidTimezone", "spec.timezone")]
    {
        let status = broken.observed(&format!("maintenancewindows/{name}"))["status"].clone();
        let ready = &status["conditions"][0];
        assert_eq!([&ready["type"], &ready["status"], &ready["reason"]], ["Ready", "False", reason]);
        assert_eq!(status["active"], false);
        broken.wait_for_event(reason, &[field]);
    }
    denied(broken.roll_out("deployments/api"), &["counts as closed because of spec.schedule"]);
    assert_eq!(cluster.metric("invalid_policies", &["MaintenanceWindow"]), Some(2.0));
    denied(sound.scale("deployments/api", 2), &["denies SCALE"]);
    allowed(sound.roll_out("deployments/api"));

    allowed(broken.patch("maintenancewindows/cron", json!({"metadata": {"labels": {"note": "broken"}}})));
    broken.amend("maintenancewindows/zone", json!({"timezone": "UTC"}));
    allowed(broken.roll_out("deployments/api"));
}

#[test]
fn a_malformed_or_oversized_review_gets_a_4xx() {
    let cluster = Cluster::shared();
    let ca = secret_value(&cluster.existing(NAMESPACE), "ca.crt");
    let webhook = Client::new(&format!("https://127.0.0.1:{}", cluster.ports.webhook), &ca);
    let send = |body: &[u8]| webhook.send("POST", "/validate", "application/json", body).unwrap();
    let review = |changes: Value| {
        let request = json!({
            "uid": "1", "operation": "UPDATE", "namespace": "default", "userInfo": {},
            "resource": {"group": "apps", "resource": "deployments"},
            "object": deployment("a", 1), "oldObject": deployment("a", 2),
        });
        json!({"request": merged(request, changes)}).to_string().into_bytes()
    };
    assert_eq!(send(&review(json!({}))).json()["response"], json!({"uid": "1", "allowed": true}));
    let bodies = [
        b"{".to_vec(),
        b"{}".to_vec(),
        b"\xff\xfe".to_vec(),
        "[".repeat(100_000).into_bytes(),
        review(json!({"oldObject": null})),
        review(json!({"object": {"spec": 5}})),
        review(json!({"operation": "EXPLODE"})),
    ];
    for body in bodies {
        let reply = send(&body);
        assert_eq!(reply.code, 400, "{}", reply.body);
        contains(&reply.body, &["not an admission.k8s.io/v1 AdmissionReview"]);
    }

    // A policy that is too dense to parse is refused as a new spec, and can still be annotated and deleted.
    let dense = json!({"metadata": {"name": "a"}, "spec": {"values": vec![json!({"": 0}); 70_000]}});
    let resource = json!({"group": "freeze-operator.io", "resource": "changefreezes"});
    for (operation, is_allowed) in [("CREATE", false), ("UPDATE", true), ("DELETE", true)] {
        let request =
            json!({"uid": "1", "operation": operation, "resource": resource, "object": dense, "oldObject": dense});
        let reply = send(json!({"request": request}).to_string().as_bytes());
        assert_eq!(reply.json()["response"]["allowed"], is_allowed, "{operation}");
        assert_eq!(reply.body.contains("has too many values"), !is_allowed, "{}", reply.body);
    }

    // The refusal comes on the announcement alone: no byte of the body is sent.
    let mut stream = e2e::tls::connect(cluster.ports.webhook, &ca).unwrap();
    write!(stream, "POST /validate HTTP/1.1\r\nHost: operator\r\nContent-Length: {}\r\n\r\n", (16 << 20) + 1).unwrap();
    contains(&BufReader::new(stream).lines().next().unwrap().unwrap(), &["413"]);
}
