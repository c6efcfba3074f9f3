//! A namespace over time: the spans of its freezes, windows, exceptions and sleep, and what they add up to.

use std::ops::Range;

use freeze_core::sleep::{self, Edge, State, Status, Tick};
use freeze_core::time::{HORIZON, shift};
use freeze_core::{
    Applicable, Change, Kind, Labels, Namespace, NextAllowed, Object, Policies, PolicyId, Request, User,
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::standing::Access;
use crate::words;

/// The most spans that one window, or sleep, puts on a timeline: a year of hourly openings.
pub const MAX_SPANS: usize = 9_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum SpanKind {
    Freeze,
    /// A window is open.
    Window,
    Exception,
    Sleep,
}

/// It includes its start and excludes its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Timestamp,
    /// `None` if no end is in sight.
    pub end: Option<Timestamp>,
    pub kind: SpanKind,
    /// Sleep has none, as it can come from annotations.
    pub policy: Option<PolicyId>,
    /// A freeze's message, a window's schedule, an exception's reason or what starts the sleep.
    pub note: String,
}

/// The spans that overlap `from..to`, in order of start. Each has its true start and end where those are known.
/// Sleep is a forecast from `now`, so there is none before that.
pub fn spans(namespace: &Namespace, policies: &Policies, now: Timestamp, from: Timestamp, to: Timestamp) -> Vec<Span> {
    first_spans(namespace, policies, now, from..to, MAX_SPANS)
}

/// [`spans`], with only the first `most` openings of each window.
pub fn first_spans(
    namespace: &Namespace,
    policies: &Policies,
    now: Timestamp,
    period: Range<Timestamp>,
    most: usize,
) -> Vec<Span> {
    let Range { start: from, end: to } = period;
    let applicable = policies.selecting(namespace);
    let mut spans = Vec::new();
    let mut add = |kind, id: &PolicyId, start, end, note: &str| {
        spans.push(Span { start, end, kind, policy: Some(id.clone()), note: note.to_owned() });
    };
    for freeze in &applicable.freezes {
        add(SpanKind::Freeze, &freeze.guard.id, freeze.start, Some(freeze.end), &freeze.guard.message);
    }
    for window in &applicable.windows {
        let Ok(schedule) = &window.schedule else { continue };
        let note = words::schedule(schedule);
        // Starting a day early finds the true start of an opening that is under way.
        let openings = schedule.openings(shift(from, SignedDuration::from_hours(-24)));
        let openings = openings.skip_while(|opening| opening.end.is_some_and(|end| end <= from));
        for opening in openings.take_while(|opening| opening.start < to).take(most) {
            add(SpanKind::Window, &window.guard.id, opening.start, opening.end, &note);
        }
    }
    for exception in &applicable.exceptions {
        let freeze = applicable.freezes.iter().find(|freeze| exception.names_policy(&freeze.guard.id));
        let start = exception.start.or(exception.created.max(freeze.map(|freeze| freeze.start))).unwrap_or(from);
        let end = exception.end_under(applicable.config).or(freeze.map(|freeze| freeze.end));
        add(SpanKind::Exception, &exception.id, start, end, &exception.reason);
    }
    spans.extend(sleep_spans(namespace, policies, now, from, to));
    spans.retain(|span| span.start < to && span.end.is_none_or(|end| end > from.max(span.start)));
    spans.sort();
    spans
}

/// A length of time for which a namespace's access stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub start: Timestamp,
    pub end: Timestamp,
    pub access: Access,
}

/// All of `from..to`, as stretches that each differ from the last.
pub fn stretches(policies: &Applicable<'_>, from: Timestamp, to: Timestamp) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for piece in pieces(policies, from, to) {
        match stretches.last_mut().filter(|last| last.access == piece.access) {
            Some(last) => last.end = piece.end,
            None => stretches.push(piece),
        }
    }
    stretches
}

/// The first stretch within a year in which something is denied. It may be cut short at the next boundary.
pub(crate) fn next_restricted(policies: &Applicable<'_>, from: Timestamp) -> Option<Stretch> {
    pieces(policies, from, shift(from, HORIZON)).take(MAX_SPANS).find(|piece| piece.access != Access::Open)
}

/// `from..to`, cut wherever a policy starts or ends.
pub fn pieces(policies: &Applicable<'_>, from: Timestamp, to: Timestamp) -> impl Iterator<Item = Stretch> {
    let schedules = policies.windows.iter().filter_map(|window| window.schedule.as_ref().ok());
    let mut edges: Vec<_> = schedules
        .map(|schedule| {
            schedule.openings(from).flat_map(|opening| [Some(opening.start), opening.end]).flatten().peekable()
        })
        .collect();
    let mut start = from;
    std::iter::from_fn(move || {
        if start >= to {
            return None;
        }
        let windows = edges.iter_mut().filter_map(|edges| {
            while edges.next_if(|edge| *edge <= start).is_some() {}
            edges.peek().copied()
        });
        let end = windows.chain(policies.next_boundary(start)).fold(to, Timestamp::min);
        let piece = Stretch { start, end, access: Access::at(policies, start) };
        start = end;
        Some(piece)
    })
}

/// Runs the operator's own sleep clock forward, on a copy of a namespace.
pub(crate) struct Forecast<'a> {
    namespace: Namespace,
    policies: &'a Policies,
    last: Tick,
}

impl<'a> Forecast<'a> {
    pub fn new(namespace: &Namespace, policies: &'a Policies, now: Timestamp) -> Self {
        let mut forecast = Self { namespace: namespace.clone(), policies, last: Tick::default() };
        forecast.advance(now);
        forecast
    }

    pub fn advance(&mut self, to: Timestamp) -> Tick {
        self.last = sleep::tick(&self.namespace, self.policies, to);
        for (key, value) in std::mem::take(&mut self.last.patch) {
            match value {
                Some(value) => self.namespace.annotations.insert(key, value),
                None => self.namespace.annotations.remove(&key),
            };
        }
        self.last.clone()
    }

    /// Moves on to the next edge that changes the state.
    pub fn next_change(&mut self) -> Option<Edge> {
        // With nothing to wake it, a sleeping namespace passes its bedtime for ever.
        const IDLE_EDGES: usize = 64;
        for _ in 0..IDLE_EDGES {
            let at = self.last.next.as_ref()?.at;
            if let Some(edge) = self.advance(at).applied {
                return Some(edge);
            }
        }
        None
    }
}

fn sleep_spans(
    namespace: &Namespace,
    policies: &Policies,
    now: Timestamp,
    from: Timestamp,
    to: Timestamp,
) -> Vec<Span> {
    let mut forecast = Forecast::new(namespace, policies, now);
    // Not from `from` itself, so that a night that is under way keeps its true start.
    let begin = now.max(shift(from, SignedDuration::from_hours(-7 * 24)));
    let first = forecast.advance(begin);
    let span = |start, note| Span { start, end: None, kind: SpanKind::Sleep, policy: None, note };
    let mut spans = Vec::new();
    if first.intent.state == Some(State::Suspended) {
        spans.push(span(first.since.unwrap_or(begin), String::new()));
    }
    let asleep_already = spans.len().min(usize::from(Status::of(&namespace.annotations) == Some(Status::Suspended)));
    while let Some(edge) = forecast.next_change().filter(|_| spans.len() < MAX_SPANS) {
        match (edge.state, spans.last_mut()) {
            (State::Suspended, _) if edge.at >= to => break,
            (State::Suspended, _) => spans.push(span(edge.at, edge.source)),
            (State::Running, Some(last)) => last.end = Some(edge.at),
            (State::Running, None) => {}
        }
    }
    let freezes = Applicable { windows: Vec::new(), ..policies.selecting(namespace) };
    for span in spans.iter_mut().skip(asleep_already) {
        span.start = after_freezes(&freezes, span.start);
    }
    spans
}

/// Sleep waits for freezes. Only those that stop every Deployment from scaling are sure to delay it.
fn after_freezes(freezes: &Applicable<'_>, at: Timestamp) -> Timestamp {
    let (labels, user) = (Labels::new(), &User::default());
    let (object, changes) = (Object::named("", &labels), Change::Scale.into());
    let request = Request { kind: Kind::Deployment, object, changes, user, rollback: false };
    match freezes.decide(&request, at).denial.map(|denial| denial.next_allowed) {
        None => at,
        Some(NextAllowed::At(time)) => time,
        Some(_) => Timestamp::MAX,
    }
}
