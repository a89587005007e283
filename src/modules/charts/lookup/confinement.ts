import { accountMay } from '../../../kube/access-review.ts';
import { groupKindOf, groupOf } from '../../../model/object.ts';
import type { ObserveContext, Query } from '../../../planner/module.ts';
import { SourceError } from '../../../source/source-error.ts';
import { describeQuery } from './query.ts';

/** Throws if the chart's App may not read this. The chart could otherwise copy another team's Secret into its own objects. */
export async function checkConfinement(
  query: Query,
  app: string | undefined,
  { apps, live }: ObserveContext,
): Promise<void> {
  const { namespaces, serviceAccount } = apps?.get(app ?? '') ?? {};
  const refusal = (limit: string, remedy: string): SourceError =>
    new SourceError(
      `The chart looks up ${describeQuery(query)}, and the App ${app} is confined to ${limit}.`,
      undefined,
      `Set the values that make it do without, or ${remedy}.`,
    );
  const { namespace, name } = query;
  const home = groupKindOf(query) === 'Namespace' ? name : namespace;
  if (namespaces && !namespaces.includes(home ?? ''))
    throw refusal(namespaces.join(', '), "have the App's namespaces widened");
  const resource = serviceAccount && (await live.discovery()).findAnyVersion(query)?.plural;
  if (!resource) return;
  const access = { verb: name ? 'get' : 'list', group: groupOf(query.apiVersion), resource, namespace, name };
  if (!(await accountMay(live, serviceAccount, access)))
    throw refusal(`the rights of ${serviceAccount}`, 'grant that right');
}
