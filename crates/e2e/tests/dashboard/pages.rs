//! What the pages say, and what their buttons do.

use e2e::manifests::deployment;
use e2e::{allowed, contains, denied, eventually, eventually_eq, in_seconds, now};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::{Ui, cluster, page};

#[test]
fn one_click_wakes_a_namespace_and_its_replicas_return() {
    let ns = cluster().namespace("wake");
    ns.create(deployment("api", 3));
    ns.sleep();
    let (ui, browser) = (Ui::as_admin(&[]), Browser::start());
    browser.open(&format!("{}environments?q={}", ui.url, ns.name));
    browser.shows("tbody", &["Asleep", "3 replicas released", "0.75 CPU · 192 MiB"]);

    browser.click("button[value=wake]");
    ns.wait("deployments/api", "/spec/replicas", 3);
    browser.shows("tbody", &["Awake", "0 of 3 replicas ready"]);
    eventually_eq(|| ns.list("pods").len(), 3);
    for pod in ns.list("pods") {
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        allowed(ns.patch(&format!("pods/{}/status", pod["metadata"]["name"].as_str().unwrap()), ready));
    }
    browser.shows("tbody", &["3 of 3 replicas ready"]);

    browser.click(".confirm summary");
    browser.click("button[value=sleep]");
    ns.wait("deployments/api", "/spec/replicas", 0);
    browser.shows("tbody", &["Asleep"]);

    browser.click(".menu summary");
    browser.click("button[value='2h']");
    ns.wait("deployments/api", "/spec/replicas", 3);
    browser.shows("tbody", &["Kept awake until", "in 2 hours"]);
    let until: Timestamp = ns.own_annotation("freeze-operator.io/awake-until").as_str().unwrap().parse().unwrap();
    assert!((110..=120).contains(&now().duration_until(until).as_mins()), "{until}");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn markup_in_a_policy_is_text_on_every_page_and_each_fits_a_phone() {
    const MARKUP: &str = r#"</title></svg><b id="injected">Sale</b><script>document.title='x'</script> & "more""#;
    let ns = cluster().namespace("markup");
    ns.create(deployment("api", 1));
    ns.freeze("sale", json!({"message": {"whenActive": MARKUP}}));
    ns.exception("fix", "sale", json!({"reason": MARKUP, "allowedUsers": ["oncall"]}));
    denied(ns.by("release-bot", &[]).roll_out("deployments/api"), &[MARKUP]);
    let (ui, browser, name) = (Ui::as_admin(&[]), Browser::start(), &ns.name);
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    for path in [
        format!("?q={name}"),
        format!("calendar?q={name}&view=month"),
        format!("namespace?name={name}"),
        format!("policies?q={name}"),
        format!("can-i?namespace={name}"),
        format!("policy?kind=FreezeException&namespace={name}&name=fix"),
        format!("policy?kind=ChangeFreeze&namespace={name}&name=sale"),
    ] {
        page(&ui.client(), &path, 200, &[]);
        browser.open(&format!("{}{path}", ui.url));
        contains(browser.evaluate("document.querySelector('main').textContent").as_str().unwrap(), &[MARKUP]);
        assert_eq!(browser.evaluate("document.querySelectorAll('#injected, main script').length"), 0, "{path}");
        let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow), 0, "{path} is wider than a phone");
    }
    assert_eq!(browser.text("#message"), MARKUP);
    browser.shows("main", &["It selects 1 namespace", "Denied", "release-bot", &format!("Deployment {name}/api")]);
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn the_answer_follows_the_cluster_in_the_viewers_zone_and_says_when_it_is_stale() {
    let ns = cluster().namespace("live");
    let (ui, browser) = (Ui::as_admin(&[]), Browser::start());
    browser.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": "Asia/Tokyo"}));
    browser.open(&ui.url);
    browser.type_into("#q", &ns.name);
    browser.shows(".verdict", &[&format!("Yes, you can deploy to {}", ns.name)]);

    let end: Timestamp = in_seconds(5 * 86_400).parse().unwrap();
    ns.freeze("sale", json!({"end": end}));
    let in_tokyo = end.in_tz("Asia/Tokyo").unwrap().strftime("%a %-d %b %H:%M").to_string();
    browser.shows(".verdict", &[&format!("No, {} is frozen", ns.name), "Deploy again", &in_tokyo, "in 5 days"]);
    assert_eq!(browser.evaluate("[document.activeElement.id, document.activeElement.value]"), json!(["q", ns.name]));
    assert_eq!(browser.text("#offline"), "");

    drop(ui);
    browser.shows("#offline", &["Disconnected", "may no longer be true"]);
}

#[test]
fn the_form_agrees_with_the_webhook() {
    let ns = cluster().namespace("form");
    ns.create(deployment("api", 1));
    ns.create(deployment("db", 1));
    let only_db = json!({"objectSelector": {"matchLabels": {"app": "db"}}});
    ns.freeze("db", json!({"target": only_db, "exempt": {"groups": ["oncall"]}}));
    let ui = Ui::as_admin(&["--as=release-bot", "--as-group=system:masters", "--as-group=oncall", "-n", &ns.name]);
    let client = ui.client();

    let refusal = ns.roll_out("deployments/db");
    assert_eq!(refusal.code, 403);
    let reason = refusal.message().split_once("denied the request: ").unwrap().1.to_owned();
    let (message, particulars) = reason.trim_end_matches(']').split_once(" [").unwrap();
    page(&client, "can-i?name=db&as=anyone", 200, &["No, you cannot roll out", message, particulars]);
    allowed(ns.by("release-bot", &["oncall"]).roll_out("deployments/db"));
    page(&client, "can-i?name=db", 200, &["Yes, you can roll out", "as the user is exempt"]);
    allowed(ns.roll_out("deployments/api"));
    page(&client, "can-i?name=api&as=anyone", 200, &["Yes, you can roll out"]);
    page(&client, &format!("can-i?name=db&as=anyone&at={}", in_seconds(2 * 86_400)), 200, &["Yes, you can"]);
    page(&client, "", 200, &["Only some workloads can deploy", "with app=db", "You yourself are let through"]);

    page(&client, "can-i?at=soon", 200, &["is not an RFC 3339 time"]);
    page(&client, "can-i?namespace=absent", 200, &["There is no namespace absent"]);
}

#[test]
fn the_calendar_has_a_pattern_and_a_line_of_text_for_each_kind() {
    let ns = cluster().namespace("calendar");
    ns.sleep();
    ns.freeze("sale", json!({"start": in_seconds(86_400), "end": in_seconds(3 * 86_400)}));
    ns.window("hours", false, json!({}));
    ns.exception("fix", "sale", json!({}));
    let client = Ui::as_admin(&["--timezone=UTC"]);
    let lines = ["Freeze sale", "Window hours", "Exception fix", "<strong>Asleep</strong>"];
    let week = page(&client.client(), &format!("calendar?q={}", ns.name), 200, &lines);
    let bars = |page: &str, kind: &str| page.matches(&format!("class=\"bar bar-{kind}\"><title>")).count();
    assert_eq!(["freeze", "window", "exception", "sleep"].map(|kind| bars(&week, kind)), [1, 7, 1, 1]);
    let month = page(&client.client(), &format!("calendar?q={}&view=month&from=2031-02-01", ns.name), 200, &[]);
    assert_eq!(["freeze", "window", "yes"].map(|kind| bars(&month, kind)), [0, 28, 28]);
    page(&client.client(), "calendar?from=9999-12-31", 400, &["from must be a date"]);

    ns.window("often", false, json!({"schedule": "*/2 * * * *", "duration": "1m"}));
    let address = format!("calendar?q={}&view=month&from=2031-02-01", ns.name);
    eventually("the new window", || page(&client.client(), &address, 200, &[]).contains("Window often"));
    let month = page(&client.client(), &address, 200, &["too often to draw", "and at least "]);
    assert_eq!(bars(&month, "window"), 28 + 200);
}

#[test]
fn long_lists_are_searched_and_paged() {
    let names: Vec<String> = (0..27).map(|_| cluster().namespace("paged").name).collect();
    let ui = Ui::as_admin(&[]);
    let first = page(&ui.client(), "?q=paged", 200, &["1–25 of 27", "./?page=2&#38;q=paged"]);
    let second = page(&ui.client(), "?q=paged&page=2", 200, &["26–27 of 27"]);
    for name in &names {
        assert_eq!(format!("{first}{second}").matches(&format!("<tr data-key=\"{name}\"")).count(), 1, "{name}");
    }
    page(&ui.client(), &format!("?q=suite%3D{}", names[3]), 200, &[&format!("you can deploy to {}", names[3])]);
    page(&ui.client(), "?q=nothing-has-this-name", 200, &["No namespace matches"]);
    page(&ui.client(), "namespace?name=absent", 404, &["There is no namespace absent"]);
    eventually("the calendar to put them together", || {
        ui.client().get("calendar?q=paged").unwrap().body.matches("<section class=\"group\"").count() == 1
    });
}
