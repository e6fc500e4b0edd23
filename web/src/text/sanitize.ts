// The one way from HTML to the page: through an allow-list, and then as Preact nodes.

import DOMPurify from "dompurify";
import { type ComponentChild, h } from "preact";

/** Nothing here loads or runs anything. */
const TAGS =
  "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul";

type Replacement = (element: Element, children: () => ComponentChild[]) => ComponentChild;

/** `replacements` draw elements by their tag, in place of a plain copy. */
export function sanitize(html: string, replacements: Record<string, Replacement> = {}): ComponentChild[] {
  const fragment = DOMPurify.sanitize(html, {
    ALLOWED_TAGS: TAGS.split(" "),
    ALLOWED_ATTR: ["href", "class", "start", "align"],
    ADD_URI_SAFE_ATTR: ["start", "align"],
    ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
    ALLOW_DATA_ATTR: false,
    ALLOW_ARIA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  });
  const childrenOf = (parent: Node): ComponentChild[] =>
    Array.from(parent.childNodes, (node) => {
      if (!(node instanceof Element)) return node.textContent;
      const replacement = replacements[node.localName];
      if (replacement) return replacement(node, () => childrenOf(node));
      const attributes = Object.fromEntries(Array.from(node.attributes, ({ name, value }) => [name, value]));
      return h(node.localName, attributes, childrenOf(node));
    });
  return fragment ? childrenOf(fragment) : [];
}
