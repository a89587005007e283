import { groupBy } from '../../model/group-by.ts';
import { groupOf } from '../../model/object.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import type { Declared } from '../../planner/module.ts';
import { collectsNodes, configOf, ownName, scansImages, scansOnNodes } from './config.ts';
import { declarationIn } from './declaration.ts';
import { policyReportKindsIn, reportGroup, reportKinds, reportKindsIn } from './reports/kinds.ts';
import { kindsToRead } from './subjects/kinds.ts';

const read = ['get', 'list', 'watch'];
const write = ['get', 'list', 'create', 'update', 'delete'];

function right(
  where: PolicyRule['where'],
  group: string,
  resources: string[],
  verbs: string[],
  names?: string[],
): PolicyRule {
  return { where, apiGroups: [group], resources, verbs, ...(names && { resourceNames: names }) };
}

function rightsTo(kinds: { apiVersion: string; plural: string; namespaced: boolean }[], verbs: string[]): PolicyRule[] {
  return [...groupBy(kinds, ({ apiVersion, namespaced }) => `${apiVersion} ${namespaced}`).values()].map((group) => {
    const [{ apiVersion, namespaced }] = group as [(typeof kinds)[number]];
    return right(
      namespaced ? 'targets' : 'cluster',
      groupOf(apiVersion),
      group.map(({ plural }) => plural),
      verbs,
    );
  });
}

/** Without a declaration, only what cleaning up takes. */
export function rights(declared: Declared): PolicyRule[] {
  const { installation, settings } = declared;
  const crds = reportKinds.map(({ plural }) => `${plural}.${reportGroup}`);
  const own = [ownName(installation)];
  const objects = [
    // An apply that creates is authorized by name as well, so these give no hold on any other CRD.
    right('cluster', 'apiextensions.k8s.io', ['customresourcedefinitions'], ['get', 'create', 'patch'], crds),
    right('own', '', ['configmaps', 'serviceaccounts'], ['get', 'create', 'patch', 'delete'], own),
    right('own', '', ['serviceaccounts'], ['list', 'watch']),
    ...rightsTo(reportKindsIn(settings.mode), write),
  ];
  const spec = declarationIn(declared)?.value.spec;
  if (!spec) return objects;

  const config = configOf(installation, settings, { spec, checks: {} });
  const jobs = [
    right('own', 'batch', ['jobs'], ['create', 'delete']),
    right('own', '', ['pods', 'events'], ['list']),
    right('own', '', ['pods/exec'], ['get', 'create']),
  ];
  return [
    ...objects,
    right('cluster', reportGroup, ['clustercompliancereports/status'], ['update']),
    right('targets', 'apps', ['deployments'], read),
    ...rightsTo(kindsToRead(config), read),
    ...(scansImages(config) ? [right('targets', '', ['secrets', 'serviceaccounts'], ['get'])] : []),
    ...(config.reports.policyReports ? rightsTo(policyReportKindsIn(settings.mode), write) : []),
    ...(config.runner !== 'process' || collectsNodes(config) || scansOnNodes(config) ? jobs : []),
  ];
}
