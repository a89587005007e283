import { stringify } from 'yaml';
import { type AgentManifests, agentManifests, type InstallOptions } from '../../agent/install/manifests.ts';
import { findRbac } from '../../agent/install/removal.ts';
import { ensureNamespace } from '../../agent/replica/startup.ts';
import { gitSecretName } from '../../agent/source/git-secret.ts';
import { authorizePerson } from '../../applier/authorize.ts';
import { KubeClient } from '../../kube/client.ts';
import { describe, keyOf, refOf } from '../../model/object.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { parseQuantity } from '../../model/quantity.ts';
import type { Repository } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import { modules } from '../../modules/index.ts';
import { installationRefOf, readCluster } from '../../planner/live/cluster-view.ts';
import { plan } from '../../planner/planner.ts';
import { checkRepository } from '../../planner/validate.ts';
import { renderFindings, renderPlanText } from '../../render/plan-text.ts';
import { short } from '../../render/words.ts';
import { checkRemoteUrl } from '../../source/git-credentials.ts';
import { loadRepository } from '../../source/load.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import { changeControl } from '../../state/control.ts';
import { State } from '../../state/state.ts';
import { type InstallationRef, secretKind } from '../../state/stored.ts';
import { checkNames, type RemoteFlags, sourceOf } from '../agent-flags.ts';
import { exitStatus } from '../exit-status.ts';
import type { SourceOptions } from '../planning.ts';
import { colorsFor, confirm } from '../terminal.ts';

interface Flags extends RemoteFlags, SourceOptions, Omit<InstallOptions, 'source'> {
  export?: boolean;
  yes?: boolean;
}

/** In mebibytes. The agent alone requests 128, and git runs beside it. */
const leastMemory = '192Mi';

export async function install(path: string, flags: Flags): Promise<void> {
  checkFlags(flags);
  const loaded = await loadRepository({
    modules,
    path,
    ref: flags.ref,
    withoutKeys: flags.export,
    readLive: flags.export ? undefined : async (object) => KubeClient.connect(flags).get(object),
    ageKeys: ({ value }) => readAgeKeys(KubeClient.connect(flags), value),
  });
  const { problems } = loaded.repository ? await checkRepository(loaded.repository, modules) : loaded;
  if (!loaded.repository || problems.length > 0) {
    console.error(renderFindings([], problems, colorsFor(process.stderr)));
    throw new TrimtabError('The repository has errors, so nothing was installed.');
  }
  const options = { ...flags, source: sourceOf(flags, loaded.repository.path) };
  await (flags.export ? printManifests : installInCluster)(loaded.repository, options);
}

/** The cluster would refuse these only after the roles were made, or never. */
function checkFlags({ repo, image, memoryLimit, gitSecret, imagePullSecret }: Flags): void {
  checkRemoteUrl(repo);
  checkNames({ '--git-secret': gitSecret, '--image-pull-secret': imagePullSecret });
  if (!/^\w[\w.:/@-]*$/.test(image) || image.includes('://')) {
    throw new TrimtabError(`"${image}" is not an image.`, 'Write it like registry.example.com/trimtab:1.');
  }
  if (!(parseQuantity(memoryLimit) >= parseQuantity(leastMemory))) {
    throw new TrimtabError(
      `--memory-limit "${memoryLimit}" is not a quantity of at least ${leastMemory}.`,
      'Write it like 512Mi or 2Gi.',
    );
  }
}

async function printManifests(repository: Repository, options: Flags & InstallOptions): Promise<void> {
  const fromCluster = async (): Promise<Parameters<typeof agentManifests>[0]> => {
    const client = KubeClient.connect(options);
    const { inventory } = await State.read(client, installationRefOf(repository.installation.value));
    return { repository, modules, inventory, discovery: await client.discovery() };
  };
  const needs = await fromCluster().catch((error) => {
    console.error(`notice: The rights are made from the repository alone. ${messageOf(error)}`);
    return { repository, modules, inventory: new Map() };
  });
  const { namespaces, objects } = await agentManifests(needs, options);
  const all = [...namespaces.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })), ...objects];
  process.stdout.write(
    all.map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false })).join('---\n'),
  );
}

async function installInCluster(repository: Repository, options: Flags & InstallOptions): Promise<void> {
  const client = KubeClient.connect(options);
  const view = await readCluster(client, repository.installation.value);
  const { installationRef, inventory } = view.state;
  const planned = await plan({ repository, view, live: client, modules });
  process.stdout.write(renderPlanText(planned.plan, { colors: colorsFor(process.stdout) }));
  const refusal = authorizePerson({ plan: planned.plan, isNew: options.new }).commitWait;
  if (refusal?.reason === 'denied') {
    console.error(refusal.message);
    process.exitCode = exitStatus.denied;
    return;
  }
  if (refusal) throw new TrimtabError(refusal.message, refusal.remedy);

  const manifests = await agentManifests(
    { repository, modules, inventory, discovery: await client.discovery() },
    options,
  );
  console.log(`\nThe agent:\n${manifests.objects.map((object) => `  ${describe(refOf(object))}`).join('\n')}`);
  const shown = repository.dirty || !repository.revision ? 'files that are not committed' : short(repository.revision);
  console.error(
    `notice: This plan is of ${shown}. The agent applies what ${options.source.ref} is in ${options.repo}.`,
  );
  if (
    !options.yes &&
    !(await confirm(`Install the agent in ${client.transport.contextName} (${client.server}), and let it act?`))
  ) {
    throw new TrimtabError('Nothing was installed.');
  }
  await applyManifests(client, installationRef, manifests);
  await sayWhatIsNext(client, view.state, repository, options.gitSecret);
}

async function sayWhatIsNext(
  client: KubeClient,
  { installationRef, accepted }: State,
  { installation }: Repository,
  gitSecret: string | undefined,
): Promise<void> {
  const status = `trimtab status --installation ${installationRef.installation} -n ${installationRef.namespace}`;
  const { approval } = settingsOf(installation.value).sync;
  console.log(
    accepted || approval === 'auto'
      ? `Installed. Follow it with: ${status} --wait`
      : `Installed. With approval: ${approval}, the first sync waits for you. See how to approve it with: ${status}`,
  );
  const secret = {
    ...secretKind,
    namespace: installationRef.namespace,
    name: gitSecretName(installationRef.installation, gitSecret),
  };
  if (await client.get(secret, { metadataOnly: true })) return;
  console.log(
    `A private repository needs: kubectl -n ${secret.namespace} create secret generic ${secret.name} --from-file=token=FILE`,
  );
}

async function applyManifests(
  client: KubeClient,
  installationRef: InstallationRef,
  { namespaces, objects }: AgentManifests,
): Promise<void> {
  const manager = 'trimtab-install';
  await Promise.all(namespaces.map((name) => ensureNamespace(client, name)));
  // Once the Deployment is there the agent may act, so whatever else can be refused comes before it.
  for (const object of objects) await client.apply(object, { manager });
  const wanted = new Set(objects.map((object) => keyOf(refOf(object))));
  const surplus = (await findRbac(client, installationRef, namespaces)).filter((ref) => !wanted.has(keyOf(ref)));
  await Promise.all(surplus.map((ref) => client.delete(ref)));
  await changeControl(client, installationRef, () => ({ installedAt: new Date().toISOString() }));
}
