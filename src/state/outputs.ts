import type { KubeClient, LiveReader } from '../kube/client.ts';
import { digestText } from '../model/digest.ts';
import { parseJson, stringifyJson } from '../model/json.ts';
import { refOf } from '../model/object.ts';
import type { Outputs } from '../model/output.ts';
import { checkFormat, type Home, type StateObject, secretKind, stateMetadata } from './stored.ts';

/** Each task's outputs have a Secret of their own, so that no two writes contend and none outgrows it. */
function secretFor(home: Home, task: string): StateObject {
  return { ...secretKind, metadata: stateMetadata(home, 'outputs', `outputs-${digestText(task).slice(0, 16)}`) };
}

export async function readOutputs(live: LiveReader, home: Home, task: string): Promise<Outputs | undefined> {
  const secret = await live.get<StateObject>(refOf(secretFor(home, task)));
  if (!secret) return undefined;
  checkFormat(secret);
  return parseJson(Buffer.from(secret.data?.outputs ?? '', 'base64').toString());
}

export async function writeOutputs(client: KubeClient, home: Home, task: string, outputs: Outputs): Promise<void> {
  await client.apply({
    ...secretFor(home, task),
    data: { outputs: Buffer.from(stringifyJson(outputs)).toString('base64') },
  });
}

export async function dropOutputs(client: KubeClient, home: Home, task: string): Promise<void> {
  await client.delete(refOf(secretFor(home, task)));
}
