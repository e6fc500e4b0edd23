// Plain text of which only the start is shown, if it is long, until the reader asks for all.

import { useState } from "preact/hooks";

export function Folded({ text, over }: { text: string; over: number }) {
  const [asked, setAsked] = useState(false);
  if (asked || text.length <= over) return <>{text}</>;
  return (
    <>
      {text.slice(0, over / 2)}…{" "}
      <button type="button" class="link" onClick={() => setAsked(true)}>
        Show all
      </button>
    </>
  );
}
