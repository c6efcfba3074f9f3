//! The timeline: days across, and a lane for the answer and for each policy behind it.
//!
//! Positions are SVG attributes in percent, since the content security policy forbids inline styles.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use freeze_cluster::timeline::{self, Span, SpanKind};
use freeze_core::{Namespace, Policies, Policy};
use jiff::Timestamp;
use jiff::civil::{Date, Weekday};

use crate::clock::Clock;
use crate::listing::{Link, Names};
use crate::verdict::{Level, Rollouts, Spell};

/// More would be thinner than a pixel.
const MOST_BARS: usize = 200;
const MOST_LANES: usize = 12;
const MOST_ENTRIES: usize = 40;
/// About what one character takes of a lane on a desktop, in percent.
const CHARACTER: f64 = 0.74;

pub struct Day {
    pub date: Date,
    pub x: f64,
    pub width: f64,
    pub class: String,
}

pub struct Axis {
    pub from: Timestamp,
    pub to: Timestamp,
    pub days: Vec<Day>,
    /// Where the present is, which may be either edge.
    pub now: f64,
}

impl Axis {
    /// The days from `first` until before `end`, each as long as it is in the viewer's zone.
    pub fn new(clock: &Clock, first: Date, end: Date) -> Result<Self, jiff::Error> {
        let start = |date: Date| clock.zone.to_timestamp(date.into());
        let mut axis = Self { from: start(first)?, to: start(end)?, days: Vec::new(), now: 0.0 };
        axis.now = axis.x(clock.now);
        for date in first.series(jiff::Span::new().days(1)).take_while(|date| *date < end) {
            let weekday = match date.weekday() {
                Weekday::Saturday | Weekday::Sunday => "weekend",
                Weekday::Monday => "monday",
                _ => "",
            };
            let class = format!("{weekday} {}", if date == clock.today() { "today" } else { "" });
            let x = axis.x(start(date)?);
            axis.days.push(Day { date, x, width: axis.x(start(date.tomorrow()?)?) - x, class });
        }
        Ok(axis)
    }

    pub fn week(clock: &Clock) -> Result<Self, askama::Error> {
        let end = clock.today().saturating_add(jiff::Span::new().days(7));
        Self::new(clock, clock.today(), end).map_err(|error| askama::Error::custom(error.to_string()))
    }

    fn x(&self, time: Timestamp) -> f64 {
        let seconds = |time: Timestamp| self.from.duration_until(time).as_secs_f64();
        (100.0 * seconds(time) / seconds(self.to)).clamp(0.0, 100.0)
    }

    fn has_now(&self) -> bool {
        0.0 < self.now && self.now < 100.0
    }

    /// `labels` are what it could say, the best first.
    fn bar(&self, class: &'static str, start: Timestamp, end: Timestamp, labels: &[&str], title: String) -> Bar {
        let (x, width) = (self.x(start), self.x(end) - self.x(start));
        let fitting = |room: f64| {
            let fits = |label: &&&str| (label.chars().count() + 2) as f64 * CHARACTER <= room;
            labels.iter().find(fits).copied().unwrap_or_default().to_owned()
        };
        Bar { class, x, width: width.max(0.25), text: fitting(width), short: fitting(width / 2.8), title }
    }

    fn too_fine(&self, start: Timestamp) -> Bar {
        let text = "On and off, too often to draw";
        self.bar("dense", start, self.to, &[text], text.to_owned())
    }

    /// The lane that answers "can I deploy?".
    pub fn answers(&self, spells: &[Spell], clock: &Clock) -> Vec<Bar> {
        let spells = spells.iter().filter(|spell| spell.start < self.to).take(MOST_BARS);
        let drawn_to = spells.clone().last().map_or(self.from, |last| last.end);
        let bar = |spell: &Spell| {
            let (class, says) = match spell.level {
                Level::Open => ("yes", "You can deploy"),
                Level::Partly => ("some", "Some workloads can deploy"),
                _ => ("no", "No deploys"),
            };
            let until = (spell.end < self.to).then(|| format!("{says} until {}", clock.dated(spell.end)));
            let title = format!("{says}: {}", clock.period(spell.start, Some(spell.end).filter(|end| *end < self.to)));
            let labels = [until.as_deref().unwrap_or(says), says, spell.level.answer()];
            self.bar(class, spell.start, spell.end, &labels, title)
        };
        spells.map(bar).chain((drawn_to < self.to).then(|| self.too_fine(drawn_to))).collect()
    }
}

pub struct Bar {
    pub class: &'static str,
    pub x: f64,
    pub width: f64,
    pub text: String,
    /// What fits on a phone.
    pub short: String,
    pub title: String,
}

struct Lane {
    /// Its class and its icon.
    key: &'static str,
    name: Option<Link>,
    label: String,
    bars: Vec<Bar>,
}

struct Entry {
    key: &'static str,
    what: String,
    period: String,
}

/// Namespaces that have one calendar.
pub struct Group {
    id: String,
    names: Names,
    lanes: Vec<Lane>,
    hidden_lanes: usize,
    /// The same in words, for those who cannot see or point at a bar.
    entries: Vec<Entry>,
    hidden_entries: usize,
    /// Whether some window has more openings than were counted.
    is_cut: bool,
}

fn kind_words(kind: SpanKind) -> (&'static str, &'static str) {
    match kind {
        SpanKind::Freeze => ("freeze", "Freeze"),
        SpanKind::Window => ("window", "Window"),
        SpanKind::Exception => ("exception", "Exception"),
        SpanKind::Sleep => ("sleep", "Asleep"),
    }
}

impl Group {
    pub fn new(members: &[&Namespace], policies: &Policies, axis: &Axis, clock: &Clock) -> Option<Self> {
        let first = members.first()?;
        let mut spans = timeline::first_spans(first, policies, clock.now, axis.from..axis.to, MOST_BARS + 1);
        // Each fell asleep at its own time.
        for span in spans.iter_mut().filter(|span| span.kind == SpanKind::Sleep && members.len() > 1) {
            span.start = span.start.max(clock.now);
        }
        spans.retain(|span| span.start < axis.to && span.end.is_none_or(|end| end > span.start));
        let mut by_policy = BTreeMap::<_, Vec<&Span>>::new();
        for span in &spans {
            by_policy.entry((span.kind, &span.policy)).or_default().push(span);
        }
        let outlook = Rollouts::of(&policies.selecting(first)).outlook(axis.from, axis.to);
        let answer =
            Lane { key: "deploy", name: None, label: "Can I deploy?".into(), bars: axis.answers(&outlook, clock) };
        let lanes = by_policy.values().take(MOST_LANES).filter_map(|spans| lane(spans, policies, axis, clock));
        let entry = |span: &Span| {
            let (key, kind) = kind_words(span.kind);
            let what = span.policy.as_ref().map_or_else(|| kind.to_owned(), |id| format!("{kind} {}", id.name));
            Entry { key, what, period: clock.period(span.start, span.end) }
        };
        Some(Self {
            id: first.name.clone(),
            names: Names::of(members, 6),
            lanes: [answer].into_iter().chain(lanes).collect(),
            hidden_lanes: by_policy.len().saturating_sub(MOST_LANES),
            entries: spans.iter().take(MOST_ENTRIES).map(entry).collect(),
            hidden_entries: spans.len().saturating_sub(MOST_ENTRIES),
            is_cut: by_policy.values().any(|spans| spans.len() > MOST_BARS),
        })
    }
}

fn lane(spans: &[&Span], policies: &Policies, axis: &Axis, clock: &Clock) -> Option<Lane> {
    let first = spans.first()?;
    let (key, kind) = kind_words(first.kind);
    let advises = match first.policy.as_ref().and_then(|id| policies.get(id)) {
        Some(Policy::Freeze(freeze)) => !freeze.guard.enforces(),
        Some(Policy::Window(window)) => !window.guard.enforces(),
        _ => false,
    };
    let bar = |span: &&Span| {
        let hour = |time: Timestamp| clock.zone.to_datetime(time).strftime("%H:%M").to_string();
        let (long, short) = match (span.kind, span.end) {
            (SpanKind::Window, Some(end)) if span.start.duration_until(end).as_hours() < 24 => {
                (format!("Open {}–{}", hour(span.start), hour(end)), "Open")
            }
            (SpanKind::Window, _) => ("Open".to_owned(), "Open"),
            (SpanKind::Sleep, Some(end)) => (format!("Asleep until {}", clock.dated(end)), kind),
            (SpanKind::Sleep, None) => ("Asleep until someone wakes it".to_owned(), kind),
            _ => (span.note.clone(), kind),
        };
        let title = format!("{kind}: {}\n{}", clock.period(span.start, span.end), span.note);
        axis.bar(key, span.start, span.end.unwrap_or(axis.to), &[&long, short], title)
    };
    let rest = spans.get(MOST_BARS).map(|span| axis.too_fine(span.start));
    let label = match (&first.policy, advises) {
        (None, _) => "Sleep",
        (_, true) => "not enforced",
        (_, false) => "",
    };
    let bars = spans.iter().take(MOST_BARS).map(bar).chain(rest).collect();
    Some(Lane { key, name: first.policy.as_ref().map(Link::policy), label: label.to_owned(), bars })
}

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    pub axis: Axis,
    pub groups: Vec<Group>,
}

impl HtmlSafe for Chart {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_on_which_the_clocks_change_is_narrower() {
        let zone = freeze_core::time::parse_zone("America/New_York").unwrap();
        let axis = Axis::week(&Clock { now: "2026-03-07T03:00:00Z".parse().unwrap(), zone }).unwrap();
        let hours = |percent: f64| (percent * 1.67).round();
        assert_eq!(axis.days[0].date.to_string(), "2026-03-06");
        assert_eq!(
            axis.days.iter().map(|day| hours(day.width)).collect::<Vec<_>>(),
            [24., 24., 23., 24., 24., 24., 24.]
        );
        assert_eq!(hours(axis.now), 22.0);
    }
}
