//! The process that stands between the daemon and each child, and clears up after it.
//!
//! It is a fork of the daemon that holds nothing but one end of a socket, the lifeline. When the
//! child exits, or the other end closes (as it does when the daemon is killed), it kills every
//! descendant, reports the child's status and removes the temp folder. `PR_SET_PDEATHSIG` alone
//! would reach only the child, and killing a group would miss whatever called `setsid`.
//!
//! The daemon has threads, so all that runs after the fork keeps to async-signal-safe calls.
#![allow(unsafe_code)]

use super::Confine;
use libc::{c_int, pid_t, sigset_t};
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

/// Where the supervisor keeps the lifeline.
const LIFELINE: c_int = 0;

/// Makes the process that `command` spawns a supervisor, and the program its child.
pub fn interpose(
    command: &mut Command,
    lifeline: UnixStream,
    temp: Option<&Path>,
    mut confine: Option<Confine>,
) -> io::Result<()> {
    let temp = temp.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
    let split = move || {
        // Until it is replaced, a handler of the daemon's would report a signal to the daemon.
        block(&signals(libc::sigfillset));
        // SAFETY: these calls take no pointers, and the process has one thread.
        unsafe {
            libc::setsid();
            os::adopt_orphans();
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => libc::setsid(),
                child => supervise(child, lifeline.as_raw_fd(), temp.as_deref()),
            };
        }
        os::prepare_child();
        block(&signals(libc::sigemptyset));
        confine.as_mut().map_or(Ok(()), |confine| confine())?;
        // Last, since until `exec` every descriptor under the old limit may be taken.
        crate::capacity::restore_limit();
        Ok(())
    };
    // SAFETY: `split` does not allocate or lock, and `Confine` promises the same.
    unsafe { command.pre_exec(split) };
    Ok(())
}

fn supervise(child: pid_t, lifeline: c_int, temp: Option<&CStr>) -> ! {
    // SAFETY: the pointers are to live values, and nothing here uses the closed descriptors again.
    unsafe {
        libc::dup2(lifeline, LIFELINE);
        os::close_from(LIFELINE + 1);
        libc::chdir(c"/".as_ptr());
        let mut status = 0;
        let exited = wait_for_exit(child, &mut status);
        libc::kill(-child, libc::SIGKILL);
        if !exited {
            libc::kill(child, libc::SIGKILL);
            libc::waitpid(child, &mut status, 0);
        }
        // Each that dies hands its own children to this process.
        while os::kill_children() {
            libc::waitpid(-1, null_mut(), 0);
            while libc::waitpid(-1, null_mut(), libc::WNOHANG) > 0 {}
        }
        libc::write(LIFELINE, (&raw const status).cast(), size_of::<c_int>());
        if let Some(temp) = temp {
            remove(temp);
        }
        libc::_exit(0)
    }
}

/// Reaps children until `child` is among them (true), or the lifeline closes (false). A byte
/// on the lifeline asks for `SIGTERM`.
fn wait_for_exit(child: pid_t, status: &mut c_int) -> bool {
    extern "C" fn wake(_signal: c_int) {}
    // SAFETY: the pointers are to live values, and the handler does nothing.
    unsafe {
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);
        let mut all_but_child = signals(libc::sigfillset);
        libc::sigdelset(&mut all_but_child, libc::SIGCHLD);
        loop {
            match libc::waitpid(-1, status, libc::WNOHANG) {
                reaped if reaped == child => return true,
                1.. => continue,
                _ => {}
            }
            let mut readable = std::mem::zeroed();
            libc::FD_SET(LIFELINE, &mut readable);
            if libc::pselect(LIFELINE + 1, &mut readable, null_mut(), null_mut(), null(), &all_but_child) > 0
            {
                let mut request = 0u8;
                if libc::read(LIFELINE, (&raw mut request).cast(), 1) != 1 {
                    return false;
                }
                libc::kill(-child, libc::SIGTERM);
            }
        }
    }
}

/// Removes `folder`. Walking one that is not empty takes memory, so the process becomes `rm`.
fn remove(folder: &CStr) {
    const SCRIPT: &CStr = cr#"rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }"#;
    let argv = [c"sh".as_ptr(), c"-c".as_ptr(), SCRIPT.as_ptr(), folder.as_ptr(), null()];
    let env = [c"PATH=/usr/bin:/bin:/run/current-system/sw/bin".as_ptr(), null()];
    // SAFETY: the strings end in NUL and the lists in null.
    unsafe {
        if libc::rmdir(folder.as_ptr()) != 0 {
            let mut only_pipe = signals(libc::sigemptyset);
            libc::sigaddset(&mut only_pipe, libc::SIGPIPE);
            block(&only_pipe);
            libc::execve(c"/bin/sh".as_ptr(), argv.as_ptr(), env.as_ptr());
        }
    }
}

fn signals(fill: unsafe extern "C" fn(*mut sigset_t) -> c_int) -> sigset_t {
    // SAFETY: a signal set is plain data, and `fill` initialises it.
    unsafe {
        let mut set = std::mem::zeroed();
        fill(&mut set);
        set
    }
}

/// Blocks exactly these signals.
fn block(set: &sigset_t) {
    // SAFETY: the set is initialised.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, set, null_mut()) };
}

/// # Safety
/// Nothing may use the descriptors again.
unsafe fn close_each_from(first: c_int) {
    // SAFETY: the caller's promise.
    unsafe {
        for descriptor in first..libc::getdtablesize().min(1 << 20) {
            libc::close(descriptor);
        }
    }
}

#[cfg(target_os = "linux")]
mod os {
    use libc::{c_int, c_uint, c_ulong};

    pub fn adopt_orphans() {
        // SAFETY: the name ends in NUL. It differs from the daemon's, so `killall errand` spares it.
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as c_ulong);
            libc::prctl(libc::PR_SET_NAME, c"supervisor".as_ptr());
        }
    }

    /// Ties the child to the supervisor, and keeps from it what the daemon itself inherited.
    pub fn prepare_child() {
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_ulong);
            libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
        }
    }

    /// # Safety
    /// Nothing may use the descriptors again.
    pub unsafe fn close_from(first: c_int) {
        // SAFETY: the caller's promise.
        unsafe {
            if libc::syscall(libc::SYS_close_range, first, c_uint::MAX, 0) != 0 {
                super::close_each_from(first);
            }
        }
    }

    /// Kills this process's children, or as many as one read lists, and says whether there were any.
    pub fn kill_children() -> bool {
        use rustix::fs::{Mode, OFlags};
        use rustix::process::{Pid, Signal, kill_process};
        let mut list = [0; 4096];
        let file = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
        let len = file.and_then(|file| rustix::io::read(file, &mut list)).unwrap_or(0);
        // Each id is followed by a space; one that is not was cut short.
        let ids = str::from_utf8(&list[..len]).unwrap_or("").split_inclusive(' ');
        let children = ids.filter_map(|id| Pid::from_raw(id.strip_suffix(' ')?.parse().ok()?));
        children.filter(|child| kill_process(*child, Signal::KILL).is_ok()).count() > 0
    }
}

/// Elsewhere orphans go to `init`, so only the child's process group is killed.
#[cfg(not(target_os = "linux"))]
mod os {
    pub fn adopt_orphans() {}

    pub fn prepare_child() {}

    pub unsafe fn close_from(first: libc::c_int) {
        // SAFETY: the caller's promise.
        unsafe { super::close_each_from(first) }
    }

    pub fn kill_children() -> bool {
        false
    }
}
