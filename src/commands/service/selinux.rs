//! Whether SELinux lets the system's systemd start a program, which no permission bit shows.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

/// Fails if a system unit that runs `binary` would end with 203/EXEC.
pub fn check(binary: &Path) -> Result<()> {
    let is_enforcing =
        fs::read_to_string("/sys/fs/selinux/enforce").is_ok_and(|mode| mode.trim() == "1");
    let mut buffer = [0; 4096];
    match rustix::fs::getxattr(binary, "security.selinux", &mut buffer[..]) {
        Ok(length) if is_enforcing => {
            check_label(binary, &String::from_utf8_lossy(&buffer[..length]))
        }
        // Without a label there is nothing to judge by.
        _ => Ok(()),
    }
}

/// In the targeted policy, `bin_t` and `usr_t` start an unconfined service, and a `*_exec_t` one with a
/// domain of its own. A file in a home folder is refused, or stays in systemd's domain.
fn check_label(binary: &Path, label: &str) -> Result<()> {
    let Some(kind) = label.trim_end_matches('\0').split(':').nth(2) else {
        return Ok(());
    };
    if matches!(kind, "bin_t" | "usr_t") || kind.ends_with("_exec_t") {
        return Ok(());
    }
    let binary = binary.to_string_lossy();
    let binary = shlex::try_quote(&binary)?;
    let remedy = if binary.starts_with("/usr/") {
        format!("Run `sudo restorecon {binary}`")
    } else {
        format!("Run `sudo install {binary} /usr/local/bin/ralph` and install with that copy")
    };
    bail!(
        "SELinux does not let a system unit run {binary}, whose type is {kind}. {remedy}, or use --user"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_with_a_system_label_can_be_a_system_service() {
        let check =
            |binary: &str, kind| check_label(binary.as_ref(), &format!("u:object_r:{kind}:s0\0"));
        for kind in ["bin_t", "usr_t", "ralph_exec_t"] {
            check("/opt/ralph", kind).unwrap();
        }
        for kind in ["user_home_t", "home_bin_t", "admin_home_t", "user_tmp_t"] {
            let error = check("/home/ann/my tools/ralph", kind)
                .unwrap_err()
                .to_string();
            assert!(error.contains(kind), "{error}");
            assert!(
                error.contains("install '/home/ann/my tools/ralph' /usr/local/bin/ralph"),
                "{error}"
            );
        }
        let moved = check("/usr/local/bin/ralph", "user_home_t")
            .unwrap_err()
            .to_string();
        assert!(moved.contains("restorecon /usr/local/bin/ralph"), "{moved}");
    }
}
