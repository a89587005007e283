import { statePrefix } from '../../model/names.ts';
import type { KubeObject } from '../../model/object.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import type { Declared, Input } from '../../planner/module.ts';
import { type Driver, readSet } from './dogu-set.ts';
import { observedKinds } from './ecosystem.ts';
import { kinds } from './names.ts';

const read = ['get', 'list', 'watch'];
const write = [...read, 'create', 'update', 'patch', 'delete'];
const cloudogu = 'k8s.cloudogu.com';

const rules: Record<Driver, [group: string, resources: string[], verbs: string[]][]> = {
  builtin: [
    ['', ['configmaps', 'secrets', 'services', 'persistentvolumeclaims', 'serviceaccounts'], write],
    ['', ['services/proxy'], ['create', 'delete']],
    ['apps', ['deployments'], write],
    ['networking.k8s.io', ['networkpolicies', 'ingresses'], write],
    ['traefik.io', ['middlewares'], write],
    [cloudogu, ['authregistrations', 'expositions', 'warpmenuentries'], write],
    [cloudogu, ['dogus'], [...read, 'update', 'delete']],
    [cloudogu, ['blueprints'], read],
  ],
  operator: [
    ['', ['configmaps', 'secrets'], write],
    ['', ['persistentvolumeclaims'], read],
    ['apps', ['deployments'], read],
    [cloudogu, ['dogus', 'dogurestarts'], write],
    [cloudogu, ['blueprints'], read],
  ],
};

/** An exec over a WebSocket is a GET, and newer servers also ask for `create`. */
const scriptRules: (typeof rules)[Driver] = [
  ['', ['pods'], [...read, 'create', 'delete']],
  ['', ['pods/exec'], ['get', 'create']],
];

export function rights({ declarations }: Declared): PolicyRule[] {
  return declarations.map(readSet).flatMap(({ namespace, driver }) =>
    [...rules[driver], ...scriptRules].map(([group, resources, verbs]) => ({
      apiGroups: [group],
      resources,
      verbs,
      where: { namespace },
    })),
  );
}

/** The version stands for the contents, which may be secret. Pods are left out: their Deployment's status follows them. */
export function inputs({ declarations }: Declared): Input[] {
  const select = ({ metadata }: KubeObject): unknown =>
    metadata.name.startsWith(statePrefix) ? undefined : metadata.resourceVersion;
  return declarations
    .map(readSet)
    .flatMap(({ namespace, driver }) =>
      observedKinds[driver]
        .filter((kind) => kind !== 'pod')
        .map((kind) => ({ ...kinds[kind], where: { namespace }, select })),
    );
}
