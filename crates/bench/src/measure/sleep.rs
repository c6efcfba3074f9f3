//! Putting one large namespace to sleep and waking it, and how soon a small one starts meanwhile.

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use e2e::manifests::collection;
use jiff::{SignedDuration, Timestamp};
use localcluster::{NAMESPACE, wait_within};
use serde_json::{Value, json};

use super::report::{at_most, median, quantile};
use super::site::{PATIENCE, Site, add_deployment};
use super::workload::REPLICAS;
use crate::OPERATOR;

const LARGE: &str = "large";
const SMALL: &str = "small";
const SMALL_SIZE: usize = 5;
const TURNS: usize = 5;
/// As many as the operator ever has in flight.
const BASELINE_THREADS: usize = 32;

fn fill(site: &Site, namespace: &str, size: usize) -> Result<()> {
    site.add_namespace(namespace, &json!({}))?;
    site.fill(0..size, |api, number| add_deployment(api, namespace, &format!("app-{number}"), "web").map(drop))
}

/// Returns when it was asked for.
fn desire(site: &Site, namespace: &str, state: &str) -> Result<Timestamp> {
    let (asked, patch) = (e2e::now(), json!({"metadata": {"annotations": {"kube-fesuspender/desiredState": state}}}));
    site.api().patch(&format!("/api/v1/namespaces/{namespace}"), &patch)?.ok()?;
    Ok(asked)
}

fn wait_for_status(site: &Site, namespace: &str, statuses: &[&str]) -> Result<()> {
    wait_within(PATIENCE, statuses[0], || {
        let object = site.api().get(&format!("/api/v1/namespaces/{namespace}")).ok()?.json();
        statuses.contains(&object["metadata"]["annotations"]["freeze-operator.io/sleep-status"].as_str()?).then_some(())
    })
}

fn check_replicas(site: &Site, size: usize, replicas: u32) -> Result<()> {
    let list = site.api().get(&collection("deployments", LARGE))?.ok()?;
    let right =
        list["items"].as_array().into_iter().flatten().filter(|item| item["spec"]["replicas"] == replicas).count();
    ensure!(right == size, "only {right} of {size} Deployments have {replicas} replicas");
    Ok(())
}

/// The seconds from `asked` to the first and to the last of the operator's changes to a Deployment since then.
fn changes(log: &[Value], namespace: &str, asked: Timestamp) -> Result<RangeInclusive<f64>> {
    let is_change = |entry: &&Value| {
        let object = &entry["objectRef"];
        (entry["user"]["username"] == OPERATOR && entry["verb"] == "patch" && entry["responseStatus"]["code"] == 200)
            && (object["resource"] == "deployments" && object["namespace"] == namespace)
    };
    let times = log.iter().filter(is_change).filter_map(|entry| entry["stageTimestamp"].as_str()?.parse().ok());
    let seconds: Vec<f64> = times.map(|at| asked.duration_until(at).as_secs_f64()).filter(|s| *s > 0.0).collect();
    Ok(*seconds.first().with_context(|| format!("no change in {namespace}"))?..=quantile(seconds, 1.0))
}

/// The seconds from a time that is set in advance to the first change.
fn delay_at_a_boundary(site: &Site) -> Result<f64> {
    let due = Timestamp::from_second(e2e::now().as_second())? + SignedDuration::from_secs(3);
    let patch = json!({"metadata": {"annotations": {"kube-fesuspender/suspendAt": due.to_string()}}});
    site.api().patch(&format!("/api/v1/namespaces/{SMALL}"), &patch)?.ok()?;
    wait_for_status(site, SMALL, &["Suspended"])?;
    Ok(*changes(&site.plane.audit_log(), SMALL, due)?.start())
}

pub fn run(divisor: usize) -> Result<()> {
    // The baseline has a control plane of its own, where no operator watches its writes.
    let (site, plain, size) = (Site::start()?, Site::start()?, 1_000 / divisor);
    fill(&site, LARGE, size)?;
    fill(&site, SMALL, SMALL_SIZE)?;
    fill(&plain, LARGE, size)?;
    let _operator = site.operator()?;
    let kubeconfig = plain.plane.service_account_kubeconfig(NAMESPACE, "freeze-operator")?;
    let clients = plain.clients(&kubeconfig, BASELINE_THREADS)?;

    let alone = desire(&site, SMALL, "Suspended")?;
    wait_for_status(&site, SMALL, &["Suspended"])?;
    let alone = *changes(&site.plane.audit_log(), SMALL, alone)?.start();
    desire(&site, SMALL, "Running")?;
    wait_for_status(&site, SMALL, &["Running"])?;

    let (mut ratios, mut first, mut first_beside) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
    for _ in 0..TURNS {
        for ((state, replicas), ratios) in [("Suspended", 0), ("Running", REPLICAS)].into_iter().zip(&mut ratios) {
            let started = Instant::now();
            clients.each(0..size, |api, number| {
                let path = format!("{}/app-{number}", collection("deployments", LARGE));
                let reply = api.patch(&path, &json!({"spec": {"replicas": replicas}}))?;
                if reply.success() { Ok(()) } else { reply.ok().map(drop) }
            })?;
            let baseline = started.elapsed().as_secs_f64();
            check_replicas(&plain, size, replicas)?;

            let asked = desire(&site, LARGE, state)?;
            wait_for_status(&site, LARGE, &[if replicas == 0 { "Suspending" } else { "Waking" }, state])?;
            let small_asked = desire(&site, SMALL, state)?;
            wait_for_status(&site, LARGE, &[state])?;
            let ours = asked.duration_until(e2e::now()).as_secs_f64();
            wait_for_status(&site, SMALL, &[state])?;
            check_replicas(&site, size, replicas)?;
            println!("{size} workloads to {state:<9}: the operator {ours:.2} s, a plain client {baseline:.2} s");
            ratios.push(ours / baseline);
            if replicas == 0 {
                let log = site.plane.audit_log();
                let (small, large) = (changes(&log, SMALL, small_asked)?, changes(&log, LARGE, small_asked)?);
                ensure!(small.start() < large.end(), "the small namespace started only after the large one had ended");
                first.push(*changes(&log, LARGE, asked)?.start());
                first_beside.push(*small.start());
            }
        }
    }
    let [sleeping, waking] = ratios.map(median);
    at_most("sleeping over the plain client", sleeping, 2.5);
    at_most("waking over the plain client", waking, 2.5);
    at_most("seconds to the first change, small namespace", alone, 1.0);
    at_most("seconds to the first change, large namespace", quantile(first, 1.0), 1.0);
    at_most("seconds to the first change, small beside large", quantile(first_beside, 1.0), 1.0);
    at_most("seconds to the first change, from a set time", delay_at_a_boundary(&site)?, 1.0);
    Ok(())
}
