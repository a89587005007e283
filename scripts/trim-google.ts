// As they come, Google's libraries take half a second and 60 MB to load, mostly for gRPC and for 11 MB of descriptors.
// This relies on the SDK's private files, so package.json pins its exact version.
import { readFileSync } from 'node:fs';
import type { Plugin } from 'rolldown';

interface Descriptor {
  nested?: Record<string, Descriptor>;
  fields?: Record<string, { type: string }>;
  methods?: Record<string, { requestType: string; responseType: string }>;
}

const entry = 'src/kube/google-libraries.ts';

const descriptors = /@google-cloud\/compute\/build\/protos\/protos\.json$/;
const gax = /google-gax\/build\/src\/index\.js$/;

export const trimGoogle: Plugin = {
  name: 'trim-google',
  load: {
    filter: { id: [descriptors, gax] },
    handler(path) {
      // V8 parses JSON faster than it does an object literal. Compute Engine has only REST, which is gax's "fallback".
      const exported = descriptors.test(path)
        ? `JSON.parse(${JSON.stringify(JSON.stringify(usedDescriptors(path)))})`
        : "{ ...require('./fallback.js'), loggingUtils: require('google-logging-utils') }";
      return { code: `module.exports = ${exported};`, moduleType: 'js' };
    },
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
