// What trimtab makes of the output of the real sops and kustomize.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encrypt, key, valuesOnly } from '../source/encrypting.ts';
import { loadFiles } from '../source/loading.ts';
import { secret } from '../support/manifests.ts';
import { cases, damaged, jumble, oneOf } from './fuzzing.ts';

const withKey = { ageKeys: async () => [key] };
const awkward = [...' #=:"\'\\$&é', 'on', '0644', '1e3', '~', '- ', '---', 'ENC[', '\\n'];
const byKey = (values: string[]) => Object.fromEntries(values.map((value, index) => [`K${index}`, value]));

test('each value of an encrypted manifest comes back under its own key, or the file is refused', async () => {
  const load = (values: string[]) =>
    loadFiles({ 'a.yaml': encrypt('a.yaml', JSON.stringify(secret('a', byKey(values))), valuesOnly) }, withKey);
  // sops decrypts several lines that start with a tab as null.
  const values = fc.sample(jumble([...awkward, '\n', '\t'], 4), cases(200)).filter((it) => !/^\t.*\n/.test(it));
  const { objects, problems } = await load(values);
  expect(problems).toEqual([]);
  expect(objects[0].stringData).toEqual(byKey(values));
  expect((await load(['\tone\ntwo'])).problems).toEqual([expect.stringMatching(/^a.yaml.*has lost a value/)]);
});

test('an encrypted dotenv file makes the Secret that it makes in the clear', async () => {
  const values = byKey(fc.sample(jumble(awkward, 4), cases(200)));
  const text = Object.entries(values)
    .map((pair) => `${pair.join('=')}\n`)
    .join('');
  const kustomization = { resources: ['installation.yaml'], secretGenerator: [{ name: 'a', envs: ['a.env'] }] };
  const [plain, sealed] = await Promise.all(
    [text, encrypt('a.env', text)].map((it) =>
      loadFiles({ 'kustomization.yaml': kustomization, 'a.env': it }, withKey),
    ),
  );
  expect([plain!.problems, sealed!.problems]).toEqual([[], []]);
  expect(sealed!.objects[0].data).toEqual(plain!.objects[0].data);
});

test("Kustomize's complaint about a damaged patch never quotes a Secret's value", async () => {
  const sound = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\nstringData:\n  a: swordfish\n  b: "swordfish"\n';
  const patches = damaged(sound, [...'\n :&*![]{}-', '\n$patch: ', '!!int ']);
  const property = fc.asyncProperty(patches, oneOf('inline', 'file'), async (patch, place) => {
    const { problems } = await loadFiles({
      'kustomization.yaml': {
        resources: ['installation.yaml', 'a.yaml'],
        patches: [place === 'inline' ? { patch } : { path: 'patch.yaml' }],
      },
      'a.yaml': secret('a', { a: 'other' }),
      'patch.yaml': patch,
    });
    expect(problems.join()).not.toMatch(/sword|dfish/);
  });
  await fc.assert(property, cases(12));
});
