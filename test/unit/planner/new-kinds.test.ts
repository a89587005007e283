import { expect, test } from 'vitest';
import { canonicalJson } from '../../../src/model/json.ts';
import { groupKindOf, refOf } from '../../../src/model/object.ts';
import { desiredDigest } from '../../../src/planner/desired/desired.ts';
import { layOut } from '../../../src/planner/desired/layout.ts';
import { annotated, configMap, deployment, manifest } from '../../support/manifests.ts';
import { allOf, custom, openDefinition, workloadWith } from '../../support/operators.ts';
import { planningFor } from './fixtures.ts';

const served = [
  ...['v1 ConfigMap', 'v1 ServiceAccount', 'apps/v1 Deployment', 'operators.coreos.com/v1 Subscription'],
  ...['cert-manager.io/v1 Certificate', 'operator.knative.dev/v1 KnativeServing'],
  ...['templates.gatekeeper.sh/v1 ConstraintTemplate', 'apiextensions.crossplane.io/v1 CompositeResourceDefinition'],
  ...['rbac.authorization.k8s.io/v1 ClusterRole', 'rbac.authorization.k8s.io/v1 ClusterRoleBinding'],
  'apiextensions.k8s.io/v1 CustomResourceDefinition',
].map((line) => {
  const [apiVersion = '', kind = ''] = line.split(' ');
  return { apiVersion, kind, namespaced: !/^Cluster|Template|Definition/.test(kind), verbs: ['patch'] };
});
const discovery = {
  all: () => served,
  versionsOf: (groupKind: string) => served.filter((one) => groupKindOf(one) === groupKind),
  find: ({ apiVersion, kind }: any) => served.find((one) => one.apiVersion === apiVersion && one.kind === kind),
};

/** What becomes of the first object: its id and the names of what brings its kind, or the remedy for its problem. */
function outcome(objects: any[], { areApplied = false, problems: unread = [] as unknown[] } = {}) {
  const planning = { ...planningFor(), discovery } as any;
  const manifests = objects.map((one) => ({ ...refOf(one), json: canonicalJson(one), locate: () => undefined }));
  const laidOut = () => layOut(planning, { manifests, problems: unread } as any, []);
  for (const one of areApplied ? laidOut().desired.slice(1) : [])
    planning.state.inventory.set(one.entryKey, { desired: desiredDigest(one, planning.state.key) });
  const { problems, desired, providers } = laidOut();
  return problems[0]?.remedy ?? [desired[0]!.id, ...providers.get(desired[0]!.id)!.map(({ ref }) => ref.name)];
}

const template = custom('templates.gatekeeper.sh', 'ConstraintTemplate', 'labels', {
  crd: { spec: { names: { kind: 'RequiredLabels' } } },
});
const constraint = (kind: string, group = 'constraints.gatekeeper.sh') => custom(group, kind, 'it');
const xrd = custom('apiextensions.crossplane.io', 'CompositeResourceDefinition', 'xrd', {
  group: 'platform.test',
  names: { kind: 'XDatabase' },
  claimNames: { kind: 'Database' },
  versions: [{ name: 'v1' }],
});
const subscription = (name: string) => custom('operators.coreos.com', 'Subscription', name, { name });
const mayDefine = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['create'] };
const after = (object: any, dependency: string) => annotated(object, { 'trimtab.dev/depends-on': dependency });
const unknown = custom('kafka.strimzi.io', 'Kafka', 'it');
const noDefinition = expect.stringContaining('Add its CustomResourceDefinition');

test('a template brings the kinds that it names, also once it has been applied', () => {
  const id = 'RequiredLabels.constraints.gatekeeper.sh/it';
  expect(outcome([constraint('RequiredLabels'), template], { areApplied: true })).toEqual([id, 'labels']);
  expect(outcome([custom('platform.test', 'XDatabase', 'it'), xrd])).toEqual(['XDatabase.platform.test/it', 'xrd']);
  expect(outcome([custom('platform.test', 'Database', 'it'), xrd])).toEqual([
    'Database.platform.test/default/it',
    'xrd',
  ]);
});

test.each<[string, any[], string[]]>([
  ['the package that is named like it', [unknown, subscription('other'), subscription('strimzi')], ['strimzi']],
  ['any package', [unknown, subscription('streams'), deployment('web')], ['streams']],
  ['a workload that may create CRDs', [unknown, ...workloadWith('ops', 'brain', [mayDefine])], ['brain']],
  ['what it depends on', [after(unknown, 'Deployment/setup'), deployment('setup')], ['setup']],
  [
    "a resource of its project's operator",
    [custom('serving.knative.dev', 'Route', 'it'), custom('operator.knative.dev', 'KnativeServing', 'serving')],
    ['serving'],
  ],
  [
    'a package whose own kind is still to come',
    [
      custom('aws.upbound.io', 'ProviderConfig', 'it'),
      custom('pkg.crossplane.io', 'Provider', 'provider-aws'),
      ...workloadWith('ops', 'crossplane', [mayDefine, allOf('pkg.crossplane.io')]),
    ],
    ['provider-aws'],
  ],
])('an unknown kind is expected from %s, but not once that has had its chance', (_, objects, providers) => {
  expect(outcome(objects).slice(1)).toEqual(providers);
  expect(outcome(objects, { areApplied: true })).toEqual(noDefinition);
});

test.each<[string, any[], unknown]>([
  ['nothing that could bring it', [unknown, deployment('web')], noDefinition],
  ['a dependency that installs nothing', [after(unknown, 'ConfigMap/a'), configMap('a')], noDefinition],
  ['a built-in kind', [manifest('apps/v1', 'Deploymnet', 'it'), subscription('apps')], 'Did you mean "Deployment"?'],
  [
    'a served kind',
    [custom('cert-manager.io', 'Certifcate', 'it'), subscription('cert-manager')],
    'Did you mean "Certificate"?',
  ],
  [
    'a served group',
    [custom('cert-manger.io', 'Certificate', 'it'), subscription('a')],
    'It is served as cert-manager.io/v1.',
  ],
  ['another kind in a served group', [custom('cert-manager.io', 'Passport', 'it'), subscription('a')], noDefinition],
  [
    "a declared CRD's kind",
    [custom('acme.test', 'Cahce', 'it'), openDefinition('acme.test', 'Cache'), deployment('operator')],
    'Did you mean "Cache"?',
  ],
  ["a template's kind", [constraint('RequiredLabel'), template, subscription('a')], 'Did you mean "RequiredLabels"?'],
  ['a template of another kind', [after(constraint('Other'), 'ConstraintTemplate/labels'), template], noDefinition],
  ["a template's group", [constraint('RequiredLabels', 'constraint.gatekeeper.sh'), template], noDefinition],
  ["a template's version", [manifest('platform.test/v2', 'Database', 'it'), xrd], 'It is served as platform.test/v1.'],
])('a mistake stays an error: %s', (_, objects, remedy) => {
  expect(outcome(objects)).toEqual(remedy);
});

test('an unknown kind is first blamed on what could not be read', () => {
  expect(outcome([unknown], { problems: [{ type: 'unknown', message: 'Down.', app: 'operators' }] })).toMatch(
    /^If it comes from a chart or App that has an error/,
  );
});
