// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux's variables
import { expect, test } from 'vitest';
import { substitutedValues } from '../../src/planner/risks/substituted-values.ts';
import { configMap, manifest } from '../support/manifests.ts';

const byFlux = (more = {}) => ({ metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps', ...more } } });
const secret = (password: string, more = {}) =>
  manifest('v1', 'Secret', 'db', { data: { password: btoa(password) }, ...more });

test('adopting over a substituted value is a risk that names the field and not the value', () => {
  const [risk] = substitutedValues(secret('hush', byFlux()), secret('${DB_PASSWORD}'));
  expect(risk).toMatchObject({ type: 'substituted-value', detail: expect.stringContaining('data.password') });
  expect(risk!.detail).not.toContain('hush');
  expect(substitutedValues(configMap('a', { x: '${A}' }, byFlux()), configMap('a', { x: '$${A}' }))).toHaveLength(1);
});

test.each([
  ['Flux left the text as it is', configMap('a', { x: '${HOME}' }, byFlux())],
  ['the field is new', configMap('a', {}, byFlux())],
  ["the object is not Flux's", configMap('a', { x: 'old' })],
  ['it has been adopted', configMap('a', { x: 'old' }, byFlux({ 'trimtab.dev/installation': 'prod' }))],
])('there is none if %s', (_, current) => {
  expect(substitutedValues(current, configMap('a', { x: '${HOME}' }))).toEqual([]);
});
