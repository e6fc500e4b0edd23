// Requests to the daemon, and this browser's sign-in.

import { signal } from "@preact/signals";

const PROOF = "errand.proof";
const SIGN_IN = "/v1/auth/session";

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const signedIn = signal(localStorage.getItem(PROOF) !== null);

// Signing in or out in one tab does so in the others.
addEventListener("storage", (event) => {
  if (event.key === PROOF || event.key === null) signedIn.value = localStorage.getItem(PROOF) !== null;
});

/** A URL whose every `${part}` is escaped: ids and names may hold any character. */
export const url = (fixed: TemplateStringsArray, ...parts: (string | number)[]) =>
  String.raw(fixed, ...parts.map(encodeURIComponent));

const unreachable = () => new ApiError("unreachable", "Errand cannot be reached.");

/** The proof goes in a header and never in a URL, where a proxy would log it. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const proof = localStorage.getItem(PROOF);
  const headers = { ...init.headers, ...(proof && { "Errand-Proof": proof }) };
  const response = await fetch(path, { ...init, headers, cache: "no-store" }).catch(() => {
    throw unreachable();
  });
  if (response.ok) return response;
  // Another tab may have signed in anew while this request was on its way.
  if (response.status === 401 && path !== SIGN_IN && proof === localStorage.getItem(PROOF)) {
    localStorage.removeItem(PROOF);
    signedIn.value = false;
  }
  const body = await response.json().catch(() => null);
  if (body?.error) throw new ApiError(body.error.code, body.error.message);
  // Not in the API's form, so it is a proxy's.
  if (response.status === 413) throw new ApiError("too_large", "The proxy refused a request this large.");
  if (response.status >= 502) throw unreachable();
  throw new ApiError("unexpected", `The server answered with status ${response.status}.`);
}

export async function call<T = void>(method: string, path: string, body?: object, headers = {}): Promise<T> {
  const response = await request(path, {
    method,
    headers: { ...(body && { "Content-Type": "application/json" }), ...headers },
    body: body && JSON.stringify(body),
  });
  if (response.status === 204) return undefined as T;
  return response.json().catch(() => {
    throw unreachable();
  });
}

export const get = <T>(path: string) => call<T>("GET", path);

export async function download(path: string, name: string) {
  const bytes = await (await request(path)).arrayBuffer();
  // Untyped, since a blob has this page's origin and must never be opened as a page.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function signIn(code: string) {
  const { proof } = await call<{ proof: string }>("POST", SIGN_IN, { code });
  localStorage.setItem(PROOF, proof);
  signedIn.value = true;
}

export async function signOut(everywhere: boolean) {
  await call("DELETE", `${SIGN_IN}?everywhere=${everywhere}`);
  localStorage.removeItem(PROOF);
  signedIn.value = false;
}
