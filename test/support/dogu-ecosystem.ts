import { deepStrictEqual } from 'node:assert';
import { type ApplyInput, apply } from '../../src/applier/applier.ts';
import { planPath } from '../../src/cli/planning.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { withSteps } from '../../src/model/plan.ts';
import { modules } from '../../src/modules/index.ts';
import { doguSet, ownInstallation, registryFiles } from './dogus.ts';
import { createRepository } from './repository.ts';

const groups: Record<string, string> = {
  Deployment: 'apps/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  Lease: 'coordination.k8s.io/v1',
  Dogu: 'k8s.cloudogu.com/v2',
  DoguRestart: 'k8s.cloudogu.com/v2',
  Ingress: 'networking.k8s.io/v1',
  Middleware: 'traefik.io/v1alpha1',
  Blueprint: 'k8s.cloudogu.com/v3',
  Component: 'k8s.cloudogu.com/v1',
  Exposition: 'k8s.cloudogu.com/v1',
  WarpMenuEntry: 'k8s.cloudogu.com/v1',
  AuthRegistration: 'k8s.cloudogu.com/v1',
};

/** Fields of the DoguSet's spec, and the manifests beside it. */
type More = { manifests?: object[]; [field: string]: unknown };

export type TestEcosystem = Awaited<ReturnType<typeof openEcosystem>>;

/** A namespace with an installation of its own, planned and applied in this process. Undefined `dogus` drop the set. */
export async function openEcosystem(
  { client, kubeconfig }: { client: KubeClient; kubeconfig: string },
  namespace: string,
  descriptors: Parameters<typeof registryFiles>[0],
  defaults: object = {},
) {
  await client.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const folder = createRepository({
    ...registryFiles(descriptors),
    'cluster/installation.yaml': ownInstallation(namespace),
  });
  const path = `${folder.path}/cluster`;
  const ref = (kind: string, name = '') => ({ apiVersion: groups[kind] ?? 'v1', kind, namespace, name });

  function declare(dogus: object | undefined, { manifests = [], ...more }: More = {}) {
    const set = dogus ? [doguSet(namespace, dogus, { ...defaults, ...more })] : [];
    folder.write({ 'cluster/ces.yaml': [...set, ...manifests] });
  }
  function planned(dogus: object | undefined, more?: More) {
    declare(dogus, more);
    return planPath(path, { kubeconfig });
  }
  async function applyOnce(dogus: object | undefined, more?: More, allow: string[] = [], only?: ApplyInput['only']) {
    const result = await planned(dogus, more);
    deepStrictEqual(
      result.plan.problems.filter(({ type }) => type === 'invalid'),
      [],
    );
    return (await apply({ ...(result as any), modules, isNew: true, only, consent: { allow } })).results;
  }

  return {
    folder,
    path,
    declare,
    /** These two leave out the DoguSet's own step, which nearly every call would have. */
    plan: async (dogus: object | undefined, more?: More) =>
      withSteps((await planned(dogus, more)).plan, ({ id }) => !isOwnStep(id)),
    apply: async (...args: Parameters<typeof applyOnce>) =>
      (await applyOnce(...args)).filter(({ step }) => !isOwnStep(step)),
    /** One apply, after which nothing may be left to do. */
    async converge(dogus: object | undefined, more?: More, allow?: string[]) {
      deepStrictEqual(
        (await applyOnce(dogus, more, allow)).filter(({ outcome }) => outcome !== 'done'),
        [],
      );
      const { steps, problems } = (await planned(dogus, more)).plan;
      deepStrictEqual([...problems, ...steps.map(({ id, diff }) => `${id}\n${diff}`)], []);
    },
    get: (kind: string, name: string) => client.get<any>(ref(kind, name)),
    names: async (kind: string) => (await client.list(ref(kind), { namespace })).map(({ metadata }) => metadata.name),
    patch: (kind: string, name: string, patch: object, subresource?: string) =>
      client.patch(ref(kind, name), patch, { manager: 'somebody', subresource }),
    create: (object: any) =>
      client.create({ ...object, metadata: { ...object.metadata, namespace } }, { manager: 'somebody' }),
    delete: (kind: string, name: string) => client.delete(ref(kind, name)),
  };
}

const isOwnStep = (id: string) => id.startsWith('DoguSet/');
