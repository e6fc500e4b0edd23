//! Which models are passed over for now.

use crate::engine::model::{Failure, FailureKind};
use crate::protocol::{Cooldown, Millis, ModelName};
use crate::providers::Model;
use crate::store::{self, Db, Durability};
use std::collections::HashMap;
use std::rc::Rc;

/// No provider's hint benches a model for longer. It is tried sooner if no other is left.
const LONGEST: u64 = 7 * 24 * 3600 * 1000;

/// Each cooldown, with the account that it was given to.
#[derive(Clone, Default)]
pub struct Cooling(Rc<HashMap<ModelName, (Cooldown, String)>>);

impl Cooling {
    pub fn of(&self, model: &Model, now: Millis) -> Option<&Cooldown> {
        let (cooldown, account) = self.0.get(&model.name)?;
        (cooldown.until > now && *account == model.account()).then_some(cooldown)
    }
}

pub struct Cooldowns {
    cooling: Cooling,
    db: Db,
}

impl Cooldowns {
    pub fn new(stored: Vec<(Cooldown, String)>, db: Db) -> Self {
        Self {
            cooling: Cooling(Rc::new(
                stored.into_iter().map(|entry| (entry.0.model.clone(), entry)).collect(),
            )),
            db,
        }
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
            Rc::make_mut(&mut self.cooling.0).insert(model.name.clone(), (cooldown.clone(), account.clone()));
            drop(
                self.db
                    .write(Durability::Committed, move |db| store::cooldowns::save(db, &cooldown, &account)),
            );
        }
    }

    pub fn succeeded(&mut self, model: &Model) {
        if self.cooling.0.contains_key(&model.name) {
            Rc::make_mut(&mut self.cooling.0).remove(&model.name);
            let name = model.name.clone();
            drop(self.db.write(Durability::Committed, move |db| store::cooldowns::end(db, &name)));
        }
    }
}
