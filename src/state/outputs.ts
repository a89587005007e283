import { tolerate } from '../kube/api-error.ts';
import type { KubeClient, LiveReader } from '../kube/client.ts';
import { digestText } from '../model/digest.ts';
import { parseJsonObject, stringifyJson } from '../model/json.ts';
import { labels } from '../model/names.ts';
import { refOf } from '../model/object.ts';
import type { Outputs } from '../model/output.ts';
import { TrimtabError } from '../model/problem.ts';
import { checkFormat, type InstallationRef, type StateObject, secretKind, stateMetadata } from './stored.ts';

/** Each task's outputs have a Secret of their own, so that no two writes contend and none outgrows it. */
function secretFor(installationRef: InstallationRef, task: string): StateObject {
  return {
    ...secretKind,
    metadata: stateMetadata(installationRef, 'outputs', `outputs-${digestText(task).slice(0, 16)}`),
  };
}

export async function readOutputs(
  live: LiveReader,
  installationRef: InstallationRef,
  task: string,
): Promise<Outputs | undefined> {
  return outputsIn(await live.get<StateObject>(refOf(secretFor(installationRef, task))));
}

/** For one plan: it reads each task's outputs once, or with `expectsMany`, all of them in one list. */
export function outputsReader(
  live: LiveReader,
  installationRef: InstallationRef,
  expectsMany: boolean,
): (task: string) => Promise<Outputs | undefined> {
  const { installation, namespace } = installationRef;
  const reads = new Map<string, Promise<Outputs | undefined>>();
  let listed: Promise<Map<string, StateObject> | undefined> | undefined;
  const list = async (): Promise<Map<string, StateObject> | undefined> => {
    const labelSelector = `${labels.stateOf}=${installation},${labels.state}=outputs`;
    const secrets = await live.list<StateObject>(secretKind, { namespace, labelSelector }).catch(tolerate(403));
    return secrets && new Map(secrets.map((secret) => [secret.metadata.name, secret]));
  };
  const read = async (task: string): Promise<Outputs | undefined> => {
    if (expectsMany) listed ??= list();
    // One that has lost its labels is still found by name.
    const secret = (await listed)?.get(secretFor(installationRef, task).metadata.name);
    return secret ? outputsIn(secret) : readOutputs(live, installationRef, task);
  };
  return (task) => {
    if (!reads.has(task)) reads.set(task, read(task));
    return reads.get(task) as Promise<Outputs | undefined>;
  };
}

function outputsIn(secret: StateObject | undefined): Outputs | undefined {
  if (!secret) return undefined;
  checkFormat(secret);
  const outputs = parseJsonObject<Outputs>(Buffer.from(secret.data?.outputs ?? '', 'base64').toString());
  if (outputs) return outputs;
  const { namespace, name } = secret.metadata;
  throw new TrimtabError(`Secret ${namespace}/${name} is damaged.`, 'Undo the edit, or restore it from a backup.');
}

export async function writeOutputs(
  client: KubeClient,
  installationRef: InstallationRef,
  task: string,
  outputs: Outputs,
): Promise<void> {
  await client.apply({
    ...secretFor(installationRef, task),
    data: { outputs: Buffer.from(stringifyJson(outputs)).toString('base64') },
  });
}

export async function dropOutputs(client: KubeClient, installationRef: InstallationRef, task: string): Promise<void> {
  await client.delete(refOf(secretFor(installationRef, task)));
}
