//! A tool that panics.

use crate::support::prelude::*;
use crate::support::workbench::Workbench;
use actix::Actor;
use errand::actors::executor::{Executor, Owner, PlanCalls, RunCall};
use errand::config::Config;
use errand::engine::CallScope;
use errand::engine::setup::Setup;
use errand::engine::tool::{Class, Invocation, Output, Plan};
use errand::tools::{CallContext, Listing, Registry, Tool, ToolError, blocking};
use std::sync::Arc;

struct Brittle;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    panics: String,
}

impl Tool for Brittle {
    type Args = Args;
    const NAME: &'static str = "brittle";
    const DESCRIPTION: &'static str = "Panics when it is told to.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        assert_ne!(args.panics, "planning");
        Ok(Plan::default())
    }

    async fn run(&self, args: Args, _: &CallContext) -> Result<Output, ToolError> {
        tokio::task::yield_now().await;
        assert_ne!(args.panics, "running");
        blocking(move || {
            assert_ne!(args.panics, "blocking");
            Ok(Output::text("Fine."))
        })
        .await
    }
}

#[actix::test]
async fn a_panic_is_the_error_of_that_call_alone() {
    let bench = Workbench::new();
    let (cx, config) = (&bench.cx, Config::parse("", "config.toml".as_ref()).unwrap());
    let registry = Arc::new(Registry::default().with(Listing::Core, Brittle));
    let executor = Executor::new(registry, cx.home.clone(), cx.db.clone(), &config, &cx.env).start();
    let scope = CallScope {
        author: None,
        run: cx.run.clone(),
        setup: Arc::new(Setup { work_dir: cx.work_dir.to_path_buf(), ..Setup::default() }),
        knowledge: cx.knowledge.clone(),
        origin: cx.origin.clone(),
        spent: Default::default(),
    };
    let owner = || Owner {
        session: cx.session.clone(),
        scope: scope.clone(),
        cancel: Default::default(),
        span: tracing::Span::none(),
    };
    let call = |when: &str| {
        let args = Arc::new(json!({"panics": when}));
        Invocation { index: 0, call_id: when.into(), tool: "brittle".into(), args, class: Class::ReadOnly }
    };
    let run = |when| {
        let (cleared, progress) = (Default::default(), Arc::new(drop));
        executor.send(RunCall { owner: owner(), call: call(when), cleared, progress, delegate: None })
    };

    let plans = executor.send(PlanCalls(owner(), vec![call("planning"), call("never")])).await.unwrap();
    assert_has(plans[0].as_ref().unwrap_err(), &["crashed"]);
    assert!(plans[1].is_ok());
    let together = futures_util::future::join_all(["running", "never", "blocking"].map(run)).await;
    let outputs = together.into_iter().chain([run("never").await]).map(Result::unwrap);
    let crashed: Vec<_> = outputs.map(|output| output.is_error && output.text.contains("crashed")).collect();
    assert_eq!(crashed, [true, false, true, false]);
}
