import pLimit from 'p-limit';
import { accountMay } from '../../kube/access-review.ts';
import { describe, groupOf, type ObjectRef } from '../../model/object.ts';
import type { Action } from '../../model/plan.ts';
import { messageOf, type Problem } from '../../model/problem.ts';
import type { Draft } from '../draft.ts';
import type { Planning } from '../planning.ts';

const verbsFor: Record<Action, string[]> = {
  create: ['create', 'patch'],
  update: ['patch'],
  replace: ['delete', 'create', 'patch'],
  delete: ['delete'],
  release: ['patch'],
  run: ['create'],
};

/**
 * The applier writes as the ServiceAccount, so the server has the last word. This asks beforehand, so that an App is
 * refused whole and not applied in part. A step whose rights other steps of the plan may grant comes after those.
 */
export async function checkAccountRights(
  planning: Planning,
  drafts: Draft[],
): Promise<{ drafts: Draft[]; problems: Problem[] }> {
  const grants = drafts.filter(
    ({ step: { target, operation } }) =>
      operation?.type === 'apply' && groupOf(target.apiVersion ?? '') === 'rbac.authorization.k8s.io',
  );
  const problems: Problem[] = [];
  const checked = await pLimit(16).map(drafts, async (draft): Promise<Draft> => {
    const { step, position } = draft;
    const { target, app, serviceAccount } = step;
    if (!serviceAccount || !target.apiVersion || step.operation?.type === 'accept') return draft;
    const about = { position, app, target: step.id };
    const verb = await missingVerb(planning, draft, serviceAccount).catch((error) => {
      const message = `The rights of the ServiceAccount ${serviceAccount} could not be checked: ${messageOf(error)}`;
      problems.push({ type: 'unknown', message, app });
    });
    if (!verb) return draft;
    const granting = grants.filter(
      (grant) => grant.step.app !== app && [undefined, target.namespace].includes(grant.step.target.namespace),
    );
    if (granting.length > 0) {
      const needs = granting.map((grant) => ({ step: grant.step.id, gate: 'applied' as const }));
      return {
        ...draft,
        step: { ...step, unvalidated: true },
        prerequisites: [...(draft.prerequisites ?? []), ...needs],
      };
    }
    problems.push({
      type: step.cause === 'repository' ? 'invalid' : 'unknown',
      message: `The ServiceAccount ${serviceAccount} may not ${verb} ${describe(target)}, and the App ${app} is confined to its rights.`,
      remedy: 'Grant that right, or take the object out of the App.',
      ...about,
    });
    return draft;
  });
  return { drafts: checked, problems };
}

async function missingVerb(
  { live, discovery }: Planning,
  { step }: Draft,
  serviceAccount: string,
): Promise<string | undefined> {
  const { apiVersion, kind, namespace, name } = step.target as ObjectRef;
  const resource = discovery.findAnyVersion({ apiVersion, kind })?.plural;
  if (!resource || (step.operation?.type === 'remove' && step.operation.forgetOnly)) return undefined;
  for (const verb of verbsFor[step.action]) {
    const access = { verb, group: groupOf(apiVersion), resource, namespace, name };
    if (!(await accountMay(live, serviceAccount, access))) return verb;
  }
  return undefined;
}
