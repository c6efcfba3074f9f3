//! `crdkit lint`. How it judges examples is compared with the API server in `cluster::validation`.

use serde_json::json;

use crate::support::{Desk, data, fields, findings, widgets};

#[test]
fn each_guardrail_fails_alone_and_can_be_switched_off() {
    let desk = Desk::new();
    let good = widgets(
        "example.com",
        &[("v1", fields("a: {type: string}")), ("v2", fields("a: {type: string, description: d}"))],
    );
    desk.write("crd.json", &good);
    assert_eq!(desk.json(0, &["lint", "crd.json"]), json!({"ok": true, "findings": []}));
    let spec = "/spec/versions/1/schema/openAPIV3Schema/properties/spec";
    for (pointer, value, expected) in [
        (format!("{spec}/properties/a/description"), json!("d".repeat(256 << 10)), "size"),
        ("/spec/versions/1/storage".into(), json!(true), "storage-version"),
        ("/spec/versions/0/subresources".into(), json!({}), "status-subresource"),
        (format!("{spec}/properties/a/type"), json!("integer"), "conversion-webhook"),
    ] {
        let mut crd = good.clone();
        *crd.pointer_mut(&pointer).unwrap() = value;
        desk.write("crd.json", crd);
        assert_eq!(findings(&desk.json(1, &["lint", "crd.json"])), [format!("error {expected}")]);
        desk.run(0, &["lint", "crd.json", "--skip", expected]);
        desk.run(0, &["lint", "crd.json", "--skip", &format!("{expected}:widgets.example.com")]);
        desk.run(1, &["lint", "crd.json", "--skip", &format!("{expected}:others.example.com")]);
    }
    desk.says(2, &["lint", "crd.json", "--skip", "sise"], "the rules are size, ");
}

#[test]
fn a_schemaless_root_lacks_structure_and_status_fields() {
    let desk = Desk::new();
    let mut crd = widgets("example.com", &[("v1", fields(""))]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    desk.write("crd.json", crd);
    let expected = [
        "error structural .",
        "error conditions .status.conditions",
        "error observed-generation .status.observedGeneration",
    ];
    assert_eq!(findings(&desk.json(1, &["lint", "crd.json"])), expected);
}

#[test]
fn a_bad_example_is_named_with_its_line() {
    let desk = Desk::new();
    desk.write("crd.json", widgets("example.com", &[("v1", fields("size: {type: integer, minimum: 1}"))]));
    let head = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n";
    desk.write("examples/a.yaml", format!("apiVersion: v1\nkind: Namespace\n---\n{head}spec:\n  size: 0\n"));
    let lint = ["lint", "crd.json", "--examples", "examples"];
    desk.says(
        1,
        &lint,
        ".spec.size: in Widget w, is 0, and the minimum is 1 [examples]\n            at examples/a.yaml:8",
    );
    desk.write("examples/a.yaml", head.replace("Widget", "Wigdet"));
    desk.says(1, &lint, "match none of these CRDs");
    desk.write("examples/a.yaml", head.replace("/v1", "/v2"));
    desk.says(1, &lint, "does not serve this version");
    desk.write("examples/a.yaml", "apiVersion: v1\nkind: Namespace\n");
    desk.says(2, &lint, "holds no object of these CRDs");
}

#[test]
fn an_outsize_rule_is_left_to_the_api_server() {
    let desk = Desk::new();
    let lint = |rule: &str, length: usize, code: i32, message: &str| {
        let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"a": vec![1; length]}});
        desk.write("w.json", widget);
        let rules = json!([{"rule": rule}]);
        let spec = fields(&format!("a: {{type: array, items: {{type: integer}}, x-kubernetes-validations: {rules}}}"));
        desk.write("crd.json", widgets("example.com", &[("v1", spec)]));
        desk.says(code, &["lint", "crd.json", "--examples", "w.json"], message);
    };
    let cubic = "self.all(a, self.all(b, self.all(c, a + b + c < 0)))";
    for rule in [
        format!("{}true{}", "(".repeat(5000), ")".repeat(5000)),
        format!("{}''{} == ''", "('))' + ".repeat(40), ")".repeat(40)),
        format!("{}1 > 0", "1 + ".repeat(50_000)),
        format!("{}1 > 0", "1+".repeat(8000)),
        format!("self{}", ".a".repeat(8000)),
        cubic.to_owned(),
        format!("// don't\n{cubic}"),
    ] {
        lint(&rule, 101, 0, "cannot be evaluated here");
    }
    lint(cubic, 10, 1, "failed rule");
    lint("self.all(a, a > 0) && self.all(b, b > 0) && self.all(c, c < 0)", 101, 1, "failed rule");
    lint(&format!("{}1 < 0", "1+".repeat(1999)), 1, 1, "failed rule");
    lint("!!true", 1, 0, "0 errors");
}

#[test]
fn a_long_list_stops_only_the_rules_that_loop_over_it() {
    let desk = Desk::new();
    let unique = |list: &str| json!({"rule": format!("self.{list}.all(x, self.{list}.exists_one(y, x == y))")});
    let rules = json!([unique("short"), unique("long")]);
    let list = json!({"type": "array", "items": {"type": "integer"}});
    let mut spec = fields(&format!("short: {list}, long: {list}"));
    spec["x-kubernetes-validations"] = rules;
    desk.write("crd.json", widgets("example.com", &[("v1", spec)]));
    let spec = json!({"short": [1, 1], "long": vec![1; 1001]});
    desk.write(
        "w.json",
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}),
    );
    let lint = ["lint", "crd.json", "--examples", "w.json"];
    desk.says(1, &lint, "failed rule: self.short.all");
    desk.says(1, &lint, "1 error, 1 warning");
}

#[test]
fn crds_that_real_clusters_accept_are_structural() {
    let Some(crds) = data("thirdparty-crds") else { return };
    Desk::new().says(0, &["lint", &crds, "--skip", "status-subresource,observed-generation"], "0 errors, 0 warnings");
}
