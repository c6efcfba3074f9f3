//! Our own API from `v1alpha1` to `v1`, back, and forward again, by real `helm upgrade`.

use std::collections::BTreeMap;
use std::time::Duration;

use e2e::manifests::{deployment, policy};
use e2e::{Cluster, Ns, allowed, contains, eventually, in_seconds};
use localcluster::{ControlPlane, Output, binary, run, run_with_input, workspace};
use serde_json::{Value, json};

const PLURALS: [&str; 5] =
    ["changefreezes", "maintenancewindows", "freezeexceptions", "sleepschedules", "freezeconfigs"];
const MAPPING: &str = "--mapping=crates/api/mapping.yaml";

struct Upgrade<'a> {
    cluster: &'a Cluster,
    ns: Ns<'a>,
}

impl Upgrade<'_> {
    fn values(&self, phase: &str) -> [String; 2] {
        [format!("api.phase={phase}"), format!("webhook.url=https://127.0.0.1:{}", self.cluster.ports.front)]
    }

    fn helm(&self, phase: &str) -> Output {
        self.cluster.plane.install_chart(&self.values(phase).each_ref().map(String::as_str)).unwrap()
    }

    fn crdkit(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = self.cluster.plane.client_command(binary("crdkit").unwrap());
        run_with_input(command.args(arguments).current_dir(workspace()), input).unwrap()
    }

    /// One step as the guide gives it: every gate, and then the upgrade.
    fn step(&self, phase: &str) {
        let rendered = crate::chart::template(&self.cluster.plane, &self.values(phase).each_ref().map(String::as_str))
            .ok()
            .unwrap();
        let bundle = self
            .cluster
            .existing("")
            .field("validatingwebhookconfigurations/freeze-operator", "/webhooks/0/clientConfig/caBundle");
        let rendered =
            rendered.replace("      clientConfig:\n", &format!("      clientConfig:\n        caBundle: {bundle}\n"));
        for plural in PLURALS {
            let crd = format!("{plural}.freeze-operator.io");
            self.crdkit(&["phase", &crd, "--to", phase, "--check", "--crd", "-"], &rendered).ok().unwrap();
        }
        self.helm(phase).ok().unwrap();
        let served = [("v1alpha1", phase != "dropped"), ("v1", phase != "single")];
        eventually(&format!("the versions of phase {phase}"), || {
            served
                .iter()
                .all(|(version, served)| PLURALS.iter().all(|plural| self.list(version, plural).is_some() == *served))
        });
    }

    fn migrate(&self) {
        for plural in PLURALS {
            self.crdkit(&["migrate", &format!("{plural}.freeze-operator.io"), MAPPING], "").ok().unwrap();
        }
    }

    fn path(&self, version: &str, object: &str) -> String {
        self.ns.path(object).replace("/v1alpha1/", &format!("/{version}/"))
    }

    fn list(&self, version: &str, plural: &str) -> Option<Vec<Value>> {
        self.cluster.api().get(&format!("/apis/freeze-operator.io/{version}/{plural}")).unwrap().json()["items"]
            .as_array()
            .cloned()
    }

    /// What users wrote, by UID.
    fn contents(&self, version: &str) -> BTreeMap<String, Value> {
        let objects = PLURALS.iter().flat_map(|plural| self.list(version, plural).unwrap());
        let content = |object: &Value| {
            let metadata = &object["metadata"];
            json!([
                metadata["name"],
                metadata["generation"],
                metadata["labels"],
                metadata["annotations"],
                object["spec"]
            ])
        };
        objects.map(|object| (object["metadata"]["uid"].to_string(), content(&object))).collect()
    }

    fn apply(&self, version: &str, object: &str, manifest: &Value) -> localcluster::Reply {
        let path = self.path(version, &format!("{object}?fieldManager=pipeline"));
        self.ns.api.send("PATCH", &path, "application/apply-patch+yaml", manifest.to_string().as_bytes()).unwrap()
    }

    fn plugin(&self, arguments: &[&str]) -> Output {
        let mut command = self.cluster.plane.client_command(binary("kubectl-freeze").unwrap());
        run(command.args(["--namespace", &self.ns.name]).args(arguments)).unwrap()
    }

    fn assert_the_plugin_denies(&self) {
        let output = self.plugin(&["can-i", "ROLL_OUT", "deployment/api"]);
        assert!(output.code == Some(1) && output.stdout.contains("main"), "{output:?}");
    }

    /// Five hundred in all. Only `main` selects the namespace, and some have the field that `v1` drops.
    fn fill(&self) {
        let (ns, elsewhere) = (&self.ns, json!({"namespaceSelector": {"matchLabels": {"suite": "none"}}}));
        allowed(self.apply("v1alpha1", "changefreezes/main", &ns.freeze_manifest("main", json!({}))));
        self.cluster.configure(json!({"exemptions": {"users": ["nobody"]}}));
        for n in 0..498 {
            let name = format!("p{n}");
            let message = [json!(null), json!({}), json!({"whenActive": "on", "whenInactive": "off"})][n % 3].clone();
            let guard =
                json!({"target": elsewhere, "message": message, "enforcement": "Warn", "exempt": {"rollbacks": false}});
            ns.create(match n % 4 {
                0 => ns.freeze_manifest(&name, guard),
                1 => ns.window_manifest(&name, false, guard),
                2 => ns.exception_manifest(
                    &name,
                    "p0",
                    json!({"target": elsewhere, "end": in_seconds(7200), "allowedUsers": ["oncall"]}),
                ),
                _ => policy(
                    "SleepSchedule",
                    &name,
                    json!({"sleep": "0 0 29 2 *", "timezone": "UTC", "target": elsewhere}),
                ),
            });
        }
        let has_status =
            |plural: &&str| self.list("v1alpha1", plural).unwrap().iter().all(|object| object["status"].is_object());
        eventually("every status", || PLURALS.iter().all(has_status));
    }

    fn walk(&self) {
        let (cluster, originals) = (self.cluster, self.contents("v1alpha1"));
        assert_eq!(originals.len(), 500);
        contains(&self.helm("stored").stderr, &["cannot go from single to stored"]);

        self.step("served");
        let in_v1 = self.contents("v1");
        let invalid = json!({"spec": {"schedule": {"timezone": "PST"}}});
        contains(
            &self.ns.api.patch(&self.path("v1", "maintenancewindows/p1"), &invalid).unwrap().message(),
            &["spec.schedule.timezone"],
        );
        contains(
            &run(&mut cluster.plane.operator_command("release").unwrap()).unwrap().stderr,
            &["nothing was released", "api.phase"],
        );

        // Rewriting a few leaves storage mixed, and the restarted operator can list only through its own webhook.
        self.step("stored");
        for number in [0, 4, 8] {
            allowed(self.ns.api.patch(&self.path("v1", &format!("changefreezes/p{number}")), &json!({})).unwrap());
        }
        contains(
            &self.ns.api.get(&self.path("v1alpha1", "changefreezes/main")).unwrap().warnings.concat(),
            &["is deprecated"],
        );
        contains(&self.helm("dropped").stderr, &["run `crdkit migrate"]);
        cluster.kill_operator();
        cluster.plane.restart(localcluster::Component::ApiServer).unwrap();
        cluster.start_operator(&[]);
        self.assert_the_plugin_denies();
        assert_eq!(self.contents("v1alpha1"), originals);

        self.step("served");
        self.migrate();
        self.step("single");
        assert_eq!(self.contents("v1alpha1"), originals);

        self.step("served");
        self.step("stored");
        self.migrate();
        // With everything in the stored version, the plugin needs no operator.
        cluster.kill_operator();
        self.assert_the_plugin_denies();
        // The CRDs' bundles follow a new certificate.
        allowed(cluster.existing(localcluster::NAMESPACE).delete("secrets/freeze-operator-tls"));
        cluster.start_operator(&[]);
        eventually("conversion under the new CA", || {
            PLURALS.iter().all(|plural| self.list("v1alpha1", plural).is_some())
        });
        assert_eq!(self.contents("v1alpha1"), originals);
        self.step("dropped");
        assert_eq!(self.contents("v1"), in_v1);
        self.step("stored");
        assert_eq!(self.contents("v1alpha1"), originals);
    }
}

#[test]
fn five_hundred_policies_go_to_v1_back_and_forward_again_with_a_freeze_in_force_throughout() {
    let cluster = Cluster::bare(ControlPlane::start_api_only().unwrap());
    let upgrade = Upgrade { cluster: &cluster, ns: cluster.namespace("upgrade") };
    contains(&upgrade.helm("served").stderr, &["a first installation has api.phase single or dropped"]);
    upgrade.helm("single").ok().unwrap();
    cluster.start_operator(&[]);
    let ns = &upgrade.ns;
    ns.create(deployment("api", 1));
    upgrade.fill();

    let mut denials = 0;
    std::thread::scope(|scope| {
        let walk = scope.spawn(|| upgrade.walk());
        // While the operator or the API server is down, the refusal is theirs.
        while !walk.is_finished() {
            let patch = e2e::manifests::new_image("api", "app:2");
            let code = ns.api.patch(&ns.path("deployments/api"), &patch).map(|reply| reply.code).unwrap_or_default();
            denials += usize::from(code == 403);
            // This paces the traffic, and waits for nothing.
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    assert!(denials > 0);
    assert_eq!(ns.field("deployments/api", "/metadata/generation"), 1, "a rollout got through");

    // A repository's manifest, converted as the guide says, applies under the manager that wrote it in `v1alpha1`.
    let ended = ns.freeze_manifest("main", json!({"end": in_seconds(-1)})).to_string();
    let converted = upgrade.crdkit(&["convert", MAPPING, "--to=v1", "-o", "json", "-"], &ended).ok().unwrap();
    upgrade.assert_the_plugin_denies();
    allowed(upgrade.apply("v1", "changefreezes/main", &serde_json::from_str(&converted).unwrap()));
    eventually("the freeze to end", || ns.roll_out("deployments/api").success());

    let own = format!("suite={}", ns.name);
    contains(
        &upgrade.plugin(&["start", "incident", "--for=1h", "-l", &own, "--dry-run"]).ok().unwrap(),
        &["freeze-operator.io/v1\n", "period:"],
    );
    upgrade.plugin(&["start", "incident", "--for=1h", "-l", &own]).ok().unwrap();
    eventually("the new freeze", || ns.roll_out("deployments/api").code == 403);
    upgrade.plugin(&["except", "deployment/api", "--for=1h", "--reason=an urgent fix"]).ok().unwrap();
    eventually("the exception", || ns.roll_out("deployments/api").success());
    upgrade.plugin(&["end", "incident"]).ok().unwrap();
    eventually("the freeze to be ended", || ns.try_create(&deployment("web", 1)).success());

    ns.grant("freeze-operator-editor", "editor");
    let wide = upgrade.path("v1", "changefreezes/p0");
    eventually("reach to hold in v1", || {
        ns.by_plain("editor").api.delete(&wide).unwrap().message().contains("the verb govern")
    });
}
