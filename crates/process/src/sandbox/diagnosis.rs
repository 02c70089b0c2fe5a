//! Why bubblewrap does not work on this machine, and what to do about it.

use std::fs;
use std::path::Path;

use ralph_model::text;

use crate::outcome::SpawnError;

const WAY_OUT: &str = "To run unconfined instead, with all of your rights, put `sandbox: false` in ralph.yml or pass \
                       --no-sandbox. Work from a forge is always confined";

/// What the machine says about user namespaces.
#[derive(Clone, Copy, Default)]
struct Machine {
    has_apparmor_restriction: bool,
    is_container: bool,
    /// The kernel setting that turns them off, with a value that turns them on.
    disabled_by: Option<&'static str>,
}

impl Machine {
    fn read() -> Self {
        let is = |setting: &str, value| {
            let file = Path::new("/proc/sys").join(setting.replace('.', "/"));
            fs::read_to_string(file).is_ok_and(|it| it.trim() == value)
        };
        let switches = [
            "user.max_user_namespaces=15000",
            "kernel.unprivileged_userns_clone=1",
        ];
        let is_off = |it: &&str| it.split_once('=').is_some_and(|(name, _)| is(name, "0"));
        let markers = [
            "/.dockerenv",
            "/run/.containerenv",
            "/run/secrets/kubernetes.io",
        ];
        Self {
            has_apparmor_restriction: is("kernel.apparmor_restrict_unprivileged_userns", "1"),
            is_container: markers.iter().any(|file| Path::new(file).exists()),
            disabled_by: switches.into_iter().find(is_off),
        }
    }
}

pub fn not_installed() -> SpawnError {
    SpawnError::Sandbox(format!(
        "Ralph confines agents with bubblewrap, and `bwrap` is not on the PATH; install the package `bubblewrap`, as \
         with `sudo apt install bubblewrap`. {WAY_OUT}"
    ))
}

/// Explains what bubblewrap `said` when it failed. Blocking.
pub fn unavailable(said: &str) -> SpawnError {
    let remedy = remedy(said, Machine::read());
    let said = text::line(said, 300);
    SpawnError::Sandbox(format!(
        "the sandbox cannot start ({said}). {remedy}. {WAY_OUT}"
    ))
}

fn remedy(said: &str, machine: Machine) -> String {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    // AppArmor lets the namespace be made, and then denies what is done in it.
    let is_like_apparmor = says(&["uid map", "RTM_NEWADDR"]);
    let is_refused = is_like_apparmor || says(&["namespace", "make / slave", "pivot_root"]);
    if says(&["Unknown option"]) {
        "This bubblewrap is too old; install version 0.6 or later".to_owned()
    } else if let Some(setting) = machine.disabled_by.filter(|_| is_refused) {
        format!(
            "User namespaces are turned off; turn them on with `sudo sysctl {setting}`, and in /etc/sysctl.d"
        )
    } else if says(&["mount proc"]) || (is_refused && !is_like_apparmor && machine.is_container) {
        "This container allows no sandbox inside it; start it with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`, or let the container be the sandbox"
            .to_owned()
    } else if is_like_apparmor || (is_refused && machine.has_apparmor_restriction) {
        "AppArmor restricts user namespaces, as on Ubuntu 24.04; allow them for bubblewrap alone with `sudo apt install \
         apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo \
         apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
            .to_owned()
    } else if is_refused {
        "Something forbids user namespaces here, such as a container, a chroot, or RestrictNamespaces= in a systemd \
         unit; lift that"
            .to_owned()
    } else {
        "Check the paths under `sandbox` in ralph.yml, and try it with `ralph sandbox -- true`"
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_has_its_own_remedy() {
        let plain = Machine::default();
        let container = Machine {
            is_container: true,
            ..plain
        };
        let turned_off = Machine {
            disabled_by: Some("user.max_user_namespaces=15000"),
            ..plain
        };
        let refused = "bwrap: No permissions to create new namespace";
        for (said, machine, expected) in [
            ("setting up uid map: Permission denied", plain, "AppArmor"),
            ("loopback: Failed RTM_NEWADDR", container, "AppArmor"),
            ("Can't mount proc on /newroot/proc", plain, "systempaths"),
            (refused, container, "seccomp=unconfined"),
            (refused, turned_off, "sysctl user.max_user_namespaces"),
            (refused, plain, "RestrictNamespaces"),
            ("Unknown option --perms", plain, "too old"),
            ("Can't mkdir /a", container, "Check the paths"),
        ] {
            assert!(remedy(said, machine).contains(expected), "{said}");
        }
    }
}
