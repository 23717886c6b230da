//! A user's shell, with `earnest` on its path and nothing else in its environment.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::EARNEST;

/// What it leaves running is killed when this is dropped.
pub struct Shell {
    /// Where scripts run. At first it is an empty folder.
    pub dir: PathBuf,
    pub variables: Vec<(&'static str, String)>,
    outside: TempDir,
    groups: Vec<Pid>,
}

impl Shell {
    pub fn new() -> Self {
        let outside = tempfile::tempdir().unwrap();
        let dir = outside.path().join("home");
        fs::create_dir(&dir).unwrap();
        let folder = Path::new(EARNEST).parent().unwrap().display();
        let variables = vec![("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()))];
        Self { dir, variables, outside, groups: Vec::new() }
    }

    /// A folder for files that are not the user's.
    pub fn outside(&self) -> &Path {
        self.outside.path()
    }

    pub async fn run(&mut self, script: &str) -> Output {
        // Files, since a pipe would stay open for as long as a process in the background does.
        let [out, err] =
            ["out", "err"].map(|name| self.outside().join(format!("{name}{}", self.groups.len())));
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.dir).process_group(0);
        bash.env_clear().envs(self.variables.clone()).stdin(Stdio::null());
        bash.stdout(fs::File::create(&out).unwrap()).stderr(fs::File::create(&err).unwrap());
        let mut bash = bash.spawn().unwrap();
        self.groups.extend(Pid::from_raw(bash.id().unwrap() as i32));
        let status = tokio::time::timeout(Duration::from_secs(300), bash.wait()).await;
        let (stdout, stderr) = (fs::read(out).unwrap(), fs::read(err).unwrap());
        Output { status: status.expect(script).unwrap(), stdout, stderr }
    }

    /// The output of a script that must succeed.
    pub async fn succeed(&mut self, script: &str) -> String {
        let output = self.run(script).await;
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The error of a script that must end in status 2.
    pub async fn refuse(&mut self, script: &str) -> String {
        let output = self.run(script).await;
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        for &group in &self.groups {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
