//! A rollout as its user sees it: the time of one patch through the API server.

use std::time::Instant;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::manifests::collection;
use e2e::merged;
use localcluster::{Reply, wait_for};
use serde_json::{Value, json};

use super::report::{at_most, median, quantile};
use super::site::{Site, add_deployment};
use super::{calendar, noop, workload};

const ROLLOUTS: usize = 1_000;
/// The operator's webhooks leave the system's namespaces out, so that one API server can serve every arm.
const ARMS: [(&str, &str); 4] = [
    ("shop", "the operator"),
    ("kube-public", "a webhook that does nothing"),
    ("kube-system", "the same, with the condition `true`"),
    ("kube-node-lease", "the same, with our match condition"),
];

pub fn run(divisor: usize) -> Result<()> {
    let site = Site::start()?;
    site.add_policies(0..100 / divisor)?;
    site.add_namespace("shop", &calendar::labels(0))?;
    for (namespace, _) in ARMS {
        add_deployment(site.api(), namespace, "storefront", "web")?;
    }
    add_deployment(site.api(), "shop", "ledger", "payments")?;
    let _operator = site.operator_at_rest()?;
    let roll_out = |namespace: &str, name: &str, build: usize| -> Result<Reply> {
        let containers = json!([{"name": "server", "image": workload::image(build)}]);
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}}).to_string();
        let path = format!("{}/{name}", collection("deployments", namespace));
        site.api().send("PATCH", &path, "application/strategic-merge-patch+json", patch.as_bytes())
    };

    let noop = noop::start(site.plane.dir())?;
    let ours = site.webhooks()?[0].take();
    let baseline = |namespace: &str, conditions: &Value| {
        let url = format!("https://127.0.0.1:{}/validate", noop.port);
        let changes = json!({
            "name": format!("{namespace}.example.com"), "matchConditions": conditions,
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&noop.ca)},
            "namespaceSelector": {"matchExpressions": null, "matchLabels": {"kubernetes.io/metadata.name": namespace}},
        });
        merged(ours.clone(), changes)
    };
    let conditions = [&Value::Null, &json!([{"name": "always", "expression": "true"}]), &ours["matchConditions"]];
    let webhooks: Vec<Value> = ARMS[1..].iter().zip(conditions).map(|(arm, given)| baseline(arm.0, given)).collect();
    let configuration = json!({"metadata": {"name": "baselines"}, "webhooks": webhooks});
    site.api().post(&collection("validatingwebhookconfigurations", ""), &configuration)?.ok()?;

    let mut builds = 1..;
    wait_for("the API server to call every webhook", || {
        let build = builds.next()?;
        let denies = roll_out("shop", "ledger", build).ok()?.code == 403;
        let is_called = |(namespace, _): &(&str, &str)| {
            roll_out(namespace, "storefront", build).is_ok_and(|reply| reply.success())
                && site
                    .api()
                    .get("/metrics")
                    .is_ok_and(|reply| reply.body.contains(&format!("{namespace}.example.com")))
        };
        (denies && ARMS[1..].iter().all(is_called)).then_some(())
    })?;

    let (mut times, mut order, mut rng) = (ARMS.map(|_| Vec::new()), [0, 1, 2, 3], fastrand::Rng::with_seed(1));
    for build in builds.take(ROLLOUTS / divisor) {
        rng.shuffle(&mut order);
        for arm in order {
            let started = Instant::now();
            let reply = roll_out(ARMS[arm].0, "storefront", build)?;
            times[arm].push(started.elapsed().as_secs_f64() * 1e3);
            reply.ok()?;
        }
    }
    let medians = times.clone().map(median);
    for (((_, name), times), median) in ARMS.into_iter().zip(times).zip(medians) {
        println!("{name:<36} median {median:.2} ms, p99 {:.2} ms", quantile(times, 0.99));
    }
    at_most("median over that of a webhook that does nothing", medians[0] / medians[1], 1.05);
    println!("       and over that of one with the condition `true`: {:.3}", medians[0] / medians[2]);
    Ok(())
}
