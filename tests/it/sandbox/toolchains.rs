//! Real toolchains at work inside each backend.

use crate::support::shell::Shell;

const PYTHON_TEST: &str = "def test_temp(tmp_path):\n    assert (tmp_path / 'f').write_text('x') == 1\n";

fn node_project(shell: &Shell) {
    shell.bench.write("package.json", r#"{"scripts": {"test": "node --test --test-reporter=tap"}}"#);
    shell
        .bench
        .write("a.test.js", "require('node:test')('runs', () => require('fs').writeFileSync('ran', ''))");
}

#[actix::test]
async fn as_installed_cargo_test_works() {
    for shell in Shell::sandboxed().map(Shell::with_real_home) {
        // This crate depends on hex too, so it is in the cache.
        let manifest = "[package]\nname = 'a'\nedition = '2021'\n[dependencies]\nhex = '0.4'";
        shell.bench.write("Cargo.toml", manifest);
        shell
            .bench
            .write("src/main.rs", "fn main() {} #[test] fn t() { assert_eq!(hex::encode([1]), \"01\") }");
        let output = shell.ok("cargo test --offline").await;
        assert!(output.contains("1 passed") && !output.contains("warning"), "{output}");
    }
}

#[actix::test]
async fn as_installed_python_and_npm_work() {
    for shell in Shell::sandboxed().map(Shell::with_real_home) {
        node_project(&shell);
        let output = shell.ok("python3 -c 'import ssl, sqlite3'; npm test").await;
        assert!(output.contains("# pass 1"), "{output}");
    }
}

#[actix::test]
async fn pytest_works_from_the_system_and_in_an_activated_virtualenv() {
    for mut shell in Shell::sandboxed() {
        shell.bench.write("test_a.py", PYTHON_TEST);
        assert!(shell.ok("/usr/bin/python3 -m pytest -q").await.contains("1 passed"));

        shell.outside("/usr/bin/python3 -m venv --without-pip --system-site-packages ~/envs/project");
        shell.outside("touch $(echo ~/envs/project/lib/*/site-packages)/only_here.py");
        shell.set_env("VIRTUAL_ENV", shell.home("envs/project"));
        shell.prepend_path(&shell.home("envs/project/bin"));
        shell.bench.write("conftest.py", "import only_here");
        assert!(shell.ok("python -m pytest -q").await.contains("1 passed"));
    }
}

#[actix::test]
async fn npm_test_works_with_a_node_laid_out_as_nvm_does() {
    for mut shell in Shell::sandboxed() {
        node_project(&shell);
        shell.put(".npmrc", "//registry.example.com/:_authToken=private");
        shell.outside(
            r#"v=~/.nvm/versions/node/v0; mkdir -p $v/bin $v/lib
            printf '#!/bin/sh\nexec /usr/bin/node "$@"' >$v/lib/node; chmod +x $v/lib/node; ln -s ../lib/node $v/bin"#,
        );
        shell.set_env("PATH", format!("{}:/usr/bin:/bin", shell.home(".nvm/versions/node/v0/bin").display()));
        let output = shell.ok("command -v node; npm test").await;
        assert!(output.contains(".nvm/") && output.contains("# pass 1"), "{output}");
    }
}
