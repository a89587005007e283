import { chmodSync, rmSync } from 'node:fs';
import { type BuildOptions, build } from 'esbuild';
import { globSync } from 'tinyglobby';
import { bundleGoogle, googleAsOneFile } from './bundle-google.ts';
import { bundlePage } from './bundle-pages.ts';

// Besides the command, a file named NAME.entry.ts becomes dist/NAME.js: a worker thread, or the program of a Job.
const entries = globSync('src/**/*.entry.ts').map((path) => ({
  in: path,
  out: path.replace(/^.*\/|\.entry\.ts$/g, ''),
}));

await Promise.all(['plan', 'live', 'fleet'].map(bundlePage));

const options: BuildOptions = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  // The Node build of yaml reads process.env for every token, which takes a quarter of its time.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  banner: {
    js: "import { createRequire as createBundleRequire } from 'node:module'; const require = createBundleRequire(import.meta.url);",
  },
  logLevel: 'warning',
};

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  build({
    ...options,
    entryPoints: [{ in: 'src/cli/main.ts', out: 'trimtab' }, ...entries],
    // Every dynamic import becomes a chunk, so a command loads only what it needs.
    splitting: true,
    plugins: [googleAsOneFile],
  }),
  bundleGoogle(options),
]);
chmodSync('dist/trimtab.js', 0o755);
