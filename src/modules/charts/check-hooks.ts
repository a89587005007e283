import { labels } from '../../model/names.ts';
import { describe, refOf } from '../../model/object.ts';
import { ownerFault, schemaFault } from '../../planner/hooks/hook.ts';
import type { ObserveContext } from '../../planner/module.ts';
import { SourceError } from '../../source/source-error.ts';
import type { ReleaseObject } from './items.ts';

/**
 * Hooks are no objects of the plan, so the planner checks nothing of them. This throws for one that is sure to fail, and
 * notes on each what now stands in its place.
 */
export async function checkHooks(hooks: ReleaseObject[], context: ObserveContext): Promise<void> {
  const checks = hooks.map(async (hook) => {
    hook.occupant = (await context.live.get(refOf(hook.object), { metadataOnly: true }))?.metadata;
    const fault =
      ownerFault(hook.occupant, context.installation) ??
      manifestFault(hook, context) ??
      (await schemaFault(hook, context.live));
    if (fault) throw new SourceError(`The hook ${describe(refOf(hook.object))} cannot run: ${fault}.`, hook.position);
  });
  await Promise.all(checks);
}

function manifestFault({ object, occupant }: ReleaseObject, { manifests }: ObserveContext): string | undefined {
  const owner = occupant?.labels?.[labels.installation];
  const { name, namespace } = object.metadata;
  const manifest = manifests.find(
    (one) => one.kind === object.kind && one.name === name && (one.namespace ? one.namespace === namespace : owner),
  );
  return manifest && `${manifest.position.file} declares that object too`;
}
