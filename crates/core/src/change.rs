//! What a request does to a workload, and which of a policy's actions cover that.

use std::fmt;

/// A kind of workload that policies govern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet, Self::CronJob];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::CronJob => "CronJob",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
            Self::CronJob => "cronjobs",
        }
    }

    /// The API group. Every kind is at its `v1`.
    pub fn group(self) -> &'static str {
        if self == Self::CronJob { "batch" } else { "apps" }
    }

    /// The changes that an object of this kind can undergo.
    pub fn changes(self) -> Changes {
        let own: &[Change] = match self {
            Self::Deployment | Self::StatefulSet => &[Change::RollOut, Change::Scale],
            Self::DaemonSet => &[Change::RollOut],
            Self::CronJob => &[Change::Resume],
        };
        own.iter().copied().chain([Change::Spec, Change::Create, Change::Delete]).collect()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An entry of a policy's `actions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    Update,
    RollOut,
    Scale,
    Create,
    Delete,
}

impl Action {
    pub const ALL: [Self; 5] = [Self::Update, Self::RollOut, Self::Scale, Self::Create, Self::Delete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Update => "UPDATE",
            Self::RollOut => "ROLL_OUT",
            Self::Scale => "SCALE",
            Self::Create => "CREATE",
            Self::Delete => "DELETE",
        }
    }

    /// The change that someone means who asks about this action by name.
    pub fn change(self) -> Change {
        match self {
            Self::Update => Change::Spec,
            Self::RollOut => Change::RollOut,
            Self::Scale => Change::Scale,
            Self::Create => Change::Create,
            Self::Delete => Change::Delete,
        }
    }

    pub fn covers(self, kind: Kind, change: Change) -> bool {
        match self {
            Self::Update => change != Change::Delete,
            Self::RollOut => change == Change::RollOut || (change == Change::Create && kind != Kind::CronJob),
            Self::Scale | Self::Create | Self::Delete => change == self.change(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One thing that a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    Create,
    Delete,
    /// A new pod template, a resumed Deployment or a lowered partition.
    RollOut,
    Scale,
    /// A suspended CronJob is resumed.
    Resume,
    /// Anything else in `spec`.
    Spec,
}

impl Change {
    const ALL: [Self; 6] = [Self::Create, Self::Delete, Self::RollOut, Self::Scale, Self::Resume, Self::Spec];

    /// The narrowest action that covers it, by which messages and metrics name it.
    pub fn action(self) -> Action {
        match self {
            Self::Create => Action::Create,
            Self::Delete => Action::Delete,
            Self::RollOut => Action::RollOut,
            Self::Scale => Action::Scale,
            Self::Resume | Self::Spec => Action::Update,
        }
    }
}

/// A set of changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Changes(u8);

impl Changes {
    pub fn with(self, change: Change) -> Self {
        Self(self.0 | 1 << change as u8)
    }

    pub fn contains(self, change: Change) -> bool {
        self.with(change) == self
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Change> {
        Change::ALL.into_iter().filter(move |change| self.contains(*change))
    }
}

impl From<Change> for Changes {
    fn from(change: Change) -> Self {
        Self::default().with(change)
    }
}

impl FromIterator<Change> for Changes {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        changes.into_iter().fold(Self::default(), Self::with)
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The actions and kinds that a policy names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub actions: Vec<Action>,
    pub kinds: Vec<Kind>,
}

impl Rules {
    pub fn covers(&self, kind: Kind, change: Change) -> bool {
        self.kinds.contains(&kind) && self.actions.iter().any(|action| action.covers(kind, change))
    }
}
