//! Sending the daemon an [`AdminRequest`], and reading its answer.

use super::client::Client;
use super::{CliError, Result, unexpected};
use crate::home::process_env;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{AdminRequest, CatalogView};

impl Client {
    pub(super) async fn admin<T: serde::de::DeserializeOwned>(&mut self, request: AdminRequest) -> Result<T> {
        match self.call(&Request::Admin(request)).await? {
            Frame::Admin(answer) => serde_json::from_value(answer).map_err(|error| {
                CliError::Other(format!(
                    "the daemon's answer is not this version's ({error}). Run `errand stop`, and try again."
                ))
            }),
            other => Err(unexpected(&other)),
        }
    }

    /// The providers and models that a message from this shell would get.
    pub(super) async fn catalog(&mut self) -> Result<CatalogView> {
        self.admin(AdminRequest::Catalog { shell: process_env() }).await
    }
}
