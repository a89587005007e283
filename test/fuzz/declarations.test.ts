// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
// Sound objects in which a few strings, or one part, are replaced. Nothing is downloaded.
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { valueAt } from '../../src/model/json.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { modules } from '../../src/modules/index.ts';
import { checkRepository } from '../../src/planner/validate.ts';
import { programsFolder } from '../../src/programs/index.ts';
import { memoryCache } from '../../src/source/content-cache.ts';
import { readRepository } from '../../src/source/load.ts';
import { openSource } from '../../src/source/tree/open.ts';
import { configMap } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { cases, misshapen, oneOf, pathsOf } from './fuzzing.ts';
import { files, samples } from './samples.ts';

const folder = createFolder({ '.git/keep': '', 'apps/other/a.yaml': configMap('other'), ...files });
const cache = memoryCache();
beforeAll(
  () => void vi.stubEnv('TRIMTAB_PROGRAMS_DIR', programsFolder()).stubEnv('XDG_CACHE_HOME', createFolder().path),
);
afterAll(() => void vi.unstubAllEnvs());

async function problemsIn(documents: object[]) {
  folder.write({ 'cluster/all.json': documents.map((one) => JSON.stringify(one)).join('\n') });
  const path = join(folder.path, 'cluster');
  const { repository, problems } = await readRepository(await openSource(path, undefined, { withVersion: false }), {
    path,
    modules,
    cache,
    offline: true,
    withoutKeys: true,
  });
  return [...problems, ...(repository ? (await checkRepository(repository, modules)).problems : [])];
}

const awkward = oneOf(
  ...[
    '',
    ' ',
    '.',
    '..',
    '/',
    '../a',
    './',
    '*',
    '**',
    '[',
    '(',
    '\\',
    '%',
    '-a',
    'A b',
    'a\nb',
    'a\0',
    'é',
    '1',
    'a'.repeat(300),
  ],
  ...[
    '__proto__',
    'constructor',
    'a=b',
    'a:b',
    'a.b[1]',
    '@repo/',
    '$values/a',
    '$',
    '${',
    '${A}',
    '{{',
    '{{a}}',
    '{a,',
    '- a',
    'a: b',
  ],
  ...['oci://', 'oci://a.test', 'oci://a.test:99999/a', 'https://', 'https://[', 'https://a.test/%'],
);

function withOtherStrings(sound: object) {
  const paths = pathsOf(sound).filter((path) => typeof valueAt(sound, path) === 'string');
  return fc
    .array(fc.tuple(fc.noBias(oneOf(...paths)), fc.noBias(awkward)), { minLength: 1, maxLength: 2 })
    .map((edits) => {
      const copy: any = structuredClone(sound);
      for (const [path, text] of edits) path.slice(0, -1).reduce((part, key) => part[key], copy)[path.at(-1)!] = text;
      return copy;
    });
}

test.each(Object.entries(samples))('%s: what is wrong is a problem with a place', async (_, documents) => {
  expect((await problemsIn(documents)).map(formatProblem)).toEqual([]);
  const { spec } = documents.at(-1) as any;
  const property = fc.asyncProperty(
    fc.oneof(withOtherStrings(spec), withOtherStrings(spec), misshapen(spec)),
    async (spec) => {
      for (const problem of await problemsIn([...documents.slice(0, -1), { ...documents.at(-1), spec }])) {
        expect(problem.position?.file, problem.message).toBeDefined();
        expect(problem.message).not.toMatch(
          /must must|undefined|\[object |Cannot read prop|is not (a function|iterable)/,
        );
      }
      expect(Object.keys(Object.prototype)).toEqual([]);
    },
  );
  await fc.assert(property, { ...cases(8), endOnFailure: true });
});

test.each(['Kustomization', 'HelmRelease', 'Application', 'AppProject'])(
  'a slip in the kind %s is named',
  async (meant) => {
    const documents = samples[meant]!;
    for (const kind of [meant.toLowerCase(), `${meant}s`]) {
      const problems = await problemsIn([...documents.slice(0, -1), { ...documents.at(-1), kind }]);
      expect(problems.map(({ remedy }) => remedy)).toContain(`Did you mean "${meant}"?`);
    }
  },
);
