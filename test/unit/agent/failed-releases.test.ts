import { expect, test } from 'vitest';
import { failedReleases } from '../../../src/agent/reconcile/failed-releases.ts';

/** A sync that wrote one Deployment, named as its unit. Only a release has `replaces`. */
function sync(revision: string, unit: string, state?: string, replaces?: string) {
  const name = unit || 'loose';
  const step = { id: `Deployment.apps/shop/${name}`, cause: 'repository', app: unit, heldBy: [], risks: [] };
  return {
    revision,
    results: [],
    plan: { steps: [step], verdicts: [] },
    unhealthy: state ? [{ apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name, state }] : [],
    replaced: replaces && { [unit]: { revision: replaces } },
  };
}
const rollback = (revision: string) => ({ revision, command: { type: 'rollback' } });

function lastHealthy(...oldestFirst: object[]) {
  const history: any[] = oldestFirst.map((one, index) => ({ ...one, number: index + 1 })).reverse();
  const syncs = history.filter(({ command }) => !command);
  return failedReleases(syncs, history).map((release) => release.lastHealthy);
}

test("the manifests outside Apps keep a healthy release that an App's rollback has left in place", () => {
  const appWentBack = [sync('b', '', undefined, 'a'), sync('b', 'web', 'failed', 'a'), rollback('a'), sync('a', 'web')];
  expect(lastHealthy(...appWentBack, sync('c', '', 'failed', 'a'))).toEqual([{ revision: 'b' }]);
});

test('a release goes back again if it came while the last rollback was still rolling out', () => {
  const cutShort = [sync('b', '', 'failed', 'a'), rollback('a'), sync('a', '', 'progressing')];
  expect(lastHealthy(...cutShort, sync('c', '', 'failed', 'a'))).toEqual([{ revision: 'a' }]);
});
