import { expect, test } from 'vitest';
import { withTraitsOf } from '../../src/modules/charts/chart/traits.ts';
import { redirectCalls } from '../../src/modules/charts/generated/random-calls.ts';

test.each([
  ['{{ randAlphaNum 16 | b64enc }}', '{{ include "trimtab.randAlphaNum" 16 | b64enc }}'],
  ['{{ .length | int | randAlpha }}', '{{ .length | int | include "trimtab.randAlpha" }}'],
  ['{{- $id := default uuidv4 .id }}', '{{- $id := default (include "trimtab.uuidv4" 0) .id }}'],
])('%s is redirected', (template, redirected) => {
  expect(redirectCalls(template)).toBe(redirected);
});

test.each(['randAlpha: 1', '{{ .Values.randAlpha }}', '{{ $randBytes }}', '{{ fail "use \\" randAscii" }}'])(
  '%s is no call',
  (template) => {
    expect(redirectCalls(template)).toBe(template);
  },
);

test.each([
  '{{ .Release.Revision }}',
  '{{ .context.release.Revision }}',
  '{{ get $release "Revision" }}',
  '{{ toYaml $.Release }}',
  '{{ .Release | toJson }}',
])('%s needs the real revision', (template) => {
  const traits = withTraitsOf(template, { looksUp: [], asksFor: [] } as any);
  expect(traits).toMatchObject({ usesRevision: true, needsCluster: true });
});
