// Google's libraries as one file. From node_modules they take half a second and 60 MB to load, mostly for gRPC and for
// 11 MB of descriptors. This relies on the SDK's private files, so package.json pins its exact version.
import { readFileSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';

interface Descriptor {
  nested?: Record<string, Descriptor>;
  fields?: Record<string, { type: string }>;
  methods?: Record<string, { requestType: string; responseType: string }>;
}

const entry = 'src/kube/google-libraries.ts';

/** Has the main bundle import that file. Split into chunks, the libraries' own dynamic imports would lose their names. */
export const googleAsOneFile: Plugin = {
  name: 'google-as-one-file',
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/google-libraries\.ts$/ }, () => ({ path: './google-libraries.js', external: true })),
};

export async function bundleGoogle(options: BuildOptions): Promise<void> {
  await build({ ...options, entryPoints: [entry], plugins: [onlyWhatIsUsed] });
}

const onlyWhatIsUsed: Plugin = {
  name: 'only-what-is-used',
  setup({ onLoad }) {
    onLoad({ filter: /@google-cloud\/compute\/build\/protos\/protos\.json$/ }, ({ path }) => ({
      // V8 parses JSON faster than it does an object literal.
      contents: `module.exports = JSON.parse(${JSON.stringify(JSON.stringify(usedDescriptors(path)))});`,
    }));
    // Compute Engine has only REST, for which google-gax has this smaller entry point.
    onLoad({ filter: /google-gax\/build\/src\/index\.js$/ }, () => ({
      contents: "module.exports = { ...require('./fallback.js'), loggingUtils: require('google-logging-utils') };",
    }));
  },
};

/** Only what the entry's services of v1 can send and receive. */
function usedDescriptors(path: string): Descriptor {
  const root = JSON.parse(readFileSync(path, 'utf8'));
  const compute = root.nested.google.nested.cloud.nested.compute;
  const all: Record<string, Descriptor> = compute.nested.v1.nested;
  const needed = new Set(readFileSync(entry, 'utf8').match(/\w+(?=Client \} from '@google-cloud)/g));
  for (const name of needed) {
    for (const type of typesUsedBy(all[name] ?? {})) needed.add(type.split('.')[0] as string);
  }
  const nested = Object.fromEntries(Object.entries(all).filter(([name]) => needed.has(name)));
  compute.nested = { v1: { ...compute.nested.v1, nested } };
  return root;
}

function typesUsedBy({ nested = {}, fields = {}, methods = {} }: Descriptor): string[] {
  return [
    ...Object.values(fields).map(({ type }) => type),
    ...Object.values(methods).flatMap(({ requestType, responseType }) => [requestType, responseType]),
    ...Object.values(nested).flatMap(typesUsedBy),
  ];
}
