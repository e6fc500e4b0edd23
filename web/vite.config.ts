// Builds dist/, which the daemon embeds.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** Replaces each hashed file with its gzip, so that the daemon never compresses. */
const precompress: Plugin = {
  name: "precompress",
  writeBundle({ dir = "dist" }) {
    const assets = join(dir, "assets");
    for (const name of readdirSync(assets).filter((name) => !name.endsWith(".gz"))) {
      const path = join(assets, name);
      writeFileSync(`${path}.gz`, gzipSync(readFileSync(path), { level: 9 }));
      rmSync(path);
    }
  },
};

export default defineConfig({
  plugins: [precompress],
  build: {
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    cssCodeSplit: false,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
  },
});
