//! `crdkit serve`, over TLS.

use localcluster::{Client, Signal, wait_for};
use serde_json::{Value, json};

use crate::hyperconverged::example;
use crate::support::{Desk, read};

fn review(objects: Value) -> Value {
    let request = json!({"uid": "1", "desiredAPIVersion": "hco.kubevirt.io/v1", "objects": objects});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request})
}

#[test]
fn bad_requests_never_take_the_server_down() {
    let desk = Desk::new();
    let mut webhook = desk.serve(&example("proposal.yaml"));
    let client = webhook.client();
    for body in ["x", "{}", "[]", r#"{"apiVersion":"v","request":{"uid":1}}"#, &"[".repeat(200_000)] {
        for path in ["/convert", "/validate"] {
            let reply = client.send("POST", path, "application/json", body.as_bytes()).unwrap();
            assert!(reply.code == 400 && reply.body.contains("the request is not a"), "{reply:?}");
        }
    }
    let good = read(example("objects/v1beta1.yaml")).remove(0);
    let mut bad = good.clone();
    bad["spec"]["featureGates"] = json!([]);
    let mut dense = good.clone();
    dense["spec"]["values"] = json!(vec![json!({"": {"": 0}}); 160_000]);
    let answer = client.post("/validate", &json!({"request": {"uid": "1", "object": dense}})).unwrap().ok().unwrap();
    assert_eq!(answer["response"], json!({"uid": "1", "allowed": true, "warnings": []}));
    for (objects, words) in [
        (json!([dense]), "HyperConverged kubevirt-hyperconverged: .: it has so many values"),
        (json!([good, bad]), "HyperConverged kubevirt-hyperconverged: .spec.featureGates: "),
        (json!([7]), ".apiVersion"),
    ] {
        let result = &client.post("/convert", &review(objects)).unwrap().ok().unwrap()["response"]["result"];
        assert!(result["status"] == "Failure" && result["message"].as_str().unwrap().contains(words), "{result}");
        assert!(webhook.process.log().contains(words));
    }
    let answer = client.post("/convert", &review(json!(vec![good; 500]))).unwrap().ok().unwrap();
    assert_eq!(answer["response"]["convertedObjects"][499]["spec"]["deployment"], json!({"vmConsoleProxy": true}));

    webhook.process.signal(Signal::TERM).unwrap();
    assert!(webhook.process.wait().unwrap().success());
}

#[test]
fn a_new_certificate_is_served_with_no_restart_and_a_broken_one_is_not() {
    let desk = Desk::new();
    let webhook = desk.serve(&example("proposal.yaml"));
    desk.write("tls/tls.key", "half written");
    wait_for("the complaint", || webhook.process.log().contains("keeping the earlier certificate").then_some(()))
        .unwrap();
    assert_eq!(webhook.client().get("/healthz").unwrap().code, 200);
    desk.says(
        2,
        &["serve", "--mapping", &example("proposal.yaml"), "--tls-dir", "tls"],
        "not a PEM certificate and its key",
    );

    let renewed = Client::new(&webhook.url, &desk.issue_certificate());
    assert_eq!(wait_for("the new certificate", || renewed.get("/healthz").ok()).unwrap().code, 200);
}
