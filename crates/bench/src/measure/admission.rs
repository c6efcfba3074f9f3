//! Admission reviews sent straight to the webhook.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use localcluster::{Client, Operator};
use serde_json::{Value, json};

use super::load::{CONNECTIONS, Sample, Target};
use super::report::{at_least, at_most, data_mib, median, resident_mib};
use super::site::{Site, add_deployment};
use super::{calendar, noop, opa, workload};

const NAMESPACES: usize = 10;
const TURNS: usize = 7;
const TURN: Duration = Duration::from_millis(1500);

/// What is asked in each namespace: a Deployment, its tier, whether it is scaled or else rolled out, and the policy
/// that denies that.
const MIX: [(&str, &str, bool, Option<&str>); 8] = [
    ("storefront", "web", false, None),
    ("ledger", "payments", false, Some("ChangeFreeze platform/incident")),
    ("search", "web", false, None),
    ("catalog", "web", true, None),
    ("checkout", "payments", false, None),
    ("accounts", "web", false, None),
    ("reports", "batch", false, Some("MaintenanceWindow platform/batch")),
    ("gateway", "edge", false, None),
];

/// An operator with so many policies, and the reviews to send it.
struct Subject {
    operator: Operator,
    site: Site,
    policies: usize,
    ca: String,
    /// Their labels, by name.
    namespaces: Value,
    /// Each with the policy that denies it.
    reviews: Vec<(String, Option<String>)>,
}

impl Subject {
    fn start(policies: usize, start: fn(&Site) -> Result<Operator>) -> Result<Self> {
        let (site, teams) = (Site::start()?, policies / calendar::PER_TEAM);
        site.add_policies(0..teams)?;
        let (mut namespaces, mut reviews) = (json!({}), Vec::new());
        for number in 0..NAMESPACES {
            let (namespace, team) = (format!("shop-{number}"), number * teams / NAMESPACES);
            namespaces[&namespace] = calendar::labels(team);
            site.add_namespace(&namespace, &namespaces[&namespace])?;
            for (name, tier, scales, denier) in MIX {
                let stored = add_deployment(site.api(), &namespace, name, tier)?;
                reviews.push((review(&stored, scales), denier.map(|policy| format!("{policy}-{team} denies"))));
            }
        }
        let operator = start(&site)?;
        let bundle = site.webhooks()?[0]["clientConfig"]["caBundle"].take();
        let ca = String::from_utf8(BASE64_STANDARD.decode(bundle.as_str().unwrap_or_default())?)?;
        Ok(Self { operator, site, policies, ca, namespaces, reviews })
    }

    fn target(&self) -> Target<'_> {
        Target {
            name: format!("the operator, {} policies", self.policies),
            process: &self.operator.process,
            port: self.operator.ports.webhook,
            ca: &self.ca,
            path: "/validate",
            reviews: self.reviews.iter().map(|(review, denier)| (review.as_str(), denier.is_none())).collect(),
        }
    }

    /// Fails unless `target` allows the right reviews, and denies each of the others by the right policy.
    fn check_answers(&self, target: &Target<'_>) -> Result<()> {
        let client = Client::new(&format!("https://127.0.0.1:{}", target.port), target.ca);
        self.reviews.iter().try_for_each(|(review, denier)| {
            let reply = client.send("POST", target.path, "application/json", review.as_bytes())?.ok()?;
            let (allowed, message) = (&reply["response"]["allowed"], reply["response"]["status"]["message"].as_str());
            let names_it = denier.as_ref().is_none_or(|policy| message.is_some_and(|text| text.contains(policy)));
            ensure!(*allowed == denier.is_none() && names_it, "{} answers {reply}, not {denier:?}", target.name);
            Ok(())
        })
    }
}

/// An update of `old`, with the fields that the API server sends and its `uid` first.
fn review(old: &Value, scales: bool) -> String {
    let mut new = old.clone();
    match scales {
        true => new["spec"]["replicas"] = (workload::REPLICAS + 1).into(),
        false => new["spec"]["template"]["spec"]["containers"][0]["image"] = workload::image(1).into(),
    }
    let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
    let resource = json!({"group": "apps", "version": "v1", "resource": "deployments"});
    let request = json!({
        "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
        "name": old["metadata"]["name"], "namespace": old["metadata"]["namespace"], "operation": "UPDATE",
        "userInfo": {"username": "release-bot", "groups": ["deployers", "system:authenticated"]},
        "object": new, "oldObject": old, "dryRun": false,
        "options": {"kind": "UpdateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": "helm"},
    });
    let (uid, fields) = (&old["metadata"]["uid"], request.to_string().split_off(1));
    format!(r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{"uid":{uid},{fields}}}"#)
}

/// Loads the targets in turn, again and again, and prints the median turn of each. The first is a warm-up.
fn in_turns<const N: usize>(targets: [&Target<'_>; N], divisor: usize) -> Result<[Vec<Sample>; N]> {
    let mut samples = targets.map(|_| Vec::new());
    for turn in 0..=TURNS {
        for (target, samples) in targets.iter().zip(&mut samples) {
            let sample = target.load(TURN / divisor as u32)?;
            samples.extend((turn > 0).then_some(sample));
        }
    }
    println!("Reviews of {} bytes on {CONNECTIONS} connections", targets[0].reviews[0].0.len());
    for (target, samples) in targets.iter().zip(&samples) {
        let of = |figure: fn(&Sample) -> f64| median(samples.iter().map(figure));
        println!(
            "{:<30} {:6.0} a second, median {:.2} ms, p99 {:.2} ms, {:.0} µs of CPU each, {:.1} MiB, {:.1} of it data",
            target.name,
            of(|sample| sample.per_second),
            of(|sample| sample.median_ms),
            of(|sample| sample.p99_ms),
            of(|sample| sample.cpu_us),
            resident_mib(target.process)?,
            data_mib(target.process)?,
        );
    }
    Ok(samples)
}

/// The median, over the turns, of the ratio within a turn.
fn ratio(these: &[Sample], those: &[Sample], figure: fn(&Sample) -> f64) -> f64 {
    median(these.iter().zip(those).map(|(this, that)| figure(this) / figure(that)))
}

pub fn beside_others(divisor: usize) -> Result<()> {
    let subject = Subject::start(1_000 / divisor, Site::operator_at_rest)?;
    let folder = subject.site.plane.dir();
    let opa = opa::start(folder, subject.policies / calendar::PER_TEAM, &subject.namespaces)?;
    let noop = noop::start(folder)?;
    let [operator, mut agent, mut idle] = [(); 3].map(|()| subject.target());
    for (target, name, server) in [(&mut agent, "Open Policy Agent", &opa), (&mut idle, "no parsing", &noop)] {
        (target.name, target.process) = (name.to_owned(), &server.process);
        (target.port, target.ca) = (server.port, &server.ca);
    }
    agent.path = "/";
    idle.reviews.iter_mut().for_each(|(_, allowed)| *allowed = true);
    subject.check_answers(&operator)?;
    subject.check_answers(&agent)?;

    let [ours, opas, noops] = in_turns([&operator, &agent, &idle], divisor)?;
    at_least("throughput over Open Policy Agent's", ratio(&ours, &opas, |sample| sample.per_second), 10.0);
    at_most("p99 over Open Policy Agent's", ratio(&ours, &opas, |sample| sample.p99_ms), 0.2);
    at_most("memory over Open Policy Agent's", resident_mib(operator.process)? / resident_mib(agent.process)?, 0.2);
    at_least("throughput over that with no parsing", ratio(&ours, &noops, |sample| sample.per_second), 0.5);
    Ok(())
}

pub fn beside_few_policies(divisor: usize) -> Result<()> {
    let (many, few) = (Subject::start(10_000 / divisor, Site::follower)?, Subject::start(10, Site::follower)?);
    many.check_answers(&many.target())?;
    few.check_answers(&few.target())?;
    let [many, few] = in_turns([&many.target(), &few.target()], divisor)?;
    at_most("time for a review over that with 10 policies", ratio(&few, &many, |sample| sample.per_second), 1.5);
    Ok(())
}
