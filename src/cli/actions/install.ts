import type { Colors } from 'picocolors/types';
import { stringify } from 'yaml';
import { agentChanges, applyManifests, awaitPods } from '../../agent/install/applying.ts';
import { type Checkout, nextRights, type Rights } from '../../agent/install/grants.ts';
import { agentsBeside, type Installed, readInstalled } from '../../agent/install/installed.ts';
import { type AgentManifests, agentManifests, agentPermissions } from '../../agent/install/manifests.ts';
import type { Needs } from '../../agent/install/rights.ts';
import { ensureNamespace } from '../../agent/replica/startup.ts';
import { gitSecretName } from '../../agent/source/git-secret.ts';
import { describePermissions } from '../../agent/status/missing-rights.ts';
import { authorizePerson } from '../../applier/authorize.ts';
import { KubeClient } from '../../kube/client.ts';
import { milliseconds } from '../../model/duration.ts';
import { describe } from '../../model/object.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import { type Settings, settingsOf } from '../../model/settings.ts';
import { differencesIfShadow } from '../../model/shadow-plan.ts';
import { modules } from '../../modules/index.ts';
import { installationRefOf, readCluster } from '../../planner/live/cluster-view.ts';
import { plan } from '../../planner/planner.ts';
import { checkRepository } from '../../planner/validate.ts';
import { renderFindings, renderPlanText } from '../../render/plan-text.ts';
import { refText } from '../../render/status-text.ts';
import { printable, short } from '../../render/words.ts';
import { depthWithin } from '../../review/merge.ts';
import { loadRepository } from '../../source/load.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import { State } from '../../state/state.ts';
import { readStatus } from '../../state/status.ts';
import { secretKind } from '../../state/stored.ts';
import { exitStatus } from '../exit-status.ts';
import { colorsFor, confirm } from '../terminal.ts';
import { checkFlags, type InstallFlags, installOptions, readToken } from './install-options.ts';

export async function install(path: string, flags: InstallFlags): Promise<void> {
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
  await (flags.export ? printManifests : installInCluster)(loaded.repository, path, flags);
}

async function printManifests(repository: Repository, checkout: string, flags: InstallFlags): Promise<void> {
  const { value } = repository.installation;
  const fromCluster = async (): Promise<Pick<Needs, 'inventory' | 'discovery'> & { installed?: Installed }> => {
    const [client, ref] = [KubeClient.connect(flags), installationRefOf(value)];
    const [{ inventory }, installed] = await Promise.all([State.read(client, ref), readInstalled(client, ref)]);
    return { inventory, installed, discovery: await client.discovery() };
  };
  const { installed, ...known } = await fromCluster().catch((error) => {
    console.error(`notice: The rights are made from the repository alone. ${messageOf(error)}`);
    return { inventory: new Map(), installed: undefined };
  });
  const options = await installOptions(flags, { installed, agent: value.spec.agent, path: repository.path, checkout });
  const permissions = await agentPermissions({ repository, modules, ...known });
  const { namespaces, objects } = await agentManifests({ repository, modules }, permissions, options);
  const all = [...namespaces.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })), ...objects];
  process.stdout.write(
    all.map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false })).join('---\n'),
  );
}

async function installInCluster(repository: Repository, folder: string, flags: InstallFlags): Promise<void> {
  const [client, settings] = [KubeClient.connect(flags), settingsOf(repository.installation.value)];
  const [token, timeout] = [flags.tokenFile && readToken(flags.tokenFile), milliseconds(flags.timeout)];
  const view = await readCluster(client, repository.installation.value);
  const { installationRef, inventory, accepted } = view.state;
  const installed = await readInstalled(client, installationRef);
  if (!installed && !flags.shareNamespace) await refuseSharing(client, view.state);
  const checkout = await checkoutOf(client, view.state, repository, { folder, isInstalled: !!installed });
  // A pull request gets its rights here, but changes the agent only once it is merged.
  const agent = checkout.isFollowed ? settings.agent : accepted?.settings.agent;
  const options = await installOptions(flags, { installed, agent, path: repository.path, checkout: folder });

  const planned = await plan({ repository, view, live: client, modules });
  process.stdout.write(renderPlanText(differencesIfShadow(planned.plan), { colors: colorsFor(process.stdout) }));
  const refusal = authorizePerson({ plan: planned.plan, isNew: flags.new }).commitWait;
  if (refusal?.reason === 'denied') {
    console.error(refusal.message);
    process.exitCode = exitStatus.denied;
    return;
  }
  if (refusal && refusal.reason !== 'shadow') throw new TrimtabError(refusal.message, refusal.remedy);

  const needed = await agentPermissions({ repository, modules, inventory, discovery: await client.discovery() });
  const rights = await nextRights(client, installationRef, needed, checkout);
  const manifests = await agentManifests({ repository, modules }, rights.permissions, options);
  console.log(`\n${await changesText(client, manifests, rights, colorsFor(process.stdout))}`);
  const shown = repository.dirty || !repository.revision ? 'files that are not committed' : short(repository.revision);
  const { ref, url } = options.source;
  console.error(`notice: This plan is of ${shown}. The agent will follow ${refText(ref)} of ${url}.`);
  const task = settings.sync.shadow ? 'review pull requests and apply nothing' : 'start to apply this plan';
  const question = `Install the agent in ${client.transport.contextName} (${client.server}), where it will ${task}?`;
  if (!flags.yes && !(await confirm(question))) throw new TrimtabError('Nothing was installed.');

  const gitSecret = gitSecretName(installationRef.installation, options.gitSecret);
  if (token) await storeToken(client, settings, gitSecret, token);
  await applyManifests(client, installationRef, manifests, rights.grants);
  const onReason = (reason: string): void => console.error(`Waiting for the agent: ${printable(reason)}`);
  if (flags.wait) {
    await awaitPods(client, manifests, { scope: settings, timeout, onReason }).catch((error) => {
      const remedy = installed
        ? 'The old pods keep running. To go back, run "trimtab install" with the previous image and flags.'
        : undefined;
      throw new TrimtabError(`The agent has not come up. ${messageOf(error)}`, remedy);
    });
  }
  sayWhatIsNext(view.state, settings, flags.wait);
  // An agent that has synced from this address already has whatever credentials it needs.
  if (!accepted || installed?.repo !== url) await mentionGitSecret(client, installationRef.namespace, gitSecret);
}

async function refuseSharing(client: KubeClient, { installationRef }: State): Promise<void> {
  const others = await agentsBeside(client, installationRef);
  if (others.length === 0) return;
  throw new TrimtabError(
    `The agent of ${others.join(', ')} runs in ${installationRef.namespace}, and agents in one namespace can read each other's Secrets.`,
    'Give this Installation a spec.namespace of its own, or pass --share-namespace if that is meant.',
  );
}

async function checkoutOf(
  client: KubeClient,
  { installationRef, accepted }: State,
  { revision, dirty }: Repository,
  { folder, isInstalled }: { folder: string; isInstalled: boolean },
): Promise<Checkout> {
  const followed = (await readStatus(client, installationRef))?.head ?? accepted?.revision;
  return {
    revision: revision ?? '',
    isFollowed: !isInstalled || !followed || (revision === followed && !dirty),
    contains: async (commit) => !!(commit && revision && (await depthWithin(folder, commit, revision).catch(() => 0))),
  };
}

async function changesText(
  client: KubeClient,
  manifests: AgentManifests,
  { granted, removed }: Rights,
  colors: Colors,
): Promise<string> {
  const tinted = (line: string): string =>
    /^\s*\+/.test(line) ? colors.green(line) : /^\s*-/.test(line) ? colors.red(line) : line;
  const objects = (await agentChanges(client, manifests)).flatMap(({ ref, diff }) => [
    `  ${diff ? '~ update' : '+ create'} ${describe(ref)}`,
    ...(diff?.split('\n').map((line) => `      ${printable(line)}`) ?? []),
  ]);
  const rights = (mark: string, permissions: Rights['granted']): string[] =>
    permissions.length > 0
      ? describePermissions(permissions)
          .split('; ')
          .map((line) => `  ${mark} ${line}`)
      : [];
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}:`, ...lines.map(tinted)] : [`${title}: unchanged.`];
  return [
    ...section('The agent', objects),
    ...section('Its rights', [...rights('+', granted), ...rights('-', removed)]),
  ].join('\n');
}

/** One token serves git and the forge. Other keys of those Secrets stay. */
async function storeToken(
  client: KubeClient,
  { namespace, review }: Settings,
  gitSecret: string,
  token: string,
): Promise<void> {
  await ensureNamespace(client, namespace);
  for (const name of new Set([gitSecret, ...(review ? [review.secretRef.name] : [])])) {
    const secret = { ...secretKind, metadata: { namespace, name }, data: { token: btoa(token) } };
    await client.apply(secret, { manager: 'trimtab-install' });
  }
}

function sayWhatIsNext(
  { installationRef: { installation, namespace }, accepted }: State,
  { sync: { approval } }: Settings,
  hasWaited: boolean,
): void {
  const status = `trimtab status --installation ${installation} -n ${namespace}`;
  const done = hasWaited ? 'Installed.' : 'Applied; its pods were not waited for.';
  console.log(
    accepted || approval === 'auto'
      ? `${done} Follow it with: ${status} --wait`
      : `${done} With approval: ${approval}, the first sync waits for you. See how to approve it with: ${status}`,
  );
}

async function mentionGitSecret(client: KubeClient, namespace: string, gitSecret: string): Promise<void> {
  if (await client.get({ ...secretKind, namespace, name: gitSecret }, { metadataOnly: true })) return;
  console.log(
    `A private repository needs: kubectl -n ${namespace} create secret generic ${gitSecret} --from-file=token=FILE`,
  );
}
