//! Build machines that cannot run what they build.

use std::process::Command;

use crate::harness::{Project, bare, run};

/// Runs its arguments under a filter that refuses `memfd_create`.
const SANDBOX: &str = "#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **arguments) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(arguments[1], arguments + 1);
}";

/// Builds in a mount namespace that `set_up` has changed, and returns what the build said.
fn build_where(project: &Project, set_up: &str) -> String {
    let build = super::build_after(project, set_up);
    let mut unshare = Command::new("unshare");
    unshare
        .arg("--mount")
        .arg(build.get_program())
        .args(build.get_args())
        .current_dir(project.outside(""));
    let finished = run(unshare.envs(
        build
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    ));
    assert!(finished.status.success(), "{finished:?}");
    finished.stderr
}

#[test]
#[ignore = "needs root"]
fn the_build_succeeds_and_says_why_the_executable_was_not_tried() {
    for (set_up, reason) in [
        ("mount -t tmpfs none /proc", "`/proc` is not mounted"),
        (
            "mkdir out && mount --bind -o noexec out out",
            "programs may not run from the output's directory",
        ),
        (
            "cc sandbox.c -o sandbox && set -- ./sandbox \"$@\"",
            "this machine does not let programs execute in-memory",
        ),
    ] {
        let project = Project::script("", "print('built')");
        project.write("../sandbox.c", SANDBOX);
        let said = build_where(&project, set_up);
        assert!(
            said.contains(&format!(
                "note: could not check that the executable starts: {reason}"
            )),
            "{said}"
        );
        assert_eq!(run(&mut bare(project.output())).ok(), "built\n");
        assert_eq!(fs_err::read_dir(project.outside("out")).unwrap().count(), 1);
    }
}
