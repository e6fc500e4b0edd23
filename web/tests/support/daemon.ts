// The real binary, with a cleared environment and a scratch home.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const BINARY = process.env.ERRAND_BINARY ?? join(import.meta.dirname, "../../../target/debug/errand");
const READY = "Errand is listening on ";
const TOKEN = "token-for-the-browser-tests";

export class Errand {
  url = "";
  readonly user = realpathSync(mkdtempSync(join(tmpdir(), "errand-")));
  /** The default work directory. */
  readonly work = join(this.user, "errand");
  /** Where the command line is run. */
  readonly terminal = join(this.user, "project");
  readonly config = join(this.user, ".errand/config.toml");
  private readonly env: Record<string, string>;
  private daemon?: ChildProcess;

  constructor(config: string, env: Record<string, string>) {
    this.env = {
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: this.user,
      ERRAND_TOKEN: TOKEN,
      ERRAND_DETECT_URLS: "",
      ...env,
    };
    mkdirSync(this.work);
    mkdirSync(this.terminal);
    mkdirSync(dirname(this.config), { mode: 0o700 });
    writeFileSync(this.config, `# A comment of the owner's.\n[server]\nlisten = "127.0.0.1:0"\n${config}`);
  }

  /** After the first time, on the same port. */
  async start() {
    if (this.url)
      writeFileSync(
        this.config,
        readFileSync(this.config, "utf8").replace("127.0.0.1:0", new URL(this.url).host),
      );
    const daemon = spawn(BINARY, ["serve"], { env: this.env });
    this.daemon = daemon;
    let log = "";
    daemon.stderr.on("data", (text) => {
      log = (log + text).slice(-2000);
    });
    for await (const line of createInterface(daemon.stdout)) {
      this.url = line.replace(READY, "");
      return;
    }
    throw new Error(`The daemon did not start: ${log}`);
  }

  async kill() {
    if (this.daemon?.kill("SIGKILL")) await once(this.daemon, "exit");
  }

  async restartWith(config: string, env: Record<string, string>) {
    await this.kill();
    appendFileSync(this.config, config);
    Object.assign(this.env, env);
    await this.start();
  }

  async remove() {
    await this.kill();
    rmSync(this.user, { recursive: true, force: true, maxRetries: 3 });
  }

  async cli(...args: string[]) {
    const running = promisify(execFile)(BINARY, args, { env: this.env, cwd: this.terminal });
    running.child.stdin?.end();
    return (await running).stdout;
  }

  /** As a script would, with the token. */
  async api<T>(method: string, path: string, body?: object): Promise<T> {
    const headers = { Authorization: `Bearer ${TOKEN}` };
    const response = await fetch(this.url + path, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  /** Returns when the run has ended or waits for a person. */
  send(session_id: string, content: string, more = {}) {
    return this.api("POST", "/v1/send", { session_id, content, ...more });
  }

  async link() {
    return (await this.api<{ url: string }>("POST", "/v1/auth/links")).url;
  }

  write(name: string, text: string) {
    mkdirSync(dirname(join(this.work, name)), { recursive: true });
    writeFileSync(join(this.work, name), text);
  }

  read(name: string) {
    return readFileSync(join(this.work, name), "utf8");
  }
}
