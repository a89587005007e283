// The fields and values that the Policy Working Group's v1alpha2 allows, so that strict validation refuses any other.
import { manifest } from './manifests.ts';

const text = { type: 'string' };
const oneOf = (...values: string[]) => ({ ...text, enum: values });
const object = (properties: object, required?: string[]) => ({ type: 'object', properties, required });
const each = (schema: object, ...names: string[]) => Object.fromEntries(names.map((name) => [name, schema]));
const outcomes = ['pass', 'fail', 'warn', 'error', 'skip'];

const result = {
  ...each(text, 'source', 'category', 'policy', 'rule', 'message'),
  result: oneOf(...outcomes),
  severity: oneOf('critical', 'high', 'medium', 'low', 'info'),
  scored: { type: 'boolean' },
  properties: { type: 'object', additionalProperties: text },
};
const openAPIV3Schema = object({
  scope: object(each(text, 'apiVersion', 'kind', 'namespace', 'name', 'uid')),
  summary: object(each({ type: 'integer' }, ...outcomes)),
  results: { type: 'array', items: object(result, ['policy']) },
});

export const policyReportCrd = manifest(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'policyreports.wgpolicyk8s.io',
  {
    spec: {
      group: 'wgpolicyk8s.io',
      names: { kind: 'PolicyReport', plural: 'policyreports' },
      scope: 'Namespaced',
      versions: [{ name: 'v1alpha2', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  },
);
