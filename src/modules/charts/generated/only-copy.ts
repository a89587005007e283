import { sameJson } from '../../../model/json.ts';
import { isSecret, type KubeObject } from '../../../model/object.ts';
import { namespaceFilter } from '../../../model/settings.ts';
import type { ObserveContext } from '../../../planner/module.ts';

/** The mark is on the Secret itself, since it is needed when the chart and the release's record are gone. */
const mark = 'trimtab.dev/generated-values';

/** Marks both renders of a Secret whose values differ between them. */
export function markGenerated(first: KubeObject, second: KubeObject): void {
  if (!isSecret(first) || sameJson([first.data, first.stringData], [second.data, second.stringData])) return;
  for (const { metadata } of [first, second]) metadata.annotations = { ...metadata.annotations, [mark]: 'true' };
}

/** Of these inventory keys, the Secrets with values that no commit can bring back. */
export async function generatedSecretsAmong(keys: string[], { live, settings }: ObserveContext): Promise<string[]> {
  const isInScope = namespaceFilter(settings);
  const found = keys.map(async (key) => {
    const [kind, namespace = '', name = ''] = key.split('/');
    if (kind !== 'Secret' || !isInScope(namespace)) return [];
    const secret = await live.get({ apiVersion: 'v1', kind, namespace, name }, { metadataOnly: true });
    return secret?.metadata.annotations?.[mark] ? [key] : [];
  });
  return (await Promise.all(found)).flat();
}
