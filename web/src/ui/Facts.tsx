// A card of named facts. Those with no value are left out.

import type { ComponentChildren } from "preact";

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="card list">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd class="grow">{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
