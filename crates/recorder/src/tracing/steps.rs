//! What a thread did, held until the block requests and reapings that belong under it are known.

use std::{cell::RefCell, rc::Rc};

use waitscope_model::{Act, AsyncIo, Event, Interval, Nanos, Operation, Subject};

use super::blocks::{self, Claim};

/// One asynchronous request.
pub struct Order {
    pub key: u64,
    pub submitted: Nanos,
    /// `None` for one that is no file I/O.
    pub io: RefCell<Option<AsyncIo>>,
    pub claims: RefCell<Vec<Rc<Claim>>>,
}

/// What a step means for those around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    BeginsWait,
    /// A miss, whose block is at this offset of its file.
    Misses(u64),
    /// The last of its statement, and the first after it.
    Replies,
    Idles,
    /// Where marks time a wait, it comes whole, after what lies in it.
    InWait,
    EndsWait,
    /// It only ends its statement, and is not shown.
    EndsStatement,
}

pub struct Step {
    pub event: Event,
    pub role: Role,
    pub claims: Vec<Rc<Claim>>,
    pub orders: Vec<Rc<Order>>,
}

impl Order {
    fn is_settled(&self) -> bool {
        self.io.borrow().as_ref().is_none_or(|io| io.reaped.is_some())
            && self.claims.borrow().iter().all(|it| it.is_settled())
    }

    fn event(&self, subject: Subject, now: Nanos) -> Option<Event> {
        let io = self.io.borrow().clone()?;
        let children = blocks::events(&self.claims.borrow(), subject, now);
        let served =
            children.iter().map(|it| it.interval.end).max().filter(|_| children.iter().all(|it| !it.open));
        let reaped = io.reaped.map(|it| it.at);
        // A ring's completion is seen, and comes after any copying from the page cache.
        let end = if io.is_ring { reaped } else { served.or(reaped) };
        let interval = Interval::new(self.submitted, end.unwrap_or(now));
        Some(Event { open: end.is_none(), children, ..Event::new(interval, subject, Act::Async(io)) })
    }
}

impl Step {
    pub fn new(event: Event, role: Role) -> Self {
        Self { event, role, claims: Vec::new(), orders: Vec::new() }
    }

    pub fn is_settled(&self) -> bool {
        self.claims.iter().all(|it| it.is_settled()) && self.orders.iter().all(|it| it.is_settled())
    }

    /// With all under it that is known `now`.
    pub fn into_event(self, now: Nanos) -> Event {
        let Self { mut event, claims, orders, .. } = self;
        if !claims.is_empty() || !orders.is_empty() {
            event.children = orders.iter().filter_map(|order| order.event(event.subject, now)).collect();
            event.children.extend(blocks::events(&claims, event.subject, now));
        }
        event
    }
}

/// Linux AIO makes its pieces in the order of its requests, and no hook lies between them. Where the
/// bytes do not tally, as when some are served from the page cache, the pieces stay the call's.
pub fn share_out(claims: &mut Vec<Rc<Claim>>, orders: &[Rc<Order>]) {
    if let [only] = orders {
        return only.claims.borrow_mut().append(claims);
    }
    let size = |order: &Rc<Order>| {
        order.io.borrow().as_ref().filter(|it| it.operation != Operation::Flush).map_or(0, |it| it.bytes)
    };
    let is_data = |claim: &Rc<Claim>| !claim.bio.is_metadata && claim.bio.extent.bytes > 0;
    let bytes = |claim: &Rc<Claim>| u64::from(claim.bio.extent.bytes);
    let asked = orders.iter().map(size).fold(0, u64::saturating_add);
    if claims.iter().filter(|it| is_data(it)).map(bytes).sum::<u64>() != asked {
        return;
    }
    let mut data = claims.extract_if(.., |it| is_data(it));
    for order in orders {
        let mut given = 0;
        while given < size(order)
            && let Some(claim) = data.next()
        {
            given += bytes(&claim);
            order.claims.borrow_mut().push(claim);
        }
    }
}
