//! `crdkit check`.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Desk, data, fields, findings, read, widget, widgets, yaml};

fn crd(properties: &str) -> Value {
    widgets("example.com", &[("v1", fields(properties))])
}

fn compare(old: &Value, new: &Value) -> Vec<String> {
    let desk = Desk::new();
    desk.write("old.json", old);
    desk.write("new.json", new);
    let output = localcluster::run(&mut desk.command(&["check", "old.json", "new.json", "-o", "json"])).unwrap();
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    let found = findings(&report);
    let breaking = found.iter().any(|finding| finding.starts_with("breaking"));
    assert_eq!((output.code, &report["breaking"]), (Some(breaking.into()), &json!(breaking)));
    found
}

#[test]
fn real_history_gets_the_expected_verdict_and_paths() {
    let Some(history) = data("crd-history") else { return };
    let pairs: Vec<_> = std::fs::read_dir(history).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!pairs.is_empty());
    for pair in pairs {
        let expected = read(pair.join("expected.json")).remove(0);
        let [old, new] = ["old.yaml", "new.yaml"].map(|name| pair.join(name).to_str().unwrap().to_owned());
        let report = Desk::new().json((expected["breaking"] == true).into(), &["check", &old, &new]);
        let breaking =
            report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "breaking");
        let paths: BTreeSet<_> =
            breaking.filter_map(|finding| finding["path"].as_str().filter(|p| !p.is_empty())).collect();
        assert_eq!(json!(paths), expected["paths"], "{}", pair.display());
    }
}

/// The schema of `.spec.f` before and after, and the findings with paths below it.
const SCHEMA_CHANGES: &str = r#"
type: object, properties: {a: {type: object, properties: {b: {type: string}}}} | type: object | breaking field-removed .a
type: object, properties: {a: {type: string}} | type: object, KEEP | warning field-removed .a
type: object, properties: {a: {type: string}} | type: object, additionalProperties: {type: string} |
type: object, additionalProperties: {type: string} | type: object, additionalProperties: {type: integer} | breaking type-changed [*]
type: object, properties: {a: {type: string}} | type: string, minLength: 1 | breaking type-changed
type: integer | x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}] | breaking type-changed
type: integer | KEEP | warning type-removed
type: object | type: object, required: [a], properties: {a: {type: string}} | breaking required-added .a
type: object | type: object, required: [a], properties: {a: {type: string, default: x}} |
type: object | type: object, properties: {a: {type: object, required: [b], properties: {b: {type: string}}}} |
type: object, KEEP | type: object | breaking unknown-fields-pruned
type: object, KEEP | type: object, KEEP, properties: {a: {type: string}} | warning field-described .a
type: string, enum: [a, b] | type: string, enum: [b, c] | breaking enum-value-removed
type: string, enum: [a, b] | type: string, enum: [c, b, a] |
type: string | type: string, enum: [a] | breaking enum-added
type: string, enum: [a], pattern: a, format: date, maxLength: 1 | type: string, description: free |
type: integer, maximum: 5 | type: integer, maximum: 4 | breaking bound-tightened
type: number, minimum: 0 | type: number, minimum: 0, exclusiveMinimum: true | breaking bound-tightened
type: integer, minimum: 1 | type: integer, minimum: 0, exclusiveMinimum: true |
type: integer, multipleOf: 2 | type: integer, multipleOf: 4 | breaking bound-tightened
type: integer, multipleOf: 4, minimum: 1 | type: integer, multipleOf: 2, minimum: -1 |
type: string | type: string, minLength: 0 |
type: string, maxLength: 9 | type: string, maxLength: 8 | breaking length-tightened
type: object | type: object, maxProperties: 8 | breaking count-tightened
type: string | type: string, pattern: ^a | breaking pattern-tightened
type: string, pattern: "^[ab]$" | type: string, pattern: ^a$ | breaking pattern-tightened
type: string, pattern: ^a$ | type: string, pattern: "^[ab]$" |
type: string, pattern: ^a | type: string, pattern: ^a.*$ | warning pattern-changed
type: string | type: string, format: date-time | breaking format-tightened
type: integer, format: int64 | type: integer, format: int32 | breaking format-tightened
type: integer, format: int32 | type: integer, format: int64 |
type: string, nullable: true | type: string | breaking nullable-removed
type: string, default: a | type: string, default: b | warning default-changed
LIST, x-kubernetes-list-type: set | LIST | breaking list-type-changed
LIST | LIST, x-kubernetes-list-type: set | warning list-type-added
LIST | LIST, x-kubernetes-list-type: atomic |
type: object | type: object, x-kubernetes-map-type: atomic | warning map-type-changed
type: object | type: object, x-kubernetes-embedded-resource: true | warning unclassified
type: object | type: object, oneOf: [{required: [a]}, {required: [b]}] | warning combination-changed
type: object, anyOf: [{required: [a]}] | type: object, anyOf: [{required: [a]}, {required: [b]}] |
type: object, not: {required: [a]} | type: object, not: {required: [b]} | warning combination-changed
CEL: [{rule: self > 0}] | CEL: [{rule: self>0, message: new}] |
CEL: [{rule: self > 0 && self < 9}] | CEL: [{rule: (self < 9)}, {rule: self > 0}] |
CEL: [{rule: self > 0}] | CEL: [{rule: self > 0 && self != 5}] | breaking cel-added
CEL: [{rule: self > 0}] | CEL: [{rule: self > 0 || self == -1}] |
CEL: [{rule: self > 0 || self == -1}] | CEL: [{rule: self > 0}] | breaking cel-tightened
CEL: [{rule: self <= 5}] | CEL: [{rule: self < 5}] | breaking cel-tightened
CEL: [{rule: self <= 5}] | CEL: [{rule: self <= 50}] |
CEL: [{rule: self > 0}] | CEL: [{rule: self % 2 == 0}] | warning cel-changed
CEL: [{rule: "string(self) != 'a b'"}] | CEL: [{rule: "string(self) != 'ab'"}] | warning cel-changed
type: object | type: object, properties: {a: {type: integer}}, RULES: [{rule: "!has(self.a) || self.a > 0"}] | warning cel-added
"#;

#[test]
fn each_schema_change_gets_its_rule() {
    for row in SCHEMA_CHANGES.trim().lines() {
        let row = row
            .replace("KEEP", "x-kubernetes-preserve-unknown-fields: true")
            .replace("LIST", "type: array, items: {type: string}");
        let row = row.replace("CEL", "type: integer, RULES").replace("RULES", "x-kubernetes-validations") + " ";
        let [old, new, expected] = row.split(" | ").collect::<Vec<_>>()[..] else { panic!("{row}") };
        let [old, new] = [old, new].map(|schema| crd(&format!("f: {{{schema}}}")));
        assert_eq!(compare(&old, &new).join(", ").replace(".spec.f", "").trim(), expected.trim(), "{row}");
    }
}

#[test]
fn rules_with_too_many_conditions_to_compare_are_a_warning() {
    let with = |numbers: std::ops::Range<usize>| {
        let rule = numbers.map(|number| format!("self != {number}")).collect::<Vec<_>>().join(" && ");
        crd(&format!("f: {{type: integer, x-kubernetes-validations: [{{rule: {rule}}}]}}"))
    };
    assert_eq!(compare(&with(0..2000), &with(0..2001)), ["breaking cel-added .spec.f"]);
    assert_eq!(compare(&with(0..2000), &with(0..2501)), ["warning cel-changed .spec.f"]);
}

#[test]
fn each_change_to_the_definition_gets_its_rule() {
    let mut old =
        widgets("example.com", &[("v1", fields("a: {type: string}")), ("v1beta1", fields("a: {type: string}"))]);
    old["spec"]["names"]["shortNames"] = json!(["w"]);
    let mut other = old["spec"]["versions"][1].clone();
    other["name"] = "v2".into();
    other["schema"]["openAPIV3Schema"]["properties"]["spec"] = fields("b: {type: string}");
    let three = json!([old["spec"]["versions"][0], old["spec"]["versions"][1], other]);
    for (pointer, value, expected) in [
        ("/metadata/name", json!("gadgets.example.com"), "breaking crd-removed"),
        ("/spec/scope", json!("Cluster"), "breaking scope-changed"),
        ("/spec/names/plural", json!("widgetry"), "breaking names-changed"),
        ("/spec/names/shortNames", json!([]), "breaking names-changed"),
        ("/spec/names/shortNames", json!(["wd", "w"]), ""),
        ("/spec/versions/1/served", json!(false), "breaking version-removed"),
        ("/spec/versions/0/subresources", json!({}), "breaking subresource-removed"),
        ("/spec/versions", three.clone(), "warning conversion-missing"),
    ] {
        let mut new = old.clone();
        *new.pointer_mut(pointer).unwrap() = value;
        assert_eq!(compare(&old, &new).join(", "), expected, "{pointer}");
    }
    let mut wired = old.clone();
    (wired["spec"]["versions"], wired["spec"]["conversion"]) = (three, json!({"strategy": "Webhook"}));
    assert_eq!(compare(&old, &wired), [""; 0]);
}

#[test]
fn crds_of_the_older_api_are_compared_too() {
    let legacy = |kind: &str| {
        yaml(&format!(
            "{{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {{name: a.b}},
              spec: {{group: b, names: {{kind: A, plural: a}}, version: v1,
                validation: {{openAPIV3Schema: {{properties: {{spec: {{type: {kind}}}}}}}}}}}}}"
        ))
    };
    assert_eq!(compare(&legacy("string"), &legacy("object")), ["breaking type-changed .spec"]);
}

#[test]
fn real_objects_decide_whether_tightening_breaks() {
    let desk = Desk::new();
    desk.write("old.json", crd("a: {type: integer}, b: {type: integer}, c: {type: integer}"));
    let rule = |rule| format!("{{type: integer, x-kubernetes-validations: [{{rule: '{rule}'}}]}}");
    desk.write(
        "new.json",
        crd(&format!("a: {{type: integer, minimum: 1}}, b: {}, c: {}", rule("self < 5"), rule("self == oldSelf"))),
    );
    desk.write("objects/one.json", widget("example.com/v1", "one", json!({"a": 1, "b": 1, "c": 1})));
    desk.write("objects/two.json", widget("example.com/v1", "two", json!({"a": 2, "b": 7})));
    let report = desk.json(1, &["check", "old.json", "new.json", "--objects", "objects"]);
    assert_eq!(
        findings(&report),
        ["breaking cel-added .spec.b", "breaking cel-added .spec.c", "warning bound-tightened .spec.a"]
    );
    assert_eq!(report["findings"][0]["objects"], json!(["Widget default/two"]));

    desk.write("list.json", crd("l: {type: array, items: {type: string}}"));
    desk.write("set.json", crd("l: {type: array, items: {type: string}, x-kubernetes-list-type: set}"));
    desk.write("twice.json", widget("example.com/v1", "twice", json!({"l": ["a", "a"]})));
    let report = desk.json(1, &["check", "list.json", "set.json", "--objects", "twice.json"]);
    assert_eq!(findings(&report), ["breaking list-type-added .spec.l"], "an object settles a warning");

    desk.write("others.json", widget("example.com/v2", "three", json!({})));
    let report = desk.json(1, &["check", "old.json", "new.json", "--objects", "others.json"]);
    assert_eq!(findings(&report)[0], "breaking bound-tightened .spec.a", "no objects are no evidence");
}

#[test]
fn a_waiver_excuses_one_rule_at_one_path() {
    let desk = Desk::new();
    desk.write("old.json", crd("a: {type: string}, b: {type: string}"));
    desk.write("new.json", crd(""));
    let check = ["check", "old.json", "new.json", "--waivers", "w.yaml"];
    let first = "- {rule: field-removed, path: .spec.a, reason: never read}\n";
    desk.write("w.yaml", format!("{first}- {{rule: type-changed, path: .spec.b, reason: another rule}}"));
    let expected = ["warning waiver-unused .spec.b", "breaking field-removed .spec.b", "warning field-removed .spec.a"];
    assert_eq!(findings(&desk.json(1, &check)), expected);
    desk.write("w.yaml", format!("{first}- {{rule: field-removed, path: spec.b, version: v1, reason: nor this}}"));
    desk.says(0, &check, "because never read");
    desk.write("w.yaml", format!("{first}- {{rule: field-removed, path: .spec.b}}"));
    desk.says(2, &check, "w.yaml:2: missing field `reason`");
}

#[test]
fn a_side_can_be_a_commit() {
    let desk = Desk::new();
    desk.write("config/my crds/w.json", crd("a: {type: string}"));
    desk.write("config/notes.md", "not: [a manifest");
    for arguments in
        ["init -q", "add .", "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm one"]
    {
        let mut git = Command::new("git");
        localcluster::run(git.args(arguments.split(' ')).current_dir(desk.path("."))).unwrap().ok().unwrap();
    }
    desk.write("config/my crds/w.json", crd(""));
    for old in ["git:HEAD:config", "git:HEAD:config/", "git:HEAD:config/my crds/w.json", "git:HEAD:"] {
        assert_eq!(findings(&desk.json(1, &["check", old, "config"])), ["breaking field-removed .spec.a"]);
    }
    desk.says(2, &["check", "git:v9:config", "config"], "cannot read git:v9:config");
    desk.says(2, &["check", "git:--output=x:config", "config"], "not of the form git:REF:PATH");
}

#[test]
fn input_that_cannot_be_compared_is_an_error_and_never_a_pass() {
    let desk = Desk::new();
    desk.write("good.json", crd(""));
    desk.write("empty.yaml", "# nothing rendered\n");
    desk.write("quoted.json", crd("a: {type: integer, minimum: '1'}"));
    desk.write("twice.json", format!("{}\n{}", crd(""), crd("a: {type: string}")));
    for (file, words) in [
        ("absent.yaml", "absent.yaml: no such file"),
        ("empty.yaml", "holds no CustomResourceDefinition"),
        ("quoted.json", "`minimum` must be a number"),
        ("twice.json", "twice.json:2: widgets.example.com is defined differently at twice.json:1"),
        ("cluster", "no cluster to talk to"),
    ] {
        desk.says(2, &["check", file, "good.json"], words);
    }
}
