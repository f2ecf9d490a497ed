//! Tells each request of a Kubernetes client to the log.

use std::task::{Context, Poll};

use anyhow::Result;
use futures::future::BoxFuture;
use http::{Request, Response};
use system::log::Call;
use tower::{BoxError, Service};

pub(super) struct Logged<S> {
    pub inner: S,
    /// The API server's URL, which requests get only further down.
    pub server: String,
}

impl<S, Sent, Received> Service<Request<Sent>> for Logged<S>
where
    S: Service<Request<Sent>, Response = Response<Received>, Error = BoxError, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Sent>) -> Self::Future {
        let path = request.uri().to_string();
        let call = Call::start(format!("{} {}{}", request.method(), self.server, path.trim_end_matches('?')));
        let answer = self.inner.call(request);
        Box::pin(async move {
            let answer = answer.await;
            match &answer {
                Ok(response) => call.end(response.status()),
                Err(error) => call.end(anyhow::Chain::new(&**error).last().unwrap_or(&**error)),
            }
            answer
        })
    }
}
