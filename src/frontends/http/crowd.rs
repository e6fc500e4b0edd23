//! Keeping connections free for requests that are answered at once, such as a cancel, an answer or
//! the health check, however many clients wait or listen.

use super::Api;
use crate::capacity;
use crate::protocol::{Error, ErrorCode};
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::ConnectionType;
use actix_web::{middleware::Next, web};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The open connections.
#[derive(Clone, Default)]
pub struct Crowd(Arc<AtomicUsize>);

/// Kept with a connection, which it counts until it is dropped.
pub struct Counted(Crowd);

/// Why a request would hold its connection.
#[derive(Clone, Copy)]
pub enum Hold {
    /// To watch a session. These are refused first.
    Watching,
    /// For a run's answer, or for the questions that runs are waiting on.
    Waiting,
}

impl Crowd {
    /// Further connections wait in the listener's backlog.
    pub fn most() -> usize {
        capacity::get().runs + capacity::get().spare_connections
    }

    pub fn count(&self) -> Counted {
        self.0.fetch_add(1, Relaxed);
        Counted(self.clone())
    }

    fn has_room(&self, hold: Hold) -> bool {
        let extra = match hold {
            Hold::Watching => 0,
            Hold::Waiting => capacity::get().spare_connections / 2,
        };
        self.0.load(Relaxed) <= capacity::get().runs + extra
    }

    pub fn admit(&self, hold: Hold) -> Result<(), Error> {
        let message = "Errand has too many connections open to hold this one too. Try again shortly.";
        self.has_room(hold).then_some(()).ok_or_else(|| Error::new(ErrorCode::Unavailable, message))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

/// In a crowd, no connection is kept alive after its response.
pub async fn thin(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let mut response = next.call(request).await?;
    if response.request().app_data::<web::Data<Api>>().is_some_and(|api| !api.crowd.has_room(Hold::Watching))
    {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    Ok(response)
}
