import pRetry from 'p-retry';
import { hasCode } from '../../../kube/api-error.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { sameJson } from '../../../model/json.ts';
import { describe, isSecret, type ObjectMeta, type ObjectRef, refOf } from '../../../model/object.ts';
import { contentsOf, type DataObject } from '../ecosystem.ts';
import { configName, type DoguRef, doguLabels, refTo, sharedNames, taskManager, typeLabel } from '../names.ts';
import { ConfigDocument, configFile } from './document.ts';

export type Level = 'global' | 'normal' | 'sensitive';

export function configObjectOf({ namespace, name }: DoguRef, level: Level): ObjectRef {
  if (level === 'global') return refTo('configMap', namespace, sharedNames.globalConfig);
  return refTo(level === 'normal' ? 'configMap' : 'secret', namespace, configName(name));
}

export function documentOf(object: DataObject | undefined): ConfigDocument {
  return new ConfigDocument(contentsOf(object).get(configFile), object ? describe(refOf(object)) : 'a new object');
}

/** Reads, changes and writes, and starts over if somebody else wrote in between. `change` gives undefined to leave it. */
export function editShared(
  client: KubeClient,
  ref: ObjectRef,
  change: (object: DataObject, exists: boolean) => DataObject | undefined,
): Promise<void> {
  async function attempt(): Promise<void> {
    const { apiVersion, kind, namespace, name } = ref;
    const live = await client.get<DataObject>(ref);
    const changed = change(
      structuredClone(live) ?? { apiVersion, kind, metadata: { namespace, name } },
      live !== undefined,
    );
    if (!changed || sameJson(changed, live)) return;
    await (live ? client.update(changed, { manager: taskManager }) : client.create(changed, { manager: taskManager }));
  }
  return pRetry(attempt, {
    retries: 30,
    minTimeout: 10,
    maxTimeout: 500,
    randomize: true,
    shouldRetry: ({ error }) => hasCode(error, 409),
  });
}

/** Makes the object if it is absent. */
export function editConfig(
  client: KubeClient,
  dogu: DoguRef,
  level: Level,
  edit: (document: ConfigDocument, metadata: ObjectMeta) => void,
): Promise<void> {
  const ref = configObjectOf(dogu, level);
  const type = { global: 'global-config', normal: 'dogu-config', sensitive: 'sensitive-config' }[level];
  const labels = { ...(level === 'global' ? { app: 'ces' } : doguLabels(dogu.name)), [typeLabel]: type };
  return editShared(client, ref, (object) => {
    const document = documentOf(object);
    edit(document, object.metadata);
    const text = isSecret(ref) ? Buffer.from(String(document)).toString('base64') : String(document);
    const metadata = { ...object.metadata, labels: { ...labels, ...object.metadata.labels } };
    return { ...object, metadata, data: { ...object.data, [configFile]: text } };
  });
}
