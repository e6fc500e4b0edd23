//! Which models are passed over for now.

use crate::engine::model::{Failure, FailureKind};
use crate::protocol::{Cooldown, Millis, ModelName};
use crate::providers::Model;
use crate::store::{self, Db, Durability};
use std::collections::HashMap;
use std::rc::Rc;

/// No provider's hint benches a model for longer. It is tried sooner if no other is left.
const LONGEST: u64 = 7 * 24 * 3600 * 1000;

#[derive(Clone, Default)]
pub struct Cooling(Rc<HashMap<ModelName, Given>>);

#[derive(Clone)]
struct Given {
    cooldown: Cooldown,
    /// The account that it was given to.
    account: String,
    /// A clock that is set back to before this ends it, rather than draw it out.
    since: Millis,
}

impl Cooling {
    pub fn of(&self, model: &Model, now: Millis) -> Option<&Cooldown> {
        let Given { cooldown, account, since } = self.0.get(&model.name)?;
        ((*since..cooldown.until).contains(&now) && *account == model.account()).then_some(cooldown)
    }
}

pub struct Cooldowns {
    cooling: Cooling,
    db: Db,
}

impl Cooldowns {
    pub fn new(stored: Vec<(Cooldown, String)>, db: Db, now: Millis) -> Self {
        let given = |(cooldown, account): (Cooldown, _)| {
            (cooldown.model.clone(), Given { cooldown, account, since: now })
        };
        let plausible = stored.into_iter().filter(|(cooldown, _)| cooldown.until - now <= LONGEST as Millis);
        Self { cooling: Cooling(Rc::new(plausible.map(given).collect())), db }
    }

    pub fn snapshot(&self) -> Cooling {
        self.cooling.clone()
    }

    /// Only the provider's own "not now" cools a model; a fault in the request never does.
    pub fn failed(&mut self, model: &Model, failure: Failure, usual: Millis, now: Millis) {
        if matches!(failure.kind, FailureKind::RateLimit | FailureKind::Quota | FailureKind::Key) {
            let until = now + failure.retry_after_ms.map_or(usual, |hint| hint.min(LONGEST) as Millis);
            let (cooldown, account) =
                (Cooldown { model: model.name.clone(), until, reason: failure.message }, model.account());
            let given = Given { cooldown: cooldown.clone(), account: account.clone(), since: now };
            Rc::make_mut(&mut self.cooling.0).insert(model.name.clone(), given);
            let save = move |db: &_| store::cooldowns::save(db, &cooldown, &account);
            drop(self.db.insist(Durability::Committed, save));
        }
    }

    pub fn succeeded(&mut self, model: &Model) {
        if self.cooling.0.contains_key(&model.name) {
            Rc::make_mut(&mut self.cooling.0).remove(&model.name);
            let name = model.name.clone();
            drop(self.db.insist(Durability::Committed, move |db| store::cooldowns::end(db, &name)));
        }
    }
}
