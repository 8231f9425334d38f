//! Which sessions are chosen, and which of them began or ended in the interval.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use waitscope_analysis::snap::{Attribute, Attributes};

use crate::{
    Error, Request,
    engine::Server,
    presence::{Key, Presence},
};

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub key: Key,
    pub attributes: Attributes,
    pub began: bool,
    pub ended: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Roster {
    /// The sessions that were named by id, and are still there. `None` if none was named.
    named: Option<BTreeSet<Key>>,
    /// All that existed when the interval began.
    old: BTreeSet<Key>,
    /// All that were chosen at some time in the interval, by key, ascending.
    members: Vec<Member>,
    #[serde(skip)]
    existing: BTreeSet<Key>,
}

impl Roster {
    pub fn new(request: &Request, server: &Server, all: &[Presence]) -> Result<Self, Error> {
        let find = |id: &String| {
            let is_it = |it: &&Presence| {
                it.key.id.to_string() == *id || it.attributes.get(&Attribute::Session) == Some(id)
            };
            all.iter().find(is_it).map(|it| it.key).ok_or_else(|| {
                Error::Refused(match &server.grant_for_sessions {
                    Some(grant) => {
                        format!("there is no session {id} that this user may see. To see all, run: {grant}")
                    }
                    None => format!("there is no session {id}. To list them, give --session all"),
                })
            })
        };
        let named = request.named_sessions().map(find).collect::<Result<BTreeSet<_>, _>>()?;
        let old = all.iter().map(|it| it.key).collect();
        Ok(Self { named: Some(named).filter(|it| !it.is_empty()), old, ..Self::default() })
    }

    pub fn chooses(&self, request: &Request, session: &Presence) -> bool {
        let is_named = |named: &BTreeSet<Key>| {
            named.contains(&session.key) || named.iter().any(|key| Some(key.id) == session.leader)
        };
        self.named.as_ref().is_none_or(is_named) && request.takes(&session.attributes)
    }

    /// `is_all` says that no other session exists.
    pub fn see(&mut self, request: &Request, sessions: &[Presence], is_all: bool) {
        if is_all {
            self.existing = sessions.iter().map(|it| it.key).collect();
            self.members.iter_mut().for_each(|member| member.ended = !self.existing.contains(&member.key));
            self.named.iter_mut().for_each(|named| named.retain(|key| self.existing.contains(key)));
        }
        // Of an instance, only a listing's processes are followed, which bounds them where connections are brief.
        if !is_all && !request.chooses_sessions() {
            return;
        }
        for session in sessions {
            if !self.chooses(request, session) {
                continue;
            }
            let (key, attributes) = (session.key, session.identity());
            match self.members.binary_search_by_key(&key, |member| member.key) {
                Ok(at) => self.members[at].attributes = attributes,
                Err(at) => self
                    .members
                    .insert(at, Member { key, attributes, began: !self.old.contains(&key), ended: false }),
            }
        }
    }

    /// The existing sessions whose counters are read, and the others.
    pub fn followed_and_others(&self) -> (BTreeSet<Key>, BTreeSet<Key>) {
        self.existing.iter().partition(|key| self.member(**key).is_some())
    }

    pub fn member(&self, key: Key) -> Option<&Member> {
        self.members.binary_search_by_key(&key, |member| member.key).ok().map(|at| &self.members[at])
    }

    pub fn has_lost_all_named(&self) -> bool {
        self.named.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub fn is_newcomer(&self, session: &Presence) -> bool {
        !self.old.contains(&session.key)
    }

    /// The session that now has the id of one that ended.
    pub fn is_reused(&self, member: &Member) -> bool {
        member.ended && self.existing.iter().any(|key| key.id == member.key.id)
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Begins the next interval. The latest listing must be seen again.
    pub fn turn(&mut self) {
        self.old = self.existing.clone();
        self.members.clear();
    }
}
