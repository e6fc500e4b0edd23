//! Answers to `store_secret`. The value goes from here to the secret store, and no further: a
//! session learns only that it was stored.

use super::Agent;
use crate::actors::{pending, unavailable};
use crate::protocol::{Answer, Decision, Error, Question, QuestionBody};
use tokio::sync::{Mutex, MutexGuard};

static TURN: Mutex<()> = Mutex::const_new(());

impl Agent {
    /// Stores the answer's secret, if it has one, and puts an approval in its place. The result is to
    /// be held until the question is settled, so that a second answer cannot overwrite the first.
    pub(super) async fn take_secret(
        &self,
        question: &Question,
        answer: &mut Answer,
    ) -> Result<Option<MutexGuard<'static, ()>>, Error> {
        let value = answer.secret.take();
        let QuestionBody::Secret(request) = &question.body else {
            return value.map_or(Ok(None), |_| Err(Error::bad_request("This question asks for no secret.")));
        };
        let turn = TURN.lock().await;
        if self
            .services
            .pending
            .send(pending::Find(question.id.clone()))
            .await
            .map_err(unavailable)?
            .is_none()
        {
            return Err(Error::settled(&question.id));
        }
        match (value, answer.decision, &answer.answers) {
            (None, Some(Decision::Deny | Decision::Cancel), None) => {}
            (Some(value), None, None) => {
                let (vault, name) = (self.vault(), request.name.clone());
                tokio::task::spawn_blocking(move || vault.set(&name, &value.0))
                    .await
                    .map_err(unavailable)??;
                *answer = Answer::decide(Decision::Approve, None);
            }
            _ => return Err(Error::needs_secret()),
        }
        Ok(Some(turn))
    }
}
