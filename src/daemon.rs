//! The daemon's wiring: start order, recovery and shutdown.

use crate::actors::executor::Executor;
use crate::actors::mcp::Mcp;
use crate::actors::pending::Pending;
use crate::actors::router::{Keys, ModelSource, Router};
use crate::actors::scheduler::Scheduler;
use crate::actors::{Admission, Agent, Services, halt_past_work, journal};
use crate::config::{Config, ConfigError};
use crate::courier::Courier;
use crate::frontends::chat::{self, Bots};
use crate::frontends::{SignIns, Token, http, socket};
use crate::home::{Home, process_env};
use crate::studio::Studio;
use crate::vault::Vault;
use crate::{capacity, logs, protocol, secrets, store, tools};
use actix::Actor;
use rustix::process::{Pid, test_kill_process};
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The line on stdout that says the daemon is ready, up to its URL.
pub const READY: &str = "Errand is listening on ";

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Launch {
    Foreground,
    /// In the foreground, but with no log on stderr.
    Quiet,
    /// Started by a terminal that found no daemon.
    Detached,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("Errand is already running in {}. See `errand status`, or stop it with `errand stop`.", .0.display())]
    AlreadyRunning(PathBuf),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot open the database {}: {source}", path.display())]
    Database { path: PathBuf, source: store::StoreError },
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
    #[error(transparent)]
    Agent(#[from] protocol::Error),
}

fn cannot(doing: impl Into<String>) -> impl FnOnce(io::Error) -> StartError {
    |source| StartError::Io { doing: doing.into(), source }
}

/// Runs the daemon until it is told to stop.
pub fn serve(home: Home, launch: Launch, format: logs::Format) -> Result<(), StartError> {
    harden_process();
    capacity::raise_limit();
    logs::trim_service_log(&home.service_log());
    let mut lock = lock(&home)?;
    // For the next start. A full disk is no reason not to start.
    let _ = lock.set_len(0).and_then(|()| lock.write_all(std::process::id().to_string().as_bytes()));
    let config = Config::load(&home.config())?;
    let echo = if launch == Launch::Foreground { logs::Echo::Stderr } else { logs::Echo::Nowhere };
    let _logs = logs::start(&home.logs(), format, echo).map_err(cannot("write the logs"))?;
    actix::System::new().block_on(run(Arc::new(home), config, launch))
}

async fn run(home: Arc<Home>, config: Config, launch: Launch) -> Result<(), StartError> {
    let env = process_env();
    secrets::learn_from_variables(&env);
    let token = Token::load(&home, &env).map_err(cannot("set up the access token"))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(cannot("handle signals"))?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot("handle signals"))?;

    // Bound before any run resumes, so that a daemon that cannot serve does no work.
    let address = config.server.listen;
    let advice = format!("listen on {address} (set `listen` under [server] in {})", home.config().display());
    let tcp = http::bind(address).map_err(cannot(advice))?;
    let address = tcp.local_addr().map_err(cannot("listen"))?;
    let url = format!("http://{address}");
    let unix =
        socket::bind(&home.socket()).map_err(cannot(format!("listen on {}", home.socket().display())))?;

    let db = open_database(home.database())?;
    let courier = Courier::default();
    let studio = Studio::default();
    let registry = tools::builtin(&config, &courier, &studio);
    let keys = if launch == Launch::Detached { Keys::Terminal } else { Keys::Own };
    let rules = Arc::new(config.rules());
    let models =
        ModelSource::new(home.config(), Vault::new(&home), config.clone(), env.clone(), keys, studio.clone());
    let router = Router::load(models, db.clone(), rules.zone.clone()).await.map_err(protocol::Error::from)?;
    let router = router.start();
    studio.hand_to(router.clone().recipient());
    let host = tools::mcp::Host::new(home.clone(), registry.clone(), env.clone(), &config);
    let agent = Agent::start(Services {
        mcp: Mcp::new(host, config.mcp.clone()).start(),
        executor: Executor::new(registry.clone(), home.clone(), db.clone(), &config, &env).start(),
        toolbox: tools::custom::Toolbox::install(&registry, home.clone(), &config.sandbox),
        router,
        studio,
        arbiter: actix::Arbiter::current(),
        pending: Pending::default().start(),
        scheduler: Scheduler::default().start(),
        admission: Admission::new(&config.limits),
        run_ended: Default::default(),
        rules,
        config: config.clone(),
        home: home.clone(),
        db,
        registry,
        courier,
    });
    chat::dismiss_unpaired(&agent, &config).await?;
    agent.recover().await?;
    let bots = Bots::start(agent.clone(), home.clone(), &config, &env).await?;
    agent.keep_schedules();

    let stop = CancellationToken::new();
    let public_url = config.server.public_url.as_ref().map(|url| &url.0);
    let sign_ins = SignIns::new(agent.clone(), token.clone(), address, public_url);
    let http = http::serve(tcp, agent.clone(), bots.clone(), token.clone(), sign_ins.clone(), &config)
        .map_err(cannot("serve HTTP"))?;
    socket::serve(
        unix,
        socket::Shared { agent: agent.clone(), bots, token, sign_ins, url: url.clone(), stop: stop.clone() },
    );
    let (open_files, max_active_runs) = (capacity::get().descriptors, agent.admission().most());
    tracing::info!(url, version = env!("CARGO_PKG_VERSION"), open_files, max_active_runs, "started");
    let _ = writeln!(io::stdout(), "{READY}{url}");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = stop.cancelled() => {}
    }
    stop.cancel();
    let _ = std::fs::remove_file(home.socket());
    http.stop(false).await;
    agent.halt().await?;
    tracing::info!("stopped");
    Ok(())
}

/// A damaged log has lost the latest commits, so the work that it shows as under way may have been done.
fn open_database(path: PathBuf) -> Result<store::Db, StartError> {
    let failed = |source| StartError::Database { path: path.clone(), source };
    let mark = store::log::cut_mark(&path);
    if !mark.exists() {
        match journal::start(&path) {
            Err(store::StoreError::LogDamaged) => {}
            opened => return opened.map_err(failed),
        }
    }
    tracing::error!("the database's log is damaged, and its latest commits are lost");
    if matches!(store::open_writer(&path), Err(store::StoreError::LogDamaged)) {
        store::log::cut_off_damage(&path, jiff::Timestamp::now()).map_err(failed)?;
    }
    halt_past_work(&path)?;
    std::fs::remove_file(mark).map_err(cannot("remove the mark of a damaged log"))?;
    journal::start(&path).map_err(failed)
}

/// One daemon per home. The kernel releases the lock however the process ends, but a child that was
/// being started shares it, and the listeners, for a moment more. So a dead holder is waited for.
pub fn lock(home: &Home) -> Result<File, StartError> {
    let doing = || cannot(format!("lock {}", home.lock().display()));
    let file = File::options().append(true).create(true).open(home.lock()).map_err(doing())?;
    let holder_is_dead = || {
        let pid = std::fs::read_to_string(home.lock()).ok().and_then(|pid| Pid::from_raw(pid.parse().ok()?));
        pid.is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
    };
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline && holder_is_dead() => {
                std::thread::sleep(Duration::from_millis(5))
            }
            Err(TryLockError::WouldBlock) => return Err(StartError::AlreadyRunning(home.root.clone())),
            Err(TryLockError::Error(error)) => return Err(doing()(error)),
        }
    }
}

/// Keeps the user's other processes, commands included, out of this one's memory and environment.
fn harden_process() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
