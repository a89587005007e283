import { groupBy } from '../../model/group-by.ts';
import type { ObjectRef } from '../../model/object.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import { type Declared, defineModule } from '../../planner/module.ts';

export const apps = defineModule({ rights, plan: () => ({}) });

/** To act as each ServiceAccount, and to follow the objects that variables come from. */
function rights({ apps, liveInputs = [] }: Declared): PolicyRule[] {
  const accounts = [...new Set([...(apps?.values() ?? [])].flatMap(({ serviceAccount }) => serviceAccount ?? []))].map(
    (account) => {
      const [namespace, name = ''] = account.split('/');
      return { kind: 'ServiceAccount', namespace, name };
    },
  );
  const rulesFor = (refs: Omit<ObjectRef, 'apiVersion'>[], verbs: string[]): PolicyRule[] =>
    [...groupBy(refs, ({ kind, namespace }) => `${kind.toLowerCase()}s ${namespace}`)].map(([group, alike]) => {
      const [resource = '', namespace = ''] = group.split(' ');
      return {
        apiGroups: [''],
        resources: [resource],
        verbs,
        resourceNames: alike.map(({ name }) => name).sort(),
        where: { namespace },
      };
    });
  return [...rulesFor(accounts, ['impersonate']), ...rulesFor(liveInputs, ['get', 'list', 'watch'])];
}
