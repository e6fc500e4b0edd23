//! A seccomp filter for the ways out that neither mounts nor Landlock close.

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;
use std::io;

/// io_uring makes sockets unseen by seccomp, and the kernel's keyrings hold credentials.
const REFUSED: [libc::c_long; 4] =
    [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];

/// On x86-64, each call has a second number with this bit set.
const X32: libc::c_long = 0x4000_0000;

/// Which sockets a command may make. Families that no namespace fences, such as vsock, are in none.
#[derive(Clone, Copy, PartialEq)]
pub enum Sockets {
    None,
    Internet,
    UnixAndInternet,
}

pub fn filter(sockets: Sockets) -> io::Result<BpfProgram> {
    compile(sockets).map_err(io::Error::other)
}

/// Does not allocate.
pub fn apply(filter: &BpfProgram) -> io::Result<()> {
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

fn compile(sockets: Sockets) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64);
    // Netlink is how libc lists the machine's own addresses.
    let families: &[libc::c_int] = match sockets {
        Sockets::None => &[libc::AF_NETLINK],
        Sockets::Internet => &[libc::AF_NETLINK, libc::AF_INET, libc::AF_INET6],
        Sockets::UnixAndInternet => &[libc::AF_NETLINK, libc::AF_INET, libc::AF_INET6, libc::AF_UNIX],
    };
    let other_family = families.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family));
    let mut refused = BTreeMap::from(REFUSED.map(|call| (call, Vec::new())));
    refused.insert(libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]);
    if sockets != Sockets::UnixAndInternet {
        // One of a datagram pair can send to any address. For Unix sockets, raw means datagram.
        let of_type = |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?]);
        refused.insert(libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    }
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = refused.keys().map(|call| (call | X32, Vec::new())).collect();
        refused.extend(twins);
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
