// Looks for itself at what the agent has left behind: whether it is what git says, and whether a secret got out.
import { expect } from 'vitest';
import { installationRef } from '../declarations.ts';
import { leaksIn, secretsIn, textsUnder } from '../leaks.ts';
import { textsIn } from '../witness.ts';
import { contentOf } from './evidence.ts';
import { namespace } from './repository.ts';
import type { Scene } from './scene.ts';
import { absent, armor, canary, isHarmful, manifests, moving, type Tree, unitOf, versionIn } from './units.ts';

const apiVersions: Record<string, string> = {
  Deployment: 'apps/v1',
  Person: 'shop.example.com/v2',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
};

export function refOf(object: string) {
  const [kind, name] = object.split('/') as [string, string];
  return { apiVersion: apiVersions[kind] ?? 'v1', kind, name, namespace: name.includes('.') ? undefined : namespace };
}

export const armorIn = ({ fleet }: Scene) =>
  [...fleet.compute.resources.securityPolicies.values()].find(({ name }) => name === 'armor');

const marked = [
  ...manifests,
  ...moving,
  canary,
  'ConfigMap/store',
  'ConfigMap/store-extra',
  'ConfigMap/global-config',
  'CustomResourceDefinition/folk.shop.example.com',
];

export async function liveContent({ cluster }: Scene, object: string) {
  const live = await cluster.client.get<any>(refOf(object));
  if (!live) return absent;
  return contentOf(object, { ...live, metadata: { annotations: { mark: live.metadata.annotations?.mark } } });
}

/** `tree` also has the units that change without a commit. */
export async function differencesFrom(tree: Tree, scene: Scene) {
  const { cluster, fleet } = scene;
  await cluster.client.rediscover();
  const rules = armorIn(scene)?.rules;
  const found: [string, unknown, unknown][] = [
    [armor, rules ? contentOf(armor, rules) : absent, versionIn(tree, unitOf(armor))],
    ['The number of rules', rules?.length ?? 3, 3],
  ];
  for (const object of marked) found.push([object, await liveContent(scene, object), versionIn(tree, unitOf(object))]);
  for (const { name } of fleet.compute.resources.instances.values()) {
    found.push([name, fleet.carried(name) ?? absent, versionIn(tree, `NodePolicy/${name.split('-')[0]}`)]);
  }
  for (const object of ['Deployment/wiki', 'Secret/wiki-config', 'PersistentVolumeClaim/wiki']) {
    found.push([`${object} being gone`, !(await cluster.client.get(refOf(object))), isHarmful(tree['DoguSet/ces']!)]);
  }
  return found.flatMap(([what, is, wanted]) => (is === wanted ? [] : `${what} is ${is}, not ${wanted}`));
}

/** The audit log has every version of all that the agent stored. */
export function leaksOf({ cluster, forge, agents, shown, cache, secretValues }: Scene) {
  const [values, stored] = [[...secretValues], [] as string[]];
  for (const { target, request } of cluster.writes()) {
    if (!request || /^(substituted|looked-up)$/.test(target.name)) continue;
    if (target.kind !== 'Secret') stored.push(JSON.stringify(request), ...textsIn(request.binaryData));
    else (/^trimtab\..*\.(manifests|memo)-/.test(target.name) ? stored : values).push(...textsIn(request.data));
  }
  expect(stored.join(), 'the state').toContain(`trimtab.${installationRef.installation}.history`);
  const places = {
    'a plan, status, comment or metric': [...shown],
    'a log': agents.map(({ stderr }) => stderr()),
    'the state, an Event or another object': stored,
    'the cache': textsUnder(cache),
  };
  return leaksIn(places, secretsIn([...new Set(values)], forge.token));
}
