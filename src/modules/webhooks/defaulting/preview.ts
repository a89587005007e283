import pLimit from 'p-limit';
import { formatPath, type Json, type JsonObject, parseJson, valueAt } from '../../../model/json.ts';
import { describe, groupKindOf, isSecret, type KubeObject, refOf } from '../../../model/object.ts';
import { messageOf } from '../../../model/problem.ts';
import type { Manifest } from '../../../model/repository.ts';
import type { ObserveContext } from '../../../planner/module.ts';
import { findResource, type KnownResource } from '../resources.ts';
import type { Prediction } from './admission-rule.ts';
import type { AdmittedWrite, Defaulter } from './defaulter.ts';

/** What a changed Defaults will change in the repository's manifests, or deny. */
export interface Preview {
  effects?: JsonObject;
  summary: string;
}

const shownObjects = 50;

export async function previewOf(
  { kinds, defaulter, requestFor }: Prediction,
  { manifests, settings, live, untrusted }: ObserveContext,
  resources: KnownResource[],
): Promise<Preview> {
  const groupKinds = new Set(kinds.map(groupKindOf));
  const effectsOn = async (manifest: Manifest): Promise<[string, Json][]> => {
    const isSensitive = manifest.sensitive === true || isSecret(manifest);
    if (untrusted && isSensitive) return [];
    const sent = parseJson<KubeObject>(manifest.json);
    const isNamespaced = findResource(resources, manifest)?.namespaced ?? true;
    sent.metadata.namespace = isNamespaced ? (manifest.namespace ?? settings.defaultNamespace) : undefined;
    // Without the right to dry-run, or before the namespace or the CRD exists, the manifest has to do.
    const result = await live.dryRun('apply', sent, { retries: 0 }).catch(() => sent);
    const current = result.metadata.resourceVersion ? result : undefined;
    const request = await requestFor({ sent, result, current, isSensitive });
    const effect = request && effectOn(request, defaulter, isSensitive);
    return effect ? [[describe(refOf(sent)), effect]] : [];
  };
  const matching = manifests.filter((manifest) => groupKinds.has(groupKindOf(manifest)));
  const affected = (await pLimit(16).map(matching, effectsOn)).flat();
  const more = affected.length > shownObjects ? [['others', `${affected.length - shownObjects} more objects`]] : [];
  const onTheirNextWrite = Object.fromEntries([...affected.slice(0, shownObjects), ...more]);
  return {
    effects: affected.length > 0 ? { onTheirNextWrite } : undefined,
    summary: `serve these rules, which affect ${affected.length} of the repository's manifests`,
  };
}

function effectOn(write: AdmittedWrite, defaulter: Defaulter, isSensitive: boolean): Json | undefined {
  // A computed value, a message or an error could each quote the object.
  const show = (value: Json | undefined): Json | undefined => (isSensitive ? '(sensitive)' : value);
  try {
    const decision = defaulter.decide(write);
    if (decision.denial !== undefined) return { denied: show(decision.denial) };
    const { changed, object } = decision.builder;
    const fields = changed.map((path) => {
      const value = valueAt(object, path);
      return [formatPath(path), value === undefined ? '(removed)' : show(value)];
    });
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  } catch (error) {
    return { denied: show(messageOf(error)) };
  }
}
