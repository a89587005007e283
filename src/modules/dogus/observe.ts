import { type Login, RegistryUnavailable } from '../../kube/registry-http.ts';
import { sameJson, valueAt } from '../../model/json.ts';
import type { Problem } from '../../model/problem.ts';
import { namespaceFilter } from '../../model/settings.ts';
import type { ObserveContext } from '../../planner/module.ts';
import { installedVersion } from './builtin/target-version.ts';
import { checkDependencies } from './checks/dependencies.ts';
import { checkAgainstLive } from './checks/live.ts';
import { checkTargetSet } from './checks/target-set.ts';
import { readComponents } from './components/dependencies.ts';
import { type Descriptor, simpleName } from './descriptor.ts';
import { type DoguSet, type Driver, isInService, isMember, type Member, readSet } from './dogu-set.ts';
import { operatorOf, readEcosystem, storedDescriptor } from './ecosystem.ts';
import { builtinOperatorVersion, keyTo, specName } from './names.ts';
import { type DeclaredNamespace, type DoguNamespace, manifestAt, ownedDogus, sourceOf } from './namespace.ts';
import { folderRegistry, parseExpected, type Registry } from './registry/registry.ts';
import { remoteRegistry } from './registry/remote.ts';
import { resolveMembers } from './registry/resolve.ts';
import { servedIn } from './routing/router.ts';
import { isVersion } from './version.ts';

/** Every namespace that has a DoguSet, or dogus of one that is gone. One that has left the scope is released. */
export function observe(context: ObserveContext): Promise<DoguNamespace[]> {
  const sets = context.declarations.map(readSet);
  const owned = ownedDogus(context);
  const namespaces = new Set([...sets.map(({ namespace }) => namespace), ...owned.keys()]);
  const observing = [...namespaces]
    .filter(namespaceFilter(context.settings))
    .sort()
    .map(async (namespace) => {
      const set = sets.find((candidate) => candidate.namespace === namespace);
      const here = owned.get(namespace) ?? new Map<string, Driver>();
      const driver = set?.driver ?? [...here.values()][0] ?? 'builtin';
      const live = await readEcosystem(context.live, namespace, driver);
      const accepted = context.accepted.filter((one) => valueAt(one, ['spec', 'namespace']) === namespace);
      const names = new Set([...(set ? [set.declaration.name] : []), ...accepted.map(({ metadata }) => metadata.name)]);
      const causedBy = names.size > 0 ? [...names].map((name) => `DoguSet/${name}`) : undefined;
      const ns: DoguNamespace = {
        causedBy,
        namespace,
        driver,
        live,
        served: servedIn(await context.live.discovery()),
        components: [],
        context,
        owned: here,
        set,
        dogus: [],
        problems: [],
      };
      // A restart needs no descriptor, and must work while the registry is down.
      return set && !context.request ? examine({ ...ns, set }, context) : ns;
    });
  return Promise.all(observing);
}

async function examine(unresolved: DeclaredNamespace, context: ObserveContext): Promise<DeclaredNamespace> {
  const { set, live } = unresolved;
  const registry = registryOf(unresolved, context);
  const stored = ({ name, fullName, spec }: Member): Descriptor | undefined => {
    const descriptor = storedDescriptor(live, name, spec.version);
    return descriptor?.fullName === fullName ? descriptor : undefined;
  };
  const [{ dogus, problems }, components] = await Promise.all([
    resolveMembers(set, registry, stored),
    readComponents(unresolved, context),
  ]);
  const ns = { ...unresolved, dogus, components };
  return { ...ns, problems: [...problems, ...checkAgainstLive(ns), ...(await checkResolvedSets(ns, registry))] };
}

/** Checks dependencies for the declared versions, and again for those that run while some upgrades are postponed. */
async function checkResolvedSets(ns: DeclaredNamespace, registry: Registry): Promise<Problem[]> {
  const { set, dogus, live, driver } = ns;
  const label = operatorOf(live)?.metadata.labels?.['app.kubernetes.io/version'] ?? '';
  const operatorVersion = driver === 'builtin' ? builtinOperatorVersion : [label].find(isVersion);
  const neighbours = neighboursOf(ns);
  const declared = dogus.map(({ descriptor }) => descriptor);
  const problems = await checkTargetSet(dogus, {
    set,
    registry,
    operatorVersion,
    descriptors: [...declared, ...neighbours],
  });

  const running = dogus.map((dogu) => {
    const installed = installedVersion(ns, dogu.name);
    const isPutOff =
      installed && installed !== dogu.spec.version && (dogu.spec.pauseReconciliation || !isInService(dogu));
    return (isPutOff && storedDescriptor(live, dogu.name, installed)) || dogu.descriptor;
  });
  if (problems.length > 0 || running.every((descriptor, index) => descriptor === declared[index])) return problems;
  const remedy = 'A dogu that is stopped, paused or in support mode keeps its installed version.';
  return (await checkDependencies({ set, registry, descriptors: [...running, ...neighbours] })).map((it) => ({
    ...it,
    remedy,
  }));
}

/** Dogus that somebody else installed here, reduced to what they need of ours. */
function neighboursOf({ set, live, owned }: DeclaredNamespace): Descriptor[] {
  const isOurs = (name: string): boolean => isMember(set, name) || owned.has(name);
  return [...live.configMap.keys()]
    .filter((name) => name.startsWith(specName('')))
    .map((name) => name.slice(specName('').length))
    .flatMap((name) => (isOurs(name) ? [] : (storedDescriptor(live, name) ?? [])))
    .map((descriptor) => ({
      ...descriptor,
      accounts: [],
      dependencies: descriptor.dependencies.filter(({ name }) => isOurs(name)),
    }));
}

function registryOf(ns: DeclaredNamespace, context: ObserveContext): Registry {
  const { path = '', url, urlSchema } = ns.set.spec.registry;
  if (!url) return folderRegistry(context.filesOf(ns.set.declaration), path);
  const remote = remoteRegistry({
    url,
    urlSchema,
    login: () => loginOf(ns, context),
    memory: context.cache,
    signal: context.signal,
  });
  return {
    versions: remote.versions,
    // For a descriptor that is not published yet. A ConfigMap that is only live would choose an image unreviewed.
    async descriptor(fullName, version): Promise<Descriptor | undefined> {
      const name = `${simpleName(fullName)}-descriptor`;
      const isDeclared = manifestAt(context, keyTo('configMap', ns.namespace, name));
      const text = isDeclared && sourceOf(ns, 'configMap', name)?.contents.get('dogu.json');
      return text ? parseExpected(text, `ConfigMap ${name}`, fullName, version) : remote.descriptor(fullName, version);
    },
  };
}

function loginOf(ns: DeclaredNamespace, { untrusted, accepted }: ObserveContext): Login | undefined {
  const { secretRef } = ns.set.spec.registry;
  if (!secretRef) return undefined;
  if (untrusted && !accepted.some((declaration) => sendsLoginAlike(declaration, ns.set))) {
    throw new RegistryUnavailable(
      "A pull request's plan sends credentials only to a registry that the cluster has accepted.",
    );
  }
  const contents = sourceOf(ns, 'secret', secretRef.name)?.contents;
  // A value that was read from a file ends in a line break, which is no part of a login.
  const [username, password] = ['username', 'password'].map((key) => contents?.get(key)?.replace(/\r?\n$/, ''));
  if (username !== undefined && password !== undefined) return { username, password };
  throw new RegistryUnavailable(
    `Secret ${ns.namespace}/${secretRef.name} has no username and password.`,
    'Create it with those two keys, or correct registry.secretRef.',
  );
}

function sendsLoginAlike(declaration: unknown, { spec }: DoguSet): boolean {
  return (['namespace', 'registry'] as const).every((field) =>
    sameJson(valueAt(declaration, ['spec', field]), spec[field]),
  );
}
