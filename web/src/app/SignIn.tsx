// Exchanging the one-time link of `errand web`, and what a signed-out browser sees.

import { signal } from "@preact/signals";
import { hasCode, messageOf, signIn } from "../api/client";
import icon from "../icon.svg";
import { CopyButton } from "../ui/buttons";
import { useTitle } from "../ui/Page";
import { Problem } from "../ui/states";
import { go } from "./route";

export const redeeming = signal(false);
const failure = signal<string | undefined>(undefined);

async function redeem() {
  const code = location.hash.match(/^#code=(.+)/)?.[1];
  if (!code) return;
  go("#/", "replaceState");
  redeeming.value = true;
  failure.value = await signIn(code).then(
    () => undefined,
    (error) =>
      hasCode(error, "unauthorized") ? "That link has been used or has expired." : messageOf(error),
  );
  redeeming.value = false;
}

void redeem();
addEventListener("hashchange", redeem);

export function SignIn() {
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <img src={icon} alt="" width={48} height={48} />
      <h1>Sign in to Errand</h1>
      <p>Run this on the machine where Errand runs, and open the link that it prints.</p>
      <div class="command">
        <code>errand web</code>
        <CopyButton text="errand web" label="Copy the command" />
      </div>
      <Problem text={failure.value} />
      <p class="hint">A link works once, for ten minutes. There is no password.</p>
    </main>
  );
}
