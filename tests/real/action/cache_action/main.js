// Only the restoring step has `restore-keys`. The library is installed in the folder that CACHE_LIBRARY names.
import { pathToFileURL } from "node:url";

const { CACHE_LIBRARY, INPUT_PATH: path, INPUT_KEY: key, "INPUT_RESTORE-KEYS": prefix } = process.env;
const cache = await import(pathToFileURL(`${CACHE_LIBRARY}/node_modules/@actions/cache/lib/cache.js`));

if (prefix) {
  console.log(`restored: ${(await cache.restoreCache([path], key, [prefix])) ?? "nothing"}`);
} else if ((await cache.saveCache([path], key)) !== -1) {
  console.log(`saved: ${key}`);
}
