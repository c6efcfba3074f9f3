//! `import`.

use serde_json::{Value, json};

use crate::{Run, as_saved, data, freeze, pipe};

const CALENDAR: &str = "import - -l env=prod --since 2030-01-01 --until 2037-07-04 -o json";

/// Each freeze's name, start and end.
fn periods(run: &Run) -> Vec<String> {
    let printed = run.json();
    let items = printed["items"].as_array().cloned().unwrap_or_else(|| vec![printed]);
    let text = |item: &Value| {
        ["/metadata/name", "/spec/start", "/spec/end"].map(|at| item.pointer(at).unwrap().as_str().unwrap()).join(" ")
    };
    items.iter().map(text).collect()
}

fn event(lines: &str) -> String {
    format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:a\n{lines}\nEND:VEVENT\nEND:VCALENDAR\n")
}

#[test]
fn googles_export_keeps_its_wall_times_exclusions_and_moves() {
    let run = pipe(data("google.ics"), CALENDAR)
        .is(0, &["Fêtes, no deploys", ":34: \"Launch\" is left out", "1 event that ended"]);
    assert_eq!(
        periods(&run),
        [
            "friday-afternoon-20360321-1500-fd6eaabb 2036-03-21T14:00:00Z 2036-03-21T17:00:00Z",
            "friday-afternoon-20360404-1500-fd6eaabb 2036-04-04T13:00:00Z 2036-04-04T16:00:00Z",
            "friday-afternoon-20360411-1500-fd6eaabb 2036-04-10T13:00:00Z 2036-04-10T14:00:00Z",
            "friday-afternoon-20360418-1500-fd6eaabb 2036-04-18T13:00:00Z 2036-04-18T16:00:00Z",
            "fetes-no-deploys-24f557f2 2036-12-23T23:00:00Z 2036-12-26T23:00:00Z",
        ]
    );
    pipe(run.stdout, "lint -").is(0, &["checked 5 objects: 0 errors, 0 warnings"]);
}

#[test]
fn outlooks_export_is_placed_by_windows_names_and_by_its_own_rules() {
    let run = pipe(data("outlook.ics"), CALENDAR).is(0, &["\"Independence Day\" goes on after 2037-07-04"]);
    assert_eq!(
        periods(&run),
        [
            "month-end-20360331-0900-c07990ae 2036-03-30T22:00:00Z 2036-03-31T06:00:00Z",
            "month-end-20360430-0900-c07990ae 2036-04-29T23:00:00Z 2036-04-30T07:00:00Z",
            "month-end-20360530-0900-c07990ae 2036-05-29T23:00:00Z 2036-05-30T07:00:00Z",
            "independence-day-20360704-c1799241 2036-07-04T07:00:00Z 2036-07-05T07:00:00Z",
            "independence-day-20370704-c1799241 2037-07-04T07:00:00Z 2037-07-05T07:00:00Z",
        ]
    );
    let in_tokyo = pipe(data("outlook.ics"), &format!("{CALENDAR} --timezone Asia/Tokyo"));
    assert_eq!(periods(&in_tokyo)[3], "independence-day-20360704-c1799241 2036-07-03T15:00:00Z 2036-07-04T15:00:00Z");
}

#[test]
fn a_day_is_a_day_of_the_calendar_and_a_moved_event_keeps_its_name() {
    let import = |lines: &str| periods(&pipe(event(lines), &format!("{CALENDAR} --timezone America/New_York")));
    assert_eq!(import("DTSTART;VALUE=DATE:20360309"), ["event-e40c292c 2036-03-09T05:00:00Z 2036-03-10T04:00:00Z"]);
    assert_eq!(
        import("DTSTART:20360601T090000\nDURATION:P1DT1H"),
        ["event-e40c292c 2036-06-01T13:00:00Z 2036-06-02T14:00:00Z"]
    );
    let listed = import("DTSTART;VALUE=DATE:20360601\nRDATE;VALUE=DATE:20360603,20360605\nEXDATE;VALUE=DATE:20360603");
    assert_eq!(listed.iter().map(|period| &period[..14]).collect::<Vec<_>>(), ["event-20360601", "event-20360605"]);
    pipe(event("DTSTART;VALUE=DATE:20360309"), CALENDAR).is(0, &["are placed in UTC; give --timezone"]);
}

#[test]
fn calendars_as_people_save_them_give_the_same_manifests() {
    let text = data("google.ics");
    let clean = pipe(&text, CALENDAR).stdout;
    let split = text.find('ê').unwrap() + 1;
    let folded_inside_a_letter = [&text.as_bytes()[..split], b"\r\n ", &text.as_bytes()[split..]].concat();
    for bytes in as_saved(&text).into_iter().chain([folded_inside_a_letter, text.repeat(2).into_bytes()]) {
        assert_eq!(pipe(bytes, CALENDAR).is(0, &[]).stdout, clean);
    }
}

#[test]
fn a_bad_calendar_is_refused_with_its_line() {
    let timed = "DTSTART:20360601T090000Z\nDURATION:PT1S\nRRULE:";
    let sixty = (0..60).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    for (lines, error) in [
        ("DTSTART:1 June".to_owned(), ":4: DTSTART: \"1 JUNE\" is not a date"),
        ("SUMMARY:a".to_owned(), ":2: this event has no DTSTART"),
        ("DTSTART;TZID=Mars:20360601T090000".to_owned(), ":4: DTSTART: the zone \"Mars\" is not known"),
        ("DTSTART:20360602\nDTEND:20360601".to_owned(), ":5: DTEND: it is before DTSTART"),
        ("BEGIN:VALARM".to_owned(), ":5: END: expected END:VALARM"),
        (format!("{timed}FREQ=SOMETIMES"), ":6: RRULE:"),
        (format!("{timed}FREQ=DAILY;INTERVAL=0"), ":6: RRULE:"),
        (format!("{timed}FREQ=SECONDLY"), ":6: RRULE: it repeats more than 50000 times"),
        (
            format!("{timed}FREQ=HOURLY;COUNT=2{}", "\nRRULE:FREQ=MINUTELY;COUNT=30000".repeat(2)),
            ":8: RRULE: it repeats more",
        ),
        (
            format!("{timed}FREQ=YEARLY;BYMINUTE={sixty};BYSECOND={sixty}"),
            ":6: RRULE: it lists more than 1440 times a day",
        ),
        ("A:\n".repeat(2_500_000), ":2500001: a calendar may have at most 2500000 lines"),
        (format!("{timed}FREQ=HOURLY"), ":2: this makes more than 5000 freezes"),
    ] {
        pipe(event(&lines), CALENDAR).fails(&[&format!("<stdin>{error}")]);
    }
    pipe(&data("google.ics")[..300], CALENDAR).fails(&["has no END; the file may be cut short"]);
    freeze("import google.ics").fails(&["with -l"]);
    freeze("import api.yaml").fails(&["nothing here can be imported"]);
}

#[test]
fn each_stand_in_replaces_one_occurrence_even_where_two_could_mean_the_same() {
    let series = event("DTSTART:20360601T090000Z\nDURATION:PT1H\nRRULE:FREQ=DAILY;BYHOUR=9,15;COUNT=2");
    let moved = event("RECURRENCE-ID;VALUE=DATE:20360601\nDTSTART:20360601T100000Z\nDURATION:PT1H");
    let cancelled = event("RECURRENCE-ID:20360601T150000Z\nSTATUS:CANCELLED");
    assert_eq!(
        periods(&pipe([series, moved, cancelled].concat(), CALENDAR)),
        ["event-20360601-0900-e40c292c 2036-06-01T10:00:00Z 2036-06-01T11:00:00Z"]
    );
}

#[test]
fn occurrences_in_the_past_count_towards_one_limit_for_all_events() {
    let daily =
        |uid: usize| event("DTSTART:19000101\nRRULE:FREQ=DAILY;COUNT=45000").replace("UID:", &format!("UID:{uid}"));
    pipe((0..23).map(daily).collect::<String>(), CALENDAR).fails(&["repeat more than 1000000 times in all"]);
}

#[test]
fn a_sleep_info_becomes_a_schedule_for_its_own_namespace() {
    let schedule =
        freeze("import sleepinfo.yaml -o json").is(0, &["sleepinfo.yaml:13:", "annotate Deployment gateway"]).json();
    let target = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "staging"}}});
    assert_eq!(schedule["metadata"], json!({"name": "working-hours", "namespace": "staging"}));
    assert_eq!(
        schedule["spec"],
        json!({"sleep": "0 20 * * 1-5", "wake": "5 8 * * 1-5", "timezone": "Europe/Rome", "target": target})
    );
    pipe(data("sleepinfo.yaml").replace("08:05", "25:00"), "import -").fails(&["<stdin>:9:", "the hour must be"]);
    pipe(data("sleepinfo.yaml").replace("true", "false"), "import -")
        .is(0, &["CronJobs and DaemonSets will sleep too"]);
}

#[test]
fn the_other_dialect_gives_the_answers_that_it_gave_before() {
    let notes = ["48h became 3 overlapping windows", "allowedGroups is not carried over"];
    let ours = freeze("import dialect.yaml -n platform").is(0, &notes).stdout;
    let cluster =
        format!("{ours}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{env: prod}}}}}}");
    for (question, code, why) in [
        ("rollout deploy --at 2036-12-21T07:00:00Z", 0, "allowed"),
        ("rollout deploy --at 2036-12-21T23:00:00Z", 1, "platform/mornings-early"),
        ("rollout deploy --at 2036-12-22T07:00:00Z", 1, "platform/weekends-weekend-1"),
        ("update cronjob --at 2036-12-24T11:00:00Z", 1, "Holiday freeze | Contact: #oncall"),
        ("rollout deploy --at 2036-12-24T11:00:00Z --as release-bot", 0, "CVE (approved by oncall)"),
        ("rollout deploy --at 2036-12-24T11:00:00Z --as other --as-group deployers", 1, "platform/holiday"),
    ] {
        pipe(&cluster, &format!("can-i {question} -n shop --from -")).is(code, &[why]);
    }
}

#[test]
fn a_fault_in_the_other_dialect_points_at_its_own_field() {
    for (right, wrong, error) in [
        ("\"0 6 * * *\"", "\"0 6 * *\"", "<stdin>:59: spec.windows[0].schedule:"),
        ("endTime: \"2036", "endTime: \"2035", "<stdin>:23: spec.endTime:"),
        ("deny: [ROLL_OUT]", "deny: [RESTART]", "<stdin>:45: spec.rules.deny:"),
        ("matchLabels", "matchLables", "there is no such field"),
    ] {
        pipe(data("dialect.yaml").replacen(right, wrong, 1), "import -").fails(&[error]);
    }
}

#[test]
fn manifests_in_v1_are_printed_linted_and_read_like_those_in_v1alpha1() {
    let import =
        |version: &str| freeze(&format!("import dialect.yaml -n platform --api-version {version}")).is(0, &[]).stdout;
    let (old, new) = (import("v1alpha1"), import("v1"));
    assert!(new.contains("freeze-operator.io/v1\n") && new.contains("period:") && !new.contains("v1alpha1"), "{new}");
    pipe(&new, "lint -").is(0, &[]);
    pipe(new.replace("kinds:", "resources:"), "lint -").is(2, &["spec.target.kinds: is required"]);
    let status = |policies: &str| {
        pipe(policies, "status -A --from cluster.yaml --from - --at 2036-12-22T12:00:00Z -o json").is(0, &[]).stdout
    };
    assert_eq!(status(&new), status(&old));
}
