import { chmodSync } from 'node:fs';
import { resolve } from 'node:path';
import { build, type ChunkingContext } from 'rolldown';
import { globSync } from 'tinyglobby';
import { bundlePage } from './bundle-pages.ts';
import { trimGoogle } from './trim-google.ts';

// Besides the command, a file named NAME.entry.ts becomes dist/NAME.js: a worker thread, or the program of a Job.
const entries: Record<string, string> = {
  trimtab: 'src/cli/main.ts',
  ...Object.fromEntries(globSync('src/**/*.entry.ts').map((path) => [path.replace(/^.*\/|\.entry\.ts$/g, ''), path])),
};

/** What must start quickly. */
const quick = [
  entries.trimtab,
  entries['sync-thread'],
  ...['plan', 'apply', 'agent'].map((name) => `src/cli/actions/${name}.ts`),
];
/** These must not load the planner along with the little that they share with it. */
const small = [entries.admission, 'src/modules/webhooks/server/service.ts'];
const starts = [...quick, ...small].map((path) => resolve(path as string));
let reached: Set<string>[] | undefined;

/**
 * Every dynamic import starts a chunk, so a command loads only what it needs. But the code that they share would fall into
 * over a hundred more, and Node takes a millisecond to load each. So it is divided only by which of `starts` need it.
 */
function chunkOf(id: string, graph: ChunkingContext): string | undefined {
  reached ??= starts.map((start) => {
    const ids = new Set([start]);
    for (const one of ids) for (const imported of graph.getModuleInfo(one)?.importedIds ?? []) ids.add(imported);
    return ids;
  });
  const users = reached.map((ids) => Number(ids.has(id)));
  return users.slice(0, quick.length).includes(1) && !starts.includes(id) ? `shared-${users.join('')}` : undefined;
}

await Promise.all(['plan', 'live', 'fleet'].map(bundlePage));

await build({
  input: entries,
  platform: 'node',
  preserveEntrySignatures: false,
  transform: { target: 'node20.19' },
  // The Node build of yaml reads process.env for every token, which takes a quarter of its time.
  resolve: { alias: { yaml: resolve('node_modules/yaml/browser/index.js') } },
  plugins: [trimGoogle],
  checks: { pluginTimings: false },
  output: {
    dir: 'dist',
    cleanDir: true,
    // One character beyond Latin-1 would make V8 keep a whole chunk at two bytes for each.
    charset: 'ascii',
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf }] },
    // The names of functions stay, for stack traces and profiles.
    minify: {
      compress: false,
      mangle: { keepNames: { function: true, class: true } },
      codegen: { removeWhitespace: true },
    },
  },
});
chmodSync('dist/trimtab.js', 0o755);
