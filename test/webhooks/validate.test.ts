import { expect, test } from 'vitest';
import { formatProblem } from '../../src/model/problem.ts';
import { settingsOf } from '../../src/model/settings.ts';
import { modules } from '../../src/modules/index.ts';
import { validate } from '../../src/modules/webhooks/validate.ts';
import { loadRepository } from '../../src/source/load.ts';
import { createFolder } from '../support/repository.ts';
import { defaults, installation, personDefinition, rule, webhook } from './fixtures.ts';

const everywhere = { mode: 'AllNamespaces' };
const service = { namespace: 'shop', name: 'hook' };
const validating = (more = {}, name = 'a') =>
  webhook(name, { type: 'Validating', service, rules: [rule('', 'configmaps')], ...more });
const conversion = (name = 'a') =>
  webhook(name, { type: 'Conversion', service, conversionCRDs: ['folk.shop.example.com'] });
const pods = (more: object) => defaults('a', { kinds: [{ apiVersion: 'v1', kind: 'Pod' }], ...more });
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'shop', name: 'hook-tls' } };

async function problemsOf(documents: object[], scope: object = { targetNamespaces: ['shop'] }, sensitive = false) {
  const { path } = createFolder({ 'installation.yaml': installation('test', scope), 'hooks.yaml': documents });
  const loaded = await loadRepository({ modules, path });
  if (!loaded.repository) return loaded.problems.map(formatProblem);
  const settings = settingsOf(loaded.repository.installation.value);
  const declarations = loaded.repository.declarations.map((declaration) => ({ ...declaration, sensitive }));
  return validate({ ...loaded.repository, declarations, installation: 'test', settings }).map(formatProblem);
}

test('sound declarations have no problems', async () => {
  const computed = { spec: { 'containers[*]': { workingDir: "'/' + item.name" } } };
  const documents = [validating(), conversion('b'), personDefinition(), pods({ rules: [{ computed }] })];
  expect(await problemsOf(documents, everywhere)).toEqual([]);
});

test('an encrypted declaration is refused, and none of its values is quoted', async () => {
  const problems = await problemsOf([validating({ rules: [rule('', 'Hidden')] }), pods({})], everywhere, true);
  expect(problems).toEqual([
    expect.stringContaining('A Webhook cannot be encrypted'),
    expect.stringContaining('A Defaults cannot be encrypted'),
  ]);
});

test.each<[string, object[], object?]>([
  ['either a service or a valid url', [validating({ url: 'https://example.com' })]],
  ['intercepts nothing', [validating({ rules: undefined })]],
  ['reinvocationPolicy has no meaning in a Validating', [validating({ reinvocationPolicy: 'Never' })]],
  ['"Pod" is not the name of a resource', [validating({ rules: [rule('', 'Pod')] })]],
  ['other, is outside the scope', [validating({ service: { namespace: 'other', name: 'hook' } })]],
  ['matches no namespace', [pods({ trackAuthors: true })], { targetNamespaces: ['kube-system'] }],
  ['matches no namespace', [pods({ trackAuthors: true })], { ...everywhere, excludeNamespaces: ['*'] }],
  [
    'matches no namespace',
    [validating({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'x' } } })],
  ],
  ['cannot express', [validating()], { ...everywhere, excludeNamespaces: ['+(a|b)'] }],
  ['hooks.yaml', [validating(), validating()]],
  ['declares it too', [validating(), secret]],
  ['needs a name', [validating({ certificate: { source: 'cert-manager' } })]],
  ['validity has no meaning', [validating({ certificate: { source: 'secret', name: 'x', validity: '1d' } })]],
  ['renewBefore must be', [validating({ certificate: { validity: '1d', renewBefore: '2d' } })]],
  ['reserved', [validating({ certificate: { name: 'trimtab.test.key' } })]],
  ['same certificate with other settings', [validating(), validating({ certificate: { validity: '9d' } }, 'b')]],
  ['SingleNamespace does not allow', [conversion()]],
  ['declares no CRD folk.shop.example.com', [conversion()], everywhere],
  ['preserveUnknownFields', [conversion(), personDefinition({ preserveUnknownFields: true })], everywhere],
  ['sets spec.conversion', [conversion(), personDefinition({ conversion: { strategy: 'None' } })], everywhere],
  ['Webhook a already writes', [conversion(), conversion('b'), personDefinition()], everywhere],
  ['does nothing', [pods({})]],
  ['write "containers[*]:"', [pods({ defaults: { spec: { containers: [{ tty: true }] } } })]],
  ['is a path, not a field', [pods({ defaults: { 'spec.hostname': 'a' } })]],
  ['"containers[0]" is not a field name', [pods({ defaults: { spec: { 'containers[0]': { tty: true } } } })]],
  ['spec.hostname has no value', [pods({ defaults: { spec: { hostname: null } } })]],
  ['either changes fields or denies', [pods({ rules: [{ when: 'true' }] })]],
  ['no value to write', [pods({ rules: [{ overwrite: true, remove: ['spec.hostname'] }] })]],
  ['picks single items', [pods({ rules: [{ remove: ['spec.containers[name=app].tty'] }] })]],
  ['not items of a list', [pods({ rules: [{ remove: ['spec.tolerations[*]'] }] })]],
  ['is not a field path', [pods({ rules: [{ remove: ['spec.['] }] })]],
  ['cannot overwrite or remove', [pods({ rules: [{ remove: ['metadata.labels'] }] })]],
  ['cannot overwrite or remove', [pods({ rules: [{ remove: ['metadata.labels["trimtab.dev/installation"]'] }] })]],
  ['cannot overwrite or remove', [pods({ rules: [{ overwrite: true, defaults: { kind: 'Job' } }] })]],
  ['expression is not valid', [pods({ rules: [{ when: 'objet.x', deny: 'no' }] })]],
  ['expression is not valid', [pods({ rules: [{ computed: { spec: { hostname: 'item.name' } } }] })]],
  ['is a CEL expression', [pods({ rules: [{ computed: { spec: { priority: 3 } } }] })]],
])('reports, with its place: %s', async (text, documents, scope) => {
  const problems = await problemsOf(documents, scope);
  expect(problems).toEqual([expect.stringContaining(text)]);
  expect(problems[0]).toMatch(/^hooks\.yaml:\d+/);
});
